"""The workspace's tables, as Spark reads and writes them."""

from datetime import date

from pyspark.sql import DataFrame, SparkSession

from ringwatch.config import Config
from ringwatch.stages.job import Job
from ringwatch.workspace import Workspace
from ringwatch_jobs.frames import broadcast_if_few, literal_path
from ringwatch_jobs.ingest.listed import labelled
from ringwatch_jobs.session import size_shuffles, start_spark
from ringwatch_jobs.storage import Place, dataset, spark_uri


def session(config: Config) -> SparkSession:
    return start_spark(config.spark_settings, Workspace(config.workspace).logs / f"spark-{date.today()}.log")


def prepare(job: Job, rows: int) -> None:
    """Make the session ready for a job of about this many rows."""
    spark = session(job.config)
    spark.sparkContext.setCheckpointDir(spark_uri(job.scratch))
    size_shuffles(spark, rows)


def read(job: Job, stage: str, name: str) -> DataFrame:
    return read_files(job, [job.table(stage, name)])


def read_files(job: Job, places: list[Place]) -> DataFrame:
    return session(job.config).read.parquet(*map(literal_path, places))


def labelled_transactions(job: Job) -> DataFrame:
    """Where labels are on transactions: with their events, and the `label` at the run's end."""
    rows, listed = (read(job, "ingest", name) for name in ("transactions", "listed"))
    listed = broadcast_if_few(listed, dataset(job.table("ingest", "listed")).count_rows())
    return labelled(rows, listed, job.config.delay, job.run.end)


def write(job: Job, name: str, frame: DataFrame) -> DataFrame:
    frame.write.parquet(spark_uri(job.folder / name))
    return frame.sparkSession.read.schema(frame.schema).parquet(literal_path(job.folder / name))
