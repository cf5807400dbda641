"""One column of the user's, read as its role needs, whichever type a file stores it in."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from ringwatch_jobs.durations import DAY, UNITS
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.frames import as_float
from ringwatch_jobs.ingest import forms
from ringwatch_jobs.ingest.forms import whole
from ringwatch_jobs.ingest.survey import Reading

MICROS = {"ms": 1000, "us": 1, **UNITS}
EXACT_INTEGERS = {pa.float32(): 2**24, pa.float64(): 2**53}
YEARS_1700_TO_2262 = (-8_520_336_000_000_000, 9_214_646_400_000_000)


def is_number(stored: pa.DataType) -> bool:
    return pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_decimal(stored)


@dataclass(frozen=True)
class Values:
    """`zone` is that of the column's table, whose abbreviations its text may use.

    `converted` is a CSV column in the type that holds all its values. `on_calendar` says that the
    transactions have real dates, and do not count from their own start.
    """

    name: str
    stored: pa.DataType
    column: Column
    reading: Reading = field(default_factory=Reading)
    zone: str = "UTC"
    converted: "Values | None" = None
    on_calendar: bool = False

    def text(self) -> Column:
        """Text as it is written, and one spelling for a number. NaN and blank text are missing."""
        if pa.types.is_floating(self.stored):
            integer = self.column.try_cast("decimal(38, 0)")
            spelled = F.when(self.column % 1 == 0, integer.cast("string"))
            return F.when(~F.isnan(self.column), F.coalesce(spelled, self.column.cast("string")))
        if pa.types.is_decimal(self.stored) and self.stored.scale:
            return F.regexp_replace(self.column.cast("string"), r"\.?0+$", "")
        if self.stored == pa.binary():
            return F.coalesce(F.try_validate_utf8(self.column.cast("string")), F.hex(self.column))
        text = self.column.cast("string")
        return F.when(F.trim(text) != "", text) if self._is_text else text

    def id(self) -> Column:
        """What two ids must share to be one: 17, 17.0 and '17' do, and so do the two ways to store an é."""
        text = self.text()
        if not self._is_text:
            return text
        may_be_float = self.column.contains(".0") | self.column.contains("e+")
        integer = F.coalesce(text.try_cast("decimal(38, 0)").cast("string"), text)
        # Spark has no function for Unicode's normal form, but it ships ICU.
        composed = F.reflect(F.lit("com.ibm.icu.text.Normalizer"), F.lit("compose"), text, F.lit(False))
        return (
            F.when(may_be_float & text.rlike(whole(forms.WHOLE_FLOAT)), integer)
            .when(F.octet_length(text) != F.length(text), composed)
            .otherwise(text)
        )

    def key(self, kind: str) -> Column:
        return F.when(self.text().isNotNull(), F.xxhash64(F.lit(kind), self.id()))

    def as_id(self) -> "Values":
        """As it is written, except that a CSV column of whole numbers is one of integers."""
        if self.reading.kind != "whole":
            return self
        return self._as(pa.int64(), self.column.try_cast("decimal(38, 0)").try_cast("long"))

    def without(self, missing: Collection[str]) -> "Values":
        """These values are null, in any letter case. A number matches by value, and a date its midnight."""
        spelled = F.regexp_replace(F.lower(F.trim(self.text())), r"(?<=\d)(\.0+|[t ]00:00:00)$", "")
        is_missing = spelled.isin(*missing) | F.lower(F.trim(self.text())).isin(*missing)
        converted = self.converted and replace(
            self.converted, column=F.when(~is_missing, self.converted.column)
        )
        return replace(self, column=F.when(~is_missing, self.column), converted=converted)

    def without_na(self) -> "Values":
        if not self._is_text:
            return self
        return replace(self, column=F.when(~self.column.isin(*forms.NO_VALUE), self.column))

    def typed(self, money: bool = False) -> "Values":
        """A CSV column in the type that holds all its values. `money` also drops currency signs."""
        if self.converted and (money or self.reading.kind != "money"):
            return self.converted
        if not (self.reading.kind and self._is_text):
            return self
        if self.reading.formats:
            return self._as(pa.string(), self._iso(self.zone))
        if self.reading.mostly != "numbers":
            return self
        is_plain = self.column.rlike(whole(f"[-+]?({forms.number('.')}|{forms.number(',')})"))
        digits = F.when((is_plain | F.lit(money)) & ~self._is_no_number(), self._digits())
        return self._as(pa.string(), F.coalesce(digits, self.column))

    def number(self) -> Column:
        """Null where the value is not a finite number."""
        if self.converted:
            return self.converted.number()
        is_numeric = is_number(self.stored) or pa.types.is_boolean(self.stored)
        return _finite((self.column if is_numeric else self._digits()).try_cast("double"))

    def feature_number(self) -> Column:
        """Among words, only a plain number is one."""
        if self.converted or not self._is_text:
            return self.number()
        if self.reading.mostly == "numbers":
            return F.when(~self._is_no_number(), self.number())
        return _finite(_plain_number(self.column).try_cast("double"))

    def lost_digits(self) -> Column:
        """Whether an id is a float too large to tell from its neighbours."""
        if self._is_text:
            return self.column.contains("+") & self.column.rlike(whole(forms.ROUNDED))
        limit = EXACT_INTEGERS.get(self.stored)
        return F.abs(self.number()) >= limit if limit else F.lit(False)

    def micros(self, zone: str, unit: str, end_of_day: bool = False) -> Column:
        """Null where the value is no time. A bare date is its day's start, or its last microsecond."""
        self._refuse(self.reading.zone_doubt if zone != "UTC" else None)
        self._refuse(self.reading.time_doubt)
        if self.converted:
            return replace(self.converted, on_calendar=self.on_calendar).micros(zone, unit, end_of_day)
        if pa.types.is_timestamp(self.stored):
            micros = F.unix_micros(self.column) if self.stored.tz else _local(self.column, zone)
        elif (is_number(self.stored) or self.reading.mostly == "numbers") and not self.reading.formats:
            exact = (self._digits() if self._is_text else self.column).try_cast("decimal(29, 9)")
            scaled = exact / 1000 if unit == "ns" else F.try_multiply(exact, F.lit(MICROS[unit]))
            micros = F.floor(scaled).try_cast("long")
            if self.on_calendar:  # 20260301 and a spreadsheet's 46082 would be in 1970.
                micros = F.when(~micros.between(1, 365 * DAY), micros)
        else:
            text = F.trim(self._iso(zone))
            clock = text.try_cast("timestamp_ntz")
            day_end = _local(clock + F.expr("INTERVAL 1 DAY"), zone) - 1
            micros = (
                F.when(F.lit(end_of_day) & text.rlike(whole(forms.ISO_DATE)), day_end)
                .when(text.rlike(whole(f"{forms.ISO_CLOCK}|{forms.ISO_DATE}")), _local(clock, zone))
                .when(
                    text.rlike(whole(forms.ISO_CLOCK + forms.ZONE)), F.unix_micros(text.try_cast("timestamp"))
                )
            )
        return F.when(micros.between(*YEARS_1700_TO_2262), micros)

    @property
    def _is_text(self) -> bool:
        return self.stored == pa.string()

    def _as(self, stored: pa.DataType, column: Column) -> "Values":
        return Values(self.name, stored, column)

    def _refuse(self, doubt: str | None) -> None:
        if doubt:
            raise InputError(f"Column {self.name!r} has {doubt}.")

    def _is_no_number(self) -> Column:
        return self.column.rlike(whole(forms.NO_NUMBER))

    def _digits(self) -> Column:
        """A number as plain text, or null. Each failed cast would cost Spark a Java exception."""
        self._refuse(self.reading.number_doubt)
        text, decimal = self.text(), self.reading.decimal
        if decimal:
            readings = [_plain_number(text), _written_number(text, decimal)]
            return F.coalesce(*(readings if decimal == "." else readings[::-1]))
        point, comma = _written_number(text, "."), _written_number(text, ",")
        is_open = text.contains(",") & (point != comma)
        return F.coalesce(_plain_number(text), F.when(is_open, None).otherwise(F.coalesce(point, comma)))

    def _iso(self, zone: str) -> Column:
        self._refuse(self.reading.time_doubt)
        if not self.reading.formats:
            return self.text()
        formats = self.reading.formats

        @F.arrow_udf("string")  # type: ignore[call-overload]
        def as_iso(texts: pa.Array) -> pa.Array:
            return forms.as_iso(texts, formats, zone)

        return as_iso(self.text())


