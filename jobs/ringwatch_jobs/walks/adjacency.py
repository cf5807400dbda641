"""The graph of parties, seen from both ends of each edge."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs import schemas
from ringwatch_jobs.frames import conform, during
from ringwatch_jobs.settings import Period


def party_edges(transactions: DataFrame, period: Period) -> DataFrame:
    """A transaction joins two parties, unless one is missing or both are the same."""
    return conform(
        transactions.where(during(period) & (F.col("source") != F.col("target"))), schemas.PARTY_EDGES
    )


def half_edges(edges: DataFrame) -> DataFrame:
    """Each edge from either `vertex`, with the class weights of the `other` end.

    A vertex's weight for a class is that class's share of the known labels on its edges.
    """
    outgoing, incoming = (
        edges.select(
            F.col(here).alias("vertex"),
            F.col(there).alias("other"),
            "time",
            "row",
            "label",
            F.lit(here == "source").alias("outgoing"),
        )
        for here, there in (("source", "target"), ("target", "source"))
    )
    halves = outgoing.unionByName(incoming)
    known = F.greatest(F.count_if(F.col("label") != schemas.UNKNOWN), F.lit(1))
    weights = halves.groupBy(F.col("vertex").alias("other")).agg(
        (F.count_if(F.col("label") == schemas.GENUINE) / known).alias("other_genuine"),
        (F.count_if(F.col("label") == schemas.FRAUD) / known).alias("other_fraud"),
    )
    return halves.join(weights, "other", "inner")
