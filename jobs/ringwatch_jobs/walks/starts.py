"""Where walks start: on labelled edges, drawn by how typical of their class their surroundings are."""

from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.frames import map_by_key, uniform
from ringwatch_jobs.settings import WalkSettings
from ringwatch_jobs.walks.importance import FIRST_STEP, IMPORTANCE, importance


def walk_starts(halves: DataFrame, settings: WalkSettings, seed: int) -> DataFrame:
    """First steps with their numbers of `walks`: about `count`, half for each class.

    A start's chance is alpha times its share of its class's temporal importance, plus 1 - alpha times its
    share of the spatial importance. It gets that many walks, rounded up or down at random. Needs a
    checkpoint directory.
    """
    starts = map_by_key(
        halves, "vertex", partial(importance, window=settings.window), IMPORTANCE
    ).checkpoint()
    totals = starts.groupBy("label").agg(
        *(F.sum(kind).alias(f"all_{kind}") for kind in ("temporal", "spatial"))
    )
    temporal, spatial = (
        F.col(kind) / F.greatest(f"all_{kind}", F.lit(1)) for kind in ("temporal", "spatial")
    )
    expected = settings.count / 2 * (settings.alpha * temporal + (1 - settings.alpha) * spatial)
    walks = F.floor(expected + uniform(*_identity(seed))).cast("int")
    return (
        starts.join(F.broadcast(totals), "label", "inner")
        .select(
            *FIRST_STEP, walks.alias("walks"), F.lit(0).alias("step"), F.lit(None).cast("long").alias("walk")
        )
        .withColumnRenamed("other", "vertex")
        .where(F.col("walks") > 0)
    )


def one_row_per_walk(rows: DataFrame, seed: int) -> DataFrame:
    """Repeat each start for its `walks`, and name them. Rows that have no such number stay as they are."""
    repeated = rows.select("*", F.posexplode_outer(F.array_repeat(F.lit(0), "walks")).alias("nth", "_"))
    walk = F.when(F.col("walks").isNotNull(), F.xxhash64(*_identity(seed), "nth")).otherwise(F.col("walk"))
    return repeated.withColumn("walk", walk).drop("walks", "nth", "_")


def _identity(seed: int) -> tuple[str, str, Column]:
    return "row", "outgoing", F.lit(seed)
