"""Each night's members, and the connected components that their ties make."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.components import connected_components
from ringwatch_jobs.rings.ties import in_nights
from ringwatch_jobs.schemas import FRAUD


def transaction_members(transactions: DataFrame, risky: DataFrame, nights: DataFrame) -> DataFrame:
    """The transactions that are `risky` in a night, or known by its end to be fraud.

    `risky` holds a row for the nights `first` to `last`. A `lasting` member will be one on later nights too.
    """
    candidates = transactions.join(risky.select("row", F.lit(True).alias("listed")).distinct(), "row", "left")
    seen = in_nights(candidates.where(F.col("listed") | F.array_contains("label_values", FRAUD)), nights)
    events = F.size(F.filter("label_times", lambda at: at < F.col("end")))
    seen = seen.withColumn("confirmed", F.get("label_values", events - 1).eqNullSafe(FRAUD))
    by_night = risky.select("*", F.explode(F.sequence("first", "last")).alias("night"))
    # A row of the night itself is listed twice: with its exported score, and as one to remember.
    merged = by_night.groupBy("night", "row").agg(
        F.max_by("score", F.col("role").isNotNull()).alias("score"),
        F.max("role").alias("role"),
        F.max("lasting").alias("lasting"),
    )
    members = seen.join(merged, ["night", "row"], "left").where(
        F.col("confirmed") | F.col("lasting").isNotNull()
    )
    is_tonight = F.col("role").isNotNull()
    return members.withColumns(
        {
            "score": F.when(~is_tonight & F.col("confirmed"), 1.0).otherwise(F.col("score")),
            "role": F.coalesce("role", F.when(F.col("confirmed"), "confirmed"), F.lit("earlier")),
            "lasting": F.col("confirmed") | F.col("lasting"),
        }
    ).select(
        "night",
        "row",
        "time",
        "source",
        "target",
        "links",
        "link_texts",
        "type",
        "own",
        "score",
        "role",
        "lasting",
    )


def components(touches: DataFrame) -> DataFrame:
    """Add to each touch the `ring` that it is in, a number that only holds within this run."""
    ends = {"src": F.xxhash64("night", "row"), "dst": F.xxhash64("night", "key", F.lit("key"))}
    edges = touches.withColumns(ends).checkpoint()
    if edges.isEmpty():
        return touches.withColumn("ring", F.lit(0))
    vertices = edges.select(F.explode(F.array("src", "dst")).alias("id")).distinct()
    found = connected_components(vertices, edges.select("src", "dst"), small=True)
    return edges.join(found.toDF("src", "ring"), "src", "inner").select(*touches.columns, "ring")
