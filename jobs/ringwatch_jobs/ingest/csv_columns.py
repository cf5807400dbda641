"""The SQL that turns a CSV file's column of text, in DuckDB's table `cells`, into numbers or times.

A column gets a type only where no value is changed by that. What could be read in two ways is not guessed:
the column is marked, and refused if the configuration names it.
"""

from itertools import product
from typing import NamedTuple

import duckdb

from ringwatch_jobs.settings import CsvSettings

CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ", %H:%M", ", %H:%M:%S"]
PLAIN_DATES = [
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %b %Y",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
]
LIKE_A_DATE = r"^(\d{1,2}[-/. ]\w+[-/. ]|\d{4}[/.]\d+[/.]|[A-Za-z]+ \d+, )"
# Telephone numbers and IP addresses only look like numbers.
NO_NUMBER = r"\+[\d ]+|\d+(\.\d+){3}"
NO_VALUE = "('na', 'n/a', '#n/a', 'nan', 'nat', 'null', 'none')"
ISO_CLOCK = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
# The first that holds every value. A leading zero or a sixteenth digit shows an id, which must stay exact.
TYPES = {
    "BIGINT": r"0|-?[1-9]\d*",
    "DOUBLE": r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?",
    "BOOLEAN": "(?i)true|false",
    "DATE": r"\d{4}-\d\d-\d\d",
    "TIMESTAMP": ISO_CLOCK,
    "TIMESTAMPTZ": ISO_CLOCK + r"(Z|[-+]\d\d(:?\d\d)?)",
}


class Spelling(NamedTuple):
    """Two ways to read a column, as SQL over `cell`, and the key that chooses: first, second or neither."""

    readings: tuple[str, str]
    chosen: int | None
    question: str


def spellings_of(settings: CsvSettings, section: str, delimiter: str) -> list[Spelling]:
    def number(mark: str, group: str) -> str:
        pattern = rf"[-+]?(\d+|[1-9]\d{{0,2}}([{group} ''\x{{a0}}\x{{202f}}]\d{{3}})+)([{mark}]\d+)?"
        digits = f"replace(regexp_replace(cell, '[^-\\d{mark}]', '', 'g'), '{mark}', '.')"
        is_number = f"regexp_full_match(cell, '{pattern}') AND NOT regexp_full_match(cell, '{NO_NUMBER}')"
        return f"if({is_number}, {digits}, NULL)"

    def time(first: str, second: str) -> str:
        dates = [*(mark.join([first, second, year]) for year in ("%y", "%Y") for mark in "/.-"), *PLAIN_DATES]
        parsed = f"try_strptime(cell, {[date + clock for date, clock in product(dates, CLOCKS)]})"
        spelled = f"if(contains(cell, ':'), {parsed}::VARCHAR, {parsed}::DATE::VARCHAR)"
        return f"if(regexp_matches(cell, '{LIKE_A_DATE}'), {spelled}, NULL)"

    # Between commas, 1.234 is not a thousand and more.
    groups = "" if delimiter == "," and settings.decimal is None else "."
    return [
        Spelling(
            (number(".", ","), number(",", groups)),
            None if settings.decimal is None else ".,".index(settings.decimal),
            f"could have a decimal comma or a thousands separator; set {section}.csv.decimal to '.' or ','",
        ),
        Spelling(
            (time("%d", "%m"), time("%m", "%d")),
            None if settings.day_first is None else int(not settings.day_first),
            f"could have the day or the month first; set {section}.csv.day_first to true or false",
        ),
    ]


def read_column(
    database: duckdb.DuckDBPyConnection, name: str, spellings: list[Spelling]
) -> tuple[str, str | None]:
    """The SQL that reads a column, and any doubt about it."""

    def totals(values: dict[str, str], *aggregates: str) -> tuple:
        listed = ", ".join(f"{sql} AS {alias}" for alias, sql in values.items())
        present = f"SELECT {name} AS cell FROM cells WHERE lower({name}) NOT IN {NO_VALUE}"
        return database.sql(
            f"SELECT {', '.join(aggregates)} FROM (SELECT cell, {listed} FROM ({present}))"
        ).fetchall()[0]

    value, doubt = "cell", None
    for (first, second), chosen, question in spellings:
        counts = ("count(*)", "count(coalesce(a, b))", "count(a)", "count(b)", "count(*) FILTER (a != b)")
        rows, readable, *each, differing, example = totals(
            {"a": first, "b": second}, *counts, "min(cell) FILTER (a != b)"
        )
        if 2 * readable <= rows:
            continue
        fits = [count == readable for count in each]
        if chosen is None and differing and fits[0] == fits[1]:
            doubt = f"has {differing:,} values such as {example!r} that {question}"
        elif chosen is None:
            value = f"coalesce({first}, {second}, cell)" if fits[0] else f"coalesce({second}, {first}, cell)"
        else:
            value = f"coalesce({(first, second)[chosen]}, cell)"
        break
    fitting = (
        f"bool_and(regexp_full_match(a, '{form}') AND try_cast(a AS {kind}) IS NOT NULL)"
        for kind, form in TYPES.items()
    )
    is_rounded = r"regexp_full_match(cell, '\d[.,]\d{1,5}E\+1\d')"
    *fits, count, example = totals(
        {"a": value}, *fitting, f"count(*) FILTER ({is_rounded})", f"min(cell) FILTER ({is_rounded})"
    )
    if count:
        doubt = f"has {count:,} values such as {example!r} that a spreadsheet has rounded; export it as text"
    kind = next((kind for kind, holds in zip(TYPES, fits, strict=True) if holds), "VARCHAR")
    return f"try_cast({value} AS {kind})".replace("cell", name), doubt
