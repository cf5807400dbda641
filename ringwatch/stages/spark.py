"""The stages that run on Spark: read workspace tables, call the jobs, write workspace tables."""

from pathlib import Path

import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch import source
from ringwatch.config import Config
from ringwatch.stages import tables
from ringwatch.stages.inputs import Input, accounts, ready_made, transactions
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.split_checks import require_both_classes
from ringwatch.workspace import publish
from ringwatch_jobs import edits as editing
from ringwatch_jobs.components import load_graphframes
from ringwatch_jobs.durations import DAY
from ringwatch_jobs.graph import shards
from ringwatch_jobs.ingest.faults import explaining_failures
from ringwatch_jobs.ingest.file_times import scan_times
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.schemas import EDITED, FRAUD, GENUINE, REJECTS
from ringwatch_jobs.session import size_shuffles
from ringwatch_jobs.settings import FileTimes
from ringwatch_jobs.statistics import graph_statistics
from ringwatch_jobs.walks.sampling import editor_context, sample_walks
from ringwatch_models.settings import LAYERS

INPUTS: dict[str, Input] = {"transaction": transactions, "account": accounts, "graph": ready_made}


def scan(config: Config, files: list[Path]) -> dict[Path, FileTimes]:
    with explaining_failures():
        return scan_times(tables.session(config), config.payments, files)


def ingest(job: Job) -> Summary:
    config, run, files = job.config, job.run, source.fingerprint(job.config)
    intake = Intake(tables.session(config), config.max_bad_rows)
    if not run.days:
        load_graphframes(intake.spark)  # Without the jar, stop now and not after the long stages.
    times = source.file_times(config) if config.transactions else {}
    whole = source.span_of(config, times) if times else None
    needed = source.files_for(times, run.reach)
    kind = _prepare(job, sum(times[file].rows for file in needed) if times else source.graph_rows(config))
    with explaining_failures():
        scored, rows, features, relations = kind.ingest(job, intake, needed, whole)
    rejects = _publish_rejects(job, intake)
    splits, nodes = _count_splits(job, scored)
    summary = {"rows": rows, "nodes": nodes, "splits": splits, "span": whole, "fingerprint": files}
    summary |= {"rejected": len(intake.rejects), "remarks": intake.remarks, "published": rejects}
    if run.days:
        headline = f"{splits['score']['rows']:,} rows to score"
    else:
        require_both_classes(run, splits, whole if config.dated else None)
        headline = f"{splits['train']['rows']:,} rows to train on, {splits['train']['fraud']:,} of them fraud"
        summary["validation_days"] = _validation_days(job, scored, splits["validation"]["rows"])
    headline = "; ".join([headline, f"{rows:,} read", *intake.remarks])
    return {"headline": headline, **summary, "features": features, "relations": relations}


def graph(job: Job) -> Summary:
    return _write_shards(job, _prepare(job), edits=None)


