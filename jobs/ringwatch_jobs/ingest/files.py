"""Find the Parquet files under a path and read their footers. Importing this does not import Spark.

Spark's own listing skips empty files without a word and takes one file's schema for all.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch_jobs.errors import InputError

PARQUET_SUFFIXES = {".parquet", ".parq", ".pq", ".pqt"}
COMPANION_SUFFIXES = {".md", ".txt", ".json", ".yaml", ".yml", ".log", ".crc", ".tmp", ".done"}
TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Stored(NamedTuple):
    """How a file holds a column: in itself with this type, or as the value in a folder's name."""

    type: pa.DataType
    in_folder: bool = False
    folder_value: str | None = None


def list_files(path: Path, key: str) -> list[Path]:
    """`key` is the configuration key that names the path."""
    if not path.exists():
        raise InputError(f"{path} does not exist; correct {key}.")
    files = [path] if path.is_file() else sorted(_data_files(path))
    if not files:
        raise InputError(f"{path} holds no Parquet files; correct {key}.")
    for file in files:
        if file.name.startswith(("_", ".")) or ":" in file.name:
            raise InputError(f"Spark cannot read {file}: rename it, without a colon or a leading _ or dot.")
    return files


def group_files(
    root: Path, files: list[Path], columns: Mapping[str, str]
) -> dict[tuple[Stored, ...], list[Path]]:
    """The files, grouped by how they store the wanted columns, which map to the keys that name them."""
    groups = defaultdict(list)
    for file in files:
        stored = _stored_columns(file, root)
        for name, named_by in columns.items():
            if name not in stored:
                nearest = get_close_matches(name.lower(), lowered := {c.lower(): c for c in stored}, 1)
                hint = (
                    f"Did you mean {lowered[nearest[0]]!r}?" if nearest else f"It has: {', '.join(stored)}."
                )
                raise InputError(f"{file} has no column {name!r}, which {named_by} names. {hint}")
            if len(stored[name]) > 1:
                raise InputError(f"{file} has two columns called {name!r}; rename one.")
        groups[tuple(stored[name][0] for name in columns)].append(file)
    return groups


def _data_files(folder: Path) -> Iterator[Path]:
    for entry in os.scandir(folder):
        path, hidden = Path(entry), entry.name.startswith(("_", "."))
        if entry.name in TABLE_FORMATS:
            raise InputError(
                f"{folder} is a {TABLE_FORMATS[entry.name]} table, whose files include deleted rows; "
                "export it to plain Parquet."
            )
        if entry.is_dir():
            if not hidden or "=" in entry.name:
                yield from _data_files(path)
        elif path.suffix.lower() in PARQUET_SUFFIXES:
            if not entry.name.startswith("."):
                yield path
        elif not hidden and path.suffix.lower() not in COMPANION_SUFFIXES and entry.name != "README":
            yield path


def _stored_columns(file: Path, root: Path) -> dict[str, list[Stored]]:
    try:
        with pq.ParquetFile(file) as footer:
            schema = footer.schema_arrow
            instants = {column.path for column in footer.schema if column.physical_type == "INT96"}
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{file} is not a whole Parquet file ({error}). Replace it, convert it or move it away."
        ) from error
    stored = defaultdict(list)
    for field in schema:
        plain = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        stored[field.name].append(Stored(pa.timestamp("us", "UTC") if field.name in instants else plain))
    for folder in file.relative_to(root).parts[:-1]:
        name, is_partition, value = map(unquote, folder.partition("="))
        if is_partition and name not in stored:
            stored[name].append(Stored(pa.string(), True, None if value == NULL_PARTITION else value))
    return stored
