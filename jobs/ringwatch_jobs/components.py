"""Connected components by GraphFrames."""

from graphframes import GraphFrame
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from ringwatch_jobs.errors import InputError

COORDINATE = "io.graphframes:graphframes-spark4_2.13:0.12.3"


def load_graphframes(spark: SparkSession) -> None:
    """Use the jar if Spark was given it; otherwise have Spark fetch it, or take it from its Ivy cache."""
    loader = spark.sparkContext._jvm.Thread.currentThread().getContextClassLoader()  # type: ignore[union-attr]
    if loader.getResource("org/graphframes/GraphFrame.class") is not None:
        return
    try:
        spark.sql(f"ADD JAR 'ivy://{COORDINATE}'")
    except (Py4JJavaError, PySparkException) as error:
        raise InputError(
            f"Spark could not fetch the GraphFrames jar {COORDINATE}. Download it and "
            "graphframes-graphx-spark4_2.13 of the same version, and list both files in spark.conf under "
            "spark.jars; or name your Maven mirror there under spark.jars.repositories."
        ) from error


def connected_components(vertices: DataFrame, edges: DataFrame, small: bool = False) -> DataFrame:
    """(id, component) for long `id`s and edges (src, dst). Needs a checkpoint directory.

    Where every component is `small`, GraphX needs few rounds, and a round of its own costs far less.
    """
    load_graphframes(vertices.sparkSession)
    # The default threshold would switch adaptive execution off.
    found = GraphFrame(vertices, edges).connectedComponents(
        algorithm="graphx" if small else "two_phase", broadcastThreshold=-1
    )
    components = found.select("id", "component").checkpoint()
    found.unpersist()
    return components
