"""Number the rows that were read, and store them in blocks of whole hours."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.batches import arrays
from ringwatch_jobs.blocks import Block, BlockTable, Census
from ringwatch_jobs.frames import conform, hour_of
from ringwatch_jobs.ingest.identity import with_row_numbers
from ringwatch_jobs.schemas import ROWS_PER_HOUR, TRANSACTIONS
from ringwatch_jobs.storage import Place, children, share, spark_uri


def count_hours(rows: DataFrame) -> Census:
    counts = rows.groupBy(hour_of("time").alias("hour")).count().toArrow().sort_by("hour")
    return Census(*arrays(counts, "hour", "count"))


def store_blocks(
    rows: DataFrame, census: Census, blocks: list[Block], table: BlockTable, scratch: Place
) -> None:
    """`census` counts the rows, and the blocks hold them all."""
    places = np.searchsorted([block.end for block in blocks], census.hours * ROWS_PER_HOUR, "right")
    lookup = rows.sparkSession.createDataFrame(
        pa.table({"hour": census.hours, "block": places.astype(np.int32)})
    )
    placed = rows.withColumn("hour", hour_of("time")).join(F.broadcast(lookup), "hour", "inner")
    numbered = with_row_numbers(placed.repartitionById(len(blocks), "block"), "block")
    # Numbering leaves them in this order, so it costs nothing.
    ordered = numbered.sortWithinPartitions("block", "hour", "time", "id")
    stored = conform(ordered, TRANSACTIONS.append(pa.field("block", pa.int32())))
    if not len(census.hours):  # Without partitions Spark writes a file even so, which holds the types.
        stored.drop("block").write.parquet(spark_uri(scratch / "block=0"))
    else:
        stored.write.partitionBy("block").option("maxRecordsPerFile", 0).parquet(spark_uri(scratch))
    for at, block in enumerate(blocks):
        share(children(scratch / f"block={at}")[0], table.file(block))
