"""What accounts and ready-made graphs share: labels on nodes, and the snapshots of a run."""

import pyarrow as pa
from pyspark.sql import DataFrame

from ringwatch.clock import day_period
from ringwatch.runs import Run
from ringwatch.stages import tables
from ringwatch.stages.job import Job
from ringwatch_jobs import schemas
from ringwatch_jobs.frames import conform
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.table import UserTable
from ringwatch_jobs.nodes.labels import hashed_part, in_snapshots, read_node_labels
from ringwatch_jobs.nodes.snapshots import Snapshot, dated_snapshots
from ringwatch_jobs.settings import Span


def snapshots(run: Run, span: Span | None) -> list[Snapshot]:
    if run.days:
        return [Snapshot(day_period(day, run.zone).end, "score", run.end) for day in run.days]
    if span and run.config.dated:
        return dated_snapshots(run.splits, span.first, run.config.delay, run.end)
    return [Snapshot(run.end)]


def label_records(job: Job, intake: Intake) -> DataFrame:
    config, labels = job.config, job.config.labels
    id_column = labels.id if labels.path and labels.id else config.graph.nodes.id if config.graph else None
    assert id_column
    columns = {id_column: "labels.id", **config.label_columns}
    if config.graph and not labels.path:
        table = UserTable(intake, config.graph.nodes, "graph.nodes", columns)
    else:
        table = UserTable(intake, labels, "labels", columns)
    records = read_node_labels(
        intake, table, id_column, labels, config.split.column, config.transactions, job.run.end
    )
    return tables.write(job, "labels", records)


def labelled_nodes(job: Job, nodes: DataFrame, records: DataFrame, span: Span | None) -> DataFrame:
    config, labelled = job.config, nodes.join(records, "key", "left")
    if not (config.dated or config.split.column):
        labelled = labelled.withColumn("part", hashed_part(config.split.test > 0, config.seed))
    return in_snapshots(labelled, snapshots(job.run, span), config.labels)


def write_nodes(job: Job, nodes: DataFrame) -> DataFrame:
    marks = (schemas.NODES.field(name) for name in ("split", "label", "known"))
    nodes = conform(nodes, pa.schema([*schemas.DESCRIBED, *marks]))
    # Each file then holds a range of rows, and need only look at those members of the shards.
    is_large = job.inputs["ingest"].summary["nodes"] > job.config.limits.shard_rows
    return tables.write(job, "nodes", nodes.repartitionByRange("row") if is_large else nodes)
