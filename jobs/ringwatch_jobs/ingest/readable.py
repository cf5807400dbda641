"""A Parquet copy of each file that Spark cannot read itself. Importing this does not import Spark."""

import hashlib
import uuid
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch_jobs.checksums import fingerprint
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.csv_files import convert_csv
from ringwatch_jobs.ingest.files import NO_ZONE, is_csv, named, own_columns, read_footer
from ringwatch_jobs.release import source_digest
from ringwatch_jobs.settings import CsvSettings
from ringwatch_jobs.storage import Place, entry, publish, remove


def readable(
    file: Place, csv: CsvSettings, section: str, copies: Place, names: Collection[str] = ()
) -> Place:
    """The file itself, or a copy in `copies`. `names` are the columns that will be read."""
    if is_csv(file):
        write = partial(convert_csv, file, csv.encoding, section)
    elif _is_beyond_spark(read_footer(file), names):
        write = partial(_rewrite, file)
    else:
        return file
    return cached(file, csv.encoding, copies, ".parquet", write)


def cached(file: Place, recipe: Any, copies: Place, suffix: str, write: Callable[[Place], None]) -> Place:
    """What `write` makes from a file. It is made again when the file changes, or if it is damaged."""
    made_from = [str(file), entry(file).stamp, recipe, source_digest("ringwatch_jobs")]
    made = copies / (hashlib.sha256(repr(made_from).encode()).hexdigest()[:32] + suffix)
    recorded = made.with_suffix(".sum")
    if made.exists() and recorded.exists() and recorded.read_bytes() == fingerprint(made).encode():
        return made
    copies.mkdir(parents=True, exist_ok=True)
    draft = copies / uuid.uuid4().hex
    try:
        write(draft)
        publish(draft, made)
    finally:
        remove(draft)
    recorded.write_bytes(fingerprint(made).encode())
    return made


def _is_beyond_spark(footer: pq.FileMetaData, names: Collection[str]) -> bool:
    """Brotli, split byte streams, decimals of varying length, and the types that Spark lacks."""
    columns = own_columns(footer)
    types = {column.name: column.type for name in names for column in named(columns, name)}
    leaves = {
        at: leaf
        for at, leaf in enumerate(footer.schema)
        if leaf.path in types or leaf.path.partition(".")[0] in types
    }
    kinds = {(leaf.physical_type, leaf.logical_type.type) for leaf in leaves.values()}
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = (group.column(at) for group in groups for at in leaves)
    return (
        any(_for_spark(stored) != stored for stored in types.values())
        or ("BYTE_ARRAY", "DECIMAL") in kinds
        or any(chunk.compression == "BROTLI" or "BYTE_STREAM_SPLIT" in chunk.encodings for chunk in chunks)
    )


def _for_spark(stored: pa.DataType) -> pa.DataType:
    if pa.types.is_decimal(stored) and stored.precision > 38:
        return pa.float64() if stored.scale else pa.string()
    if pa.types.is_time(stored):
        return pa.string()
    return pa.float32() if stored == pa.float16() else stored


def _rewrite(file: Place, target: Place) -> None:
    def convert(values: pa.Array, wanted: pa.DataType) -> pa.Array:
        is_decimal = pa.types.is_decimal(values.type)  # Only through text is 78.01 the nearest float.
        return (values.cast(pa.string()) if is_decimal else values).cast(wanted)

    columns = own_columns(read_footer(file))
    schema = pa.schema(
        pa.field(column.name, _for_spark(column.type), metadata={NO_ZONE: ""} if column.no_zone else None)
        for column in columns
    )
    try:
        with file.open("rb") as opened, target.open("wb") as sink, pq.ParquetWriter(sink, schema) as writer:
            for batch in pq.ParquetFile(opened, coerce_int96_timestamp_unit="us").iter_batches():
                writer.write_batch(pa.record_batch(list(map(convert, batch, schema.types)), schema=schema))
    except pa.ArrowException as error:
        raise InputError(f"{file} is damaged ({error}). Write it again.") from error
