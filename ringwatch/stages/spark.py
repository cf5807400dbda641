"""The stages that run on Spark: read workspace tables, call the jobs, write workspace tables."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ringwatch import source
from ringwatch.config import Config
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.split_checks import require_both_classes
from ringwatch.workspace import Workspace
from ringwatch_jobs import edits as editing
from ringwatch_jobs.components import load_graphframes
from ringwatch_jobs.frames import literal_path
from ringwatch_jobs.graph import layout, shards
from ringwatch_jobs.graph.nodes import build_nodes
from ringwatch_jobs.ingest.faults import naming_damaged_files
from ringwatch_jobs.ingest.transactions import measure_span, read_transactions
from ringwatch_jobs.schemas import FRAUD, GENUINE
from ringwatch_jobs.session import size_shuffles, start_spark
from ringwatch_jobs.settings import Period, Span
from ringwatch_jobs.statistics import graph_statistics
from ringwatch_jobs.walks.adjacency import party_edges
from ringwatch_jobs.walks.sampling import editor_context, sample_walks


def span(config: Config) -> Span:
    files = source.fingerprint(config)
    if (found := source.stored_span(config, files)) is None:
        with naming_damaged_files():
            found = measure_span(_session(config), config.transactions)
        source.store_span(config, files, found)
    return found


def ingest(job: Job) -> Summary:
    config, run, files = job.config, job.run, source.fingerprint(job.config)
    whole, spark = span(config), _session(config)
    if not run.days:
        load_graphframes(spark)  # Without the jar, stop now and not after the long stages.
    size_shuffles(spark, whole.rows)
    with naming_damaged_files():
        transactions = read_transactions(spark, config.transactions, config.labels, run.reach)
        transactions = _write(job, "transactions", transactions)
    label = F.col("label")
    counts = transactions.groupBy(shards.split_of(run.splits).alias("split")).agg(
        F.count("*").alias("rows"),
        F.count_if(label == FRAUD).alias("fraud"),
        F.count_if(label == GENUINE).alias("genuine"),
    )
    found = {row["split"]: {name: row[name] for name in counts.columns[1:]} for row in counts.collect()}
    splits = {name: found.get(name, dict.fromkeys(counts.columns[1:], 0)) for name in run.splits}
    rows = sum(split["rows"] for split in found.values())
    if run.days:
        headline = f"{splits['score']['rows']:,} rows to score"
    else:
        require_both_classes(run, splits, whole)
        headline = f"{splits['train']['rows']:,} rows to train on, {splits['train']['fraud']:,} of them fraud"
    return {"headline": f"{headline}; {rows:,} read", "rows": rows, "splits": splits, "fingerprint": files}


def graph(job: Job) -> Summary:
    return _write_shards(job, _transactions(job), job.run.splits)


def walks(job: Job) -> Summary:
    config = job.config
    edges = party_edges(_transactions(job), job.run.splits["train"])
    rows, budget = job.inputs["ingest"].summary["splits"]["train"]["rows"], config.limits.partition_edges
    steps = _write(
        job, "walks", sample_walks(edges, config.walks, config.seed, partitions=-(-rows // budget))
    )
    _write(job, "edges", editor_context(edges, steps, budget / rows, config.seed))
    started, taken = steps.agg(F.count_if(F.col("step") == 0), F.count("*")).collect()[0]
    return {"headline": f"{started:,} walks, {taken:,} steps"}


def rebuild(job: Job) -> Summary:
    """The training graph with TGEditor's edits."""
    transactions, edits = _transactions(job), _read(job, "augment", "edits")
    _write(job, "edits", editing.name_edits(transactions, edits, job.config.transactions.shared_ids))
    return _write_shards(job, editing.apply_edits(transactions, edits), {"train": job.run.splits["train"]})


def statistics(job: Job) -> Summary:
    graphs = {"original": party_edges(_transactions(job), job.run.splits["train"])}
    if "augment" in job.inputs:
        graphs["edited"] = editing.edited_edges(graphs["original"], _read(job, "augment", "edits"))
    measured = graph_statistics(graphs)
    headline = "no two parties are joined"
    if original := measured.get("original"):
        headline = f"mean degree {original['mean_degree']:.1f}, components {original['components']:,.0f}"
    return {"headline": headline, "graphs": measured}


def _write_shards(job: Job, transactions: DataFrame, splits: dict[str, Period]) -> Summary:
    config, ingested = job.config, job.inputs["ingest"].summary
    genuine_rate = 1.0
    if counts := ingested["splits"].get("train"):
        room = max(config.limits.training_rows - counts["fraud"], counts["fraud"])
        genuine_rate = min(room / counts["genuine"], 1.0)
    nodes = build_nodes(transactions, config.graph, Period.covering(splits.values()))
    nodes = shards.choose_targets(nodes, splits, genuine_rate, config.seed)
    if ingested["rows"] <= config.limits.shard_rows:
        cut = shards.one_shard(nodes)
    else:
        cut = shards.cut_shards(nodes, config.graph.hops, config.limits.shard_rows)
    cut.write.partitionBy("shard").option("parquet.enable.dictionary", False).parquet(
        f"file:{job.folder / 'shards'}"
    )
    count = len(list((job.folder / "shards").glob("shard=*")))
    features, relations = layout.feature_names(config.graph), layout.relation_names(config.transactions)
    return {
        "headline": f"{len(features)} features, {len(relations)} relations, {count} shard{'s' * (count != 1)}"
    }


def _session(config: Config) -> SparkSession:
    return start_spark(config.spark, Workspace(config.workspace).spark_log)


def _transactions(job: Job) -> DataFrame:
    """The ingested table, on a session made ready for a job of its size."""
    spark = _session(job.config)
    spark.sparkContext.setCheckpointDir(f"file:{job.scratch}")
    size_shuffles(spark, job.inputs["ingest"].summary["rows"])
    return _read(job, "ingest", "transactions")


def _read(job: Job, stage: str, name: str) -> DataFrame:
    return _session(job.config).read.parquet(literal_path(job.table(stage, name)))


def _write(job: Job, name: str, frame: DataFrame) -> DataFrame:
    frame.write.parquet(f"file:{job.folder / name}")
    return frame.sparkSession.read.schema(frame.schema).parquet(literal_path(job.folder / name))
