"""Small steps that several jobs share."""

import re
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, from_arrow_type

from ringwatch_jobs.batches import in_time_order, whole_keys
from ringwatch_jobs.durations import HOUR
from ringwatch_jobs.schemas import LARGEST_FLOAT, OWN_TYPE
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, spark_uri

MOST_BROADCAST_ROWS = 2_000_000


def literal_path(path: Place) -> str:
    """A path for Spark to read, which it would otherwise take for a pattern."""
    return re.sub(r"([\\\[\]{}*?])", r"\\\1", spark_uri(path))


def conform(frame: DataFrame, schema: pa.Schema) -> DataFrame:
    """Exactly the schema's columns, in its order and types."""
    return frame.select(
        *(
            F.col(field.name)
            if field.type == OWN_TYPE
            else F.col(field.name).cast(from_arrow_type(field.type))
            for field in schema
        )
    )


def as_float(number: Column) -> Column:
    """Huge values are clipped, not made infinite."""
    return (
        F.when(F.abs(number) > LARGEST_FLOAT, F.signum(number) * LARGEST_FLOAT)
        .otherwise(number)
        .cast("float")
    )


def broadcast_if_few(frame: DataFrame, rows: int) -> DataFrame:
    """Left to itself, Spark shuffles the large side of a join before it sees that the other is small."""
    return F.broadcast(frame) if rows <= MOST_BROADCAST_ROWS else frame


def during(period: Period) -> Column:
    return period.holds(F.col("time"))


def hour_of(time: str) -> Column:
    return F.floor(F.col(time) / HOUR)


def uniform(*keys: Column | str) -> Column:
    """A number in [0, 1) that depends on the keys alone, not on row order or partitioning."""
    return F.shiftrightunsigned(F.xxhash64(*keys), 11) / float(1 << 53)


def map_by_key(
    frame: DataFrame, key: str, function: Callable[[pa.RecordBatch], pa.RecordBatch], schema: pa.Schema
) -> DataFrame:
    """Apply a function to batches that hold whole keys, sorted by key, time and row."""

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (function(in_time_order(batch, key)) for batch in whole_keys(batches, key))

    # Spark sorts one column by radix, and three by comparison, which Arrow does faster.
    return frame.repartition(key).sortWithinPartitions(key).mapInArrow(run, from_arrow_schema(schema))
