"""Group each night's risky rows into rings, in one Parquet file a day."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch.clock import day_period
from ringwatch.publishing import draft
from ringwatch.stages import tables
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.ring_exports import name_rings, ring_table
from ringwatch.workspace import write_json
from ringwatch_jobs.frames import broadcast_if_few, during
from ringwatch_jobs.ingest.listed import labelled
from ringwatch_jobs.rings import grouping
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import dataset, write_table

RISKY = ("score", "risky.parquet")


def rings(job: Job) -> Summary:
    tables.prepare(job, job.inputs["ingest"].summary["rows"])
    days, members = job.run.days, _members(job).toArrow()
    by_night = name_rings(members, job.config.transactions)
    for night, day in enumerate(days):
        write_table(ring_table(by_night[night], members), draft(job.folder, day, "rings.parquet"))
    arrows = {
        str(day): [arrow for ring in by_night[at] for arrow in ring.arrows] for at, day in enumerate(days)
    }
    write_json(job.folder / "arrows.json", arrows)
    count = sum(map(len, by_night.values()))
    return {"headline": f"{count:,} ring{'s' * (count != 1)}"}


def _members(job: Job) -> DataFrame:
    config, risky = job.config, tables.read(job, *RISKY)
    periods = [day_period(day, job.run.zone) for day in job.run.days]
    windows = [
        {"night": at, "start": day.start - config.lookback, "end": day.end} for at, day in enumerate(periods)
    ]
    nights = risky.sparkSession.createDataFrame(pa.Table.from_pylist(windows))
    nights = nights.join(
        risky.where(F.col("role") == "alert").select(F.col("first").alias("night")), "night", "left_semi"
    ).checkpoint()
    if config.graph:  # Its edges hold in every night.
        edges = tables.read(job, "ingest", "edges").withColumn("time", F.lit(periods[0].start))
    else:
        seen = Period(periods[0].start - config.lookback, job.run.end)
        edges = tables.read(job, "ingest", "transactions").where(during(seen))
    if config.kind == "transaction":
        listed = tables.read(job, "ingest", "listed")
        most = sum(dataset(job.table(*table)).count_rows() for table in (("ingest", "listed"), RISKY))
        found = labelled(
            grouping.candidates(edges, listed, risky, most),
            broadcast_if_few(listed, most),
            config.delay,
            job.run.end,
        )
        return grouping.transaction_rings(found, edges, risky, nights, config.payments)
    nodes = tables.read(job, "ingest", "nodes")
    if not config.dated:  # A fraud that is held out from the model is confirmed all the same.
        nodes = nodes.withColumn("known", F.col("label"))
    return grouping.node_rings(nodes, edges, risky, nights, config.transactions)
