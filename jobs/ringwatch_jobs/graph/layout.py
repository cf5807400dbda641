"""Which relations and features a configuration gives. Importing this does not import Spark."""

from typing import NamedTuple

from ringwatch_jobs.durations import DAY, HOUR, format_duration
from ringwatch_jobs.settings import GraphSettings, TransactionSettings

WINDOWS = (HOUR, DAY, 7 * DAY, 30 * DAY)
OWN_FEATURES = ("amount", "hour of day", "day of week")
PER_WINDOW = ("count", "mean amount", "amount over mean", "mean over long-run mean", "frauds", "fraud rate")
PER_GROUPING = (
    "time since previous",
    "time since first",
    "amount in standard deviations",
    "time since fraud",
    "time since genuine",
    "frauds in a row",
    "time since first fraud in a row",
)
# Each grouping gives two relations: its newest rows, and its newest rows known to be fraud.
RELATIONS_PER_GROUPING = 2


class Grouping(NamedTuple):
    """A row sees the earlier rows whose `theirs` equals its own `mine`; both are Spark SQL."""

    name: str
    mine: str
    theirs: str


def groupings(settings: TransactionSettings) -> list[Grouping]:
    pair = "if(source IS NULL OR target IS NULL, NULL, xxhash64(source, target))"
    same = {"same source": "source", "same target": "target", "same pair": pair}
    links = [(f"linked by {name}", f"links[{at}]") for at, name in enumerate(settings.links)]
    found = [Grouping(name, key, key) for name, key in (*same.items(), *links)]
    if settings.shared_ids:
        found += [
            Grouping("paid into source", "source", "target"),
            Grouping("paid out of target", "target", "source"),
        ]
    return found


def windows(history: int) -> list[int]:
    return [*(window for window in WINDOWS if 1.5 * window < history), history]


def history_features(history: int) -> list[str]:
    windowed = [f"{name} in {format_duration(window)}" for window in windows(history) for name in PER_WINDOW]
    return [*windowed, *PER_GROUPING]


def feature_names(settings: GraphSettings) -> list[str]:
    """In the order of a shard's `numbers`, then its `history`."""
    per_grouping = history_features(settings.history)
    return [
        *settings.transactions.feature_columns,
        *OWN_FEATURES,
        *(
            f"{grouping.name}: {name}"
            for grouping in groupings(settings.transactions)
            for name in per_grouping
        ),
    ]


def relation_names(settings: TransactionSettings) -> list[str]:
    return [grouping.name + kind for grouping in groupings(settings) for kind in ("", ", known fraud")]
