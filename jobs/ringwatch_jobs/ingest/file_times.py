"""Which times each file of transactions holds, so that a run opens only the files that it needs.

Folder names are not trusted for this: a late file holds rows from before the day that it is filed under.
"""

from pyspark.sql import Column
from pyspark.sql import functions as F

from ringwatch_jobs.ingest.faults import unreadable_time
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.table import Columns, UserTable
from ringwatch_jobs.settings import FileTimes, TransactionSettings
from ringwatch_jobs.storage import Place


def scan_times(intake: Intake, settings: TransactionSettings, files: list[Place]) -> dict[Place, FileTimes]:
    def parse(columns: Columns) -> list[Column]:
        time = columns[settings.time].micros(settings.timezone, settings.time_unit)
        return [time.alias("time"), unreadable_time(columns[settings.time], time).alias("fault")]

    table = UserTable(intake, settings, "transactions", {settings.time: "transactions.time"}, files)
    times = table.select(parse)
    by_file = times.groupBy("file").agg(F.count("*"), F.min("time"), F.max("time")).collect()
    found = {intake.file_at(file): FileTimes(*measured) for file, *measured in by_file}
    assert found.keys() <= set(files)
    if all(held.first is None for held in found.values()):
        intake.screen(times)  # Probably the wrong column or unit, which an example will show.
    return {file: found.get(file, FileTimes(0, None, None)) for file in files}
