"""Which of a day's counts have fallen further than the days before it can explain."""

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean, median, quantiles
from typing import NamedTuple

from ringwatch.health.counts import ROWS, ROWS_BEFORE_WHERE, Measure

BASELINE_DAYS, LEAST_BASELINE_DAYS = 28, 7
FAR = 6  # Standard deviations.
# Three in four differences between two normal values are within so many standard deviations.
UPPER_QUARTILE_OF_DIFFERENCES = 1.63
# A day with this many times the usual rows may hold a burst, which dilutes every share.
BURST = 1.25

Counts = dict[Measure, float]
# By how many days ago, newest first.
Baseline = dict[int, Counts]


class Rule(NamedTuple):
    """A count is low at `most_left` of its usual value, if it usually holds `least_share` of the rows.

    A count that is usually below `least_expected` can fall to nothing by chance.
    """

    most_left: float
    least_share: float = 0.0
    least_expected: int = 25


RULES = {
    "where": Rule(0.7),
    "rows": Rule(0.7),
    # The rows of a small table come in clumps.
    "hours": Rule(0.1, 0.03, least_expected=50),
    "copies": Rule(0.5, 0.5),
    "nulls": Rule(0.8, 0.05),
    "placeholder": Rule(0.8, 0.05),
    "constant": Rule(0.02, 0.1),
    "unseen": Rule(0.5, 0.05),
    "amounts": Rule(0.15, 0.3),
}


class Shortfall(NamedTuple):
    measure: Measure
    found: float
    expected: float


def shortfalls(today: Counts, baseline: Baseline) -> Iterator[Shortfall]:
    if len(baseline) < LEAST_BASELINE_DAYS:
        return
    may_be_burst = today[ROWS] > BURST * _usual({age: day[ROWS] for age, day in baseline.items()})
    for measure in today:
        if found := _shortfall(measure, today, baseline, may_be_burst):
            yield found


def _shortfall(measure: Measure, today: Counts, baseline: Baseline, may_be_burst: bool) -> Shortfall | None:
    rule, (found, total) = RULES[measure.check], _count_and_total(today, measure)
    earlier = {age: _count_and_total(day, measure) for age, day in baseline.items() if measure in day}
    counts = {age: count for age, (count, _) in earlier.items()}
    if max(counts.values(), default=0) * rule.most_left <= found:
        return None  # Nearly all counts end here, which saves time.
    shares = {age: count / whole for age, (count, whole) in earlier.items() if whole}
    if len(shares) < LEAST_BASELINE_DAYS:
        return None
    expected = _usual(counts) if measure == ROWS else min(_usual(counts), _usual(shares) * total)
    if (
        expected < rule.least_expected
        or found > rule.most_left * expected
        or _usual(shares) < rule.least_share
    ):
        return None
    if measure == ROWS:
        is_low = _count_is_far_below(found, counts) or found < min(counts.values()) / 5
    elif may_be_burst:
        is_low = _share_is_far_below(found, total, shares) and _count_is_far_below(found, counts)
    else:
        is_low = _share_is_far_below(found, total, shares)
    return Shortfall(measure, found, expected) if is_low else None


def _count_and_total(day: Counts, measure: Measure) -> tuple[float, float]:
    if measure == ROWS_BEFORE_WHERE:
        return day[ROWS], day[ROWS_BEFORE_WHERE]
    return day[measure], day[ROWS]


def _count_is_far_below(count: float, earlier: dict[int, float]) -> bool:
    """Chance alone moves the square root of any count by about a half."""
    roots = {age: math.sqrt(value) for age, value in earlier.items()}
    return _usual(roots) - math.sqrt(count) > FAR * max(_deviation(roots), 0.5)


def _share_is_far_below(count: float, total: float, earlier: dict[int, float]) -> bool:
    """The arcsine does for a share what the square root does for a count."""

    def angle(share: float) -> float:
        return math.asin(math.sqrt(min(share, 1)))

    angles = {age: angle(share) for age, share in earlier.items()}
    return _usual(angles) - angle(count / total) > FAR * max(_deviation(angles), 0.5 / math.sqrt(total))


def _usual(earlier: dict[int, float]) -> float:
    """The lowest of several guesses, as neither a trend nor a quiet weekday is a fault."""
    newest_age, newest = next(iter(earlier.items()))
    same_weekday = [value for age, value in earlier.items() if age % 7 == 0] or [newest]
    daily, weekly = _changes(earlier)
    if weekly and fmean(weekly) < fmean(daily) / 2:  # A quiet Sunday says little about Monday.
        week_before = earlier.get(newest_age + 7)
        trend = min(newest / week_before, 1) if week_before else 1
        return min(median(same_weekday), same_weekday[0] * trend)
    return min(newest, median(list(earlier.values())[:7]), median(same_weekday))


def _deviation(earlier: dict[int, float]) -> float:
    """From the changes from day to day or from week to week, whichever are smaller."""
    quartiles = [quantiles(changes, method="inclusive")[2] for changes in _changes(earlier) if changes]
    return min(quartiles) / UPPER_QUARTILE_OF_DIFFERENCES


def _changes(earlier: dict[int, float]) -> tuple[list[float], list[float]]:
    """From day to day and, if there are enough of them, from week to week."""
    daily = [abs(newer - older) for newer, older in pairwise(earlier.values())]
    weekly = [abs(value - earlier[age + 7]) for age, value in earlier.items() if age + 7 in earlier]
    return daily, weekly if len(weekly) >= LEAST_BASELINE_DAYS else []
