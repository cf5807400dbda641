"""All that scoring does with one shard. It runs in the stage's own process, or on a Spark executor."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ringwatch.model_files import Model
from ringwatch.reasons.writing import Facts, find_facts
from ringwatch.stages.predictions import Logits, targets_during
from ringwatch.stages.shard_files import Loaded, ShardFiles
from ringwatch.stages.stars import Stars
from ringwatch_jobs.blocks import Block
from ringwatch_jobs.schemas import FRAUD
from ringwatch_jobs.settings import Period
from ringwatch_models.shard import Array

# A day with more alerts than this, and than this share of its rows, is a burst.
BURST_ALERTS, BURST_SHARE = 5000, 0.01
EXPLAINED_IN_A_BURST = 1000


def count_explained(alerts: int, rows: int) -> int:
    """How many of a day's alerts get reasons in the export. All of a burst's would hold it back."""
    return EXPLAINED_IN_A_BURST if alerts > max(BURST_ALERTS, BURST_SHARE * rows) else alerts


class ShardScores(NamedTuple):
    """`facts` are by row, for those at or above the threshold if they are few.

    `counts` fill each day's histograms.
    """

    part: Any
    logits: Logits
    facts: dict[int, Facts]
    counts: list[list[Array]]


@dataclass(frozen=True)
class ShardScorer:
    """Scores the `days` with one model, a part at a time: a shard or, of transactions, a block."""

    stars: Stars
    days: list[Period]

    @property
    def model(self) -> Model:
        return self.stars.model

    def parts(self) -> Sequence[Any]:
        if self.stars.graph.summary["summarised"]:
            return range(len(self._shards))
        return self.stars.parts(Block.of(Period.covering(self.days)))

    def load(self, part: Any) -> Loaded:
        loaded = self._shards.load(part) if isinstance(part, int) else self.stars.load(*part)
        if "split" in self.stars.card["inputs"]:  # An undated fraud is known, even if it is held out.
            loaded = loaded._replace(compromised=loaded.shard.labels == FRAUD)
        return targets_during(loaded, Period.covering(self.days))

    @cached_property
    def _shards(self) -> ShardFiles:
        return ShardFiles(self.stars.graph, "score", self.model.layout, self.stars.own_known_labels())

    def __call__(self, part: Any) -> ShardScores | None:
        model, loaded = self.model, self.load(part)
        shard = loaded.shard
        if not len(shard.targets):
            return None
        found = Logits.of(model.scorers, loaded)
        scores = model.scores(found.logits)
        risky = shard.targets[
            (scores >= model.threshold) & ~(found.compromised & model.alerts.skip_compromised)
        ]
        counts = [
            model.reference.count(
                shard.numbers[shard.targets[at]], shard.categories[shard.targets[at]], scores[at]
            )
            for at in (np.flatnonzero(day.holds(found.times)) for day in self.days)
        ]
        are_few = len(risky) <= max(EXPLAINED_IN_A_BURST, BURST_SHARE * len(scores))
        return ShardScores(part, found, self._facts(loaded, risky) if are_few else {}, counts)

    def facts_of(self, rows: Array, part: Any) -> dict[int, Facts]:
        """Of those of the rows that are in this part."""
        loaded = self.load(part)
        targets = loaded.shard.targets
        return self._facts(loaded, targets[np.isin(loaded.rows[targets], rows)])

    def _facts(self, loaded: Loaded, targets: Array) -> dict[int, Facts]:
        return dict(zip(loaded.rows[targets].tolist(), find_facts(self.model, loaded, targets), strict=True))
