"""Take over the blocks of an earlier run's table that would come out the same today.

A table is stored with the `FACTS` that it was made from. A block stands unless a fact that bears on it has
come or gone since. It is shared by a hard link, so every run can still be deleted on its own.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch.model_inputs import model_inputs
from ringwatch.stages.ingested import RECORD_FACTS, ROW_FACTS
from ringwatch.stages.job import Job
from ringwatch.workspace import RELEASE, digest
from ringwatch_jobs.batches import arrays
from ringwatch_jobs.blocks import Block, BlockTable
from ringwatch_jobs.durations import FOREVER, HOUR
from ringwatch_jobs.schemas import FACTS
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, read_table, remove, share, write_table

ALWAYS = Period(-4 * FOREVER, 4 * FOREVER)


def fact(value: Any, period: Period = ALWAYS) -> pa.Table:
    hashed = int(digest([RELEASE, value, period])[:15], 16)
    return pa.table([[period.start // HOUR], [(period.end - 1) // HOUR], [hashed]], schema=FACTS)


def joined(*facts: pa.Table) -> pa.Table:
    return pa.concat_tables(part.select(FACTS.names).cast(FACTS) for part in facts)


def input_facts(job: Job, steps: int) -> pa.Table:
    """What a result is made from, if it looks back over `history` so many times."""
    read = joined(*(read_table(job.table("ingest", name)) for name in (ROW_FACTS, RECORD_FACTS)))
    lasting = read.set_column(1, "last", pc.add(read["last"], steps * job.run.step // HOUR))
    return joined(lasting, fact([model_inputs(job.config), job.config.labels.model_dump(mode="json")]))


def store_facts(table: BlockTable, facts: pa.Table) -> None:
    write_table(facts, _facts_of(table.folder))


def carry_over(
    job: Job,
    stages: Sequence[str],
    table: BlockTable,
    wanted: Block,
    facts: pa.Table,
    along: str | None = None,
) -> list[Block]:
    """Fill the table from the output of these stages that has the most of it, and give what is still missing.

    The file `along` is taken from the same output, into the job's scratch folder.
    """
    store_facts(table, facts)
    if offer := _best_offer(job, stages, table, wanted, facts):
        earlier, parts = offer

        def carry(block: Block) -> None:
            if parts[block] == block:
                share(earlier.file(block), table.file(block))
            else:
                table.write(parts[block], earlier.read(block, part=parts[block]))

        try:
            if along:
                share(earlier.folder.parent / along, job.scratch / along)
            with ThreadPoolExecutor() as pool:
                list(pool.map(carry, parts))
        except FileNotFoundError:  # That run has just been redone or cleaned up.
            remove(table.folder)
    return wanted.gaps(table.blocks())


def _best_offer(
    job: Job, stages: Sequence[str], table: BlockTable, wanted: Block, facts: pa.Table
) -> tuple[BlockTable, dict[Block, Block]] | None:
    """The intact earlier table that has the most of what is wanted, and its blocks that still stand."""
    offers = []
    for output in job.workspace.outputs(stages):
        earlier = table._replace(folder=output.folder / table.folder.name)
        if parts := _standing(earlier, wanted, facts):
            offers.append((sum(end - start for start, end in parts.values()), output, earlier, parts))
    for _, output, earlier, parts in sorted(offers, key=lambda offer: -offer[0]):
        if job.workspace.is_intact(output):
            return earlier, parts
    return None


def _facts_of(folder: Place) -> Place:
    return folder.with_name(f"{folder.name}-basis.parquet")


def _standing(earlier: BlockTable, wanted: Block, facts: pa.Table) -> dict[Block, Block]:
    """Each block whose part within the wanted one is unchanged, and that part."""
    try:
        then = read_table(_facts_of(earlier.folder))
    except (OSError, pa.ArrowInvalid):  # That run made no such table, or it is damaged.
        return {}
    if not (parts := wanted.parts(earlier.blocks())):
        return {}
    came, went = (
        ours.filter(pc.invert(pc.is_in(ours["hash"], theirs["hash"].combine_chunks())))
        for ours, theirs in ((facts, then), (then, facts))
    )
    firsts, lasts = arrays(joined(came, went).sort_by("first"), "first", "last")
    reached = np.maximum.accumulate(np.append(ALWAYS.start, lasts))

    def stands(period: Period) -> bool:
        return reached[np.searchsorted(firsts, period.end // HOUR)] < period.start // HOUR

    return {block: part for block, part in parts.items() if stands(part.period)}
