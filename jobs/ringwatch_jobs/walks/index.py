"""One partition of the graph, laid out so that a step has little to search for."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit

from ringwatch_jobs.batches import Array, arrays, running_total
from ringwatch_jobs.schemas import FRAUD, GENUINE
from ringwatch_jobs.settings import WalkSettings

UNIT = 1 << 24
ELSEWHERE = -1
# One record, so that crossing an edge costs one cache miss.
HALF_EDGE = np.dtype(
    [("row", np.int64), ("other", np.int64), ("time", np.int64), ("twin", np.int32), ("outgoing", np.bool_)],
    align=True,
)


def in_units(weights: Array) -> Array:
    """Whole numbers, whose sums do not depend on the order or the partition that they are added in."""
    return np.rint(weights * UNIT).astype(np.int64)


class WalkIndex(NamedTuple):
    """Half-edges by vertex, then time. A `twin` is the same edge seen from its other end, or `ELSEWHERE`.

    A walk of class c chooses among the first `horizon` edges of its vertex that are not earlier than its
    time (with all that tie with the last), except the one that it came by: `choices` [halves, 2] is that
    range for each way in. An edge's weight is 1 + bias * ([its label is c] + the weight for c of its other
    end), and `totals` [classes, halves + 1] sums them. `rows`, `vertices` and `places` list the half-edges
    by row.
    """

    halves: Array
    choices: Array
    totals: Array
    rows: Array
    vertices: Array
    places: Array

    @classmethod
    def build(cls, halves: pa.Table, settings: WalkSettings) -> "WalkIndex":
        vertex, row, label, *class_weights = arrays(
            halves, "vertex", "row", "label", "other_genuine", "other_fraud"
        )
        # Rows sort by time, and the two halves of an edge end up side by side.
        by_row = np.argsort(row)
        rows, vertices = row[by_row], vertex[by_row]
        offsets, places = _group(pa.array(vertices).dictionary_encode().indices.to_numpy())
        records, order = np.empty(len(rows), HALF_EDGE), np.empty_like(by_row)
        order[places] = by_row
        _fill(records, places, by_row, rows, *arrays(halves, "other", "time", "outgoing"))
        totals = [
            running_total(in_units(1 + settings.bias * ((label == c) + class_weights[c]))[order])
            for c in (GENUINE, FRAUD)
        ]
        choices = _choices(offsets, records["time"], min(settings.horizon, len(rows)))
        return cls(records, choices, np.stack(totals), rows, vertices, places)

    def find(self, vertices: Array, rows: Array) -> Array:
        """The half-edge of each vertex that has this row."""
        at = np.searchsorted(self.rows, rows)
        return self.places[at + (self.vertices[at] != vertices)]


@njit(cache=True)
def _group(groups: Array) -> tuple[Array, Array]:
    """A stable counting sort: where each group starts, and where each entry goes."""
    offsets = np.append(0, np.cumsum(np.bincount(groups)))
    free, places = offsets.copy(), np.empty(len(groups), np.int32)
    for at, group in enumerate(groups):
        places[at] = free[group]
        free[group] += 1
    return offsets, places


@njit(cache=True)
def _fill(
    records: Array, places: Array, by_row: Array, rows: Array, other: Array, time: Array, outgoing: Array
) -> None:
    for at, given in enumerate(by_row):
        half = records[places[at]]
        half.row, half.other, half.time, half.outgoing = rows[at], other[given], time[given], outgoing[given]
        half.twin = ELSEWHERE
        if at and rows[at - 1] == rows[at]:
            half.twin, records[places[at - 1]].twin = places[at - 1], places[at]


@njit(cache=True)
def _choices(offsets: Array, time: Array, horizon: int) -> Array:
    choices = np.empty((len(time), 2), np.uint32)
    for vertex in range(len(offsets) - 1):
        low = high = offsets[vertex]
        end = offsets[vertex + 1]
        for half in range(low, end):
            if time[half] != time[low]:
                low = half
            while high < end and (high < low + horizon or time[high] == time[high - 1]):
                high += 1
            choices[half, 0], choices[half, 1] = low, high
    return choices
