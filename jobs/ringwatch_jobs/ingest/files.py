"""Find the files under a path and read their footers. Importing this does not import Spark.

Spark's own listing skips empty files without a word and takes one file's schema for all.
"""

import base64
import unicodedata
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest import table_formats
from ringwatch_jobs.storage import Entry, Place, entries, entry

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq", ".pqt")
CSV_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
COMPANION_SUFFIXES = (".md", ".txt", ".json", ".yaml", ".yml", ".log", ".crc", ".tmp", ".done", "_$folder$")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# In our copies: a CSV row's line, the file's delimiter, and the mark of a field that has `no_zone`.
LINE, DELIMITER, NO_ZONE = "_ringwatch_line", b"ringwatch.delimiter", b"ringwatch.no_zone"


class Stored(NamedTuple):
    """How a file holds a column: in itself with this name and type, or as the value in a folder's name.

    With `no_zone`, the file does not say whether its times are in UTC or as the clock showed them.
    """

    name: str
    type: pa.DataType
    in_folder: bool = False
    folder_value: str | None = None
    no_zone: bool = False


def list_files(path: Place, key: str) -> dict[Place, list[int]]:
    """Each with its stamp. `key` is the configuration key that names the path."""
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist; correct {key}.")
        committed = table_formats.streamed_above(path)
        files = [entry(path)] if path.is_file() else list(_data_files(path, committed))
    except OSError as error:
        raise InputError(f"Cannot list {path} ({error}); correct {key}, or the access to it.") from error
    if not files:
        raise InputError(f"{path} holds no Parquet or CSV files; correct {key}.")
    for file, *_ in files:
        if (file.name.startswith(("_", ".")) or ":" in file.name) and not is_csv(file):
            raise InputError(f"Spark cannot read {file}: rename it, without a colon or a leading _ or dot.")
    return {file.place: file.stamp for file in files}


def is_csv(file: Place) -> bool:
    return file.name.lower().endswith(CSV_SUFFIXES)


def place_in(file: Place, line: int | None) -> str:
    if line is None:
        return f"in {file}"
    return f"on line {line} of {file}" if is_csv(file) else f"in row {line} of {file}"


def nearest(name: str, names: Iterable[str]) -> str | None:
    lowered = {other.lower(): other for other in names}
    return next((lowered[match] for match in get_close_matches(name.lower(), lowered, 1)), None)


def named(stored: list[Stored], name: str) -> list[Stored]:
    """The columns of that name or, if there is none, of that name in another letter case."""
    found = [column for column in stored if column.name == name]
    return found or [column for column in stored if _folded(column.name) == _folded(name)]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def find_column(file: Place, stored: list[Stored], name: str, named_by: str) -> Stored:
    found = named(stored, name)
    if not found:
        names = [column.name for column in stored]
        hint = (
            f"Did you mean {meant!r}?"
            if (meant := nearest(name, names))
            else f"It has: {', '.join(names[:50])}."
        )
        if is_csv(file) and any(other.replace(".", "").isdigit() for other in names):
            hint += " If those are values, the file has no header row; export it with one."
        raise InputError(f"{file} has no column {name!r}, which {named_by} names. {hint}")
    if len(found) > 1:
        raise InputError(f"{file} has two columns called {name!r}; rename one.")
    return found[0]


def _data_files(folder: Place, committed: set[str] | None) -> Iterator[Entry]:
    """In a stream's output, only the `committed` names are data."""
    held = entries(folder)
    names = {found.place.name for found in held}
    table_formats.refuse_table(folder, names)
    overwritten = table_formats.overwritten(folder, names)
    if table_formats.STREAM_LOG in names:
        committed = table_formats.streamed(folder)
    for found in held:
        name = found.place.name
        hidden = name.startswith(("_", "."))
        if found.is_folder:
            if not hidden or "=" in name:
                yield from _data_files(found.place, committed)
        elif name in overwritten or (committed and name not in committed):
            continue
        elif name.lower().endswith(PARQUET_SUFFIXES + CSV_SUFFIXES):
            if not name.startswith("."):
                yield found
        elif not hidden and not name.lower().endswith(COMPANION_SUFFIXES) and name != "README":
            yield found


def read_footer(file: Place) -> pq.FileMetaData:
    if file.name.lower().endswith(WORKBOOK_SUFFIXES):
        raise InputError(f"{file} is a workbook. Workbooks are not read; save it as CSV.")
    try:
        with file.open("rb") as opened:
            return pq.read_metadata(opened)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{file} is not a whole Parquet file ({error}). Replace it, convert it or move it away."
        ) from error


def own_columns(footer: pq.FileMetaData) -> list[Stored]:
    int96, stored = {column.path for column in footer.schema if column.physical_type == "INT96"}, []
    for field in footer.schema.to_arrow_schema():
        plain = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if field.name in int96:
            stored.append(_int96(footer, field.name))
        elif field.name != LINE:
            stored.append(Stored(field.name, plain, no_zone=NO_ZONE in (field.metadata or {})))
    return stored


def _int96(footer: pq.FileMetaData, name: str) -> Stored:
    """INT96 has no zone. Spark and Hive write UTC, Impala the clock, and Arrow notes which it was given."""
    writer = footer.created_by or ""
    if noted := (footer.metadata or {}).get(b"ARROW:schema"):
        given = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(noted))).field(name).type
        return Stored(name, pa.timestamp("us", given.tz and "UTC"))
    if writer.startswith("impala"):
        return Stored(name, pa.timestamp("us"))
    return Stored(name, pa.timestamp("us", "UTC"), no_zone=not writer.startswith("parquet-mr"))


def stored_columns(file: Place, parquet: Place, root: Place) -> list[Stored]:
    stored = own_columns(read_footer(parquet))
    for folder in file.relative_to(root).parts[:-1]:
        name, is_partition, value = map(unquote, folder.partition("="))
        if is_partition and name not in [column.name for column in stored]:
            stored.append(Stored(name, pa.string(), True, None if value == NULL_PARTITION else value))
    return stored
