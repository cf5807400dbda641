"""Where walks start: on labelled edges, drawn by how typical of their class their surroundings are."""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs import schemas
from ringwatch_jobs.frames import conform, map_by_key, uniform
from ringwatch_jobs.settings import WalkSettings
from ringwatch_jobs.walks.importance import FIRST_STEP, IMPORTANCE, importance


def first_steps(halves: DataFrame, settings: WalkSettings, seed: int) -> DataFrame:
    """About `count` walks, half for each class. Needs a checkpoint directory.

    A start's chance is alpha times its share of its class's temporal importance, plus 1 - alpha times its
    share of the spatial importance. It gets that many walks, rounded up or down at random.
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
    start = ("row", "outgoing", F.lit(seed))
    copies = F.floor(expected + uniform(*start)).cast("int")
    walks = starts.join(F.broadcast(totals), "label", "inner").select(
        *FIRST_STEP, F.posexplode(F.array_repeat(F.lit(0), copies)).alias("copy", "step")
    )
    return conform(
        walks.withColumns({"walk": F.xxhash64(*start, "copy"), "vertex": F.col("other")}), schemas.WALKS
    )