def walks(job: Job) -> Summary:
    config, edges = job.config, _prepare(job).party_edges(job)
    rows, budget = max(edges.count(), 1), config.limits.partition_edges
    steps = sample_walks(edges, config.walks, config.seed, partitions=-(-rows // budget))
    steps = tables.write(job, "walks", steps)
    tables.write(job, "edges", editor_context(edges, steps, budget / rows, config.seed))
    started, taken = steps.agg(F.count_if(F.col("step") == 0), F.count("*")).collect()[0]
    return {"headline": f"{started:,} walks, {taken:,} steps"}


def rebuild(job: Job) -> Summary:
    """The training graph with TGEditor's edits."""
    kind, edits, counts = _prepare(job), tables.read(job, "augment", "edits"), job.inputs["augment"].summary
    rows = tables.read(job, "ingest", "transactions")
    tables.write(job, "edits", editing.name_edits(rows, edits, job.config.payments.shared_ids))
    return (
        _write_shards(job, kind, edits) if counts["added"] or counts["pruned"] else {"headline": "no edits"}
    )


def statistics(job: Job) -> Summary:
    graphs = {"original": _prepare(job).party_edges(job)}
    if "augment" in job.inputs:
        graphs["edited"] = editing.edited_edges(graphs["original"], tables.read(job, "augment", "edits"))
    measured = graph_statistics(graphs)
    headline = "no two parties are joined"
    if original := measured.get("original"):
        headline = f"mean degree {original['mean_degree']:.1f}, components {original['components']:,.0f}"
    return {"headline": headline, "graphs": measured}


def _prepare(job: Job, rows: int | None = None) -> Input:
    """Make the session ready for a job of this many rows, by default as many as were ingested."""
    spark = tables.session(job.config)
    spark.sparkContext.setCheckpointDir(f"file:{job.scratch}")
    size_shuffles(spark, job.inputs["ingest"].summary["rows"] if rows is None else rows)
    return INPUTS[job.config.kind]


def _publish_rejects(job: Job, intake: Intake) -> list[str]:
    path, count = job.workspace.rejects(job.run.name), len(intake.rejects)
    if not count:
        path.unlink(missing_ok=True)
        return []
    pq.write_table(
        intake.rejects.sort_by([(name, "ascending") for name in REJECTS.names]), job.scratch / path.name
    )
    publish(job.scratch / path.name, path)
    intake.remarks.append(f"{count:,} bad row{'s' * (count > 1)} rejected, see {path}")
    return [str(path.relative_to(job.workspace.root))]


def _count_splits(job: Job, scored: DataFrame) -> tuple[dict[str, dict[str, int]], int]:
    """Rows and labels in each split, and the number of rows in or out of one."""
    label = F.col("label")
    counts = scored.groupBy("split").agg(
        F.count("*").alias("rows"),
        F.count_if(label == FRAUD).alias("fraud"),
        F.count_if(label == GENUINE).alias("genuine"),
    )
    found = {row["split"]: {name: row[name] for name in counts.columns[1:]} for row in counts.collect()}
    splits = {name: found.get(name, dict.fromkeys(counts.columns[1:], 0)) for name in job.run.splits}
    if not job.config.dated and "test" not in found:
        splits.pop("test", None)
    return splits, sum(split["rows"] for split in found.values())


def _validation_days(job: Job, scored: DataFrame, rows: int) -> float:
    """How many nights' worth of scores the validation rows are. Every node is scored every night."""
    if job.config.kind == "transaction":
        return job.config.split.validation / DAY
    return rows / scored.where(F.col("time") == job.run.splits["validation"].end - 1).count()


def _write_shards(job: Job, kind: Input, edits: DataFrame | None) -> Summary:
    config, ingested = job.config, job.inputs["ingest"].summary
    features, relations, summarised = (
        ingested["features"],
        ingested["relations"],
        config.kind != "transaction",
    )
    if summarised and edits is not None:
        relations = [*relations, *(EDITED + name for name in relations)]
    genuine_rate = 1.0
    if counts := ingested["splits"].get("train"):
        room = max(config.limits.training_rows - counts["fraud"], counts["fraud"])
        genuine_rate = min(room / counts["genuine"], 1.0)
    nodes = shards.choose_targets(kind.nodes(job, relations, edits), genuine_rate, config.seed)
    if ingested["nodes"] <= config.limits.shard_rows:
        cut = shards.one_shard(nodes)
    else:
        cut = shards.cut_shards(nodes, LAYERS, config.limits.shard_rows)
    cut.write.partitionBy("shard").option("parquet.enable.dictionary", False).parquet(
        f"file:{job.folder / 'shards'}"
    )
    count = len(list((job.folder / "shards").glob("shard=*")))
    headline = f"{len(features)} features, {len(relations)} relations, {count} shard{'s' * (count != 1)}"
    return {"headline": headline, "features": features, "relations": relations, "summarised": summarised}
