"""CSV as spreadsheets and databases save it, rewritten as Parquet. DuckDB finds the dialect and reads it.

A column gets a type only where no value is changed by that. What could be read in two ways is not guessed:
the column is marked, and refused if the configuration names it.
"""

import shutil
from io import TextIOWrapper
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.files import DOUBT
from ringwatch_jobs.settings import CsvSettings
from ringwatch_jobs.storage import Place

MOST_COLUMNS, MOST_TITLE_ROWS = 5000, 30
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


def convert_csv(file: Place, settings: CsvSettings, section: str, target: Place) -> None:
    with TemporaryDirectory() as folder:
        options = {"temp_directory": folder, "autoinstall_known_extensions": False}
        database, text = duckdb.connect(config=options), Path(folder, "text.csv")
        try:
            with (
                pa.input_stream(file.open("rb"), "gzip" if file.suffix == ".gz" else None) as stream,
                text.open("w", encoding="utf-8", newline="") as plain,
            ):
                shutil.copyfileobj(TextIOWrapper(stream, settings.encoding), plain)
            names = _load(database, text, file)
            (delimiter,) = database.execute("SELECT Delimiter FROM sniff_csv(?)", [str(text)]).fetchall()[0]
        except UnicodeError as error:
            raise InputError(
                f"{file} is not {settings.encoding} text ({error}); save it as UTF-8, or set {section}.csv.encoding."
            ) from error
        except (duckdb.Error, OSError) as error:
            reason = " ".join(str(error).partition("Possible")[0].partition("The search")[0].split())[:400]
            raise InputError(
                f"{file} is not a whole CSV table; mend it. {reason.replace(str(text), file.name)}"
            ) from error
        spellings = _spellings(settings, section, delimiter)
        columns = [_column(database, f"c{at}", spellings) for at in range(len(names))]
        rows = database.execute(f"SELECT {', '.join(sql for sql, _ in columns)} FROM cells").to_arrow_reader()
        fields = zip(names, rows.schema.types, columns, strict=True)
        schema = pa.schema(
            pa.field(name, kind, metadata=doubt and {DOUBT: doubt}) for name, kind, (_, doubt) in fields
        )
        with target.open("wb") as sink, pq.ParquetWriter(sink, schema) as writer:
            for batch in rows:
                writer.write_batch(pa.record_batch(batch.columns, schema=schema))


def _load(database: duckdb.DuckDBPyConnection, text: Path, file: Place) -> list[str]:
    """Fill the table `cells` with the rows under the header, which is the first row that is mostly filled."""
    read = database.read_csv(text, header=False, all_varchar=True, comment="", na_values=["", "NULL", r"\N"])
    if len(read.columns) > MOST_COLUMNS:
        raise InputError(f"{file} has {len(read.columns):,} columns; keep at most {MOST_COLUMNS:,}.")
    cells = [
        f"nullif(trim(\"{name}\", ' ' || chr(9) || chr(160)), '') AS c{at}"
        for at, name in enumerate(read.columns)
    ]
    filled = read.select(", ".join(cells)).filter(
        f"coalesce({', '.join(f'c{at}' for at in range(len(cells)))}) IS NOT NULL"
    )
    for at, row in enumerate(filled.limit(MOST_TITLE_ROWS).fetchall()):
        if sum(cell is not None for cell in row) > len(row) / 2:
            filled.limit(2**60, at + 1).create("cells")
            return [name or "" for name in row]
    raise InputError(f"{file} has no header row. Replace it, or move it away.")


def _spellings(settings: CsvSettings, section: str, delimiter: str) -> list[Spelling]:
    def number(mark: str, group: str) -> str:
        pattern = rf"[-+]?(\d+|[1-9]\d{{0,2}}([{group} ''\x{{a0}}\x{{202f}}]\d{{3}})+)([{mark}]\d+)?"
        digits = f"replace(regexp_replace(cell, '[^-\\d{mark}]', '', 'g'), '{mark}', '.')"
        return f"if(regexp_full_match(cell, '{pattern}') AND NOT regexp_full_match(cell, '\\+\\d+'), {digits}, NULL)"

    def time(first: str, second: str) -> str:
        dates = [*PLAIN_DATES, *(mark.join([first, second, year]) for mark in "/.-" for year in ("%y", "%Y"))]
        parsed = f"try_strptime(cell, {sorted((date + clock for date, clock in product(dates, CLOCKS)), key=lambda form: '%y' not in form)})"
        spelled = f"if(contains(cell, ':'), {parsed}::VARCHAR, {parsed}::DATE::VARCHAR)"
        return f"if(regexp_matches(cell, '^(\\d{{1,2}}[-/. ]\\w+[-/. ]|\\d{{4}}[/.]\\d+[/.]|[A-Za-z]+ \\d+, )'), {spelled}, NULL)"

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


def _column(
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
