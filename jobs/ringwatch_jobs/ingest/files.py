"""Find the files under a path and read their footers. Importing this does not import Spark.

Spark's own listing skips empty files without a word and takes one file's schema for all.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.storage import Entry, Place, entries, entry

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq", ".pqt")
CSV_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
COMPANION_SUFFIXES = (".md", ".txt", ".json", ".yaml", ".yml", ".log", ".crc", ".tmp", ".done")
TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# In a field's metadata: why the column cannot be trusted.
DOUBT = b"ringwatch.doubt"


class Stored(NamedTuple):
    """How a file holds a column: in itself with this name and type, or as the value in a folder's name."""

    name: str
    type: pa.DataType
    in_folder: bool = False
    folder_value: str | None = None
    doubt: bytes | None = None


def list_files(path: Place, key: str) -> dict[Place, list[int]]:
    """Each with its stamp. `key` is the configuration key that names the path."""
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist; correct {key}.")
        files = [entry(path)] if path.is_file() else list(_data_files(path))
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


def group_files(
    root: Place, readable: Mapping[Place, Place], columns: Mapping[str, str]
) -> dict[tuple[Stored, ...], list[Place]]:
    """The user's files, grouped by how they store the wanted columns, which map to the keys that name them.

    `readable` gives the Parquet that stands for each file.
    """
    groups = defaultdict(list)
    for file, parquet in readable.items():
        stored = stored_columns(file, parquet, root)
        groups[tuple(_find(file, stored, name, named_by) for name, named_by in columns.items())].append(file)
    return groups


def nearest(name: str, names: Iterable[str]) -> str | None:
    lowered = {other.lower(): other for other in names}
    return next((lowered[match] for match in get_close_matches(name.lower(), lowered, 1)), None)


def _find(file: Place, stored: list[Stored], name: str, named_by: str) -> Stored:
    """The column of that name or, if there is none, of that name in another letter case."""
    found = [column for column in stored if column.name == name]
    found = found or [column for column in stored if column.name.strip().casefold() == name.casefold()]
    if not found:
        names = [column.name for column in stored]
        hint = (
            f"Did you mean {meant!r}?"
            if (meant := nearest(name, names))
            else f"It has: {', '.join(names[:50])}."
        )
        raise InputError(f"{file} has no column {name!r}, which {named_by} names. {hint}")
    if len(found) > 1:
        raise InputError(f"{file} has two columns called {name!r}; rename one.")
    if found[0].doubt:
        raise InputError(f"Column {name!r} of {file} {found[0].doubt.decode()}.")
    return found[0]


def _data_files(folder: Place) -> Iterator[Entry]:
    for found in entries(folder):
        name = found.place.name
        hidden = name.startswith(("_", "."))
        if name in TABLE_FORMATS:
            raise InputError(
                f"{folder} is a {TABLE_FORMATS[name]} table, whose files include deleted rows; "
                "export it to plain Parquet."
            )
        if found.is_folder:
            if not hidden or "=" in name:
                yield from _data_files(found.place)
        elif name.lower().endswith(PARQUET_SUFFIXES + CSV_SUFFIXES):
            if not name.startswith("."):
                yield found
        elif not hidden and not name.lower().endswith(COMPANION_SUFFIXES) and name != "README":
            yield found


def read_footer(file: Place) -> pq.FileMetaData:
    try:
        with file.open("rb") as opened:
            return pq.read_metadata(opened)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{file} is not a whole Parquet file ({error}). Replace it, convert it or move it away."
        ) from error


def stored_columns(file: Place, parquet: Place, root: Place) -> list[Stored]:
    schema = read_footer(parquet).schema
    instants, stored = {column.path for column in schema if column.physical_type == "INT96"}, []
    for field in schema.to_arrow_schema():
        plain = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        kind = pa.timestamp("us", "UTC") if field.name in instants else plain
        stored.append(Stored(field.name, kind, doubt=(field.metadata or {}).get(DOUBT)))
    for folder in file.relative_to(root).parts[:-1]:
        name, is_partition, value = map(unquote, folder.partition("="))
        if is_partition and name not in [column.name for column in stored]:
            stored.append(Stored(name, pa.string(), True, None if value == NULL_PARTITION else value))
    return stored
