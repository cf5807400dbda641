"""Advance walkers through one partition of the graph, until they end or leave it."""

import numpy as np
import pyarrow as pa
from numba import njit

from ringwatch_jobs.batches import Array, arrays, in_time_order, running_total
from ringwatch_jobs.schemas import FRAUD, GENUINE, WALKS
from ringwatch_jobs.settings import WalkSettings

STEPS = WALKS.append(pa.field("left", pa.bool_()))
UNIT = 1 << 24


def in_units(weights: Array) -> Array:
    """Whole numbers, whose sums do not depend on the order or the partition that they are added in."""
    return np.rint(weights * UNIT).astype(np.int64)


def advance(walkers: pa.Table, halves: pa.Table, settings: WalkSettings, seed: int) -> pa.Table:
    """The steps that follow each walker's latest. `left` marks one that reached another partition.

    A walk of class c chooses among the first `horizon` edges of its vertex that are not earlier than its
    time (with all that tie with the last), except the one that it came by. An edge's weight is
    1 + bias * ([its label is c] + the weight for c of its other end).
    """
    if not len(walkers):
        return STEPS.empty_table()
    halves = in_time_order(halves, "vertex")
    vertex, other, time, row, label, outgoing, *class_weights = arrays(
        halves, "vertex", "other", "time", "row", "label", "outgoing", "other_genuine", "other_fraud"
    )
    totals = np.stack(
        [
            running_total(in_units(1 + settings.bias * ((label == c) + class_weights[c])))
            for c in (GENUINE, FRAUD)
        ]
    )
    firsts = np.flatnonzero(np.concatenate([[True], vertex[1:] != vertex[:-1]]))
    vertices, offsets = vertex[firsts], np.append(firsts, len(vertex))
    reached = np.minimum(np.searchsorted(vertices, other), len(vertices) - 1)
    reached[vertices[reached] != other] = -1

    walk, walk_class, step, at, *arrival = arrays(walkers, "walk", "label", "step", "vertex", "time", "row")
    streams = _mix(walk.view(np.uint64) ^ _mix(np.array([seed], np.uint64)))
    taken = _walk(
        offsets,
        reached,
        time,
        row,
        totals,
        streams,
        walk_class,
        step,
        np.searchsorted(vertices, at),
        *arrival,
        settings.length,
        settings.horizon,
    )
    walker, new_step = np.nonzero(taken >= 0)
    edge = taken[walker, new_step]
    left = (reached[edge] < 0) & (new_step < settings.length - 1)
    columns = [
        walk[walker],
        walk_class[walker],
        new_step,
        row[edge],
        other[edge],
        time[edge],
        outgoing[edge],
        left,
    ]
    return pa.table(columns, schema=STEPS)


@njit(cache=True)
def _mix(bits: Array) -> Array:
    """SplitMix64: random numbers keyed by seed, walk and step are the same on any cluster."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@njit(cache=True)
def _walk(
    offsets: Array,
    reached: Array,
    time: Array,
    row: Array,
    totals: Array,
    streams: Array,
    classes: Array,
    steps: Array,
    vertices: Array,
    times: Array,
    rows: Array,
    length: int,
    horizon: int,
) -> Array:
    """The half-edge that each walker takes at each step, or -1."""
    taken = np.full((len(streams), length), -1, np.int32)
    for walker in range(len(streams)):
        vertex, now, came_by, total = vertices[walker], times[walker], rows[walker], totals[classes[walker]]
        for step in range(steps[walker] + 1, length):
            first, last = offsets[vertex], offsets[vertex + 1]
            # Rows sort by time, so the edge that it came by is found by its row alone.
            back = first + np.searchsorted(row[first:last], came_by)
            low, high = back, last
            if back > first and time[back - 1] == now:
                low = first + np.searchsorted(time[first:back], now)
            if low + horizon < last:
                high = low + horizon
                if time[high] == time[high - 1]:
                    high += np.searchsorted(time[high:last], time[high], side="right")
            barred = total[back + 1] - total[back]
            choices = total[high] - total[low] - barred
            if choices == 0:
                break
            draw = total[low] + np.int64(_mix(streams[walker] + np.uint64(step)) % np.uint64(choices))
            if draw >= total[back]:
                draw += barred
            edge = low + np.searchsorted(total[low:high], draw, side="right") - 1
            taken[walker, step] = edge
            vertex, now, came_by = reached[edge], time[edge], row[edge]
            if vertex < 0:
                break
    return taken
