"""Rows dated well after all the others, which must not pass for the newest input."""

from itertools import pairwise
from statistics import median

RECENT_DAYS, LEAST_RECENT_DAYS = 28, 7
FEW_ROWS, FEW_OF_A_DAY = 3, 0.05
YEAR, FEW_DAYS = 365, 3


def last_real_day(rows_by_day: dict[int, int]) -> int:
    """Days are numbers. Those after the one that this gives hold only stray rows."""
    days = sorted(rows_by_day)
    rows = [rows_by_day[day] for day in days]
    total, before = sum(rows), 0
    for at, (day, following) in enumerate(pairwise(days), start=1):
        before += rows[at - 1]
        gap, later = following - day, total - before
        if gap < 2 or later >= before:
            continue
        recent = slice(max(at - RECENT_DAYS, 0), at)
        is_far = gap > YEAR and len(days) - at <= FEW_DAYS
        is_lone = (
            at >= LEAST_RECENT_DAYS
            and gap >= 2 * max(newer - older for older, newer in pairwise(days[recent]))
            and later <= max(FEW_ROWS, FEW_OF_A_DAY * median(rows[recent]))
        )
        if is_far or is_lone:
            return last_real_day(dict(zip(days[:at], rows[:at], strict=True)))
    return days[-1]
