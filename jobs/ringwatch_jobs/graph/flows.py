"""Where ids are shared: money that is passed on, paid back, or comes round in a time-ordered cycle."""

from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.batches import arrays, count_before, lists_at, newest_positions
from ringwatch_jobs.durations import DAY, SECOND
from ringwatch_jobs.frames import as_float, map_by_key
from ringwatch_jobs.graph.keyed import keyed_rows
from ringwatch_jobs.graph.layout import FLOWS, PAID_IN, PAID_OUT
from ringwatch_jobs.graph.newest import NEWEST
from ringwatch_jobs.schemas import KEY, ROW, TIME

PAYMENTS = pa.schema({"row": ROW, "parties": pa.list_(KEY), "ages": pa.list_(TIME), "total": pa.float64()})


def describe_flows(rows: DataFrame, history: int) -> DataFrame:
    """`row` and the `FLOWS` of each row that `asks`, from the newest payments at either of its ends.

    A cycle is target -> x, then x -> source, then this row. Only its last payment counts it.
    """
    flows = rows.where("asks").select("row", "source", "target", "amount")
    for side, grouping in (("in", PAID_IN), ("out", PAID_OUT)):
        keyed = keyed_rows(rows, grouping)
        newest = map_by_key(keyed, "key", partial(_newest_payments, history=history), PAYMENTS)
        named = newest.toDF("row", *(f"{side}_{name}" for name in PAYMENTS.names[1:]))
        flows = flows.join(named.hint("merge"), "row", "left")
    source, target, payers, ages = map(F.col, ("source", "target", "in_parties", "in_ages"))

    def cycle_age(middle: Column) -> Column:
        """Lists are newest first, so the first receipt from `middle` is the likeliest to be late enough."""
        received = F.get(ages, F.array_position(payers, middle).cast("int") - 1)
        sent = F.zip_with("out_parties", "out_ages", lambda to, age: F.when(to == middle, age))
        return F.array_min(F.filter(sent, lambda age: age > received))

    middles = F.array_except(F.array_intersect(payers, "out_parties"), F.array(source, target))
    cycles = F.when(source != target, F.array_compact(F.transform(middles, cycle_age)))
    features = (
        F.get(ages, 0) / SECOND,
        F.try_divide("amount", "in_total"),
        F.when(source != target, F.get(ages, F.array_position(payers, target).cast("int") - 1) / SECOND),
        F.coalesce(F.array_size("cycles"), F.lit(0)),
        F.array_min("cycles") / SECOND,
    )
    named_features = (as_float(feature).alias(name) for name, feature in zip(FLOWS, features, strict=True))
    return flows.withColumn("cycles", cycles).select("row", *named_features)


def _newest_payments(batch: pa.RecordBatch, history: int) -> pa.RecordBatch:
    """The other party and the age of each asking row's newest payments, and their total within a day."""
    asking, members = batch.filter(batch["asks"]), batch.filter(batch["real"])
    query_key, now, row = arrays(asking, "key", "time", "row")
    key, time, amount = arrays(members, "key", "time", "amount")
    starts, ends = (count_before(key, time, query_key, now - back) for back in (history, 0))
    newest = newest_positions(starts, ends, NEWEST)
    ages = now[:, None] - np.append(time, 0)[newest]
    total = np.nansum(np.append(amount, 0)[newest], axis=1, where=ages <= DAY)
    positions = lists_at(np.arange(len(key)), newest)
    listed = (members["party"].take(positions.values), ages[newest >= 0])
    lists = (pa.ListArray.from_arrays(positions.offsets, values) for values in listed)
    return pa.record_batch([row, *lists, total], schema=PAYMENTS)
