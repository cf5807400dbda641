"""The workspace's tables, as Spark reads and writes them."""

from collections.abc import Callable
from datetime import date
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from ringwatch.config import Config
from ringwatch.stages.job import Job
from ringwatch.workspace import Workspace
from ringwatch_jobs.frames import literal_path
from ringwatch_jobs.session import size_shuffles, start_spark
from ringwatch_jobs.storage import spark_uri


def session(config: Config) -> SparkSession:
    return start_spark(config.spark_settings, Workspace(config.workspace).logs / f"spark-{date.today()}.log")


def prepare(job: Job, rows: int) -> None:
    """Make the session ready for a job of about this many rows."""
    spark = session(job.config)
    spark.sparkContext.setCheckpointDir(spark_uri(job.scratch))
    size_shuffles(spark, rows)


def read(job: Job, stage: str, name: str) -> DataFrame:
    return session(job.config).read.parquet(literal_path(job.table(stage, name)))


def write(job: Job, name: str, frame: DataFrame) -> DataFrame:
    frame.write.parquet(spark_uri(job.folder / name))
    return frame.sparkSession.read.schema(frame.schema).parquet(literal_path(job.folder / name))


def on_executors(config: Config, work: Callable[[int], Any], count: int) -> list[Any]:
    """One task for each number below `count`."""
    return session(config).sparkContext.parallelize(range(count), max(count, 1)).map(work).collect()
