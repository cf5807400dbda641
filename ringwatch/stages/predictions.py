"""Run models over a split, and find the scored rows' own values."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from ringwatch.model_files import Model, Scorers
from ringwatch.stages.shard_files import ShardFiles
from ringwatch.workspace import Output
from ringwatch_jobs.settings import Period
from ringwatch_models.shard import Array


class Logits(NamedTuple):
    """In row order, with each scorer's logits by its name."""

    rows: Array
    times: Array
    labels: Array
    logits: dict[str, Array]

    def at(self, chosen: Array) -> "Logits":
        logits = {name: values[chosen] for name, values in self.logits.items()}
        return Logits(self.rows[chosen], self.times[chosen], self.labels[chosen], logits)

    def labelled(self) -> "Logits":
        return self.at(self.labels >= 0)


class Predictions(NamedTuple):
    """In row order."""

    rows: Array
    times: Array
    labels: Array
    scores: Array


def predict_logits(scorers: Scorers, shards: ShardFiles, period: Period) -> Logits:
    parts = [[np.empty(0, np.int64)] * (3 + len(scorers))]
    for shard, rows, times in map(shards.load, range(len(shards))):
        wanted = (times >= period.start) & (times < period.end)
        if wanted.any():
            shard = replace(shard, targets=shard.targets[wanted])
            found = (scorer.logits(shard) for scorer in scorers.values())
            parts.append([rows[wanted], times[wanted], shard.labels[shard.targets], *found])
    rows, times, labels, *logits = map(np.concatenate, zip(*parts, strict=True))
    return Logits(rows, times, labels.astype(np.int8), dict(zip(scorers, logits, strict=True))).at(
        rows.argsort()
    )


def predict_period(model: Model, graph: Output, split: str, period: Period) -> Predictions:
    rows, times, labels, logits = predict_logits(
        model.scorers, ShardFiles(graph, split, model.layout), period
    )
    return Predictions(rows, times, labels, model.calibration.probabilities(model.stack.logits(logits)))


def own_values(table: Path, period: Period, rows: Array) -> pa.Table:
    """The id and, of a transaction, the time, parties and amount, as the user wrote them."""
    during = (ds.field("time") >= period.start) & (ds.field("time") < period.end)
    found = ds.dataset(table).to_table(["row", "own"], filter=during).sort_by("row")
    own = found["own"].combine_chunks().take(np.searchsorted(found["row"].to_numpy(), rows))
    return pa.table(own.flatten(), names=own.type.names)
