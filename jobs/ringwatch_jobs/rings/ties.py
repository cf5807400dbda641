"""What ties the members of each night together.

A touch (night, row, key, tie) says that a member has to do with a party or link value; `tie` names that.
`nights` is (night, start, end): each looks at the times from `start` up to `end`.
"""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ringwatch_jobs.durations import DAY
from ringwatch_jobs.frames import broadcast_if_few
from ringwatch_jobs.settings import TransactionSettings

# A key is popular if more parties than this, and more than are risky, have only ordinary dealings with it.
MOST_ORDINARY_PARTIES = 15
# Anyone may be the victim of two unrelated frauds. It takes this many, or two within so long, to be
# a pattern.
PATTERN, SPELL = 3, DAY
CROWD = 20
MANY_TOUCHES = 50_000


def in_nights(rows: DataFrame, nights: DataFrame) -> DataFrame:
    seen = (F.col("time") >= F.col("start")) & (F.col("time") < F.col("end"))
    return rows.join(F.broadcast(nights), seen, "inner")


def transaction_touches(
    members: DataFrame, transactions: DataFrame, nights: DataFrame, settings: TransactionSettings
) -> DataFrame:
    """`members` are transactions, with their `night`."""
    # Spark sorts fast by the first column alone, so no window starts with the night.
    touches = _touches(members, settings).repartition("key")
    alike = Window.partitionBy("key", "night", "type")
    # One payer's own device adds nothing to the payer, so on a link only other payers count.
    counted = F.when(F.col("role") == "link", F.col("payer")).otherwise(F.col("row"))
    touches = touches.withColumn("nth", F.dense_rank().over(alike.orderBy(counted)))
    is_pattern, in_turn = F.max("nth").over(alike) >= PATTERN, alike.orderBy("time", "row")
    for beside in (F.lag, F.lead):
        is_soon = F.abs(beside("time").over(in_turn) - F.col("time")) <= SPELL
        is_pattern |= is_soon & (beside("nth").over(in_turn) != F.col("nth"))
    counting = touches.withColumn("pattern", F.coalesce(is_pattern, F.lit(False)))
    counting = counting.where(F.col("pattern") | (F.col("role") == "target"))
    everyone = _dealings(transactions, F.col("source"), F.col("target"), *_link_keys(settings))
    return _unless_popular(_without_bridges(counting), everyone, nights)


def _without_bridges(touches: DataFrame) -> DataFrame:
    """One thief's one payment to a compromised merchant must not join all the thief's to all the merchant's.

    So the members at a crowded payee keep another key only if two of them share it, or if it is a payee too.
    """
    paid_to = F.count_if(F.col("role") == "target").over(Window.partitionBy("key", "night"))
    touches = touches.withColumn("paid_to", paid_to)
    crowded = F.when((F.col("role") == "target") & (F.col("paid_to") >= CROWD), F.col("key"))
    touches = touches.withColumn("crowded", F.max(crowded).over(Window.partitionBy("row", "night")))
    is_shared = F.count("*").over(Window.partitionBy("key", "night", "crowded")) > 1
    return touches.withColumn("kept", F.col("crowded").isNull() | (F.col("paid_to") > 0) | is_shared).where(
        "kept"
    )


def account_touches(
    members: DataFrame, transactions: DataFrame, nights: DataFrame, settings: TransactionSettings
) -> DataFrame:
    """The link values that members, which have a `party`, paid with."""
    paid = in_nights(transactions.drop("row"), nights).join(
        members.select("night", "row", F.col("party").alias("source")), ["night", "source"], "inner"
    )
    touches = _touches(paid, settings).where(F.col("role") == "link").withColumn("pattern", F.lit(True))
    return _unless_popular(touches, _dealings(transactions, *_link_keys(settings)), nights)


