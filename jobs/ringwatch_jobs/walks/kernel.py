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
        some = (column[start : start + size] for column in (walk, label, step, came_by))
        yield pa.record_batch(list(_walk(index, *some, length, np.uint64(seed))), schema=STEPS)


@njit(cache=True)
def _mix(bits: np.uint64) -> np.uint64:
    """SplitMix64: random numbers keyed by seed, walk and step are the same on any cluster."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@njit(cache=True, nogil=True)
def _walk(
    index: WalkIndex, walks: Array, labels: Array, steps: Array, came_by: Array, length: int, seed: np.uint64
) -> tuple[Array, ...]:
    """The columns of `STEPS`. All walkers take a step together, so that their cache misses overlap."""
    most = len(walks) * (length - 1)
    walker, step = np.empty(most, np.int32), np.empty(most, np.int32)
    moving, next_step, back = np.flatnonzero(steps < length - 1), steps + 1, came_by.copy()
    streams = np.array([_mix(np.uint64(walk) ^ _mix(seed)) for walk in walks])
    row, other, time = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    outgoing, left, taken = np.empty(most, np.bool_), np.empty(most, np.bool_), 0
    while len(moving):
        moving, edges = _choose(index, moving, labels, back, streams, next_step)
        still = 0
        for at, who in enumerate(moving):
            half, goes_on = index.halves[edges[at]], next_step[who] < length - 1
            walker[taken], step[taken], outgoing[taken] = who, next_step[who], half.outgoing
            row[taken], other[taken], time[taken] = half.row, half.other, half.time
            left[taken] = goes_on & (half.twin == ELSEWHERE)
            back[who], moving[still] = half.twin, who
            next_step[who] += 1
            still += goes_on & (half.twin != ELSEWHERE)
            taken += 1
        moving = moving[:still]
    walker = walker[:taken]
    return (
        walks[walker],
        labels[walker],
        step[:taken],
        row[:taken],
        other[:taken],
        time[:taken],
        outgoing[:taken],
        left[:taken],
    )


@njit(cache=True, error_model="numpy")
def _choose(
    index: WalkIndex, walkers: Array, labels: Array, came_by: Array, streams: Array, steps: Array
) -> tuple[Array, Array]:
    """The walkers that have somewhere to go, and the half-edge that each takes."""
    able, lows, spans, draws = np.empty((4, len(walkers)), np.int64)
    count = 0
    for who in walkers:
        low, high = index.choices[came_by[who], 0], index.choices[came_by[who], 1]
        able[count], lows[count], spans[count] = who, low, high - low
        count += high - low > 1
    able, lows, spans, draws = able[:count], lows[:count], spans[:count], draws[:count]
    totals, classes = index.totals, labels[able]
    for at, who in enumerate(able):
        first, end = totals[classes[at], lows[at]], totals[classes[at], lows[at] + spans[at]]
        before = totals[classes[at], came_by[who]]
        barred = totals[classes[at], came_by[who] + 1] - before
        draw = first + np.int64(_mix(streams[who] + np.uint64(steps[who])) % np.uint64(end - first - barred))
        draws[at] = draw + barred * (draw >= before)
    # Binary searches side by side and without branches, which the processor could not predict.
    widest = spans.max() if count else 0
    while widest > 1:
        for at in range(count):
            half = spans[at] >> 1
            lows[at] += half * (totals[classes[at], lows[at] + half] <= draws[at])
            spans[at] -= half
        widest -= widest >> 1
    return able, lows
