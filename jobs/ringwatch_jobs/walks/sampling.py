import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from ringwatch_jobs import schemas
from ringwatch_jobs.frames import conform, uniform
from ringwatch_jobs.settings import WalkSettings
from ringwatch_jobs.walks.adjacency import half_edges
from ringwatch_jobs.walks.kernel import STEPS, advance
from ringwatch_jobs.walks.starts import first_steps


def sample_walks(edges: DataFrame, settings: WalkSettings, seed: int, partitions: int) -> DataFrame:
    """The `WALKS` table, which is the same for any number of partitions. Needs a checkpoint directory.

    Each pass takes every walker as far as its partition goes, so one partition needs one pass.
    """

    def by_partition(frame: DataFrame) -> DataFrame:
        return frame.withColumn("partition", F.pmod("vertex", F.lit(partitions)))

    def advance_walkers(walkers: pa.Table, halves: pa.Table) -> pa.Table:
        return advance(walkers, halves, settings, seed)

    halves = half_edges(edges).checkpoint()
    walks = walkers = first_steps(halves, settings, seed).checkpoint()
    while not walkers.isEmpty():
        together = (
            by_partition(walkers).groupBy("partition").cogroup(by_partition(halves).groupBy("partition"))
        )
        steps = together.applyInArrow(advance_walkers, from_arrow_schema(STEPS)).checkpoint()
        walks = walks.unionByName(conform(steps, schemas.WALKS))
        walkers = steps.where("left")
    return walks


def editor_context(edges: DataFrame, walks: DataFrame, rate: float, seed: int) -> DataFrame:
    """The edges that TGEditor holds in memory: those that a walk crossed, and a share of the rest."""
    if rate >= 1:
        return edges
    crossed = walks.select("row", F.lit(True).alias("crossed")).distinct()
    kept = edges.join(crossed, "row", "left").where(F.col("crossed") | (uniform("row", F.lit(seed)) < rate))
    return conform(kept, schemas.PARTY_EDGES)
