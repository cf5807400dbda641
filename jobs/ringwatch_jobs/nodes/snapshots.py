"""When nodes are looked at. Importing this module does not import Spark."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from ringwatch_jobs.durations import DAY
from ringwatch_jobs.settings import Period

MOST_SNAPSHOTS = {"train": 12, "validation": 4, "test": 4}


class Snapshot(NamedTuple):
    """Sees what came before `end`. With dated labels, its frauds are those reported from then to `until`."""

    end: int
    split: str | None = None
    until: int | None = None


def dated_snapshots(splits: Mapping[str, Period], first_time: int, delay: int, as_of: int) -> list[Snapshot]:
    """About one for each `delay`. A fraud is the target of one snapshot only: the last before its report."""
    ends = []
    for split, period in splits.items():
        length = period.end - max(period.start, first_time)
        if length > 0:
            count = min(max(round(length / max(delay, DAY)), 1), MOST_SNAPSHOTS[split])
            ends += [(period.end - length * nth // count, split) for nth in reversed(range(count))]
    return [Snapshot(end, split, until) for (end, split), (until, _) in pairwise([*ends, (as_of, "")])]
