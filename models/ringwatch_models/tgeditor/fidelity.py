"""Spend the edit budget without changing the graph's shape.

The shape is that of the simple undirected graph: its components, and its numbers of ties, wedges and claws.
"""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.special import comb

from ringwatch_models.tgeditor.party_graph import Array, PartyGraph

TOLERANCE = 0.048
# What an edit's worth is marked down by, for using its even share of the tolerance.
PRICES = (0, 0.003, 0.01, 0.03, 0.1, 0.3)


class Shape(NamedTuple):
    """For each tie its two `ends` and its `edges`; and how far the counts have moved, within `room`."""

    ends: Array
    edges: Array
    holding: Array
    degrees: Array
    moved: Array
    room: Array


def within_shape(
    graph: PartyGraph, prunes: Array, prune_worth: Array, adds: Array, add_worth: Array, budget: int
) -> tuple[Array, Array]:
    """Which to make of the edges to prune and of the pairs [2, adds] to join. Worths are from 0 to 1.

    No component splits or merges, and no count moves by more than the tolerance.
    """
    size, real = len(graph.degrees), len(graph.source)
    ends = np.sort(np.concatenate([[graph.source, graph.target], adds], axis=1), axis=0)
    keys, ties = np.unique(ends[0] * size + ends[1], return_inverse=True)
    pairs, edges = np.column_stack(np.divmod(keys, size)), np.bincount(ties[:real], minlength=len(keys))

    # The least doubted ties that hold each component together.
    doubt, tied = np.ones(len(keys)), edges > 0
    doubt[ties[prunes]] = 2 + prune_worth
    forest = minimum_spanning_tree(coo_array((doubt[tied], pairs[tied].T), (size, size))).tocoo()
    holding = np.isin(keys, forest.row.astype(np.int64) * size + forest.col)
    component = connected_components(forest, directed=False)[1]
    inside = np.flatnonzero(component[adds[0]] == component[adds[1]])

    degrees = np.diff(graph.partner_offsets).astype(np.float64)
    room = TOLERANCE * np.array([tied.sum(), comb(degrees, 2).sum(), comb(degrees, 3).sum()])
    pruned, shape = _best(
        Shape(pairs, edges, holding, degrees, np.zeros(3), room), ties[prunes], prune_worth, -1, budget
    )
    return pruned, inside[_best(shape, ties[real:][inside], add_worth[inside], 1, budget)[0]]


def _best(shape: Shape, ties: Array, worth: Array, change: int, budget: int) -> tuple[Array, Shape]:
    """A few edits at hubs could use all the room, so cheaper ones go first where that is
    worth more in all.
    """
    claws = comb(shape.degrees[shape.ends[ties]], 2).sum(1) * (shape.edges[ties] + min(change, 0) == 0)
    tries = []
    for price in PRICES:
        order, after = (
            np.argsort(price * claws * budget / max(shape.room[2], 1) - worth, kind="stable"),
            deepcopy(shape),
        )
        tries.append((order[_take(after, ties[order], change, budget)], after))
    return max(tries, key=lambda tried: worth[tried[0]].sum())


@njit(cache=True)
def _take(shape: Shape, ties: Array, change: int, budget: int) -> Array:
    taken, count = np.empty(budget, np.int64), 0
    for at, tie in enumerate(ties):
        if count == budget:
            break
        if shape.edges[tie] + min(change, 0) == 0:  # The tie itself comes or goes.
            u, v = shape.degrees[shape.ends[tie]] + min(change, 0)
            after = shape.moved + change * np.array([1, u + v, (u * (u - 1) + v * (v - 1)) / 2])
            if shape.holding[tie] or (np.abs(after) > shape.room).any():
                continue
            shape.moved[:] = after
            shape.degrees[shape.ends[tie]] += change
        shape.edges[tie] += change
        taken[count], count = at, count + 1
    return taken[:count]
