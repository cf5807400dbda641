"""The workspace's tables, as Spark reads and writes them."""

from pyspark.sql import DataFrame, SparkSession

from ringwatch.config import Config
from ringwatch.stages.job import Job
from ringwatch.workspace import Workspace
from ringwatch_jobs.frames import literal_path
from ringwatch_jobs.session import size_shuffles, start_spark


def session(config: Config) -> SparkSession:
    return start_spark(config.spark, Workspace(config.workspace).spark_log)


def prepare(job: Job, rows: int) -> None:
    """Make the session ready for a job of about this many rows."""
    spark = session(job.config)
    spark.sparkContext.setCheckpointDir(f"file:{job.scratch}")
    size_shuffles(spark, rows)


def read(job: Job, stage: str, name: str) -> DataFrame:
    return session(job.config).read.parquet(literal_path(job.table(stage, name)))


def write(job: Job, name: str, frame: DataFrame) -> DataFrame:
    frame.write.parquet(f"file:{job.folder / name}")
    return frame.sparkSession.read.schema(frame.schema).parquet(literal_path(job.folder / name))
