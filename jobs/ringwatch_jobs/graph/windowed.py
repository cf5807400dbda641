"""Features of all the rows in each window before a row."""

import numpy as np
from numba import njit

from ringwatch_jobs.batches import Array
from ringwatch_jobs.durations import SECOND
from ringwatch_jobs.graph.known_labels import KnownLabels
from ringwatch_jobs.graph.layout import PER_GROUPING, PER_WINDOW
from ringwatch_jobs.graph.newest import LEAST_DEVIATION, compare

FRACTION = 2.0**32
WINDOW_FEATURES, GROUPING_FEATURES = len(PER_WINDOW), len(PER_GROUPING)


def describe_windows(
    times: Array,
    amounts: Array,
    parties: Array,
    now: Array,
    own: Array,
    starts: Array,
    ends: Array,
    known: KnownLabels,
) -> Array:
    """`PER_WINDOW` for each window, then `PER_GROUPING`. Query q sees the rows starts[q, w]:ends[q]."""
    logs, longest = np.arcsinh(amounts), starts[:, -1:].copy()
    mean_log, mean_square = (_means(values, longest, ends)[:, 0] for values in (logs, logs**2))
    deviation = np.sqrt(np.maximum(mean_square - mean_log**2, 0)) + LEAST_DEVIATION
    standardised = (np.arcsinh(own) - mean_log) / deviation
    means, fans = _means(amounts, starts, ends), _distinct(parties, starts, ends)
    return _laid_out(times, now, own, starts, ends, known, means, fans, standardised)


@njit(cache=True, error_model="numpy")
def _laid_out(
    times: Array,
    now: Array,
    own: Array,
    starts: Array,
    ends: Array,
    known: KnownLabels,
    means: Array,
    fans: Array,
    standardised: Array,
) -> Array:
    found = np.empty((len(now), starts.shape[1] * WINDOW_FEATURES + GROUPING_FEATURES), np.float32)
    for query, end in enumerate(ends):
        for window in range(starts.shape[1]):
            at, mean, frauds = window * WINDOW_FEATURES, means[query, window], known.frauds[query, window]
            found[query, at], found[query, at + 1] = end - starts[query, window], mean
            found[query, at + 2] = compare(own[query], mean)
            found[query, at + 3] = compare(mean, means[query, -1])
            found[query, at + 4] = frauds
            found[query, at + 5] = frauds / (frauds + known.genuine[query, window])
            found[query, at + 6] = fans[query, window]
        at, first = starts.shape[1] * WINDOW_FEATURES, starts[query, -1]
        found[query, at] = _age(times, now[query], end - 1 if first < end else -1)
        found[query, at + 1] = _age(times, now[query], first if first < end else -1)
        found[query, at + 2] = standardised[query]
        found[query, at + 3] = _age(times, now[query], known.newest_frauds[query, 0])
        found[query, at + 4] = _age(times, now[query], known.newest_genuine[query])
        found[query, at + 5] = known.run[query]
        found[query, at + 6] = _age(times, now[query], known.run_start[query])
        found[query, at + 7] = known.genuine_since_fraud[query]
    return found


@njit(inline="always")
def _age(times: Array, now: int, position: int) -> float:
    return (now - times[position]) / SECOND if position >= 0 else np.nan


@njit(cache=True, error_model="numpy")
def _means(values: Array, starts: Array, ends: Array) -> Array:
    """Summed as integers: a running total of floats would let rows outside the window touch the result."""
    wholes, fractions, counts = np.zeros((3, len(values) + 1), np.int64)
    for at, value in enumerate(values):
        present = 0.0 if np.isnan(value) else value
        wholes[at + 1] = wholes[at] + int(present)
        fractions[at + 1] = fractions[at] + int(np.rint((present - int(present)) * FRACTION))
        counts[at + 1] = counts[at] + (not np.isnan(value))
    means = np.empty(starts.shape)
    for query, end in enumerate(ends):
        for window in range(starts.shape[1]):
            start = starts[query, window]
            total = wholes[end] - wholes[start] + (fractions[end] - fractions[start]) / FRACTION
            means[query, window] = total / (counts[end] - counts[start])
    return means


@njit(cache=True)
def _distinct(codes: Array, starts: Array, ends: Array) -> Array:
    """How many distinct codes, -1 apart, each window holds. Windows only ever move forward."""
    found = np.zeros(starts.shape, np.int32)
    for window in range(starts.shape[1]):
        held, first, end, count = np.zeros(len(codes) + 1, np.int32), 0, 0, 0
        for query in range(len(ends)):
            for code in codes[end : ends[query]]:
                held[code] += 1
                count += held[code] == 1
            for code in codes[first : starts[query, window]]:
                held[code] -= 1
                count -= held[code] == 0
            first, end = starts[query, window], ends[query]
            found[query, window] = count - (held[-1] > 0)
    return found
