"""Each night's members, and the connected components that their ties make.

Both functions give `MEMBER`, with `ring` and `ties`, and need a checkpoint directory. Members are
in the order of `first`, and a `lasting` one will be a member on later nights too.
"""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ringwatch_jobs.components import connected_components
from ringwatch_jobs.frames import broadcast_if_few
from ringwatch_jobs.rings import ties
from ringwatch_jobs.schemas import FRAUD
from ringwatch_jobs.settings import TransactionSettings

MEMBER = ("night", "row", "first", "lasting", "score", "role", "own")


def candidates(transactions: DataFrame, listed: DataFrame, risky: DataFrame, most: int) -> DataFrame:
    """The stored transactions that are `risky` or are ever known as fraud. So many at `most` are named."""
    accused = listed.where(F.array_contains("label_values", FRAUD))
    named = risky.select("row").union(accused.select("row")).distinct().withColumn("named", F.lit(True))
    marked = transactions.join(broadcast_if_few(named, most), "row", "left")
    return marked.where(F.col("named") | (F.col("seen_as") == FRAUD)).drop("named")


def transaction_rings(
    labelled: DataFrame,
    transactions: DataFrame,
    risky: DataFrame,
    nights: DataFrame,
    settings: TransactionSettings,
) -> DataFrame:
    """`labelled` are the `candidates` among the transactions, with their label events."""
    members = _transaction_members(labelled, risky, nights).checkpoint()
    touches = ties.transaction_touches(members, transactions, nights, settings)
    return _with_rings(members.withColumn("first", F.col("time")).select(*MEMBER), touches)


def node_rings(
    nodes: DataFrame,
    edges: DataFrame,
    risky: DataFrame,
    nights: DataFrame,
    settings: TransactionSettings | None,
) -> DataFrame:
    """Members also list whom they `paid` among the members. Each is as early as its first such payment."""
    scored = nodes.join(nights, F.col("time") == F.col("end") - 1, "inner")
    members = (
        scored.join(risky.select("row", "score", "role"), "row", "left")
        .where(F.col("role").isNotNull() | (F.col("known") == FRAUD))
        .select(
            "night", "row", "own", "score", "role", F.col("key").alias("party"), F.lit(True).alias("lasting")
        )
        .fillna({"score": 1.0, "role": "confirmed"})
        .checkpoint()
    )
    payments = ties.dealings_between(members, edges, nights).checkpoint()
    ends = payments.withColumns(
        {"key": F.xxhash64("source", "target"), "row": F.explode(F.array("source", "target"))}
    )
    touches = ends.select(
        "night", "row", "key", F.lit("payments" if settings else "edges").alias("tie")
    ).distinct()
    if settings and settings.links:
        touches = touches.unionByName(ties.account_touches(members, edges, nights, settings))
    paid = F.collect_list(F.when(F.col("source") == F.col("row"), F.struct("time", "target")))
    dealings = ends.groupBy("night", "row").agg(
        F.min("time").alias("first"), F.array_sort(paid).alias("paid")
    )
    return _with_rings(members.join(dealings, ["night", "row"], "left").select(*MEMBER, "paid"), touches)


def _with_rings(members: DataFrame, touches: DataFrame) -> DataFrame:
    """Only the components that have an alert and another member."""
    named = F.array_sort(F.collect_set("tie")).alias("ties")
    tied = members.join(
        components(touches).groupBy("night", "row", "ring").agg(named), ["night", "row"], "inner"
    )
    ring = Window.partitionBy("ring")
    is_ring = (F.count("*").over(ring) > 1) & F.max(F.col("role") == "alert").over(ring)
    return tied.withColumn("is_ring", is_ring).where("is_ring").drop("is_ring")


def _transaction_members(transactions: DataFrame, risky: DataFrame, nights: DataFrame) -> DataFrame:
    """The transactions that are `risky` in a night, or known by its end to be fraud."""
    seen = ties.in_nights(transactions, nights)
    events = F.size(F.filter("label_times", lambda at: at < F.col("end")))
    seen = seen.withColumn("confirmed", F.get("label_values", events - 1).eqNullSafe(FRAUD))
    by_night = risky.select("*", F.explode(F.sequence("first", "last")).alias("night"))
    # A row of the night itself is listed twice: with its exported score, and as one to remember.
    merged = by_night.groupBy("night", "row").agg(
        F.max_by("score", F.col("role").isNotNull()).alias("score"),
        F.max("role").alias("role"),
        F.max("lasting").alias("lasting"),
    )
    members = seen.join(merged, ["night", "row"], "left").where(
        F.col("confirmed") | F.col("lasting").isNotNull()
    )
    is_tonight = F.col("role").isNotNull()
    return members.withColumns(
        {
            "score": F.when(~is_tonight & F.col("confirmed"), 1.0).otherwise(F.col("score")),
            "role": F.coalesce("role", F.when(F.col("confirmed"), "confirmed"), F.lit("earlier")),
            "lasting": F.col("confirmed") | F.col("lasting"),
        }
    ).drop("numbers", "categories", "texts", "label_times", "label_values", "amount", "eligible", "label")


def components(touches: DataFrame) -> DataFrame:
    """Add to each touch the `ring` that it is in, a number that only holds within this run."""
    ends = {"src": F.xxhash64("night", "row"), "dst": F.xxhash64("night", "key", F.lit("key"))}
    edges = touches.withColumns(ends).checkpoint()
    if edges.isEmpty():
        return touches.withColumn("ring", F.lit(0))
    vertices = edges.select(F.explode(F.array("src", "dst")).alias("id")).distinct()
    found = connected_components(vertices, edges.select("src", "dst"), small=True)
    return edges.join(found.toDF("src", "ring"), "src", "inner").select(*touches.columns, "ring")
