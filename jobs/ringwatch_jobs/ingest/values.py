"""One column of the user's, read as text, a number or a time, whichever type a file stores it in."""

from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from ringwatch_jobs.durations import UNITS
from ringwatch_jobs.frames import as_float

MICROS = {"ms": 1000, "us": 1, **UNITS}
EXACT_INTEGERS = {pa.float32(): 2**24, pa.float64(): 2**53}
YEARS_1700_TO_2262 = (-8_520_336_000_000_000, 9_214_646_400_000_000)
NUMBER = r"^\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*$"
DATE = r"^\d{4}-\d\d-\d\d"
NO_ZONE = DATE + r"([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?)?$"


def is_number(stored: pa.DataType) -> bool:
    return pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_decimal(stored)


@dataclass(frozen=True)
class Values:
    name: str
    stored: pa.DataType
    column: Column

    def text(self) -> Column:
        """One spelling for a value: 17, 17.0 and '17' agree. NaN and blank text are missing."""
        if pa.types.is_floating(self.stored):
            whole = self.column.try_cast("decimal(38, 0)")
            spelled = F.when(self.column % 1 == 0, whole.cast("string"))
            return F.when(~F.isnan(self.column), F.coalesce(spelled, self.column.cast("string")))
        if pa.types.is_decimal(self.stored) and self.stored.scale:
            return F.regexp_replace(self.column.cast("string"), r"\.?0+$", "")
        if self.stored == pa.binary():
            return F.coalesce(F.try_validate_utf8(self.column.cast("string")), F.hex(self.column))
        text = self.column.cast("string")
        return F.when(F.trim(text) != "", text) if self.stored == pa.string() else text

    def key(self, kind: str) -> Column:
        return key_of(self.text(), kind)

    def number(self) -> Column:
        """Null where the value is not a finite number."""
        number = self.column.try_cast("double")
        if not (is_number(self.stored) or pa.types.is_boolean(self.stored)):
            # Each failed cast costs Spark a Java exception, which is most of ingest on a text column.
            number = F.when(self.text().rlike(NUMBER), self.text().try_cast("double"))
        return F.when(F.abs(number) < float("inf"), number)

    def lost_digits(self) -> Column:
        """Whether an id is a float too large to tell from its neighbours."""
        limit = EXACT_INTEGERS.get(self.stored)
        return F.abs(self.number()) >= limit if limit else F.lit(False)

    def micros(self, zone: str, unit: str, end_of_day: bool = False) -> Column:
        """Null where the value is no time. A bare date is its day's start, or its last microsecond."""
        if is_number(self.stored):
            exact = self.column.try_cast("decimal(29, 9)")
            scaled = exact / 1000 if unit == "ns" else F.try_multiply(exact, F.lit(MICROS[unit]))
            micros = F.floor(scaled).try_cast("long")
        elif pa.types.is_timestamp(self.stored):
            micros = F.unix_micros(self.column) if self.stored.tz else _local(self.column, zone)
        else:
            text = F.trim(self.text())
            clock = text.try_cast("timestamp_ntz")
            day_end = _local(clock + F.expr("INTERVAL 1 DAY"), zone) - 1
            micros = (
                F.when(F.lit(end_of_day) & text.rlike(DATE + "$"), day_end)
                .when(text.rlike(NO_ZONE), _local(clock, zone))
                .when(text.rlike(DATE), F.unix_micros(text.try_cast("timestamp")))
            )
        return F.when(micros.between(*YEARS_1700_TO_2262), micros)


def key_of(text: Column, kind: str) -> Column:
    """A 64-bit stand-in for an id. Ids of different kinds stay apart even where they are spelled alike."""
    return F.when(text.isNotNull(), F.xxhash64(F.lit(kind), text))


def as_features(features: list[Values]) -> dict[str, Column]:
    """Every feature is kept both ways; the encoder learns from training rows which of them has values."""
    return {
        "numbers": F.array(*(as_float(values.number()) for values in features)).cast("array<float>"),
        "categories": F.array(*(F.xxhash64(values.text()) for values in features)).cast("array<long>"),
        "texts": F.array(
            *(F.lit(None) if is_number(values.stored) else values.text() for values in features)
        ).cast("array<string>"),
    }


def _local(clock: Column, zone: str) -> Column:
    in_utc = clock if zone == "UTC" else F.convert_timezone(F.lit(zone), F.lit("UTC"), clock)
    return F.unix_micros(in_utc.cast("timestamp"))
