"""How typical of its class a labelled edge's surroundings are."""

import numpy as np
import pyarrow as pa

from ringwatch_jobs import schemas
from ringwatch_jobs.batches import arrays, count_before, running_total
from ringwatch_jobs.walks.index import in_units

FIRST_STEP = ("label", "row", "other", "time", "outgoing")
IMPORTANCE = pa.schema(
    {
        "label": schemas.LABEL,
        "row": schemas.ROW,
        "other": schemas.KEY,
        "time": schemas.TIME,
        "outgoing": pa.bool_(),
        "temporal": pa.int64(),
        "spatial": pa.int64(),
    }
)


def importance(batch: pa.RecordBatch, window: int) -> pa.RecordBatch:
    """For a labelled half-edge of class c at vertex v and time t:

    temporal: c's share of the labelled edges of v within `window` of t;
    spatial: the mean, over the edges of v, of the other end's weight for c.
    """
    vertex, time, label, genuine, fraud = arrays(
        batch, "vertex", "time", "label", "other_genuine", "other_fraud"
    )
    labelled = label != schemas.UNKNOWN
    own_vertex, own_time, own_class = vertex[labelled], time[labelled], label[labelled]

    def class_totals(by_class: list[np.ndarray], start: np.ndarray, end: np.ndarray) -> np.ndarray:
        totals = np.stack([running_total(values) for values in by_class])
        return totals[own_class, end] - totals[own_class, start]

    near = [
        count_before(own_vertex, own_time, own_vertex, own_time + shift) for shift in (-window, window + 1)
    ]
    temporal = class_totals([own_class == 0, own_class == 1], *near) / (near[1] - near[0])
    first, end = np.searchsorted(vertex, own_vertex), np.searchsorted(vertex, own_vertex, "right")
    spatial = class_totals([in_units(genuine), in_units(fraud)], first, end) // (end - first)
    kept = batch.filter(labelled).select(FIRST_STEP).columns
    return pa.record_batch([*kept, in_units(temporal), spatial], schema=IMPORTANCE)
