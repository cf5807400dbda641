"""A user's table: files that may store one column in several types, read as one frame."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.frames import literal_path
from ringwatch_jobs.ingest.expressions import Expression
from ringwatch_jobs.ingest.faults import first_fault, too_long
from ringwatch_jobs.ingest.files import LINE, Stored, find_column, is_csv, list_files
from ringwatch_jobs.ingest.forms import date_formats
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.operands import operand
from ringwatch_jobs.ingest.readable import readable
from ringwatch_jobs.ingest.readings import Readings
from ringwatch_jobs.ingest.survey import Reading
from ringwatch_jobs.ingest.typed_copy import TYPED, converted_type, typed_copy
from ringwatch_jobs.ingest.values import Values
from ringwatch_jobs.settings import LabelSettings, Table, TransactionSettings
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

# The last words of the keys that give a column each role.
ID_ROLES, NUMBER_ROLES = ("id", "key", "source", "target", "links"), ("amount", "features", "type")

Columns = Mapping[str, Values]


class Layout(NamedTuple):
    """What files share that are read together: how they hold each column, and how it is to be read."""

    stored: tuple[Stored, ...]
    readings: tuple[Reading, ...]
    is_csv: bool


class UserTable:
    def __init__(
        self,
        intake: Intake,
        settings: Table | LabelSettings,
        section: str,
        columns: Mapping[str, str],
        files: list[Place] | None = None,
        conditions: Mapping[str, str] | None = None,
        times: Mapping[str, str | None] | None = None,
    ) -> None:
        """Read `columns` from all files or from some, with the `derive` and `where` of the settings.

        `section` and the values of `columns` are the configuration keys to name in an error. `conditions`
        map such keys to SQL, and each becomes a true-or-false column under its key. `times` are
        the time columns that another section names, with their formats.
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
        self._intake, self._settings, self._section = intake, settings, section
        self._keys, self._wanted, self._times = columns, wanted, settings.times | dict(times or {})
        # A column has its role even where only the times are read, so that `where` keeps the same rows.
        self._roles = settings.columns | dict(columns)
        self._parquet: dict[Place, Place] = {}
        self._groups: dict[Layout, list[Place]] = defaultdict(list)
        self._group(files or list(list_files(settings.path, f"{section}.path")))

    def _group(self, files: list[Place]) -> None:
        settings, section, copies = self._settings, self._section, self._intake.copies
        numbers = [name for name in self._wanted if self._has_role(name, NUMBER_ROLES)]
        times = {name: form for name, form in self._times.items() if name not in self._derived}
        readings = Readings(settings, section, copies, self._wanted, numbers, times)
        for file in files:
            parquet = readable(file, settings.csv, section, copies, self._wanted)
            held = readings.columns(file, parquet)
            stored = {name: find_column(file, held, name, key) for name, key in self._wanted.items()}
            read_as = {name: readings.of(file, name, column) for name, column in stored.items()}
            if is_csv(file):
                own = {column.name: read_as[name] for name, column in stored.items() if not column.in_folder}
                parquet = typed_copy(parquet, own, settings, copies)
            self._parquet[file], self._intake.originals[parquet] = parquet, file
            self._groups[Layout(tuple(stored.values()), tuple(read_as.values()), is_csv(file))].append(file)
        # Only the times are read of old files, which may lack newer columns.
        if settings.columns.keys() <= self._keys.keys():
            for name in settings.missing.keys() - settings.derive.keys():
                find_column(file, held, name, f"{section}.missing")

    def _has_role(self, name: str, roles: tuple[str, ...]) -> bool:
        return self._roles.get(name, "").rpartition(".")[2] in roles

    @cached_property
    def _types(self) -> list[Columns]:
        return [self._read(layout, files[:1])[1] for layout, files in self._groups.items()]

    def types(
        self, *names: str, read: Callable[[Values], Values] = lambda values: values
    ) -> set[pa.DataType]:
        return {read(columns[name]).stored for columns in self._types for name in names}

    def readings(self) -> list[str]:
        """How the stored columns are read, which another file can change. What is cached must follow it."""
        return sorted(
            {
                f"{name} {reading.kind} {reading.mostly} {reading.decimal} {reading.formats[:1]}"
                for layout in self._groups
                for name, reading in zip(self._wanted, layout.readings, strict=True)
            }
        )

    def date_orders(self) -> dict[Place, dict[str, str]]:
        """For each file, the first format that is tried on each column of dates."""
        return {
            file: {
                name: reading.formats[0]
                for name, reading in zip(self._wanted, layout.readings, strict=True)
                if reading.formats
            }
            for layout, files in self._groups.items()
            for file in files
        }

    def select(
        self,
        build: Callable[[Columns], list[Column]],
        only: Container[Place] = (),
        wanted: Callable[[Columns], Column] = lambda _: F.lit(True),
    ) -> DataFrame:
        """Build columns, `fault` among them, from each group of files. Add `file`, `line`, `record`.

        It may be held to `only` some of the files, and to the `wanted` rows. Spark would not move a later
        filter below `Values.id`.
        """
        frames = []
        for layout, files in self._groups.items():
            if not (chosen := [file for file in files if not only or file in only]):
                continue
            frame, columns = self._read(layout, chosen)
            record = F.to_json(F.struct(*(values.column.alias(name) for name, values in columns.items())))
            texts = (
                too_long(values) for values in columns.values() if values.stored in (pa.string(), pa.binary())
            )
            added = (
                F.col(FILE).alias("file"),
                F.col(LINE).alias("line"),
                record.alias("record"),
                first_fault(*texts).alias("oversized"),
            )
            built = frame.where(wanted(columns)).select(*build(columns), *added)
            frames.append(built.withColumn("fault", F.coalesce("oversized", "fault")).drop("oversized"))
        return reduce(DataFrame.unionByName, frames)

    def _read(self, layout: Layout, files: list[Place]) -> tuple[DataFrame, Columns]:
        stored = dict(zip(self._wanted, layout.stored, strict=True))
        parquet = [self._parquet[file] for file in files]
        frame, types = _read_group(self._intake.spark, parquet, list(self._wanted), layout)
        found = {}
        for name, reading in zip(stored, layout.readings, strict=True):
            if stored[name].no_zone:
                reading = reading._replace(zone_doubt=_zone_question(name, files[0]))
            found[name] = self._stored_values(name, types[name], reading)
        for name, expression in self._derived.items():
            frame = self._with_result(frame, name, expression, found)
            made = to_arrow_type(frame.schema[_hidden(name, "derived")].dataType)
            values = Values(name, made, _column(_hidden(name, "derived")), self._derived_reading(name))
            found[name] = self._without_missing(values)
        for key, expression in self._conditions.items():
            frame = self._with_result(frame, key, expression, found)
            found[key] = Values(key, pa.bool_(), _column(_hidden(key, "derived")))
        if self._where in found:
            frame = frame.where(found[self._where].column)
        names = [*self._keys, *(key for key in self._conditions if key != self._where)]
        return frame, {name: _checked(found[name], files[0], self._intake.on_calendar) for name in names}

    def _stored_values(self, name: str, stored: pa.DataType, reading: Reading) -> Values:
        zone = self._settings.timezone if isinstance(self._settings, TransactionSettings) else "UTC"
        values = Values(name, stored, _column(_hidden(name, "stored")), reading, zone)
        if reading.kind == "void":
            return Values(name, pa.null(), F.lit(None))
        if kind := converted_type(reading):
            converted = Values(name, kind, _column(_hidden(name, "typed")))
            # Plain integers lose nothing as numbers, whatever their role.
            is_exact = reading.kind == "long"
            values = replace(converted, reading=reading) if is_exact else replace(values, converted=converted)
        return self._without_missing(values)

    def _without_missing(self, values: Values) -> Values:
        missing = self._settings.missing_in(values.name)
        return values.without(missing) if missing else values

    def _derived_reading(self, name: str) -> Reading:
        """No survey has seen a derived column, so only the configuration can settle its dates."""
        time_format, day_first = self._times.get(name), self._settings.csv.day_first
        if name in self._times and not time_format and day_first is not None:
            return Reading(formats=date_formats(day_first))
        return Reading(formats=(time_format,) if time_format else ())

    def _with_result(self, frame: DataFrame, name: str, expression: Expression, found: Columns) -> DataFrame:
        operands = {
            read: self._operand(found[read], name, expression.text).column for read in expression.reads
        }
        frame = frame.withColumns(operands)
        return frame.withColumn(_hidden(name, "derived"), expression.on(frame, name in self._conditions))

    def _operand(self, values: Values, result: str, sql: str) -> Values:
        if self._times.get(result):  # `time_format` describes the text as it is written.
            return values
        makes_text = self._has_role(result, (*ID_ROLES, "keep"))
        return operand(values, sql, self._has_role(values.name, ID_ROLES), makes_text)


