"""A node is a transaction."""

from pyspark.sql import DataFrame

from ringwatch.stages import tables
from ringwatch.stages.inputs.interface import Ingested
from ringwatch.stages.job import Job
from ringwatch_jobs.edits import apply_edits, unedited
from ringwatch_jobs.graph import layout
from ringwatch_jobs.graph.nodes import build_nodes
from ringwatch_jobs.graph.shards import split_of
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.transactions import read_transactions
from ringwatch_jobs.settings import Period, Span
from ringwatch_jobs.storage import Place
from ringwatch_jobs.walks import adjacency


def ingest(job: Job, intake: Intake, files: list[Place], span: Span | None) -> Ingested:
    config = job.config
    rows = read_transactions(
        intake, config.payments, config.labels, config.attributes, job.run.reach, files, not job.run.days
    )
    rows = tables.write(job, "transactions", rows)
    features, relations = layout.feature_names(config.graph_settings), layout.relation_names(config.payments)
    return Ingested(rows.withColumn("split", split_of(job.run.splits)), rows.count(), features, relations)


def nodes(job: Job, relations: list[str], edits: DataFrame | None) -> DataFrame:
    rows, splits = tables.read(job, "ingest", "transactions"), job.run.splits
    if edits is None:
        rows = unedited(rows)
    else:
        rows, splits = apply_edits(rows, edits), {"train": splits["train"]}
    built = build_nodes(rows, job.config.graph_settings, Period.covering(splits.values()))
    return built.withColumn("split", split_of(splits))


def party_edges(job: Job) -> DataFrame:
    return adjacency.party_edges(tables.read(job, "ingest", "transactions"), job.run.splits["train"])
