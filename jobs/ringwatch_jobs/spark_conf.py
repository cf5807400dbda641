"""The Spark settings that the jobs rely on. Importing this module does not import Spark."""

import os

from ringwatch_jobs.settings import SparkSettings
from ringwatch_jobs.storage import s3_region

HADOOP_AWS = "org.apache.hadoop:hadoop-aws:3.4.2"
# Results would be wrong without these, so they win over the user's.
REQUIRED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
}
TUNING = {
    "spark.log.level": "WARN",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "32768",
    # Any other value makes Spark measure the batch again after each row.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.constraintPropagation.enabled": "false",
    # Otherwise every operation on a column makes a dozen more calls to the JVM, to note its line.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.maxPlanStringLength": "2000",
    # By default Spark starts a task for each file just to look it up.
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "16",
}
# In local mode every core runs a task in the driver's heap.
DRIVER = {
    "spark.driver.memory": f"{1 + (os.cpu_count() or 2) // 2}g",
    # With less room for classes, loading Spark's own sets off several full collections.
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:MetaspaceSize=256m",
}
LOOPBACK = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


def s3_conf(settings: SparkSettings) -> dict[str, str | bool]:
    """Hadoop's connector, unless the user supplies it.

    It takes the credentials from the environment itself.
    """
    supplied = "hadoop-aws" in str(settings.conf.get("spark.jars"))
    conf: dict[str, str | bool] = {} if supplied else {"spark.jars.packages": HADOOP_AWS}
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        conf |= {"spark.hadoop.fs.s3a.endpoint": endpoint, "spark.hadoop.fs.s3a.path.style.access": "true"}
    if region := s3_region():
        conf["spark.hadoop.fs.s3a.endpoint.region"] = region
    return conf


def session_conf(settings: SparkSettings) -> dict[str, str | bool]:
    return {**TUNING, **settings.conf, **REQUIRED}


def launch_conf(settings: SparkSettings) -> dict[str, str | bool]:
    """Also what must be set before the JVM starts, and so is the submitter's to choose."""
    network = LOOPBACK if settings.master.startswith("local") else {}
    return {"spark.master": settings.master, **DRIVER, **network, **session_conf(settings)}
