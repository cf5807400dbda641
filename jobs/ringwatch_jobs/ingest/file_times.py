"""Which times each file of transactions holds, so that a run opens only the files that it needs.

Folder names are not trusted for this: a late file holds rows from before the day that it is filed under.
"""

from collections import defaultdict

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.faults import explaining_failures, unreadable_time
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.table import Columns, UserTable
from ringwatch_jobs.settings import FileTimes, TransactionSettings
from ringwatch_jobs.storage import Place


def scan_times(intake: Intake, settings: TransactionSettings, files: list[Place]) -> dict[Place, FileTimes]:
    table = _table(intake, settings, files)
    times, date_orders = _times(table, settings), table.date_orders()
    by_file = _by_file_and_day(intake, times, settings.timezone)
    assert by_file.keys() <= set(files)
    if all(day.day is None for days in by_file.values() for day in days):
        intake.screen(times)  # Probably the wrong column or unit, which an example will show.
    dropped = _dropped_by_where(intake, settings, files) if settings.where else {}
    found = {}
    for file in files:
        dated = sorted(day for day in by_file.get(file, []) if day.day is not None)
        found[file] = FileTimes(
            rows=sum(day.rows for day in by_file.get(file, [])),
            first=dated[0].first if dated else None,
            last=dated[-1].last if dated else None,
            days=[[day.day, day.rows, day.last] for day in dated],
            dropped=[[day.day, day.rows] for day in dropped.get(file, []) if day.day is not None],
            date_orders=date_orders[file],
        )
    return found


def _table(intake: Intake, settings: TransactionSettings, files: list[Place]) -> UserTable:
    return UserTable(intake, settings, "transactions", {settings.time: "transactions.time"}, files)


def _times(table: UserTable, settings: TransactionSettings) -> DataFrame:
    def parse(columns: Columns) -> list[Column]:
        time = columns[settings.time].micros(settings.timezone, settings.time_unit)
        return [time.alias("time"), unreadable_time(columns[settings.time], time).alias("fault")]

    return table.select(parse)


def _by_file_and_day(intake: Intake, times: DataFrame, zone: str) -> dict[Place, list[Row]]:
    """The `day`, its `rows` and their `first` and `last` time. The day is null where the time is."""
    day = F.unix_date(F.to_date(F.from_utc_timestamp(F.timestamp_micros("time"), zone)))
    counted = times.groupBy(day.alias("day"), "file").agg(
        F.count("*").alias("rows"), F.min("time").alias("first"), F.max("time").alias("last")
    )
    found = defaultdict(list)
    for row in counted.collect():
        found[intake.file_at(row.file)].append(row)
    return found


def _dropped_by_where(
    intake: Intake, settings: TransactionSettings, files: list[Place]
) -> dict[Place, list[Row]]:
    opposite = settings.model_copy(update={"where": f"({settings.where}\n) IS NOT TRUE"})
    try:
        with explaining_failures():
            return _by_file_and_day(
                intake, _times(_table(intake, opposite, files), opposite), settings.timezone
            )
    except InputError:  # `where` may be there to keep such rows from a `derive` that fails on them.
        return {}
