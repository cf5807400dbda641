"""What accounts and ready-made graphs share: labels on nodes, and the snapshots of a run."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch.clock import day_period
from ringwatch.errors import InputError
from ringwatch.runs import Run
from ringwatch.stages import tables
from ringwatch.stages.job import Job
from ringwatch_jobs.ingest.table import UserTable
from ringwatch_jobs.nodes.labels import dealt_parts, in_snapshots, read_node_labels
from ringwatch_jobs.nodes.snapshots import Snapshot, dated_snapshots
from ringwatch_jobs.settings import Span


def snapshots(run: Run, span: Span | None) -> list[Snapshot]:
    if run.days:
        return [Snapshot(day_period(day, run.zone).end, "score") for day in run.days]
    if span and run.config.dated:
        return dated_snapshots(run.splits, span.first, run.config.delay, run.end)
    return [Snapshot(run.end)]


def label_records(job: Job) -> DataFrame:
    config, labels = job.config, job.config.labels
    path, key, id_column = labels.path, "labels.path", labels.id
    if config.graph and not path:
        path, key, id_column = config.graph.nodes.path, "graph.nodes.path", None
    if config.graph and not id_column:
        id_column = config.graph.nodes.id
    assert path and id_column
    table = UserTable(tables.session(config), path, key, {id_column: "labels.id", **config.label_columns})
    records = read_node_labels(
        table, id_column, labels, config.split.column, config.transactions, job.run.end
    )
    return tables.write(job, "labels", records)


def count_unmatched(job: Job, records: DataFrame, nodes: DataFrame, absent: str) -> tuple[str, ...]:
    """A remark on labelled ids that are not among the nodes. `absent` says what that means."""
    found = records.join(nodes.select("key", F.lit(True).alias("found")), "key", "left")
    missing = F.when(F.col("found").isNull(), F.col("id"))
    listed, unmatched, example = found.agg(F.count("*"), F.count(missing), F.min(missing)).collect()[0]
    if listed and unmatched == listed and not job.run.days:
        raise InputError(
            f"Every id in {job.config.labels.path} {absent}, such as {example!r}; correct labels.id."
        )
    return (f"{unmatched:,} labelled id{'s' * (unmatched > 1)} {absent}",) if unmatched else ()


def write_nodes(job: Job, nodes: DataFrame, records: DataFrame, span: Span | None) -> DataFrame:
    config, labelled = job.config, nodes.join(records, "key", "left")
    if not (config.dated or config.split.column):
        labelled = dealt_parts(labelled, records, config.split.test > 0, config.seed)
    return tables.write(job, "nodes", in_snapshots(labelled, snapshots(job.run, span), config.labels))