def key_of(text: Column, kind: str) -> Column:
    """A 64-bit stand-in for an id. Ids of different kinds stay apart even where they are spelled alike."""
    return F.when(text.isNotNull(), F.xxhash64(F.lit(kind), text))


def as_category(values: Values) -> Values:
    """A feature's dates are only categories, so those that the values do not settle stay as written."""
    return values if values.reading.time_doubt else values.typed()


def as_features(features: list[Values]) -> dict[str, Column]:
    """Every feature is kept both ways; the encoder learns from training rows which of them has values."""
    categories = list(map(as_category, features))
    return {
        "numbers": F.array(*(as_float(values.feature_number()) for values in features)).cast("array<float>"),
        "categories": F.array(*(F.xxhash64(values.text()) for values in categories)).cast("array<long>"),
        "texts": F.array(
            *(F.lit(None) if is_number(values.stored) else values.text() for values in categories)
        ).cast("array<string>"),
    }


def _finite(number: Column) -> Column:
    return F.when(F.abs(number) < float("inf"), number)


def _plain_number(text: Column) -> Column:
    return F.when(text.rlike(whole(forms.PLAIN_NUMBER)), text)


def _written_number(text: Column, decimal: str) -> Column:
    digits = F.translate(F.regexp_extract(text, forms.DIGITS, 0), decimal + forms.separators(decimal), ".")
    sign = F.when(text.rlike(forms.NEGATIVE), "-").otherwise("")
    return F.when(text.rlike(whole(forms.money(decimal))), F.concat(sign, digits))


def _local(clock: Column, zone: str) -> Column:
    in_utc = clock if zone == "UTC" else F.convert_timezone(F.lit(zone), F.lit("UTC"), clock)
    return F.unix_micros(in_utc.cast("timestamp"))
