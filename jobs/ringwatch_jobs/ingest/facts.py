"""Hashes of what was read, hour by hour, by which a run sees what has changed since an earlier one."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.frames import hour_of
from ringwatch_jobs.schemas import UNKNOWN


def row_facts(rows: DataFrame, links: int, delay: int) -> pa.Table:
    """All that features read of stored transactions. A label bears on nothing until `delay` has passed."""
    keys = ["source", "target", *(f"links[{at}]" for at in range(links))]
    # A hash skips nulls, and so could not tell (null, a) from (a, null).
    filled = (F.coalesce(F.expr(key), F.lit(0)) for key in keys)
    content = F.xxhash64("row", "time", *filled, "amount", "eligible", "numbers", "categories")
    label = F.when(F.col("seen_as") != UNKNOWN, F.xxhash64("row", "seen_as"))
    both = rows.select(
        F.col("time").alias("about"),
        F.stack(F.lit(2), "time", content, F.lit(1), F.col("time") + delay, label, F.lit(0)).alias(
            "known", "hash", "rows"
        ),
    )
    return _by_hour(both.where(F.col("hash").isNotNull()), F.sum("rows").alias("rows"))


def record_facts(listed: DataFrame) -> pa.Table:
    """The records, not the events: a late chargeback adds an earlier presumption, which changes nothing."""
    records = listed.select("row", F.col("time").alias("about"), F.explode(F.array_distinct("recorded")))
    named = {"known": F.col("col.at"), "hash": F.xxhash64("row", "col.at", "col.label")}
    return _by_hour(records.withColumns(named))


def attribute_facts(records: DataFrame) -> pa.Table:
    hashed = F.xxhash64("key", "since", "facts.categories")
    return _by_hour(records.withColumns({"known": F.col("since"), "about": F.lit(FOREVER), "hash": hashed}))


def _by_hour(facts: DataFrame, *extra: Column) -> pa.Table:
    hours = facts.groupBy(hour_of("known").alias("first"), hour_of("about").alias("last"))
    return hours.agg(F.bit_xor("hash").alias("hash"), *extra).toArrow()
