"""A user's table: files that may store one column in several types, read as one frame."""

from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.frames import literal_path
from ringwatch_jobs.ingest.files import Stored, group_files
from ringwatch_jobs.ingest.values import Values

# Arrow types that Parquet stores like a plainer one, which Spark reads them as.
READ_AS = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.uuid(): pa.binary(),
    pa.date64(): pa.date32(),
}

Columns = Mapping[str, Values]


class UserTable:
    def __init__(self, spark: SparkSession, path: Path, key: str, columns: Mapping[str, str]) -> None:
        """`key` and the values of `columns` are the configuration keys to name in an error."""
        self._groups = [
            _read_group(spark, files, dict(zip(columns, stored, strict=True)))
            for stored, files in group_files(path, key, columns).items()
        ]

    def types(self, *names: str) -> set[pa.DataType]:
        return {columns[name].stored for _, columns in self._groups for name in names}

    def select(self, build: Callable[[Columns], list[Column]]) -> DataFrame:
        """Build the same columns from every group of files. Each row also gets its `file`."""
        file = F.col("_metadata.file_path").alias("file")
        frames = (frame.select(*build(columns), file) for frame, columns in self._groups)
        return reduce(DataFrame.unionByName, frames)


def _read_group(
    spark: SparkSession, files: list[Path], stored: dict[str, Stored]
) -> tuple[DataFrame, Columns]:
    fields, columns = [], {}
    for name, (declared, in_folder, folder_value) in stored.items():
        plain = pa.binary() if pa.types.is_fixed_size_binary(declared) else READ_AS.get(declared, declared)
        column = F.col("`" + name.replace("`", "``") + "`")
        if in_folder or plain == pa.null():
            column = F.lit(folder_value).cast("string")
        elif pa.types.is_timestamp(plain):
            spark_type: T.DataType = T.TimestampType() if plain.tz else T.TimestampNTZType()
            fields.append(T.StructField(name, T.LongType() if plain.unit == "ns" else spark_type))
            if plain.unit == "ns":
                column = F.timestamp_micros(F.call_function("div", column, F.lit(1000))).cast(spark_type)
            plain = pa.timestamp("us", plain.tz and "UTC")
        else:
            fields.append(T.StructField(name, _spark_type(plain, name, files[0])))
        columns[name] = Values(name, plain, column)
    # With a recursive lookup Spark leaves folder names alone; `Stored` has already read them.
    reader = spark.read.schema(T.StructType(fields)).option("recursiveFileLookup", True)
    return reader.parquet(*map(literal_path, files)), columns


def _spark_type(plain: pa.DataType, name: str, file: Path) -> T.DataType:
    is_decimal = pa.types.is_decimal(plain) and plain.precision <= 38
    simple = (pa.string(), pa.binary(), pa.bool_(), pa.date32(), pa.float32(), pa.float64())
    if not (is_decimal or plain in simple or pa.types.is_integer(plain)):
        raise InputError(f"Column {name!r} of {file} has type {plain}; store it as text, a number or a time.")
    return T.DecimalType(plain.precision, plain.scale) if is_decimal else from_arrow_type(plain)
