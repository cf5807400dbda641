"""A user's table: files that may store one column in several types, read as one frame."""

from collections.abc import Callable, Container, Mapping
from functools import cached_property, reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.frames import literal_path
from ringwatch_jobs.ingest.expressions import Expression
from ringwatch_jobs.ingest.faults import first_fault, too_long
from ringwatch_jobs.ingest.files import Stored, group_files, list_files
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.readable import readable
from ringwatch_jobs.ingest.values import Values
from ringwatch_jobs.settings import LabelSettings, Table
from ringwatch_jobs.storage import Place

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

FILE = "_ringwatch_file"

Columns = Mapping[str, Values]


class UserTable:
    def __init__(
        self,
        intake: Intake,
        settings: Table | LabelSettings,
        section: str,
        columns: Mapping[str, str],
        files: list[Place] | None = None,
        conditions: Mapping[str, str] | None = None,
    ) -> None:
        """Read `columns` from all files or from some, with the `derive` and `where` of the settings.

        `section` and the values of `columns` are the configuration keys to name in an error. `conditions`
        map such keys to SQL, and each becomes a true-or-false column under its key.
        """
        assert settings.path
        spark, self._where = intake.spark, f"{section}.where"
        texts = {**(conditions or {}), **({self._where: settings.where} if settings.where else {})}
        self._conditions = {key: Expression.parse(spark, key, text) for key, text in texts.items()}
        wanted = {name: key for key, found in self._conditions.items() for name in found.reads} | dict(
            columns
        )
        # Backwards, since each may use those before it. One that nothing wants is left alone.
        self._derived: dict[str, Expression] = {}
        for name, text in reversed(settings.derive.items()):
            if wanted.pop(name, None):
                self._derived = {
                    name: Expression.parse(spark, f"{section}.derive.{name}", text)
                } | self._derived
                wanted |= dict.fromkeys(self._derived[name].reads, self._derived[name].key)
        files = files or list(list_files(settings.path, f"{section}.path"))
        parquet = {file: readable(file, settings.csv, section, intake.copies) for file in files}
        intake.originals |= {copy: file for file, copy in parquet.items()}
        self._parquet, self._wanted, self._names, self._spark = parquet, list(wanted), list(columns), spark
        self._groups = group_files(settings.path, parquet, wanted)

    @cached_property
    def _types(self) -> list[Columns]:
        return [self._read(stored, files[:1])[1] for stored, files in self._groups.items()]

    def types(self, *names: str) -> set[pa.DataType]:
        return {columns[name].stored for columns in self._types for name in names}

    def readers_of(self, column: str) -> set[str]:
        """The derived columns and the conditions that depend on a column."""
        found = {column}
        for name, expression in (self._derived | self._conditions).items():
            if found & set(expression.reads):
                found.add(name)
        return found - {column}

    def select(self, build: Callable[[Columns], list[Column]], only: Container[Place] = ()) -> DataFrame:
        """Build the same columns, `fault` among them, from every group of files; and `file` and `record`.

        It may be held to `only` some of the files.
        """
        frames = []
        for stored, files in self._groups.items():
            if not (chosen := [file for file in files if not only or file in only]):
                continue
            frame, columns = self._read(stored, chosen)
            record = F.to_json(F.struct(*(values.column.alias(name) for name, values in columns.items())))
            texts = (
                too_long(values) for values in columns.values() if values.stored in (pa.string(), pa.binary())
            )
            added = (
                F.col(FILE).alias("file"),
                record.alias("record"),
                first_fault(*texts).alias("oversized"),
            )
            built = frame.select(*build(columns), *added)
            frames.append(built.withColumn("fault", F.coalesce("oversized", "fault")).drop("oversized"))
        return reduce(DataFrame.unionByName, frames)

    def _read(self, stored: tuple[Stored, ...], files: list[Place]) -> tuple[DataFrame, Columns]:
        frame, types = _read_group(
            self._spark, [self._parquet[file] for file in files], dict(zip(self._wanted, stored, strict=True))
        )
        for name, expression in self._derived.items():
            frame = frame.withColumn(name, expression.on(frame))
            types[name] = to_arrow_type(frame.schema[name].dataType)
        columns = {name: _values(name, types[name], files[0]) for name in self._names}
        for key, expression in self._conditions.items():
            if key == self._where:
                frame = frame.where(expression.on(frame, condition=True))
            else:
                columns[key] = Values(key, pa.bool_(), expression.on(frame, condition=True))
        return frame, columns


def _read_group(
    spark: SparkSession, files: list[Place], stored: dict[str, Stored]
) -> tuple[DataFrame, dict[str, pa.DataType]]:
    fields, columns, types = [], [F.col("_metadata.file_path").alias(FILE)], {}
    for name, (own_name, declared, in_folder, folder_value, _) in stored.items():
        plain = pa.binary() if pa.types.is_fixed_size_binary(declared) else READ_AS.get(declared, declared)
        column = _column(own_name)
        if in_folder or plain == pa.null():
            column = F.lit(folder_value)
        elif pa.types.is_timestamp(plain):
            spark_type: T.DataType = T.TimestampType() if plain.tz else T.TimestampNTZType()
            fields.append(T.StructField(own_name, T.LongType() if plain.unit == "ns" else spark_type))
            if plain.unit == "ns":
                column = F.timestamp_micros(F.call_function("div", column, F.lit(1000))).cast(spark_type)
            plain = pa.timestamp("us", plain.tz and "UTC")
        elif pa.types.is_decimal(plain) and plain.precision <= 38:
            fields.append(T.StructField(own_name, T.DecimalType(plain.precision, plain.scale)))
        elif _is_simple(plain) or pa.types.is_nested(plain):
            fields.append(T.StructField(own_name, from_arrow_type(plain)))
        else:
            raise _wrong_type(name, plain, files[0])
        columns.append(column.alias(name))
        types[name] = plain
    # With a recursive lookup Spark leaves folder names alone; `Stored` has already read them.
    reader = spark.read.schema(T.StructType(list(dict.fromkeys(fields)))).option("recursiveFileLookup", True)
    return reader.parquet(*map(literal_path, files)).select(*columns), types


def _values(name: str, stored: pa.DataType, file: Place) -> Values:
    if stored in (pa.null(), pa.string()):  # Spark cannot write a column of no type.
        return Values(name, stored, _column(name).cast("string"))
    if not (_is_simple(stored) or pa.types.is_decimal(stored) or pa.types.is_timestamp(stored)):
        raise _wrong_type(name, stored, file)
    return Values(name, stored, _column(name))


def _column(name: str) -> Column:
    return F.col("`" + name.replace("`", "``") + "`")


def _is_simple(stored: pa.DataType) -> bool:
    simple = (pa.string(), pa.binary(), pa.bool_(), pa.date32(), pa.float32(), pa.float64())
    return stored in simple or pa.types.is_integer(stored)


def _wrong_type(name: str, stored: pa.DataType, file: Place) -> InputError:
    return InputError(f"Column {name!r} of {file} has type {stored}; store it as text, a number or a time.")


def kept(columns: Columns, table: UserTable, names: list[str]) -> dict[str, Column]:
    """Columns to copy to the export: as they are or, where files disagree on their type, as text."""
    return {
        name: columns[name].column if len(table.types(name)) == 1 else columns[name].text() for name in names
    }
