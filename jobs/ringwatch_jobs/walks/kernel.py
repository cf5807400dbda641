"""Advance walkers through one partition of the graph, until they end or leave it."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numba import njit

from ringwatch_jobs.batches import Array, arrays
from ringwatch_jobs.schemas import WALKS
from ringwatch_jobs.walks.index import ELSEWHERE, WalkIndex

STEPS = WALKS.append(pa.field("left", pa.bool_()))
STEPS_PER_BATCH = 1 << 15


def advance(
    walkers: pa.RecordBatch | pa.Table, index: WalkIndex, length: int, seed: int
) -> Iterator[pa.RecordBatch]:
    """The steps that follow each walker's latest. `left` marks one that reached another partition."""
    walk, label, step, vertex, row = arrays(walkers, "walk", "label", "step", "vertex", "row")
    came_by, size = index.find(vertex, row), STEPS_PER_BATCH // length
    for start in range(0, len(walkers), size):
        *some, arrivals = (column[start : start + size] for column in (walk, label, step, came_by))
        taken = _walk(index, *some, arrivals, length, np.uint64(seed))
        yield pa.record_batch(list(_columns(index.halves, *some, *taken)), schema=STEPS)


@njit(cache=True)
def _mix(bits: Array) -> Array:
    """SplitMix64: random numbers keyed by seed, walk and step are the same on any cluster."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@njit(cache=True, nogil=True)
def _walk(
    index: WalkIndex, walks: Array, labels: Array, steps: Array, came_by: Array, length: int, seed: np.uint64
) -> tuple[Array, Array]:
    """The half-edges that each walker takes, and how many.

    All walkers take a step together, so that their cache misses overlap.
    """
    taken, counts = np.empty((len(walks), length), np.int32), np.zeros(len(walks), np.int32)
    streams = _mix(walks.astype(np.uint64) ^ _mix(np.full(1, seed))) + steps.astype(np.uint64)
    moving, came_by = np.flatnonzero(steps < length - 1), came_by.copy()
    while len(moving):
        streams += np.uint64(1)
        moving, edges = _choose(index, moving, labels, came_by, streams)
        still = 0
        for at, who in enumerate(moving):
            taken[who, counts[who]], came_by[who] = edges[at], index.halves[edges[at]].twin
            counts[who] += 1
            moving[still] = who
            still += (came_by[who] != ELSEWHERE) & (steps[who] + counts[who] < length - 1)
        moving = moving[:still]
    return taken, counts


@njit(cache=True)
def _choose(
    index: WalkIndex, walkers: Array, labels: Array, came_by: Array, streams: Array
) -> tuple[Array, Array]:
    """The walkers that have somewhere to go, and the half-edge that each takes."""
    # Positions are unsigned, or numba would check each for counting from the end.
    back, one = came_by[walkers].astype(np.uint64), np.uint64(1)
    low, high = index.choices[:, 0][back], index.choices[:, 1][back]
    able = np.flatnonzero(high - low > one)
    walkers, span = walkers[able], (high - low)[able]
    totals = index.totals.ravel().view(np.uint64)
    of_class = (labels[walkers] * index.totals.shape[1]).astype(np.uint64)
    low, back = low[able] + of_class, back[able] + of_class
    first, end, before = totals[low], totals[low + span], totals[back]
    barred = totals[back + one] - before
    draw = first + _mix(streams[walkers]) % (end - first - barred)
    draw += barred * (draw >= before)
    # Binary searches side by side, without branches that the processor could not predict.
    while (span > one).any():
        half = span >> one
        low += half * (totals[low + half] <= draw)
        span -= half
    return walkers, low - of_class


@njit(cache=True, nogil=True)
def _columns(
    halves: Array, walks: Array, labels: Array, steps: Array, taken: Array, counts: Array
) -> tuple[Array, ...]:
    """Those of `STEPS`, walk by walk, which makes a smaller file."""
    size, at = counts.sum(), 0
    walk, row, other, time = np.empty((4, size), np.int64)
    label, step = np.empty(size, np.int8), np.empty(size, np.int32)
    outgoing, left = np.empty((2, size), np.bool_)
    edges = np.empty(size, np.uint32)
    for who in range(len(walks)):
        for count in range(counts[who]):
            walk[at], label[at], step[at] = walks[who], labels[who], steps[who] + count + 1
            edges[at] = taken[who, count]
            at += 1
    for at, edge in enumerate(edges):
        half = halves[edge]
        row[at], other[at], time[at], outgoing[at] = half.row, half.other, half.time, half.outgoing
        left[at] = (half.twin == ELSEWHERE) & (step[at] < taken.shape[1] - 1)
    return walk, label, step, row, other, time, outgoing, left
