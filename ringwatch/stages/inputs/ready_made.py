"""A node is a row of the user's own table."""

from pyspark.sql import DataFrame

from ringwatch.stages import tables
from ringwatch.stages.inputs import Ingested, snapshots
from ringwatch.stages.job import Job
from ringwatch_jobs.nodes import ready_made
from ringwatch_jobs.nodes.neighbours import kinds_of_edge
from ringwatch_jobs.settings import Span


def ingest(job: Job, span: Span | None) -> Ingested:
    graph, spark = job.config.graph, tables.session(job.config)
    assert graph
    listed = ready_made.read_nodes(spark, graph.nodes).checkpoint()
    edges = tables.write(job, "edges", ready_made.read_edges(spark, graph.edges, listed))
    records = snapshots.label_records(job)
    remarks = snapshots.count_unmatched(job, records, listed, "without a node")
    kinds = kinds_of_edge(edges, "relation", graph.edges.relation)
    return Ingested(
        snapshots.write_nodes(job, listed, records, span),
        edges.count(),
        [*graph.nodes.feature_columns, *ready_made.DEGREES],
        ready_made.relation_names(kinds, graph.edges.undirected),
        remarks,
    )


def nodes(job: Job, relations: list[str], edits: DataFrame | None) -> DataFrame:
    assert job.config.graph
    return ready_made.build_nodes(
        tables.read(job, "ingest", "nodes"),
        party_edges(job),
        relations,
        job.config.graph.edges.undirected,
        snapshots=len(snapshots.snapshots(job.run, None)),
        most=job.config.most_neighbours,
    )


def party_edges(job: Job) -> DataFrame:
    return tables.read(job, "ingest", "edges")
