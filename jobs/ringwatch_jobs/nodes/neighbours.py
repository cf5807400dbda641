"""From typed edges to each node's bounded lists of neighbours."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ringwatch_jobs.errors import InputError

MOST_KINDS = 32


def kinds_of_edge(edges: DataFrame, column: str, named: str | None) -> list[str]:
    """The values of a column that splits edges into relations, in order. A missing value is ''."""
    values = edges.select(F.coalesce(column, F.lit(""))).distinct().limit(MOST_KINDS + 1).collect()
    if len(values) > MOST_KINDS:
        raise InputError(
            f"Column {named!r} has more than {MOST_KINDS} values, and each would be a relation; group them."
        )
    return sorted(value for (value,) in values) or [""]


def with_neighbours(nodes: DataFrame, edges: DataFrame, relations: list[str], most: int) -> DataFrame:
    """Nodes as shards hold them. `edges` has (row, sender, relation, priority); the highest are kept."""
    distinct = (
        edges.where(F.col("row") != F.col("sender"))
        .groupBy("row", "relation", "sender")
        .agg(F.max("priority").alias("priority"))
    )
    # The XOR is the same in every snapshot, and differs between receivers.
    tie = F.xxhash64(F.col("row").bitwiseXOR(F.col("sender")))
    rank = F.row_number().over(Window.partitionBy("row", "relation").orderBy(F.desc("priority"), tie))
    lists = [
        F.sort_array(F.collect_list(F.when(F.col("relation") == name, F.col("sender")))) for name in relations
    ]
    kept = distinct.withColumn("rank", rank).where(F.col("rank") <= most)
    neighbours = kept.groupBy("row").agg(F.array(*lists).alias("neighbours"))
    alone = F.array_repeat(F.array().cast("array<long>"), len(relations))
    return nodes.join(neighbours, "row", "left").withColumns(
        {"neighbours": F.coalesce("neighbours", alone), "history": F.lit(b"")}
    )
