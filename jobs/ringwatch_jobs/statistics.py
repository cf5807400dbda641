"""The five statistics by which the TGEditor paper judges an edited graph."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.components import connected_components


def graph_statistics(graphs: dict[str, DataFrame]) -> dict[str, dict[str, float]]:
    """For each named frame of (source, target), taken as a simple undirected graph.

    The graphs are laid side by side, so that one run of connected components serves all.
    """
    first, *others = (
        edges.select(F.lit(name).alias("graph"), "source", "target") for name, edges in graphs.items()
    )
    for other in others:
        first = first.unionByName(other)
    ends = [F.xxhash64("graph", end) for end in ("source", "target")]
    edges = (
        first.select("graph", F.least(*ends).alias("src"), F.greatest(*ends).alias("dst"))
        .distinct()
        .checkpoint()
    )
    vertices = (
        edges.select("graph", F.explode(F.array("src", "dst")).alias("id"))
        .groupBy("graph", "id")
        .agg(F.count("*").cast("decimal(12, 0)").alias("degree"))
        .checkpoint()
    )
    degree = F.col("degree")
    components = (
        vertices.join(connected_components(vertices.select("id"), edges.select("src", "dst")), "id", "inner")
        .groupBy("graph", "component")
        .agg(
            F.count("*").alias("size"),
            F.sum(degree).alias("degrees"),
            F.sum(degree * (degree - 1)).alias("ordered_pairs"),
            F.sum(degree * (degree - 1) * (degree - 2)).alias("ordered_triples"),
        )
    )
    totals = components.groupBy("graph").agg(
        (F.sum("degrees") / F.sum("size")).alias("mean_degree"),
        F.count("*").alias("components"),
        F.max("size").alias("largest_component"),
        (F.sum("ordered_pairs") / 2).alias("wedges"),
        (F.sum("ordered_triples") / 6).alias("claws"),
    )
    return {
        row["graph"]: {name: float(row[name]) for name in totals.columns[1:]}
        for row in sorted(totals.collect())
    }
