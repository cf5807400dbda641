"""Features from a bounded number of each row's newest predecessors, and of its newest known labels."""

import numpy as np
from numba import njit, vectorize

from ringwatch_jobs.batches import Array
from ringwatch_jobs.durations import DAY, SECOND
from ringwatch_jobs.graph.layout import OF_NEWEST_LABELS, OF_NEWEST_ROWS
from ringwatch_jobs.schemas import FRAUD, GENUINE

NEWEST = 32
LEAST_DEVIATION = 0.05
ROW_FEATURES, LABEL_FEATURES = len(OF_NEWEST_ROWS), len(OF_NEWEST_LABELS)


@vectorize(cache=True)
def compare(first: float, second: float) -> float:
    """A ratio that stays in [-1, 1] for zeros and refunds."""
    size = abs(first) + abs(second)
    return (first - second) / size if size else np.nan


@njit(cache=True)
def describe_rows(
    times: Array, amounts: Array, eligible: Array, now: Array, own: Array, starts: Array, ends: Array
) -> Array:
    """In the order of `OF_NEWEST_ROWS`. Query q sees the rows starts[q]:ends[q]."""
    found, ordered = np.full((len(now), ROW_FEATURES), np.nan), np.empty(NEWEST)
    for query, features in enumerate(found):
        end, held, largest = ends[query], 0, -np.inf
        features[5:] = 0
        count = min(end - starts[query], NEWEST)
        for at in range(end - count, end):
            age = now[query] - times[at]
            features[5] += age <= 600 * SECOND
            features[6] += not eligible[at] and age <= DAY
            features[7] += not eligible[at]
            if not np.isnan(amounts[at]):
                _insert(ordered, held, amounts[at])
                held += 1
                largest = max(largest, amounts[at]) if age <= 7 * DAY else largest
        if held:
            median = (ordered[(held - 1) // 2] + ordered[held // 2]) / 2
            features[0], features[1] = compare(own[query], amounts[end - 1]), compare(own[query], median)
            features[2] = compare(largest, median)
        for slot, nth in ((3, 3), (4, 10)):
            if count >= nth:
                features[slot] = (now[query] - times[end - nth]) / SECOND
    return found


@njit(inline="always")
def _insert(ordered: Array, held: int, value: float) -> None:
    while held and ordered[held - 1] > value:
        ordered[held] = ordered[held - 1]
        held -= 1
    ordered[held] = value


@njit(cache=True)
def describe_labels(amounts: Array, parties: Array, own: Array, positions: Array, labels: Array) -> Array:
    """In the order of `OF_NEWEST_LABELS`, from each query's newest labelled rows, newest first."""
    found, counted_by = np.full((len(own), LABEL_FEATURES), np.nan), np.full(len(parties), -1)
    totals, counts = np.zeros(2), np.zeros(2)
    for query, features in enumerate(found):
        totals[:], counts[:] = 0, 0
        frauds, accused, squares, largest = 0, 0, 0.0, -np.inf
        for nth, at in enumerate(positions[query]):
            if at < 0:
                break
            label, amount, party = labels[query, nth], amounts[at], parties[at]
            frauds += label == FRAUD
            if nth < 10:
                features[0 if nth < 3 else 1 : 2] = frauds / (nth + 1)
            if label == FRAUD and party >= 0 and counted_by[party] != query:
                counted_by[party], accused = query, accused + 1
            if not np.isnan(amount):
                totals[label] += amount
                counts[label] += 1
                if label == GENUINE:
                    squares, largest = squares + amount**2, max(largest, amount)
        features[2] = accused
        if counts[FRAUD]:
            features[3] = totals[FRAUD] / counts[FRAUD]
        if counts[GENUINE]:
            mean = totals[GENUINE] / counts[GENUINE]
            deviation = np.sqrt(max(squares / counts[GENUINE] - mean**2, 0)) + LEAST_DEVIATION * abs(mean)
            features[4], features[5] = compare(own[query], mean), compare(own[query], largest)
            features[6] = np.arcsinh((own[query] - mean) / deviation) if deviation else np.nan
    return found
