"""All that scoring does with one shard. It runs in the stage's own process, or on a Spark executor."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ringwatch.model_files import Model, load_model
from ringwatch.reasons.writing import Facts, find_facts
from ringwatch.stages.predictions import Logits, targets_during
from ringwatch.stages.shard_files import ShardFiles
from ringwatch.workspace import Output, Workspace
from ringwatch_jobs.settings import Period
from ringwatch_models.shard import Array


class ShardScores(NamedTuple):
    """`facts` are by row, for those at or above the threshold. `counts` fill each day's histograms."""

    logits: Logits
    facts: dict[int, Facts]
    counts: list[list[Array]]


@dataclass(frozen=True)
class ShardScorer:
    workspace: Workspace
    version: str
    graph: Output
    days: list[Period]

    @cached_property
    def model(self) -> Model:
        return load_model(self.workspace, self.version)

    @cached_property
    def shards(self) -> ShardFiles:
        return ShardFiles(self.graph, "score", self.model.layout)

    def __call__(self, index: int) -> ShardScores | None:
        model, loaded = self.model, targets_during(self.shards.load(index), Period.covering(self.days))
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
        return ShardScores(
            found,
            dict(zip(loaded.rows[risky].tolist(), find_facts(model, loaded, risky), strict=True)),
            counts,
        )
