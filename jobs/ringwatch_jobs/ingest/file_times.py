"""Which times each file of transactions holds, so that a run opens only the files that it needs.

Folder names are not trusted for this: a late file holds rows from before the day that it is filed under.
"""

from pathlib import Path

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from ringwatch_jobs.ingest.faults import path_of
from ringwatch_jobs.ingest.table import Columns, UserTable
from ringwatch_jobs.settings import FileTimes, TransactionSettings


def scan_times(
    spark: SparkSession, settings: TransactionSettings, files: list[Path]
) -> dict[Path, FileTimes]:
    def parse(columns: Columns) -> list[Column]:
        return [columns[settings.time].micros(settings.timezone, settings.time_unit).alias("time")]

    times = UserTable(spark, settings, "transactions", {settings.time: "transactions.time"}, files).select(
        parse
    )
    by_file = times.groupBy("file").agg(F.count("*"), F.min("time"), F.max("time")).collect()
    found = {Path(path_of(file)): FileTimes(*measured) for file, *measured in by_file}
    assert found.keys() <= set(files)
    return {file: found.get(file, FileTimes(0, None, None)) for file in files}
