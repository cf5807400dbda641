"""What was known of earlier rows' labels at each row's own time.

Labels arrive out of the rows' order and can be reversed, so the sweep keeps the rows known to be fraud
and those known to be genuine in Fenwick trees, which count and find them in logarithmic time.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from ringwatch_jobs.batches import Array
from ringwatch_jobs.graph.newest import NEWEST
from ringwatch_jobs.schemas import FRAUD, GENUINE, UNKNOWN

EITHER = 2


class KnownLabels(NamedTuple):
    """Per query. Rows are given as positions among the members, and -1 where there is none."""

    frauds: Array
    genuine: Array
    newest_frauds: Array
    newest_genuine: Array
    run: Array
    run_start: Array
    genuine_since_fraud: Array
    newest_known: Array
    newest_labels: Array


@njit(inline="always")
def _add(tree: Array, position: int, change: int) -> None:
    position += 1
    while position < len(tree):
        tree[position] += change
        position += position & -position


@njit(inline="always")
def _before(tree: Array, position: int) -> int:
    count = 0
    while position > 0:
        count += tree[position]
        position &= position - 1
    return count


@njit(inline="always")
def _find(tree: Array, rank: int) -> int:
    """The position that has `rank` marked positions before it. The tree's length is a power of two."""
    position, stride = 0, len(tree) >> 1
    while stride:
        if tree[position + stride] <= rank:
            position += stride
            rank -= tree[position]
        stride >>= 1
    return position


@njit(cache=True)
def sweep_labels(
    members: int,
    event_members: Array,
    event_labels: Array,
    events_before: Array,
    starts: Array,
    ends: Array,
    keep: int,
) -> KnownLabels:
    """Query q sees the first events_before[q] events, on the members starts[q, w]:ends[q] of each window w.

    The last window is the longest; `keep` of its newest frauds are listed.
    """
    queries, size = len(ends), 1
    while size <= members:
        size *= 2
    trees, state = np.zeros((3, size), np.int32), np.full(members, UNKNOWN, np.int8)
    fraud_tree, genuine_tree = trees[FRAUD], trees[GENUINE]
    known = KnownLabels(
        np.zeros(starts.shape, np.int32),
        np.zeros(starts.shape, np.int32),
        np.full((queries, keep), -1),
        np.full(queries, -1),
        np.zeros(queries, np.int32),
        np.full(queries, -1),
        np.full(queries, np.nan),
        np.full((queries, NEWEST), -1, np.int32),
        np.full((queries, NEWEST), UNKNOWN, np.int8),
    )
    event = 0
    for query in range(queries):
        while event < events_before[query]:
            member, label = event_members[event], event_labels[event]
            if state[member] != UNKNOWN:
                _add(trees[state[member]], member, -1)
                _add(trees[EITHER], member, -1)
            if label != UNKNOWN:
                _add(trees[label], member, 1)
                _add(trees[EITHER], member, 1)
            state[member] = label
            event += 1
        frauds, genuine = _before(fraud_tree, ends[query]), _before(genuine_tree, ends[query])
        for window in range(starts.shape[1]):
            known.frauds[query, window] = frauds - _before(fraud_tree, starts[query, window])
            known.genuine[query, window] = genuine - _before(genuine_tree, starts[query, window])
        run = known.frauds[query, -1]
        for nth in range(min(keep, run)):
            known.newest_frauds[query, nth] = _find(fraud_tree, frauds - 1 - nth)
        if run:
            known.genuine_since_fraud[query] = genuine - _before(genuine_tree, known.newest_frauds[query, 0])
        member = ends[query]
        for nth in range(min(NEWEST, run + known.genuine[query, -1])):
            member -= 1
            if state[member] == UNKNOWN:
                member = _find(trees[EITHER], frauds + genuine - 1 - nth)
            known.newest_known[query, nth], known.newest_labels[query, nth] = member, state[member]
        if known.genuine[query, -1]:
            known.newest_genuine[query] = _find(genuine_tree, genuine - 1)
            run = frauds - _before(fraud_tree, known.newest_genuine[query])
        if run:
            known.run[query], known.run_start[query] = run, _find(fraud_tree, frauds - run)
    return known
