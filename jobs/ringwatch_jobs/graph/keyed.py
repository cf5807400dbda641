from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.graph.layout import Grouping


def keyed_rows(rows: DataFrame, grouping: Grouping, *extra: str) -> DataFrame:
    """Each row under the `key` by which others see it, and under the key by which it `asks` about them."""
    asked = ("time", "row", "amount", "asks")
    keyed = rows.select(
        F.expr(grouping.theirs).alias("key"),
        F.expr(grouping.party).alias("party"),
        *(*asked, "real", "linkable", *extra),
    )
    if grouping.mine != grouping.theirs:
        asking = rows.where("asks").select(F.expr(grouping.mine).alias("key"), *asked)
        asking = asking.withColumns({"real": F.lit(False), "linkable": F.lit(False)})
        keyed = keyed.withColumn("asks", F.lit(False)).unionByName(asking, allowMissingColumns=True)
    return keyed.where(F.col("key").isNotNull())
