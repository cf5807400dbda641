"""CSV as spreadsheets and databases save it, rewritten as Parquet. DuckDB finds the dialect and reads it."""

from collections.abc import Iterable, Iterator
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.csv_columns import read_column, spellings_of
from ringwatch_jobs.ingest.files import DOUBT
from ringwatch_jobs.settings import CsvSettings
from ringwatch_jobs.storage import Place

MOST_COLUMNS, MOST_TITLE_ROWS = 5000, 30


def convert_csv(file: Place, settings: CsvSettings, section: str, target: Place) -> None:
    with TemporaryDirectory() as folder:
        database, text = (
            duckdb.connect(config={"temp_directory": folder, "autoinstall_known_extensions": False}),
            Path(folder, "text.csv"),
        )
        try:
            with (
                pa.input_stream(file.open("rb"), "gzip" if file.suffix == ".gz" else None) as stream,
                text.open("w", encoding="utf-8", newline="") as plain,
            ):
                plain.writelines(_without_blank_lines(TextIOWrapper(stream, settings.encoding)))
            names = _load(database, text, file)
            (delimiter,) = database.execute("SELECT Delimiter FROM sniff_csv(?)", [str(text)]).fetchall()[0]
        except UnicodeError as error:
            raise InputError(
                f"{file} is not {settings.encoding} text ({error}); "
                f"save it as UTF-8, or set {section}.csv.encoding."
            ) from error
        except (duckdb.Error, OSError) as error:
            reason = " ".join(str(error).partition("Possible")[0].partition("The search")[0].split())[:400]
            raise InputError(
                f"{file} is not a whole CSV table; mend it. {reason.replace(str(text), file.name)}"
            ) from error
        spellings = spellings_of(settings, section, delimiter)
        columns = [read_column(database, f"c{at}", spellings) for at in range(len(names))]
        rows = database.sql(f"SELECT {', '.join(sql for sql, _ in columns)} FROM cells").to_arrow_reader()
        fields = zip(names, rows.schema.types, columns, strict=True)
        schema = pa.schema(
            pa.field(name, kind, metadata=doubt and {DOUBT: doubt}) for name, kind, (_, doubt) in fields
        )
        with target.open("wb") as sink, pq.ParquetWriter(sink, schema) as writer:
            for batch in rows:
                writer.write_batch(pa.record_batch(batch.columns, schema=schema))


def _without_blank_lines(lines: Iterable[str]) -> Iterator[str]:
    """DuckDB takes a line of spaces for a row of one field."""
    is_quoted = False
    for line in lines:
        yield "\n" if line.isspace() and not is_quoted else line
        is_quoted ^= line.count('"') % 2 == 1


def _load(database: duckdb.DuckDBPyConnection, text: Path, file: Place) -> list[str]:
    """Fill the table `cells` with the rows under the header, which is the first row that is mostly filled."""
    read = database.read_csv(text, header=False, all_varchar=True, comment="", na_values=["", "NULL", r"\N"])
    if len(read.columns) == 1:
        _refuse_ragged_rows(database, text, "".join(cell or "" for (cell,) in read.limit(1).fetchall()))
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


def _refuse_ragged_rows(database: duckdb.DuckDBPyConnection, text: Path, header: str) -> None:
    """Where rows differ in length, DuckDB reads one column. Held to the header's, it names the line."""
    if (delimiter := max(",;\t|", key=header.count)) in header:
        columns = {f"c{at}": "VARCHAR" for at in range(header.count(delimiter) + 1)}
        query = "SELECT max(c0) FROM read_csv(?, sep = ?, columns = ?, quote = '\"', auto_detect = false)"
        database.execute(query, [str(text), delimiter, columns]).fetchall()
