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
    """In the order of `OF_NEWEST_ROWS`. Query q sees the rows starts[q]:ends[q], which only move forward."""
    found = np.full((len(now), ROW_FEATURES), np.nan, np.float32)
    # The amounts of the rows first:end, in order.
    ordered, held, first, end = np.empty(NEWEST), 0, 0, 0
    for query, features in enumerate(found):
        count = min(ends[query] - starts[query], NEWEST)
        start = ends[query] - count
        if start >= end:
            held, first, end = 0, start, start
        for at in range(first, start):
            held = _remove(ordered, held, amounts[at])
        for at in range(end, ends[query]):
            held = _insert(ordered, held, amounts[at])
        first, end = start, ends[query]
        recent, ineligible_today, ineligible, largest = 0, 0, 0, -np.inf
        for at in range(first, end):
            age = now[query] - times[at]
            recent += age <= 600 * SECOND
            ineligible_today += (age <= DAY) & ~eligible[at]
            ineligible += ~eligible[at]
            largest = amounts[at] if (age <= 7 * DAY) & (amounts[at] > largest) else largest
        features[5], features[6], features[7] = recent, ineligible_today, ineligible
        if held:
            median = (ordered[(held - 1) // 2] + ordered[held // 2]) / 2
            features[0], features[1] = compare(own[query], amounts[end - 1]), compare(own[query], median)
            features[2] = compare(largest, median)
        for slot, nth in ((3, 3), (4, 10)):
            if count >= nth:
                features[slot] = (now[query] - times[end - nth]) / SECOND
    return found


@njit(inline="always")
def _insert(ordered: Array, held: int, value: float) -> int:
    """Gives how many are held now. NaN is left out."""
    if np.isnan(value):
        return held
    at = held
    while at and ordered[at - 1] > value:
        ordered[at] = ordered[at - 1]
        at -= 1
    ordered[at] = value
    return held + 1


@njit(inline="always")
def _remove(ordered: Array, held: int, value: float) -> int:
    if np.isnan(value):
        return held
    for at in range(held - 1):
        ordered[at] = ordered[at + (ordered[at] >= value)]
    return held - 1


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
