"""TGEditor's edits, applied to transactions and named in the user's own ids."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ringwatch_jobs import schemas
from ringwatch_jobs.frames import conform, hour_of


def unedited(transactions: DataFrame) -> DataFrame:
    return transactions.withColumns({"real": F.lit(True), "linkable": F.lit(True)})


def apply_edits(transactions: DataFrame, edits: DataFrame) -> DataFrame:
    """Transactions with the added rows, and two marks: `real`, and `linkable` (not pruned)."""
    pruned = edits.where(F.col("op") == "prune").select("row", F.lit(False).alias("linkable"))
    real = transactions.drop("own").join(pruned, "row", "left").fillna({"linkable": True})
    hour = hour_of("time")
    rank = F.row_number().over(Window.partitionBy(hour).orderBy("time", "source", "target"))
    added = (
        edits.where(F.col("op") == "add")
        .join(transactions.select("row", "amount", "type", "numbers", "categories"), "row", "inner")
        .select(
            # Counted down from the hour's end, where no real row is.
            ((hour + 1) * schemas.ROWS_PER_HOUR - rank).alias("row"),
            *("time", "source", "target", "amount", "type", "numbers", "categories"),
            F.lit(schemas.UNKNOWN).cast("byte").alias("label"),
            F.lit(True).alias("linkable"),
        )
    )
    return real.withColumn("real", F.lit(True)).unionByName(
        added.withColumn("real", F.lit(False)), allowMissingColumns=True
    )


def edited_edges(edges: DataFrame, edits: DataFrame) -> DataFrame:
    kept = edges.join(edits.where(F.col("op") == "prune"), "row", "left_anti")
    return kept.select("source", "target").unionByName(
        edits.where(F.col("op") == "add").select("source", "target")
    )


def name_edits(transactions: DataFrame, edits: DataFrame, shared_ids: bool) -> DataFrame:
    sources, targets = (
        transactions.select(F.col(end).alias("key"), F.col(f"own.{end}").alias("name"))
        for end in ("source", "target")
    )
    if shared_ids:
        sources = targets = sources.unionByName(targets)
    named = edits.join(transactions.select("row", "own.id"), "row", "inner")
    for end, parties in (("source", sources), ("target", targets)):
        names = parties.groupBy("key").agg(F.min("name").alias(end))
        named = named.withColumnRenamed(end, "key").join(names, "key", "inner").drop("key")
    shown = {"id": F.when(F.col("op") == "prune", F.col("id")), "time": F.timestamp_micros("time")}
    return conform(named.withColumns(shown), schemas.NAMED_EDITS)
