"""A node is a row of the user's own table."""

from pyspark.sql import DataFrame

from ringwatch.stages import tables
from ringwatch.stages.inputs import snapshots
from ringwatch.stages.inputs.interface import Ingested
from ringwatch.stages.job import Job
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.nodes import ready_made
from ringwatch_jobs.nodes.neighbours import kinds_of_edge
from ringwatch_jobs.settings import FileTimes, Span
from ringwatch_jobs.storage import Place


def ingest(job: Job, intake: Intake, files: dict[Place, FileTimes], span: Span | None) -> Ingested:
    graph = job.config.graph
    assert graph
    listed = ready_made.read_nodes(intake, graph.nodes).checkpoint()
    edges = tables.write(job, "edges", ready_made.read_edges(intake, graph.edges, listed))
    records = snapshots.label_records(job, intake)
    intake.count_unmatched(records, listed, "key", "without a node", not job.run.days)
    kinds = kinds_of_edge(edges, "relation", graph.edges.relation)
    nodes = tables.write(job, "nodes", snapshots.labelled_nodes(job, listed, records, span))
    return Ingested(
        nodes,
        nodes.count(),
        edges.count(),
        [*graph.nodes.feature_columns, *ready_made.DEGREES],
        ready_made.relation_names(kinds, graph.edges.undirected),
    )


def write_nodes(job: Job, relations: list[str], edits: DataFrame | None) -> DataFrame:
    assert job.config.graph
    nodes = ready_made.build_nodes(
        tables.read(job, "ingest", "nodes"),
        party_edges(job),
        relations,
        job.config.graph.edges.undirected,
        snapshots=len(snapshots.snapshots(job.run, None)),
        most=job.config.most_neighbours,
    )
    return snapshots.write_nodes(job, nodes)


def party_edges(job: Job) -> DataFrame:
    return tables.read(job, "ingest", "edges")
