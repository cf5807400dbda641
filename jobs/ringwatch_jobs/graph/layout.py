"""Which relations and features a configuration gives. Importing this does not import Spark."""

from typing import NamedTuple

from ringwatch_jobs.durations import DAY, HOUR, format_duration
from ringwatch_jobs.settings import GraphSettings, TransactionSettings

WINDOWS = (HOUR, DAY, 7 * DAY, 30 * DAY)
OWN_FEATURES = ("amount", "hour of day", "day of week")
# Stored models ask for features by these names, so a name keeps its meaning for good.
PER_WINDOW = (
    *("count", "mean amount", "amount over mean", "mean over long-run mean"),
    *("frauds", "fraud rate", "parties"),
)
PER_GROUPING = (
    "time since previous",
    "time since first",
    "amount in standard deviations",
    "time since fraud",
    "time since genuine",
    "frauds in a row",
    "time since first fraud in a row",
    "genuine since fraud",
)
OF_NEWEST_ROWS = (
    "amount over previous",
    "amount over median",
    "largest in 7d over median",
    "time since third previous",
    "time since tenth previous",
    "count in 10min",
    "ineligible in 1d",
    "ineligible",
)
OF_NEWEST_LABELS = (
    "fraud rate in 3 labels",
    "fraud rate in 10 labels",
    "parties with fraud",
    "mean fraud amount",
    "amount over genuine mean",
    "amount over genuine maximum",
    "amount in genuine deviations",
)
FLOWS = (
    "time since paid in",
    "share passed on in 1d",
    "time since paid back",
    "three-step cycles",
    "time since cycle began",
)


class Grouping(NamedTuple):
    """A row sees the earlier rows whose key in column `theirs` equals its own in `mine`.

    The columns of keys are the source, the target and the links. With `paired`, the target must be equal too.
    The parties that a row counts are the targets of a source, and otherwise sources.
    """

    name: str
    mine: int
    theirs: int
    paired: bool = False


SOURCE, TARGET, FIRST_LINK = range(3)
PAID_IN = Grouping("paid into source", SOURCE, TARGET)
PAID_OUT = Grouping("paid out of target", TARGET, SOURCE)


def groupings(settings: TransactionSettings) -> list[Grouping]:
    return [
        Grouping("same source", SOURCE, SOURCE),
        Grouping("same target", TARGET, TARGET),
        Grouping("same pair", SOURCE, SOURCE, paired=True),
        *(Grouping(f"linked by {name}", at, at) for at, name in enumerate(settings.links, FIRST_LINK)),
        *((PAID_IN, PAID_OUT) if settings.shared_ids else ()),
    ]


def windows(history: int) -> list[int]:
    return [*(window for window in WINDOWS if 1.5 * window < history), history]


def history_features(history: int) -> list[str]:
    windowed = [f"{name} in {format_duration(window)}" for window in windows(history) for name in PER_WINDOW]
    return [*windowed, *PER_GROUPING, *OF_NEWEST_ROWS, *OF_NEWEST_LABELS]


def feature_names(settings: GraphSettings) -> list[str]:
    """In the order of a shard's `numbers`, then its `history`."""
    per_grouping = history_features(settings.history)
    return [
        *settings.features,
        *OWN_FEATURES,
        *(FLOWS if settings.transactions.shared_ids else ()),
        *(
            f"{grouping.name}: {name}"
            for grouping in groupings(settings.transactions)
            for name in per_grouping
        ),
    ]


def relation_names(settings: TransactionSettings) -> list[str]:
    """Each grouping gives two relations: its newest rows, and its newest rows known to be fraud."""
    return [grouping.name + kind for grouping in groupings(settings) for kind in ("", ", known fraud")]
