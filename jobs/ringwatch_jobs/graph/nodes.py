"""Each transaction as a node: its own features, its history in each grouping, and its neighbours."""

from functools import partial

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.frames import as_float, during, map_by_key
from ringwatch_jobs.graph.history import HISTORY, describe_history
from ringwatch_jobs.graph.layout import Grouping, groupings, history_features
from ringwatch_jobs.settings import GraphSettings, Period


def build_nodes(transactions: DataFrame, settings: GraphSettings, targets: Period) -> DataFrame:
    """A node for every row that a target can reach.

    Optional columns `real` and `linkable` mark edits. These change who is a neighbour and never a real
    row's features, because the editor has seen the labels.
    """
    marks = {mark: F.lit(True) for mark in ("real", "linkable") if mark not in transactions.columns}
    reach = Period(targets.start - settings.hops * settings.history, targets.end)
    rows = transactions.withColumns({**marks, "asks": during(reach)}).where(F.col("time") < targets.end)

    clock = F.convert_timezone(
        F.lit("UTC"), F.lit(settings.transactions.timezone), F.timestamp_micros("time").cast("timestamp_ntz")
    )
    own = F.array(as_float(F.col("amount")), F.hour(clock) + F.minute(clock) / 60, F.weekday(clock))
    numbers = F.concat("numbers", own.cast("array<float>")).alias("numbers")
    nodes = rows.where("asks").select("row", "time", "label", numbers, "categories")

    no_history = F.lit(np.full(len(history_features(settings.history)), np.nan, np.float32).tobytes())
    features, neighbours = [], []
    for at, grouping in enumerate(groupings(settings.transactions)):
        history = _history(rows, grouping, settings).toDF(
            "row", f"features{at}", f"newest{at}", f"frauds{at}"
        )
        nodes = nodes.join(history.hint("merge"), "row", "left")
        features.append(F.coalesce(f"features{at}", no_history))
        neighbours += [
            F.coalesce(f"{kind}{at}", F.array().cast("array<long>")) for kind in ("newest", "frauds")
        ]
    return nodes.select(
        *("row", "time", "label", "numbers", "categories"),
        F.concat(*features).alias("history"),
        F.array(*neighbours).alias("neighbours"),
    )


def _history(rows: DataFrame, grouping: Grouping, settings: GraphSettings) -> DataFrame:
    columns = ("time", "row", "amount", "asks", "real", "linkable", "label_times", "label_values")
    keyed = rows.select(F.expr(grouping.theirs).alias("key"), *columns)
    if grouping.mine != grouping.theirs:
        asking = rows.where("asks").select(F.expr(grouping.mine).alias("key"), *columns[:4])
        asking = asking.withColumns({"real": F.lit(False), "linkable": F.lit(False)})
        keyed = keyed.withColumn("asks", F.lit(False)).unionByName(asking, allowMissingColumns=True)
    describe = partial(
        describe_history, history=settings.history, delay=settings.delay, neighbours=settings.neighbours
    )
    return map_by_key(keyed.where(F.col("key").isNotNull()), "key", describe, HISTORY)
