"""What the values of a column of text show, and the reading that follows. This does not import Spark.

Nothing is guessed. Where the values allow two readings there is a doubt, which stops a run only if the
column's role needs it as a number or a time.
"""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ringwatch_jobs.ingest import forms
from ringwatch_jobs.ingest.forms import matches
from ringwatch_jobs.settings import CsvSettings

DATE_PARTS = r"^(?P<first>\d\d?)[-/. ](?P<middle>\d\d?|[A-Za-z]+)[-/. ](?P<last>\d\d|\d{4})\b"
# Sort codes and version numbers only look like dates.
NO_DATE = r"\d\d-\d\d-\d\d|\d\.\d+\.\d\d|\d\d\.\d\.\d\d"
POINT, COMMA = (f"[-+]?{forms.number(mark)}" for mark in ".,")
# Each with the pattern that all values must have, and the type that must hold them. The first that fits.
KINDS = {
    "long": (forms.INTEGER, pa.int64()),
    "whole": (f"{forms.INTEGER}|{forms.WHOLE_FLOAT}", pa.float64()),
    "double": (f"{POINT}|{COMMA}", pa.float64()),
    "money": (f"{forms.money('.')}|{forms.money(',')}|{forms.PLAIN_NUMBER}", pa.float64()),
    "boolean": ("(?i:true|false)", pa.bool_()),
    "date": (forms.ISO_DATE, pa.date32()),
    "timestamp_ntz": (forms.ISO_CLOCK, pa.timestamp("us")),
    "timestamp": (forms.ISO_CLOCK + r"(Z|[-+]\d\d(:?\d\d)?)", pa.timestamp("us", "UTC")),
}


class Survey(NamedTuple):
    """A column in one file. In CSV `kind` is what all its values are, and `mostly` what more than half are.

    `signs` are what bears on its reading, each with an example. `ends` are the first and the last numbers
    of its dates with a two-digit year.
    """

    kind: str
    mostly: str | None
    signs: dict[str, str]
    ends: list[list[int]]
    delimiter: str | None


class Reading(NamedTuple):
    """How to read a column in one file. Only CSV has a `kind`. A doubt completes "Column X has"."""

    kind: str | None = None
    mostly: str | None = None
    decimal: str | None = None
    number_doubt: str | None = None
    formats: tuple[str, ...] = ()
    time_doubt: str | None = None
    zone_doubt: str | None = None


Others = Callable[[], Collection[Survey]]


def survey(texts: pa.Array, delimiter: str | None, place: Callable[[int], str]) -> Survey:
    """`delimiter` is that of a CSV file, and `place` says where the value at an index is."""
    counted = pc.value_counts(forms.present(texts).drop_null())
    values, counts, signs = counted.field("values"), counted.field("counts"), {}
    if not len(values):
        return Survey("void" if texts.null_count == len(texts) else "string", None, {}, [], delimiter)

    if not pc.any(pc.match_substring_regex(values, r"\d")).as_py():  # Most text can be spared the rest.
        return Survey(_kind(values, ["boolean"]), None, {}, [], delimiter)

    def are_most(found: pa.Array) -> bool:
        return 2 * pc.sum(counts.filter(found), min_count=0).as_py() > pc.sum(counts).as_py()

    def note(sign: str, found: pa.Array) -> None:
        if len(examples := values.filter(found)):
            signs[sign] = f"{examples[0].as_py()!r} {place(pc.index(texts, examples[0]).as_py())}"

    point, comma = (matches(values, forms.money(mark)) for mark in ".,")
    mostly, ends, typed = "numbers" if are_most(pc.or_(point, comma)) else None, [], values
    note(".", pc.and_not(point, comma))
    note(",", pc.and_not(comma, point))
    note("1,234", pc.and_(pc.and_(point, comma), pc.match_substring(values, ",")))
    note("1.234", pc.and_(pc.and_(point, comma), pc.match_substring(values, ".")))
    if mostly and are_most(spelled := matches(values, forms.DATE_AS_NUMBER)):
        note("date as number", spelled)
    if not mostly and pc.any(local := matches(values, forms.LOCAL_DATE)).as_py():
        note("local date", local)
        found = pc.extract_regex(values, DATE_PARTS)
        first, middle, last = (_integers(pc.struct_field(found, at)) for at in range(3))
        day_first, month_first = pc.greater(first, 12), pc.greater(middle, 12)
        note("day first", pc.and_not(day_first, month_first))
        note("month first", pc.and_not(month_first, day_first))
        note("either first", pc.and_not(pc.not_equal(first, middle), pc.or_(day_first, month_first)))
        note("short year", short := pc.less(last, 100))
        ends = [pc.unique(end.filter(short)).to_pylist() for end in (first, last)]
        if are_most(pc.and_not(local, matches(values, NO_DATE))):
            mostly = "dates"
            typed = (
                forms.as_iso(values, forms.date_formats("month first" not in signs)) if delimiter else values
            )
    return Survey(_kind(typed, KINDS if delimiter else []), mostly, signs, ends, delimiter)


