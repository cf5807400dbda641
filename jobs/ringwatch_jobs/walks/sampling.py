from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from ringwatch_jobs import schemas
from ringwatch_jobs.frames import conform, literal_path, uniform
from ringwatch_jobs.settings import WalkSettings
from ringwatch_jobs.storage import Place, spark_uri
from ringwatch_jobs.walks.adjacency import half_edges
from ringwatch_jobs.walks.index import WalkIndex
from ringwatch_jobs.walks.kernel import STEPS, advance
from ringwatch_jobs.walks.starts import one_row_per_walk, walk_starts

# Fewer walks than this do not pay for another copy of a partition.
WALKS_PER_COPY = 100_000
# Dictionaries of rows and times take long to make, and save next to nothing.
QUICK_PARQUET = {"parquet.enable.dictionary": "false"}


def sample_walks(
    edges: DataFrame, settings: WalkSettings, seed: int, partitions: int, folder: Place
) -> DataFrame:
    """Write the `WALKS` table, which is the same for any number of partitions. Needs a checkpoint directory.

    Each pass takes every walker as far as its partition goes, and has a subfolder of its own.
    """
    spark, halves = edges.sparkSession, half_edges(edges).checkpoint()
    walkers, schema = walk_starts(halves, settings, seed), from_arrow_schema(STEPS)
    task = partial(_advance_task, settings=settings, seed=seed)
    for nth in count():
        steps = _by_task(walkers, halves, settings, seed, partitions).mapInArrow(task, schema)
        # Spark does the writing, as only it knows which attempt of a task saw all of its input.
        steps.write.options(**QUICK_PARQUET).parquet(spark_uri(folder / str(nth)))
        left = spark.read.schema(schema).parquet(literal_path(folder / str(nth))).where("left")
        if left.isEmpty():
            break
        walkers = left.drop("left").withColumn("walks", F.lit(None).cast("int"))
    return spark.read.schema(schema).parquet(literal_path(folder), recursiveFileLookup=True).drop("left")


def _by_task(
    walkers: DataFrame, halves: DataFrame, settings: WalkSettings, seed: int, partitions: int
) -> DataFrame:
    """Where cores outnumber partitions, copies of a partition share its walkers."""
    cores = halves.sparkSession.sparkContext.defaultParallelism
    copies = max(min(cores, settings.count // WALKS_PER_COPY) // partitions, 1)
    graph = halves.withColumn("copy", F.explode(F.sequence(F.lit(0), F.lit(copies - 1))))
    walkers = walkers.withColumn("copy", F.pmod(F.xxhash64("row"), F.lit(copies)))
    task = (F.pmod("vertex", F.lit(partitions)) * copies + F.col("copy")).cast("int")
    # Half-edges have no step and so come first. Walkers that are near in time read the same memory.
    rows = (
        graph.unionByName(walkers, allowMissingColumns=True)
        .repartitionById(partitions * copies, task)
        .drop("copy")
        .sortWithinPartitions(F.when(F.col("step").isNotNull(), F.col("row")).asc_nulls_first())
    )
    return one_row_per_walk(rows, seed)


def _advance_task(
    batches: Iterable[pa.RecordBatch], settings: WalkSettings, seed: int
) -> Iterator[pa.RecordBatch]:
    """The half-edges come first and are held. The walkers stream past them, and new ones are steps too."""
    halves, index = [], None
    for batch in batches:
        first_walker = batch["step"].null_count
        if first_walker:
            halves.append(batch[:first_walker])
        if first_walker < len(batch):
            if index is None:
                index = WalkIndex.build(pa.Table.from_batches(halves), settings)
                halves.clear()
            walkers = batch[first_walker:].select(schemas.WALKS.names)
            first_steps = walkers.filter(pc.equal(walkers["step"], 0))
            yield pa.record_batch([*first_steps.columns, pa.repeat(False, len(first_steps))], schema=STEPS)
            yield from advance(walkers, index, settings.length, seed)


def editor_context(edges: DataFrame, walks: DataFrame, rate: float, seed: int) -> DataFrame:
    """The edges that TGEditor holds in memory: those that a walk crossed, and a share of the rest."""
    if rate >= 1:
        return edges
    crossed = walks.select("row", F.lit(True).alias("crossed")).distinct()
    kept = edges.join(crossed, "row", "left").where(F.col("crossed") | (uniform("row", F.lit(seed)) < rate))
    return conform(kept, schemas.PARTY_EDGES)
