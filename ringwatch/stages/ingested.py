"""The ingest stage's tables, read without Spark."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from ringwatch.stages.job import Job
from ringwatch_jobs.batches import Array, arrays
from ringwatch_jobs.blocks import Census
from ringwatch_jobs.schemas import UNKNOWN
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, dataset, read_table
from ringwatch_models.reference import NO_CATEGORY

CONTENT = ["time", "source", "target", "amount", "links", "categories", "own"]
# The `FACTS` of the transactions, with how many `rows` each stands for, and those of their label records.
ROW_FACTS, RECORD_FACTS = "row-facts.parquet", "record-facts.parquet"


def during(period: Period) -> ds.Expression:
    return period.holds(ds.field("time"))


def census_of(folder: Place) -> Census:
    facts = read_table(folder / ROW_FACTS).filter(ds.field("rows") > 0)
    return Census(*arrays(facts.sort_by("last"), "last", "rows"))


def labels_during(job: Job, period: Period) -> pa.Table:
    """The `own` values of transactions, and their `label` at the run's end."""
    rows = rows_during(job.scored_table, period, ["own", "time", "label"])
    listed = read_table(job.table("ingest", "listed"), ["row", "label"])
    matured = pc.if_else(pc.less(rows["time"], job.run.end - job.config.delay), rows["label"], UNKNOWN)
    recorded = listed["label"].take(pc.index_in(rows["row"], listed["row"].combine_chunks()))
    return pa.table({"own": rows["own"], "label": pc.coalesce(recorded, matured)})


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
