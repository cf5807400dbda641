"""Mark bad rows while reading, and explain what stops Spark from reading on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column
from pyspark.sql import functions as F

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.values import Values, is_number
from ringwatch_jobs.settings import LONGEST_VALUE
from ringwatch_jobs.storage import from_spark_uri


def fault(condition: Column, values: Values, what: str) -> Column:
    """`what` ends the sentence "column X ...", and should say how to mend it."""
    reason = F.lit(f"column {values.name!r} {what}")
    return F.when(condition, F.struct(reason.alias("reason"), values.text().alias("value")))


def first_fault(*faults: Column) -> Column:
    return F.coalesce(*faults, F.lit(None).cast("struct<reason: string, value: string>"))


def unreadable_time(values: Values, micros: Column, optional: bool = False) -> Column:
    is_empty = values.without_na().text().isNull()
    how = (
        "use a timestamp, ISO text such as 2026-03-01T10:00:00 or numbers in transactions.time_unit, "
        "or set time_format beside the column's key, with %Z for a zone's abbreviation"
    )
    if len(values.reading.formats) == 1:
        how = f"it does not fit time_format {values.reading.formats[0]!r}"
        how += ", where %Z is UTC or an abbreviation of transactions.timezone" * ("%Z" in how)
    what = "has no time; if that is a row of totals or units, delete it or leave it out with where"
    return F.coalesce(
        fault(micros.isNull() & ~is_empty, values, f"is not a valid time; {how}"),
        fault(is_empty & F.lit(not optional), values, what),
    )


def too_long(values: Values) -> Column:
    what = f"has a value of more than {LONGEST_VALUE:,} bytes; shorten it, or leave the column out"
    return fault(F.octet_length(values.column) > LONGEST_VALUE, values, what)


def inexact_id(ids: Values) -> Column:
    what = "is a float too large to be exact, or a spreadsheet has rounded it; store ids as integers or text"
    return fault(ids.lost_digits(), ids, what)


def own_id(ids: Values, types: set[pa.DataType]) -> tuple[Column, Column]:
    """An id to export, in its own type or else one common to all `types`, and the fault if it has none."""
    if len(types) == 1:
        shown = ids.column
    elif all(is_number(stored) or stored == pa.null() for stored in types):
        shown = ids.text().try_cast("decimal(38, 0)" if any(map(pa.types.is_decimal, types)) else "long")
    else:
        shown = ids.text()
    lost = shown.isNull() & ids.text().isNotNull()
    return shown, fault(lost, ids, "is not a whole number, unlike the ids in other files")


@contextmanager
def explaining_failures() -> Iterator[None]:
    """Only reading shows damaged pages behind a sound footer, or a value that breaks the user's SQL."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        if failed := re.search(r"\[[A-Z_.]+\] (.*?) SQLSTATE.*\n== SQL.*\n(.*)", str(error)):
            raise InputError(f"The expression {failed[2].strip()!r} fails on a row: {failed[1]}") from error
        if damaged := re.search(r"FAILED_READ_FILE.*? while reading file ((?:file|s3a):\S+)\. ", str(error)):
            raise InputError(
                f"Spark cannot read {from_spark_uri(damaged[1])}: it is damaged, "
                "changed while it was read, or uses "
                "an encoding that Spark lacks. Write it again."
            ) from error
        raise
