"""A small clean table of payments, and ways to write it with changes and to read it."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.frames import conform
from ringwatch_jobs.ingest.faults import explaining_failures
from ringwatch_jobs.ingest.identity import with_row_numbers
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.listed import labelled, listed_rows
from ringwatch_jobs.ingest.transactions import Transactions
from ringwatch_jobs.schemas import LISTED, TRANSACTIONS
from ringwatch_jobs.settings import AttributeTable, LabelSettings, Period, TransactionSettings

MARCH = datetime(2026, 3, 1, tzinfo=UTC)
START = int(MARCH.timestamp()) * 1_000_000
TIMES = [MARCH + timedelta(hours=hours) for hours in (10, 11, 23.5)]
NAIVE = [time.replace(tzinfo=None) for time in TIMES]
CLEAN = {
    "id": [1, 2, 3],
    "at": TIMES,
    "card": [17, 17, 18],
    "shop": ["a", "b", "a"],
    "amount": [10.5, -3.0, 0.0],
    "device": ["d", None, None],
    "mcc": [5411, 5411, None],
    "fraud": [1, 0, None],
}
COLUMNS = {"id": "id", "time": "at", "source": "card", "target": "shop", "amount": "amount"}


def write(path, rows=slice(None), options=None, **changes):
    columns = {name: values for name, values in (CLEAN | changes).items() if values is not None}
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns)[rows], path, **options or {})
    return path


def ingest(spark, path, labels=None, end=FOREVER, attributes=(), intake=None, **keys):
    settings = TransactionSettings(path=path, **COLUMNS | {"links": ["device"], "features": ["mcc"]} | keys)
    labels = LabelSettings(**{"column": "fraud", "delay": "7d"} | (labels or {}))
    attributes = [AttributeTable(**table) for table in attributes]
    intake, period = intake or Intake(spark, path.parent / "_copies"), Period(-FOREVER, end)
    with explaining_failures():
        source = Transactions(intake, settings, labels, attributes, end)
        rows = conform(with_row_numbers(source.complete(source.read([period], set()))), TRANSACTIONS).cache()
        listed = conform(listed_rows(intake, rows, labels, settings, period, training=False), LISTED)
        table = labelled(rows, listed, labels.delay, end).toArrow()
    rows.unpersist()
    return table.sort_by("row")
