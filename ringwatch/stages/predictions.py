"""Run a detector over a split, and find the scored rows' own values."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from ringwatch.stages.shard_files import ShardFiles
from ringwatch_jobs.settings import Period
from ringwatch_models.detector import Detector
from ringwatch_models.shard import Array


class Predictions(NamedTuple):
    """In row order."""

    rows: Array
    labels: Array
    logits: Array


def predict_period(detector: Detector, shards: ShardFiles, period: Period) -> Predictions:
    parts = [Predictions(np.empty(0, np.int64), np.empty(0, np.int8), np.empty(0))]
    for shard, rows, times in map(shards.load, range(len(shards))):
        wanted = (times >= period.start) & (times < period.end)
        if wanted.any():
            targets = shard.targets[wanted]
            logits = detector.logits(replace(shard, targets=targets))
            parts.append(Predictions(rows[wanted], shard.labels[targets], logits))
    return Predictions(*map(np.concatenate, zip(*parts, strict=True)))


def own_values(transactions: Path, period: Period) -> tuple[Array, pa.Table]:
    """The period's rows in order, and their id, time, parties and amount as the user wrote them."""
    during = (ds.field("time") >= period.start) & (ds.field("time") < period.end)
    table = ds.dataset(transactions).to_table(["row", "own"], filter=during).sort_by("row")
    own = table["own"].combine_chunks()
    return table["row"].to_numpy(), pa.table(own.flatten(), names=own.type.names)
