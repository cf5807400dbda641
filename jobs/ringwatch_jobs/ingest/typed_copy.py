"""A CSV file's numbers and times, converted once and not by every run. This does not import Spark."""

from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch_jobs.ingest import forms
from ringwatch_jobs.ingest.files import LINE
from ringwatch_jobs.ingest.readable import cached
from ringwatch_jobs.ingest.survey import KINDS, Reading
from ringwatch_jobs.settings import Rows
from ringwatch_jobs.storage import Place

TYPED = "_ringwatch_typed_"


def converted_type(reading: Reading) -> pa.DataType | None:
    """Dates that no one type holds become ISO text, unless reading them takes a time zone."""
    if not reading.kind or reading.number_doubt or (reading.formats and reading.time_doubt):
        return None
    if reading.kind in KINDS:
        return KINDS[reading.kind][1]
    return pa.string() if reading.formats and "%Z" not in reading.formats[0] else None


def typed_copy(texts: Place, readings: Mapping[str, Reading], settings: Rows, copies: Place) -> Place:
    """These columns of a CSV file's copy, and under `TYPED` + name each that has a `converted_type`."""
    types = {name: kind for name, reading in readings.items() if (kind := converted_type(reading))}
    fields = [(LINE, pa.int64()), *((name, pa.string()) for name in readings)]
    schema = pa.schema([*fields, *((TYPED + name, kind) for name, kind in types.items())])

    def write(target: Place) -> None:
        with texts.open("rb") as opened, target.open("wb") as sink, pq.ParquetWriter(sink, schema) as writer:
            for batch in pq.ParquetFile(opened).iter_batches(columns=[LINE, *readings]):
                typed = [_convert(batch[name], readings[name], settings.missing_in(name)) for name in types]
                writer.write_batch(pa.record_batch([*batch.columns, *typed], schema=schema))

    return cached(texts, [readings, settings.missing], copies, ".parquet", write) if types else texts


def _convert(texts: pa.Array, reading: Reading, missing: Collection[str]) -> pa.Array:
    texts, wanted = forms.present(texts, missing), converted_type(reading)
    if wanted == pa.float64():
        return forms.as_numbers(texts, reading.decimal)
    return forms.cast(forms.as_iso(texts, reading.formats) if reading.formats else texts, wanted)
