"""A node is a transaction."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch.stages import tables
from ringwatch.stages.ingested import RECORD_FACTS, census_of
from ringwatch.stages.inputs.interface import Ingested
from ringwatch.stages.inputs.stored_rows import store_transactions
from ringwatch.stages.job import Job
from ringwatch.stages.node_blocks import build_nodes
from ringwatch_jobs.blocks import Block
from ringwatch_jobs.edits import apply_edits
from ringwatch_jobs.frames import conform, during
from ringwatch_jobs.graph import layout
from ringwatch_jobs.graph.shards import split_of
from ringwatch_jobs.ingest.facts import record_facts
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.listed import labelled, listed_rows
from ringwatch_jobs.schemas import LISTED, UNKNOWN
from ringwatch_jobs.settings import FileTimes, Period, Span
from ringwatch_jobs.storage import Place, write_table
from ringwatch_jobs.walks import adjacency
from ringwatch_models.settings import LAYERS

EDITED_COLUMNS = ("row", "time", "source", "target", "links", "amount", "eligible", "numbers", "categories")


def ingest(job: Job, intake: Intake, files: dict[Place, FileTimes], span: Span | None) -> Ingested:
    config, run = job.config, job.run
    rows = store_transactions(job, intake, config.payments, config.labels, files)
    listed = listed_rows(intake, rows, config.labels, config.payments, run.reach, not run.days)
    write_table(record_facts(listed), job.folder / RECORD_FACTS)
    listed = tables.write(job, "listed", conform(listed, LISTED).sortWithinPartitions("row"))
    in_splits = rows.where(during(Period.covering(run.splits.values())))
    scored = labelled(in_splits, listed, config.delay, run.end).withColumn("split", split_of(run.splits))
    count = int(census_of(job.folder).counts.sum())
    features, relations = layout.feature_names(config.graph_settings), layout.relation_names(config.payments)
    return Ingested(scored, count, count, features, relations)


def write_nodes(job: Job, relations: list[str], edits: DataFrame | None) -> DataFrame | None:
    splits, edited = job.run.splits if edits is None else {"train": job.run.splits["train"]}, None
    reach = job.run.before(Period.covering(splits.values()), LAYERS)
    if job.run.kind == "score":
        build_nodes(job, Block.of(reach))
        return None
    rows = tables.labelled_transactions(job)
    if edits is not None:
        rows, edited = apply_edits(rows, edits), job.folder / "edited"
        changed = rows.where(~F.col("real") | ~F.col("linkable")).select(*EDITED_COLUMNS, "real", "linkable")
        tables.write(job, edited.name, changed.withColumn("seen_as", F.lit(UNKNOWN).cast("byte")))
    build_nodes(job, Block.of(reach), edited)
    marks = {"split": split_of(splits), "known": F.lit(UNKNOWN)}
    return rows.where(during(reach)).select("row", "time", "label").withColumns(marks)


def party_edges(job: Job) -> DataFrame:
    return adjacency.party_edges(tables.labelled_transactions(job), job.run.splits["train"])