def is_open(found: Survey, is_time: bool) -> bool:
    """Whether more values could change the reading."""
    is_unmarked = _signs([found], ["1,234", "1.234"]) and not _signs([found], ".,")
    return bool(is_unmarked) or (is_time and bool(_signs([found], ["local date", "date as number"])))


def settle(own: Survey, others: Others, csv: CsvSettings, section: str, is_time: bool) -> Reading:
    """`others` surveys the column in all the table's files, and is called only where they have a say."""
    reading = Reading(own.delimiter and own.kind, own.mostly, *_decimal_mark(own, others, csv, section))
    if is_time and "date as number" in own.signs:
        if all("date as number" in other.signs for other in others() if other.kind != "void"):
            advice = "set time_format, such as '%Y%m%d', or save a spreadsheet's day numbers as dates"
            example = own.signs["date as number"]
            return reading._replace(time_doubt=f"numbers that spell dates, such as {example}; {advice}")
    elif "local date" in own.signs and (is_time or (own.delimiter and own.mostly == "dates")):
        asks_others = csv.day_first is None or "short year" in own.signs
        day_first, doubt = _date_order(others() if asks_others else [own], csv, section)
        if reading.kind and ("month first" if day_first else "day first") in own.signs:
            reading = reading._replace(kind="string")  # Some values are no dates in this order.
        return reading._replace(formats=forms.date_formats(day_first), time_doubt=doubt)
    return reading


def _decimal_mark(
    own: Survey, others: Others, csv: CsvSettings, section: str
) -> tuple[str | None, str | None]:
    """The mark, if the key or the values give one, and any doubt about the column's numbers."""
    marks = [csv.decimal] if csv.decimal else list(_signs([own], ".,"))
    if not marks and _signs([own], ["1,234", "1.234"]):
        marks = list(_signs((other for other in others() if other.delimiter == own.delimiter), ".,"))
    if len(marks) == 1:
        return marks[0], None
    # Between commas and in Parquet, 1.234 is a plain number unless other values have decimal commas.
    is_plain = own.delimiter in (",", None) and not marks
    if not (examples := _signs([own], ["1,234"] if is_plain else ["1,234", "1.234"])):
        return None, None
    return None, (
        f"values such as {min(examples.values())} that could have a decimal comma or a thousands "
        f"separator; set {section}.csv.decimal to '.' or ','"
    )


def _date_order(surveys: Collection[Survey], csv: CsvSettings, section: str) -> tuple[bool, str | None]:
    """Whether the day comes first, and any doubt about the column's dates."""
    signs = _signs(surveys, ["day first", "month first", "either first", "short year"])
    day_first = "month first" not in signs if csv.day_first is None else csv.day_first
    keys = f"set time_format, such as '%d/%m/%y %H:%M', or {section}.csv.day_first"
    if "short year" in signs and "month first" not in signs:
        # The year is the end that hardly moves while the other runs through a month.
        firsts, lasts = ([end for found in surveys if found.ends for end in found.ends[at]] for at in (0, 1))
        first, last = (max(ends) - min(ends) for ends in (firsts, lasts))
        is_last = max(lasts) > 31 or first > max(last, 26) or (csv.day_first is not None and last <= 10)
        if max(firsts) > 31 or not is_last:
            advice = keys if last <= 10 else "set time_format, such as '%y-%m-%d %H:%M'"
            return (
                day_first,
                f"two-digit years that could be at either end, as in {signs['short year']}; {advice}",
            )
    if csv.day_first is None:
        if "day first" in signs and "month first" in signs:
            return day_first, f"both {signs['day first']} and {signs['month first']}; mend one, or {keys}"
        if "either first" in signs and not {"day first", "month first"} & signs.keys():
            example = signs["either first"]
            return day_first, f"values such as {example} that could have the day or the month first; {keys}"
    return day_first, None


def _signs(surveys: Iterable[Survey], wanted: Collection[str]) -> dict[str, str]:
    return {sign: found.signs[sign] for found in surveys for sign in wanted if sign in found.signs}


def _kind(values: pa.Array, kinds: Iterable[str]) -> str:
    for kind in kinds:
        pattern, holder = KINDS[kind]
        if pc.all(matches(values[:100], pattern)).as_py() and pc.all(matches(values, pattern)).as_py():
            if holder == pa.float64():
                return "string" if pc.any(matches(values, forms.CODE)).as_py() else kind
            with suppress(pa.ArrowInvalid):
                forms.cast(values, holder)
                return kind
    return "string"


def _integers(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.utf8_is_digit(texts), texts, None).cast(pa.int16())
