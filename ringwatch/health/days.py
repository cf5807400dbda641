"""Judge each day against the healthy days before it, and say what is wrong in words."""

from datetime import date

from ringwatch.health.alarms import Alarm
from ringwatch.health.comparison import BASELINE_DAYS, LEAST_BASELINE_DAYS, Shortfall, shortfalls
from ringwatch.health.counts import ROWS, ROWS_BEFORE_WHERE, DayCounts, Measure, is_placeholder

SENTENCES = {
    "where": "transactions.where dropped {dropped} of {before_where} rows",
    "rows": "There are {found} rows, where about {expected} are usual",
    "hours": "There are {found} rows from {part}, where about {expected} are usual",
    "copies": "{others} of {rows} rows have an exact copy, so a file may have come twice",
    "nulls": "Column {column!r} is empty in {others} of {rows} rows, where about {usual_others} are usual",
    "placeholder": (
        "Column {column!r} holds {value!r} in {repeats} of {rows} rows, far more than usual. If that stands "
        "for no value, list it in transactions.missing"
    ),
    "constant": "Column {column!r} holds {value!r} in {repeats} of {rows} rows, far more than usual",
    "unseen": (
        "Column {column!r} has a party from the week before in {found} of {rows} rows, where about "
        "{expected} are usual, so its ids may have changed"
    ),
    "amounts": (
        "Column {column!r} is {part} in {found} of {rows} rows, where about {expected} are usual, so its "
        "unit or sign may have changed"
    ),
}
# Fraud that crowds out a day's other rows brings new parties and its own amounts, and has one hub.
EXPLAINED_BY_A_HUB = ("unseen", "amounts")
HUB_SHARE = 0.5


class DayJudge:
    """Takes the days in order. `hubs` names the columns of parties and links."""

    def __init__(self, hubs: list[str]) -> None:
        self._hubs = hubs
        self._recent: dict[date, DayCounts] = {}
        self._broken: set[date] = set()

    def alarms(self, day: date, today: DayCounts) -> list[Alarm]:
        recent = {past: found for past, found in self._recent.items() if (day - past).days <= BASELINE_DAYS}
        healthy = {past: found for past, found in recent.items() if past not in self._broken}
        # A change that has lasted for weeks is the new normal.
        earlier = healthy if len(healthy) >= LEAST_BASELINE_DAYS else recent
        baseline = {(day - past).days: found.counts for past, found in reversed(earlier.items())}
        found = _telling(list(shortfalls(today.counts, baseline)))
        if found and self._has_new_hub(today, list(earlier.values())):
            found = [short for short in found if short.measure.check not in EXPLAINED_BY_A_HUB]
        self._recent = recent | {day: today}
        if found:
            self._broken.add(day)
        return [_alarm(day, short, today) for short in found]

    def _has_new_hub(self, today: DayCounts, earlier: list[DayCounts]) -> bool:
        """Whether most rows go through one party or link value, which is not so on most days."""

        def is_hub(day: DayCounts, name: str) -> bool:
            value, rows = day.commonest.get(name, ("", 0))
            return rows > HUB_SHARE * day.counts[ROWS] and not is_placeholder(value)

        return any(
            is_hub(today, name) and sum(is_hub(day, name) for day in earlier) < len(earlier) / 2
            for name in self._hubs
        )


def _telling(found: list[Shortfall]) -> list[Shortfall]:
    """One for each column, as a column that is empty also has no known parties, and so on."""
    checks, chosen = list(SENTENCES), dict[Measure, Shortfall]()
    for short in sorted(found, key=lambda short: (checks.index(short.measure.check), _left(short))):
        check, column, _ = short.measure
        chosen.setdefault(Measure("", column) if column else Measure(check), short)
    return list(chosen.values())


def _left(short: Shortfall) -> float:
    """Least for the part that has lost most, and of those that have lost all, for the largest."""
    return (short.found + 1) / short.expected


def _alarm(day: date, short: Shortfall, today: DayCounts) -> Alarm:
    (check, column, part), rows = short.measure, today.counts[ROWS]
    value, repeats = today.commonest.get(column, ("", 0))
    counts = {
        "found": short.found,
        "expected": short.expected,
        "rows": rows,
        "others": rows - short.found,
        "usual_others": max(rows - short.expected, 0),
        "repeats": repeats,
        "before_where": today.counts[ROWS_BEFORE_WHERE],
        "dropped": today.counts[ROWS_BEFORE_WHERE] - rows,
    }
    figures = {name: f"{count:,.0f}" for name, count in counts.items()}
    text = SENTENCES[check].format(column=column, part=part, value=value[:80], **figures)
    return Alarm(str(day), check, column, round(short.found / short.expected, 4), f"{text}.")
