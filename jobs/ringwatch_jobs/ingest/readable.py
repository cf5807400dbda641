"""A Parquet copy of each file that Spark cannot read itself. Importing this does not import Spark."""

import hashlib
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch_jobs.ingest.files import is_csv, read_footer
from ringwatch_jobs.release import source_digest
from ringwatch_jobs.settings import CsvSettings
from ringwatch_jobs.storage import Place, entry, publish, remove


def readable(file: Place, csv: CsvSettings, section: str, copies: Place) -> Place:
    """The file itself, or a copy in `copies` that lasts until the file changes."""
    if not is_csv(file) and not _is_beyond_spark(read_footer(file)):
        return file
    made_from = [str(file), entry(file).stamp, csv, section, source_digest("ringwatch_jobs")]
    copy = copies / f"{hashlib.sha256(repr(made_from).encode()).hexdigest()[:32]}.parquet"
    if not copy.exists():
        copies.mkdir(parents=True, exist_ok=True)
        draft = copies / uuid.uuid4().hex
        try:
            if is_csv(file):
                from ringwatch_jobs.ingest.csv_files import convert_csv  # Parquet users need not load DuckDB.

                convert_csv(file, csv, section, draft)
            else:
                _rewrite(file, draft)
            publish(draft, copy)
        finally:
            remove(draft)
    return copy


def _is_beyond_spark(footer: pq.FileMetaData) -> bool:
    """Split byte streams, half floats, and decimals of varying length."""
    chunks = (
        [footer.row_group(0).column(at) for at in range(footer.num_columns)] if footer.num_row_groups else []
    )
    kinds = {(column.physical_type, column.logical_type.type) for column in footer.schema}
    return any("BYTE_STREAM_SPLIT" in chunk.encodings for chunk in chunks) or bool(
        kinds & {("BYTE_ARRAY", "DECIMAL"), ("FIXED_LEN_BYTE_ARRAY", "FLOAT16")}
    )


def _rewrite(file: Place, target: Place) -> None:
    with file.open("rb") as opened, target.open("wb") as sink:
        source = pq.ParquetFile(opened)
        schema = pa.schema(
            field.with_type(pa.float32()) if field.type == pa.float16() else field
            for field in source.schema_arrow
        )
        with pq.ParquetWriter(sink, schema) as writer:
            for batch in source.iter_batches():
                writer.write_batch(batch.cast(schema))
