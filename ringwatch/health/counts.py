"""Count a day's ordinary rows in many ways: those of some hours, with a device, of a known party and so on.

Broken input makes one of these counts fall. A burst of fraud only adds rows, so it makes none fall.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

Array = np.ndarray

# A party is known if it had a row in so many days before.
KNOWN_FOR_DAYS = 7
HOUR_SPANS = [(start, start + length) for length in (4, 8, 12) for start in range(25 - length)]
AMOUNT_BANDS = [
    (step * 10.0**power, step * 10.0 ** (power + 1)) for power in range(-6, 12) for step in (1, 3)
]
MISSING = 0
PLACEHOLDER = re.compile(
    r"-1|-9+|9{3,}|[-0.:]+|\W+|x+|n/?a|nan|nil|null|none|unk|unknown|undefined|missing|default|dummy", re.I
)
LEAST_PLACEHOLDER_SHARE = 0.05


class Measure(NamedTuple):
    """What is counted. `part` tells the counts of one check and column apart, such as "12:00 to 24:00"."""

    check: str
    column: str = ""
    part: str = ""


ROWS, ROWS_BEFORE_WHERE, ROWS_WITHOUT_COPY = Measure("rows"), Measure("where"), Measure("copies")


class DayRows(NamedTuple):
    """A day's transactions. Values are 64-bit hashes, and `spell` gives a column's text by row number.

    `hours` and `parties` are of every row. On a large day `rows`, `values` and `amounts` are a sample.
    """

    hours: Array
    parties: dict[str, Array]
    rows: Array
    values: dict[str, Array]
    amounts: Array
    copies: int
    dropped_by_where: int
    spell: Callable[[str, int], str]


class DayCounts(NamedTuple):
    """`commonest` has the commonest value of each column that has a common one, and its number of rows."""

    counts: dict[Measure, float]
    commonest: dict[str, tuple[str, int]]

    @property
    def placeholders(self) -> dict[str, tuple[str, int]]:
        return {name: found for name, found in self.commonest.items() if is_placeholder(found[0])}


def is_placeholder(text: str) -> bool:
    return bool(PLACEHOLDER.fullmatch(text.strip()))


class DayCounter:
    """Counts consecutive days. `amount` names that column, if there is one."""

    def __init__(self, amount: str | None) -> None:
        self._amount = amount
        self._seen: deque[dict[str, Array]] = deque(maxlen=KNOWN_FOR_DAYS)
        self._spellings: dict[tuple[str, int], str] = {}

    def count(self, day: DayRows) -> DayCounts:
        rows, commonest = len(day.hours), {}
        weight = rows / max(len(day.rows), 1)
        counts: dict[Measure, float] = {
            ROWS: rows,
            ROWS_BEFORE_WHERE: rows + day.dropped_by_where,
            ROWS_WITHOUT_COPY: max(rows - 2 * day.copies, 0),
        }
        by_hour = np.bincount(day.hours, minlength=24).tolist()
        for start, end in HOUR_SPANS:
            counts[Measure("hours", part=f"{start:02}:00 to {end:02}:00")] = sum(by_hour[start:end])

        for name, column in day.values.items():
            is_filled = column != MISSING
            filled = column[is_filled]
            text, repeats = self._commonest(day, name, filled, day.rows[is_filled])
            if text is not None:
                commonest[name] = (text, round(weight * repeats))
            placeholders = repeats if text is not None and is_placeholder(text) else 0
            counts[Measure("nulls", name)] = weight * len(filled)
            counts[Measure("placeholder", name)] = weight * (len(filled) - placeholders)
            counts[Measure("constant", name)] = weight * (len(filled) - repeats)
            if name in day.parties and len(self._seen) == KNOWN_FOR_DAYS:
                counts[Measure("unseen", name)] = weight * self._count_known(name, filled)
        self._seen.append({name: np.sort(parties) for name, parties in day.parties.items()})
        counts |= {measure: weight * count for measure, count in self._count_amounts(day.amounts)}
        return DayCounts(counts, commonest)

    def _commonest(self, day: DayRows, name: str, column: Array, rows: Array) -> tuple[str | None, int]:
        """The commonest value's text, unless even that value is rare, and how many of the rows have it."""
        if not len(rows):
            return None, 0
        values, repeats = np.unique(column, return_counts=True)
        value, most = values[repeats.argmax()], int(repeats.max())
        if most < max(LEAST_PLACEHOLDER_SHARE * len(rows), 2):
            return None, most
        if (name, value) not in self._spellings:
            self._spellings[name, value] = day.spell(name, rows[np.argmax(column == value)])
        return self._spellings[name, value], most

    def _count_known(self, name: str, parties: Array) -> int:
        parties, is_known = np.sort(parties), np.zeros(len(parties), bool)
        for earlier in (day[name] for day in self._seen):
            is_known |= np.searchsorted(earlier, parties, "left") < np.searchsorted(earlier, parties, "right")
        return int(is_known.sum())

    def _count_amounts(self, amounts: Array) -> Iterator[tuple[Measure, int]]:
        if not self._amount:
            return
        yield Measure("amounts", self._amount, "below 0"), int(np.sum(amounts < 0))
        yield Measure("amounts", self._amount, "above 0"), int(np.sum(amounts > 0))
        ends = np.searchsorted(np.sort(np.abs(amounts)), AMOUNT_BANDS).tolist()
        for (low, high), (first, end) in zip(AMOUNT_BANDS, ends, strict=True):
            yield Measure("amounts", self._amount, f"between {low:,.10g} and {high:,.10g}"), end - first
