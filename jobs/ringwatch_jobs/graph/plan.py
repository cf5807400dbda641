"""How the making of nodes is cut into tasks of bounded size."""

from itertools import pairwise
from typing import NamedTuple

from ringwatch_jobs.blocks import Block, Census
from ringwatch_jobs.graph.layout import feature_names
from ringwatch_jobs.graph.ledger import Ledger
from ringwatch_jobs.settings import GraphSettings, Period

BLOCKS_IN_A_BUCKET = 4
# A wave's features are all on disk between two steps, and each wave reads the history again.
BLOCKS_IN_A_WAVE, MOST_WAVES = 24, 8
# Blocks of nodes with more features than this have fewer rows.
USUAL_FEATURES = 200


class Plan(NamedTuple):
    """The stretches to deal, how many rows they have, and the blocks to make in each wave."""

    stretches: list[Block]
    rows: int
    buckets: int
    waves: list[list[Block]]


def plan_nodes(
    ledger: Ledger, census: Census, settings: GraphSettings, missing: list[Block], block_rows: int
) -> Plan:
    size, waves = max(block_rows * USUAL_FEATURES // max(len(feature_names(settings)), USUAL_FEATURES), 1), []
    for blocks in filter(None, (census.cut(gap, size) for gap in missing)):
        step = max(BLOCKS_IN_A_WAVE, -(-len(blocks) // MOST_WAVES))
        waves += [blocks[start : start + step] for start in range(0, len(blocks), step)]
    seen = [seen_by(wave, settings.history) for wave in waves]
    earliest = min((wanted.start for wanted in seen), default=0)
    # Added rows may lie between two stored blocks, so each stretch runs up to the next.
    starts = [earliest if block.holds(earliest) else block.start for block in ledger.blocks]
    starts.append(ledger.blocks[-1].end)
    stretches = sorted(
        {found for wanted in seen for found in wanted.parts(map(Block._make, pairwise(starts)))}
    )
    buckets = -(-max(map(census.count, seen), default=0) // (BLOCKS_IN_A_BUCKET * block_rows))
    return Plan(stretches, sum(map(census.count, stretches)), buckets, waves)


def seen_by(wave: list[Block], history: int) -> Block:
    return Block.of(Period(wave[0].period.start - history, wave[-1].period.end))