def _hidden(name: str, origin: str) -> str:
    """A column's own name is left to the user's SQL, which may need it in another type."""
    return f"_ringwatch_{origin}_{name}"


def _zone_question(name: str, file: Place) -> str:
    return (
        f"INT96 times, and {file.parent} does not say whether they are in UTC. Say which with derive: "
        f"`cast({name} AS timestamp)` for UTC, or `cast({name} AS timestamp_ntz)` for the local clock"
    )


def _read_group(
    spark: SparkSession, files: list[Place], names: list[str], layout: Layout
) -> tuple[DataFrame, dict[str, pa.DataType]]:
    fields, types = [T.StructField(LINE, T.LongType())] * layout.is_csv, {}
    line = F.col(LINE) if layout.is_csv else F.col("_metadata.row_index") + 1
    columns = [F.col("_metadata.file_path").alias(FILE), line.alias(LINE)]
    for name, stored, reading in zip(names, layout.stored, layout.readings, strict=True):
        own_name, declared, in_folder, folder_value, _ = stored
        if kind := converted_type(reading):
            fields.append(T.StructField(TYPED + own_name, from_arrow_type(kind, prefer_timestamp_ntz=True)))
            columns.append(_column(TYPED + own_name).alias(_hidden(name, "typed")))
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
        columns.append(column.alias(_hidden(name, "stored")))
        types[name] = plain
    # With a recursive lookup Spark leaves folder names alone; `Stored` has already read them.
    reader = spark.read.schema(T.StructType(list(dict.fromkeys(fields)))).option("recursiveFileLookup", True)
    return reader.parquet(*map(literal_path, files)).select(*columns), types


def _checked(values: Values, file: Place, on_calendar: bool) -> Values:
    stored, column = values.stored, values.column
    if stored in (pa.null(), pa.string()):  # Spark cannot write a column of no type.
        column = column.cast("string")
    elif not (_is_simple(stored) or pa.types.is_decimal(stored) or pa.types.is_timestamp(stored)):
        raise _wrong_type(values.name, stored, file)
    return replace(values, column=column, on_calendar=on_calendar)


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
