from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from ringwatch_jobs import schemas
from ringwatch_jobs.blocks import BULK
from ringwatch_jobs.frames import conform, literal_path, uniform
from ringwatch_jobs.settings import WalkSettings
from ringwatch_jobs.storage import Place, with_access, write_table, writing
from ringwatch_jobs.walks.adjacency import half_edges
from ringwatch_jobs.walks.index import WalkIndex
from ringwatch_jobs.walks.kernel import STEPS, advance
from ringwatch_jobs.walks.starts import one_row_per_walk, walk_starts

# Fewer walks than this do not pay for another copy of a partition.
WALKS_PER_COPY = 100_000


def sample_walks(
    edges: DataFrame, settings: WalkSettings, seed: int, partitions: int, folder: Place
) -> DataFrame:
    """Write the `WALKS` table, which is the same for any number of partitions. Needs a checkpoint directory.

    Each pass takes every walker as far as its partition goes.
    """
    folder.mkdir()
    write_table(schemas.WALKS.empty_table(), folder / "empty.parquet")
    halves = half_edges(edges).checkpoint()
    walkers, schema = walk_starts(halves, settings, seed), from_arrow_schema(schemas.WALKS)
    for nth in count():
        task = with_access(folder, partial(_write_task, folder / str(nth), settings, seed))
        left = _by_task(walkers, halves, settings, seed, partitions).mapInArrow(task, schema).checkpoint()
        if left.isEmpty():
            break
        walkers = left.withColumn("walks", F.lit(None).cast("int"))
    return edges.sparkSession.read.schema(schema).parquet(literal_path(folder))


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


def _write_task(
    stem: Place, settings: WalkSettings, seed: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Gives the walkers that left. Spark would take longer to write the steps than they take to make."""
    place = stem.with_name(f"{stem.name}-{TaskContext.get().partitionId()}.parquet")  # type: ignore[union-attr]
    options = BULK | {"write_statistics": False}
    with writing(place) as file, pq.ParquetWriter(file, schemas.WALKS, **options) as writer:
        for batch in _advance_task(batches, settings, seed):
            writer.write_batch(steps := batch.drop_columns("left"))
            if batch["left"].true_count:
                yield steps.filter(batch["left"])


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