def dealings_between(members: DataFrame, edges: DataFrame, nights: DataFrame) -> DataFrame:
    """(night, source, target, time) of the edges between two members, by their rows, if
    neither is popular.
    """
    halves = edges.select(
        F.inline(
            F.array(
                *(
                    F.struct(F.col(a).alias("key"), F.col(b).alias("payer"))
                    for a, b in (("source", "target"), ("target", "source"))
                )
            )
        ),
        "time",
    )
    named = members.select("night", "row", "party")
    risky = in_nights(halves, nights).join(named.toDF("night", "row", "payer"), ["night", "payer"], "inner")
    risky = risky.join(named.toDF("night", "own_row", "key"), ["night", "key"], "left_semi").withColumns(
        {"tie": F.lit(""), "pattern": F.lit(True)}
    )
    quiet = named.join(
        _unless_popular(risky, halves, nights, least=1).select("night", F.col("key").alias("party")),
        ["night", "party"],
        "left_semi",
    )
    found = in_nights(
        edges.where(F.col("source") != F.col("target")).select("source", "target", "time"), nights
    )
    for end in ("source", "target"):
        found = found.join(quiet.toDF("night", end, f"{end}_row"), ["night", end], "inner")
    return found.select(
        "night", F.col("source_row").alias("source"), F.col("target_row").alias("target"), "time"
    )


def _touches(rows: DataFrame, settings: TransactionSettings) -> DataFrame:
    def touch(role: str, key: Column, kind: str, name: Column) -> Column:
        return F.struct(
            F.lit(role).alias("role"),
            key.alias("key"),
            F.concat(F.lit(f"{kind} "), name.cast("string")).alias("tie"),
        )

    ends = [
        touch(
            end, F.col(end), "party" if settings.shared_ids else getattr(settings, end), F.col(f"own.{end}")
        )
        for end in ("source", "target")
    ]
    links = [
        touch("link", key, settings.links[at], F.col("link_texts")[at])
        for at, key in enumerate(_link_keys(settings))
    ]
    touches = rows.select("night", "row", "time", "type", _payer(), F.inline(F.array(*ends, *links)))
    return touches.where(F.col("key").isNotNull())


def _dealings(transactions: DataFrame, *keys: Column) -> DataFrame:
    """Everyone's touches, without the names, which would cost more than all the rest."""
    return transactions.select(F.explode(F.array(*keys)).alias("key"), _payer(), "time")


def _link_keys(settings: TransactionSettings) -> list[Column]:
    values = (F.col("links")[at] for at in range(len(settings.links)))
    return [F.when(value.isNotNull(), F.xxhash64(F.lit(at), value)) for at, value in enumerate(values)]


def _payer() -> Column:
    return F.coalesce("source", "row").alias("payer")


def _unless_popular(risky: DataFrame, everyone: DataFrame, nights: DataFrame, least: int = 2) -> DataFrame:
    """The touches of the keys that `least` members have. Both frames have `key` and `payer`.

    A key that is in no `pattern` must have as many risky parties as ordinary ones.
    """
    risky = risky.select("night", "row", "key", "tie", "payer", "pattern").checkpoint()
    shared = risky.groupBy("night", "key").agg(
        F.count_distinct("row").alias("members"),
        F.count_distinct("payer").alias("risky"),
        F.max("pattern").alias("pattern"),
    )
    shared = shared.where(F.col("members") >= least).join(F.broadcast(nights), "night", "inner")
    touches = risky.count()
    if touches > MANY_TOUCHES:
        # Most dealings are with a few keys, and the last day is enough to show that those are popular.
        lately = everyone.where(F.col("time") >= nights.agg(F.max("end")).collect()[0][0] - DAY)
        popular = _judged(shared, lately, touches).where("popular")
        shared = shared.join(popular, ["night", "key"], "left_anti").checkpoint()
    quiet = _judged(shared, everyone, touches).where(~F.col("popular"))
    return risky.join(quiet, ["night", "key"], "left_semi").select("night", "row", "key", "tie").distinct()


def _judged(keys: DataFrame, dealings: DataFrame, most: int) -> DataFrame:
    """Whether these dealings make a key `popular` in its night. There are so many keys at `most`."""
    found = dealings.select("key", "payer", "time").join(broadcast_if_few(keys, most), "key", "inner")
    found = found.where((F.col("time") >= F.col("start")) & (F.col("time") < F.col("end")))
    ordinary = F.count_distinct("payer") - F.col("risky")
    popular = ordinary > F.greatest("risky", F.when(F.col("pattern"), MOST_ORDINARY_PARTIES))
    return found.groupBy("night", "key", "risky", "pattern").agg(popular.alias("popular"))
