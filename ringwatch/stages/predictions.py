"""Run models over a split, and find the scored rows' own values."""

from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ringwatch.clock import day_period, days_between, from_micros
from ringwatch.model_files import Scorers
from ringwatch.stages.ingested import rows_during
from ringwatch.stages.shard_files import Loaded, ShardFiles
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place
from ringwatch_models.alerts import Cases
from ringwatch_models.shard import Array


class Logits(NamedTuple):
    """With each scorer's logits by its name."""

    rows: Array
    times: Array
    labels: Array
    compromised: Array
    logits: dict[str, Array]

    @classmethod
    def of(cls, scorers: Scorers, loaded: Loaded) -> "Logits":
        targets = loaded.shard.targets
        columns = (loaded.rows, loaded.times, loaded.shard.labels, loaded.compromised)
        logits = {name: scorer.logits(loaded.shard) for name, scorer in scorers.items()}
        return cls._make([*(column[targets] for column in columns), logits])

    @classmethod
    def joined(cls, parts: list["Logits"], scorers: Scorers) -> "Logits":
        """In row order."""
        nothing = cls._make(
            [*(np.empty(0, kind) for kind in (np.int64, np.int64, np.int8, bool)), dict.fromkeys(scorers, ())]
        )
        *columns, logits = zip(nothing, *parts, strict=True)
        whole = cls._make(
            [
                *map(np.concatenate, columns),
                {name: np.concatenate([part[name] for part in logits]) for name in scorers},
            ]
        )
        return whole.at(whole.rows.argsort())

    def at(self, chosen: Array) -> "Logits":
        logits = {name: values[chosen] for name, values in self.logits.items()}
        return Logits._make([*(column[chosen] for column in self[:4]), logits])

    def labelled(self) -> "Logits":
        return self.at(self.labels >= 0)


def targets_during(loaded: Loaded, period: Period) -> Loaded:
    targets = loaded.shard.targets
    return loaded._replace(shard=replace(loaded.shard, targets=targets[period.holds(loaded.times[targets])]))


def predict_logits(scorers: Scorers, shards: ShardFiles, period: Period) -> Logits:
    def of_shard(index: int) -> list[Logits]:
        loaded = targets_during(shards.load(index), period)
        return [Logits.of(scorers, loaded)] if len(loaded.shard.targets) else []

    return Logits.joined([part for index in range(len(shards)) for part in of_shard(index)], scorers)


def own_values(table: Place, period: Period, rows: Array) -> pa.Table:
    """The id and, of a transaction, the time, parties and amount, as the user wrote them."""
    own = rows_during(table, period, ["own"], rows)["own"].combine_chunks()
    return pa.table(own.flatten(), names=own.type.names)


def days_of(times: Array, zone: str) -> tuple[list[date], Array]:
    """The days from the first time to the last, and the place of each time's among them."""
    first, last = (
        (from_micros(int(time), zone).date() for time in (times.min(), times.max()))
        if len(times)
        else (date.max, date.min)
    )
    days = days_between(first, last)
    return days, np.searchsorted([day_period(day, zone).end for day in days], times, "right")


def cases_of(table: Place, period: Period, found: Logits, zone: str) -> Cases:
    """A node, and a transaction without a source, is a case of its own."""
    if table.name != "transactions":
        return Cases(found.rows, np.zeros(len(found.rows)), found.compromised)
    rows = rows_during(table, period, ["source", "amount"], found.rows)
    sources = np.where(rows["source"].is_null(), found.rows, rows["source"].fill_null(0))
    # Sources are hashes, so the sums are as distinct as they are.
    return Cases(sources + days_of(found.times, zone)[1], rows["amount"].to_numpy(), found.compromised)
