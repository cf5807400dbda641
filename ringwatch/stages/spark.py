"""The Spark stages after ingest: read workspace tables, call the jobs, write workspace tables."""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch.stages import tables
from ringwatch.stages.inputs import INPUTS
from ringwatch.stages.inputs.interface import Input
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.spreading import spread
from ringwatch_jobs import edits as editing
from ringwatch_jobs.graph import shards
from ringwatch_jobs.graph.filling import fill_shards
from ringwatch_jobs.schemas import EDITED
from ringwatch_jobs.statistics import graph_statistics
from ringwatch_jobs.storage import children, spark_uri
from ringwatch_jobs.walks.sampling import editor_context, sample_walks
from ringwatch_models.settings import LAYERS


def graph(job: Job) -> Summary:
    return _write_graph(job, edits=None)


def walks(job: Job) -> Summary:
    config, edges = job.config, _prepare(job).party_edges(job)
    rows, budget = max(edges.count(), 1), config.limits.partition_edges
    steps = sample_walks(edges, config.walks, config.seed, -(-rows // budget), job.folder / "walks")
    tables.write(job, "edges", editor_context(edges, steps, budget / rows, config.seed))
    started, taken = steps.agg(F.count_if(F.col("step") == 0), F.count("*")).collect()[0]
    return {"headline": f"{started:,} walks, {taken:,} steps"}


def rebuild(job: Job) -> Summary:
    """The training graph with TGEditor's edits."""
    edits, counts = tables.read(job, "augment", "edits"), job.inputs["augment"].summary
    _prepare(job)
    rows = tables.read(job, "ingest", "transactions")
    tables.write(job, "edits", editing.name_edits(rows, edits, job.config.payments.shared_ids))
    return _write_graph(job, edits) if counts["edits"] else {"headline": "no edits"}


def statistics(job: Job) -> Summary:
    graphs = {"original": _prepare(job).party_edges(job)}
    if "augment" in job.inputs:
        graphs["edited"] = editing.edited_edges(graphs["original"], tables.read(job, "augment", "edits"))
    measured = graph_statistics(graphs)
    headline = "no two parties are joined"
    if original := measured.get("original"):
        headline = f"mean degree {original['mean_degree']:.1f}, components {original['components']:,.0f}"
    return {"headline": headline, "graphs": measured}


def _prepare(job: Job) -> Input:
    tables.prepare(job, job.inputs["ingest"].summary["rows"])
    return INPUTS[job.config.kind]


def _write_graph(job: Job, edits: DataFrame | None) -> Summary:
    config, ingested = job.config, job.inputs["ingest"].summary
    features, relations = ingested["features"], ingested["relations"]
    summarised = config.kind != "transaction"
    if summarised and edits is not None:
        relations = [*relations, *(EDITED + name for name in relations)]
    # Transactions are scored without shards, and a small night of them needs no Spark here.
    kind = _prepare(job) if summarised or job.run.kind != "score" else INPUTS[config.kind]
    headline = f"{len(features)} features, {len(relations)} relations"
    if (marks := kind.write_nodes(job, relations, edits)) is not None:
        count = _write_shards(job, marks)
        headline += f", {count} shard{'s' * (count != 1)}"
    return {"headline": headline, "features": features, "relations": relations, "summarised": summarised}


def _write_shards(job: Job, marks: DataFrame) -> int:
    config, ingested, genuine_rate = job.config, job.inputs["ingest"].summary, 1.0
    if counts := ingested["splits"].get("train"):
        room = max(config.limits.training_rows - counts["fraud"], counts["fraud"])
        genuine_rate = min(room / counts["genuine"], 1.0)
    marks, nodes = shards.choose_targets(marks, genuine_rate, config.seed), job.folder / "nodes"
    if is_cut := ingested["nodes"] > config.limits.shard_rows:
        members = shards.cut_shards(marks, tables.read_files(job, [nodes]), LAYERS, config.limits.shard_rows)
    else:
        members = shards.in_one_shard(marks)
    members.sortWithinPartitions("row").write.parquet(spark_uri(job.scratch / "members"))
    spread(
        config, is_cut, partial(fill_shards, job.scratch / "members", job.folder / "shards"), children(nodes)
    )
    return len(children(job.folder / "shards"))
