"""A graph that the user has built: a table of nodes and a table of typed edges."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs import schemas
from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.frames import conform
from ringwatch_jobs.ingest.faults import fault, inexact_id, own_id
from ringwatch_jobs.ingest.identity import drop_agreeing_copies
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.table import Columns, UserTable, kept
from ringwatch_jobs.ingest.values import Values, as_category, as_features, key_of
from ringwatch_jobs.nodes.labels import row_in_snapshot
from ringwatch_jobs.nodes.neighbours import with_neighbours
from ringwatch_jobs.settings import EdgeTable, NodeTable

DEGREES = ("edges in", "edges out")
EDGE, REVERSED = "edge ", "reversed edge "


def read_nodes(intake: Intake, settings: NodeTable) -> DataFrame:
    wanted = dict.fromkeys(settings.keep, "graph.nodes.keep") | settings.columns
    table = UserTable(intake, settings, "graph.nodes", wanted)

    def parse(columns: Columns) -> list[Column]:
        ids = columns[settings.id]
        shown, unshowable = own_id(ids.as_id(), table.types(settings.id, read=Values.as_id))
        own = {"id": shown} | kept(columns, table, settings.keep)
        parsed = as_features([columns[name] for name in settings.feature_columns]) | {
            "key": ids.key("party"),
            "id": ids.id(),
            "own": F.struct(*(column.alias(name) for name, column in own.items())),
            "fault": F.coalesce(fault(ids.text().isNull(), ids, "has no id"), inexact_id(ids), unshowable),
        }
        return [column.alias(name) for name, column in parsed.items()]

    rows = intake.screen(table.select(parse))
    nodes = drop_agreeing_copies(
        intake, rows, ["categories", "own"], settings.id, "Keep one version of each."
    )
    return nodes.select("key", "own", "numbers", "categories", "texts", F.lit(-FOREVER).alias("since"))


def read_edges(intake: Intake, settings: EdgeTable, nodes: DataFrame) -> DataFrame:
    """The `EDGES` table. Both ends of every edge must be among the `nodes`."""

    def parse(columns: Columns) -> list[Column]:
        ends = [columns[settings.source], columns[settings.target]]
        faults = [fault(end.text().isNull(), end, "names no node; fill it or drop the edge") for end in ends]
        relation = (
            as_category(columns[settings.relation]).text()
            if settings.relation
            else F.lit(None).cast("string")
        )
        return [
            *(end.id().alias(name) for end, name in zip(ends, ("source", "target"), strict=True)),
            F.coalesce(relation, F.lit("")).alias("relation"),
            F.coalesce(*faults, *map(inexact_id, ends)).alias("fault"),
        ]

    rows = intake.screen(UserTable(intake, settings, "graph.edges", settings.columns).select(parse))
    named = rows.select(F.explode(F.array("source", "target")).alias("id"))
    unknown = named.withColumn("key", key_of(F.col("id"), "party")).join(nodes, "key", "left_anti")
    count, example = unknown.agg(F.count_distinct("id"), F.min("id")).collect()[0]
    if count:
        raise InputError(
            f"The edges in {settings.path} name {count:,} node{'s' * (count > 1)} that graph.nodes lacks, "
            f"such as {example!r}. Add the nodes or drop the edges."
        )
    keyed = rows.withColumns({end: key_of(F.col(end), "party") for end in ("source", "target")})
    return conform(keyed.where(F.col("source") != F.col("target")), schemas.EDGES)


def relation_names(kinds: list[str], undirected: bool) -> list[str]:
    """Messages flow against a directed edge too, in a relation of their own."""
    return [way + kind for kind in kinds for way in ([EDGE] if undirected else [EDGE, REVERSED])]


def build_nodes(
    nodes: DataFrame, edges: DataFrame, relations: list[str], undirected: bool, snapshots: int, most: int
) -> DataFrame:
    forward, backward = (
        edges.select(
            F.col(here).alias("key"),
            F.col(there).alias("other"),
            F.concat(F.lit(way), "relation").alias("relation"),
        )
        for here, there, way in (
            ("target", "source", EDGE),
            ("source", "target", EDGE if undirected else REVERSED),
        )
    )
    halves, reversed_ = forward.unionByName(backward).distinct(), F.col("relation").startswith(REVERSED)
    degrees = halves.groupBy("key").agg(
        F.array(F.count_if(~reversed_), F.count_if(reversed_)).alias("degrees")
    )
    counted = F.coalesce("degrees", F.array_repeat(F.lit(0), len(DEGREES))).cast("array<float>")
    nodes = nodes.join(degrees, "key", "left").withColumn("numbers", F.concat("numbers", counted))
    in_each = halves.withColumn("snapshot", F.explode(F.sequence(F.lit(0), F.lit(snapshots - 1)))).select(
        row_in_snapshot("key").alias("row"),
        row_in_snapshot("other").alias("sender"),
        "relation",
        F.lit(0).alias("priority"),
    )
    return with_neighbours(nodes, in_each, relations, most)
