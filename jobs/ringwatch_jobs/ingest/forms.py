"""How people write numbers and times, as patterns that Arrow and Spark read alike."""

import re
from collections.abc import Collection
from datetime import datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

# What R, pandas and spreadsheets write for a missing value. In this case only: Nan is also a name.
NO_VALUE = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "none")

INTEGER = r"0|-?[1-9]\d*"
# An integer that was stored as a float: 17.0 from pandas, 1e+05 from R.
WHOLE_FLOAT = r"-?(0|[1-9]\d*)\.0+|\d(\.\d{1,4})?e\+0[5-9]"
ROUNDED = r"\d([.,]\d+)?[eE]\+[1-9]\d"
PLAIN_NUMBER = r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*"
# Telephone numbers and IP addresses only look like numbers.
NO_NUMBER = r"\+[\d ]+|\d+(\.\d+){3}"
# A leading zero or a sixteenth digit shows a code, and 8024E1680 is hexadecimal.
CODE = r"-?(0\d|\d{16}).*|\d\d+[eE]\d+|" + NO_NUMBER
SPACE, MINUS = "[ \xa0\u202f]", "[-\u2013\u2212]"
UNIT = (
    "[A-Z]{0,2}[$€£¥₹₩₽₺₪₦฿₫₱₴]|kr|zł|Kč|%|"
    "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SGD|HKD|BRL|MXN|ZAR|AED|SEK|NOK|DKK|PLN|CZK|HUF|TRY"
)
# Within `money`.
DIGITS, NEGATIVE = r"[.,]?\d(?:.*\d)?", rf"^\D*({MINUS}|\()|{MINUS}\D*$"

ISO_DATE = r"\d{4}-\d\d-\d\d"
ISO_CLOCK = ISO_DATE + r"[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?"
# No other abbreviation names one zone: BST is British and Bangladeshi.
ZONE = r" ?(Z|UTC|GMT|(UTC|GMT)?[-+]\d\d?(:?\d\d)?|[A-Za-z]+/[\w/+-]+)"
LOCAL_DATE = r"(\d\d?[-/. ]\w+[-/. ]\d\d|\d{4}[/.]\d+[/.]|[A-Za-z]+ \d+, ).*"
MONTH, DAY = "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
# 20260301 with or without a clock, 260301, 01032026, and a spreadsheet's 46082.
DATE_AS_NUMBER = (
    rf"(19|20)?\d\d{MONTH}{DAY}|(19|20)\d\d{MONTH}{DAY}(\d\d){{1,3}}|[0-3]?\d{DAY}20\d\d|[34]\d{{4}}(\.\d+)?"
)

CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
NAMED_MONTHS = ["%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]


def whole(pattern: str) -> str:
    return f"^({pattern})$"


def matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, whole(pattern))


def present(texts: pa.Array, missing: Collection[str] = ()) -> pa.Array:
    """Null for blank text, `NO_VALUE` and the user's `missing` values."""
    texts = pc.utf8_trim_whitespace(texts)
    is_declared = pc.is_in(pc.utf8_lower(texts), pa.array(["", *missing]))
    return pc.if_else(pc.or_(is_declared, pc.is_in(texts, pa.array(NO_VALUE))), None, texts)


def separators(decimal: str) -> str:
    """What may stand between thousands."""
    return ("." if decimal == "," else ",") + "'\u2019 \xa0\u202f"


def number(decimal: str) -> str:
    group = f"[{separators(decimal)}]"
    digits = rf"\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}"
    return rf"(({digits})([{decimal}]\d+)?|[{decimal}]\d+)([eE][-+]\d+)?"


def money(decimal: str) -> str:
    """A `number` that may have a `UNIT`, and a minus before it, after it or as brackets."""
    unit, digits = f"({SPACE}*({UNIT}))?{SPACE}*", number(decimal)
    return rf"{unit}(({MINUS}|\+)?{unit}{digits}|{digits}{unit}{MINUS}|\({unit}{digits}{unit}\)){unit}"


def cast(texts: pa.Array, wanted: pa.DataType) -> pa.Array:
    if pa.types.is_timestamp(wanted):  # Arrow would refuse nanoseconds.
        texts = pc.replace_substring_regex(texts, r"(\.\d{6})\d+", r"\1")
    return texts.cast(wanted)


def as_numbers(texts: pa.Array, decimal: str | None) -> pa.Array:
    """Null where a value is neither a plain number nor `money`."""
    plain = pc.if_else(matches(texts, PLAIN_NUMBER), texts, None).cast(pa.float64())
    if decimal != "," and plain.null_count == texts.null_count:
        return plain
    written = []
    for mark in decimal or ".,":
        amounts = pc.if_else(matches(texts, money(mark)), texts, None)
        digits = pc.struct_field(pc.extract_regex(amounts, f"(?P<digits>{DIGITS})"), 0)
        digits = pc.replace_substring_regex(digits, f"[{separators(mark)}]", "")
        size = pc.replace_substring(digits, mark, ".").cast(pa.float64())
        written.append(pc.if_else(pc.match_substring_regex(amounts, NEGATIVE), pc.negate(size), size))
    return pc.coalesce(*written, plain) if decimal == "," else pc.coalesce(plain, *written)


def date_formats(day_first: bool) -> tuple[str, ...]:
    """The strptime patterns that are read without a `time_format`."""
    order = ["%d", "%m"] if day_first else ["%m", "%d"]
    dates = [mark.join([*order, year]) for year in ("%y", "%Y") for mark in "/.-"]
    dates += ["%Y/%m/%d", "%Y.%m.%d", *NAMED_MONTHS]
    return tuple(
        date + clock for clock in [*CLOCKS, *("," + clock for clock in CLOCKS[1:])] for date in dates
    )


def as_iso(texts: pa.Array, formats: tuple[str, ...], zone: str = "UTC") -> pa.Array:
    """Times in these strptime patterns as ISO text, and other values as they were.

    `%Z` is UTC, GMT, Z or one of the abbreviations of `zone`.
    """
    import duckdb  # Those whose times are timestamps or ISO text need not load it.

    # Browsers put a narrow space before AM, and pandas writes 20260301.0 in a column that has gaps.
    text, suffix = r"regexp_replace(replace(trim(text), chr(8239), ' '), '^(\d+)\.0$', '\1')", ""
    formats = tuple(re.sub("%Z|%z|Z$|UTC$|GMT$", "%z", form).replace("%f", "%n") for form in formats)
    if "%z" in formats[0]:
        suffix, days = "Z", [datetime(2025, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7)]
        offsets = {"Z|UTC|GMT": "+0000"} | {f"{day:%Z}": f"{day:%z}" for day in days if f"{day:%Z}".isalpha()}
        for name, offset in offsets.items():
            text = rf"regexp_replace({text}, '([\d ])({name})( |$)', '\1{offset}\3')"
    parsed = f"make_timestamp(epoch_us(try_strptime({text}, $formats::VARCHAR[])))"
    has_clock = "contains(text, ':')" if len(formats) > 1 else bool(re.search("%-?[HI]", formats[0]))
    iso = f"if({has_clock}, {parsed}::VARCHAR || '{suffix}', {parsed}::DATE::VARCHAR)"
    encoded = texts.dictionary_encode()
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register("texts", pa.table({"text": encoded.dictionary}))
        query = database.sql(f"SELECT coalesce({iso}, text) AS iso FROM texts", params={"formats": formats})
        found: pa.Table = query.to_arrow_table()
    return found["iso"].combine_chunks().take(encoded.indices)
