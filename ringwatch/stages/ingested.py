"""The ingest stage's tables, read without Spark."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from ringwatch.stages.job import Job
from ringwatch_jobs.batches import Array
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, dataset
from ringwatch_models.reference import NO_CATEGORY

CONTENT = ["time", "source", "target", "amount", "links", "categories", "own"]


def during(period: Period) -> ds.Expression:
    return period.holds(ds.field("time"))


def rows_during(table: Place, period: Period, columns: list[str], rows: Array | None = None) -> pa.Table:
    """All in row order, or those with the given numbers."""
    found = dataset(table).to_table(["row", *columns], filter=during(period)).sort_by("row")
    return found if rows is None else found.take(np.searchsorted(found["row"].to_numpy(), rows))


def describe_input(job: Job, day: Period) -> dict:
    """A digest of a day's transactions, which no order of rows or files changes, and each
    column's null rate.
    """
    if job.config.graph:
        return {"input_digest": None, "null_rates": {}}
    settings, rows = job.config.payments, rows_during(job.table("ingest", "transactions"), day, CONTENT)
    columns = {name: rows[role] for role in CONTENT[:4] if (name := getattr(settings, role))}
    columns |= {name: pc.list_element(rows["links"], at) for at, name in enumerate(settings.links)}
    for at, name in enumerate(job.config.graph_settings.features):
        hashes = pc.list_element(rows["categories"], at)
        columns[name] = pc.if_else(pc.equal(hashes, NO_CATEGORY), None, hashes)
    digest = hashlib.sha256(repr(pc.struct_field(rows["own"], "id").to_pylist()).encode())
    for column in columns.values():
        digest.update(column.fill_null(0).to_numpy().tobytes())
    return {
        "input_digest": digest.hexdigest(),
        "null_rates": {name: column.null_count / max(len(rows), 1) for name, column in columns.items()},
    }
