"""Each transaction as a node: its own features, its history in each grouping, and its neighbours."""

from functools import partial

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.frames import as_float, during, map_by_key
from ringwatch_jobs.graph.flows import describe_flows
from ringwatch_jobs.graph.history import HISTORY, describe_history
from ringwatch_jobs.graph.keyed import keyed_rows
from ringwatch_jobs.graph.layout import FLOWS, Grouping, groupings, history_features
from ringwatch_jobs.schemas import UNKNOWN
from ringwatch_jobs.settings import GraphSettings, Period


def build_nodes(transactions: DataFrame, settings: GraphSettings, targets: Period) -> DataFrame:
    """A node for every row that a target can reach.

    The columns `real` and `linkable` mark edits. These change who is a neighbour and never a real
    row's features, because the editor has seen the labels.
    """
    reach = Period(targets.start - settings.hops * settings.history, targets.end)
    rows = transactions.withColumn("asks", during(reach)).where(F.col("time") < targets.end)

    clock = F.convert_timezone(
        F.lit("UTC"), F.lit(settings.transactions.timezone), F.timestamp_micros("time").cast("timestamp_ntz")
    )
    own = F.array(as_float(F.col("amount")), F.hour(clock) + F.minute(clock) / 60, F.weekday(clock))
    numbers = F.concat("numbers", own.cast("array<float>")).alias("numbers")
    nodes = rows.where("asks").select("row", "time", "label", numbers, "categories")
    if settings.transactions.shared_ids:
        nodes = nodes.join(describe_flows(rows, settings.history).hint("merge"), "row", "left")
        nodes = nodes.withColumn("numbers", F.concat("numbers", F.array(*FLOWS)))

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
        F.lit(UNKNOWN).alias("known"),
        F.concat(*features).alias("history"),
        F.array(*neighbours).alias("neighbours"),
    )


def _history(rows: DataFrame, grouping: Grouping, settings: GraphSettings) -> DataFrame:
    describe = partial(
        describe_history, history=settings.history, delay=settings.delay, neighbours=settings.neighbours
    )
    return map_by_key(
        keyed_rows(rows, grouping, "eligible", "label_times", "label_values"), "key", describe, HISTORY
    )
