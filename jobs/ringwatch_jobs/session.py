"""Start Spark, quietly."""

import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.settings import SparkSettings
from ringwatch_jobs.spark_conf import launch_conf, session_conf

ROWS_PER_PARTITION = 500_000
SHUFFLE_PARTITIONS = "spark.sql.shuffle.partitions"


def start_spark(settings: SparkSettings, log: Path) -> SparkSession:
    """The running session, or a new one. A JVM that we launch writes to `log`, not to the terminal."""
    if session := SparkSession.getActiveSession():
        return session
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    session = _new_session(settings, log)
    # Spark's own handler calls the JVM in the middle of another call, and fails with a page of tracebacks.
    if on_ctrl_c not in (signal.default_int_handler, signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, on_ctrl_c)
    return session


def _new_session(settings: SparkSettings, log: Path) -> SparkSession:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder.appName("ringwatch")
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # Under spark-submit, the JVM is already up.
        return builder.config(map=dict(session_conf(settings))).getOrCreate()
    _require_java()
    try:
        with _output_to(log):
            return builder.config(map=dict(launch_conf(settings))).getOrCreate()
    except (PySparkRuntimeError, Py4JJavaError) as error:
        raise InputError(
            f"Spark did not start. It needs Java 17 or later and valid `spark` settings; see {log}."
        ) from error


@contextmanager
def borrowed(spark: SparkSession, settings: SparkSettings) -> Iterator[None]:
    """Make the user's session fit for the jobs, and afterwards put back all that they change."""
    wanted = {key: value for key, value in session_conf(settings).items() if spark.conf.isModifiable(key)}
    # Spark warns each time that it cuts a plan short, and this session logs to the user.
    wanted.pop("spark.sql.maxPlanStringLength", None)
    before, context = spark.conf.getAll, spark.sparkContext._jsc.sc()
    checkpoints, active = context.getCheckpointDir(), SparkSession.getActiveSession() or spark
    activate = spark._jvm.SparkSession.setActiveSession  # type: ignore[union-attr]
    try:
        activate(spark._jsparkSession)
        for key, value in wanted.items():
            spark.conf.set(key, value)
        yield
    finally:
        for key in (*wanted, SHUFFLE_PARTITIONS):
            spark.conf.set(key, before[key]) if key in before else spark.conf.unset(key)
        # The public setter would add a subfolder to the path.
        getattr(context, "checkpointDir_$eq")(checkpoints)
        activate(active._jsparkSession)


def size_shuffles(spark: SparkSession, rows: int) -> None:
    """Fit the number of shuffle partitions to the data, unless the user has set it."""
    if not spark.sparkContext.getConf().contains(SHUFFLE_PARTITIONS):
        cores = spark.sparkContext.defaultParallelism
        waves = max(1, -(-rows // (cores * ROWS_PER_PARTITION)))
        spark.conf.set(SHUFFLE_PARTITIONS, cores * waves)


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        raise InputError("Spark needs Java 17 or later: install it and put java on PATH, or set JAVA_HOME.")


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """A process started in this block inherits the log as its standard output and error, for good."""
    log.parent.mkdir(parents=True, exist_ok=True)
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with log.open("ab") as file:
            for descriptor in saved:
                os.dup2(file.fileno(), descriptor)
            yield
    finally:
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)
