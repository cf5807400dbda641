"""The flows of each payment, for the accounts at its ends."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from ringwatch_jobs.batches import arrays, as_floats
from ringwatch_jobs.frames import map_by_key
from ringwatch_jobs.graph.flows import PAYMENTS, describe_flows, newest_payments
from ringwatch_jobs.graph.layout import FLOWS
from ringwatch_jobs.schemas import NO_KEY, ROW

SIDE = pa.schema({"row": ROW, "payments": pa.struct(PAYMENTS)})
DESCRIBED = pa.schema({"row": ROW, **dict.fromkeys(FLOWS, pa.float32())})


def payment_flows(rows: DataFrame, history: int) -> DataFrame:
    """`row` and the `FLOWS` of each row that `asks`."""
    rows = rows.fillna(NO_KEY, ["source", "target"])
    flows = rows.where("asks").select("row", "source", "target", "amount")
    for side, (mine, theirs) in {"in": ("source", "target"), "out": ("target", "source")}.items():
        members = rows.where(F.col("real") & (F.col(theirs) != NO_KEY)).select(
            F.col(theirs).alias("key"), F.col(mine).alias("party"), "time", "row", "amount", "real"
        )
        # Those without a key are spread out, where they meet no member.
        key = F.when(F.col(mine) != NO_KEY, F.col(mine)).otherwise(F.col("row"))
        queries = rows.where("asks").select(key.alias("key"), "time", "row", F.lit(False).alias("real"))
        both = members.unionByName(queries, allowMissingColumns=True)
        newest = map_by_key(both, "key", partial(_side, history=history), SIDE)
        flows = flows.join(newest.toDF("row", side).hint("merge"), "row", "inner")
    return flows.mapInArrow(_describe, from_arrow_schema(DESCRIBED))


def _side(batch: pa.RecordBatch, history: int) -> pa.RecordBatch:
    queries = batch.filter(~arrays(batch, "real")[0])
    return pa.record_batch([queries["row"], newest_payments(batch, queries, history).to_struct_array()], SIDE)


def _describe(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        sides = (pa.RecordBatch.from_struct_array(batch[side]) for side in ("in", "out"))
        found = as_floats(describe_flows(*arrays(batch, "source", "target", "amount"), *sides))
        yield pa.record_batch(
            [batch["row"], *(pa.array(flow, mask=np.isnan(flow)) for flow in found.T)], DESCRIBED
        )
