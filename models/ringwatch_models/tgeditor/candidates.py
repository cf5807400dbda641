"""A bounded set of next steps from a vertex."""

import numpy as np
from numba import njit, prange

from ringwatch_models.prefetch import prefetch
from ringwatch_models.tgeditor.evidence import (
    FEATURES,
    MARKS,
    NO_EDGE,
    describe_end,
    describe_step,
    fetch_ahead,
    mark,
    position,
)
from ringwatch_models.tgeditor.party_graph import Array, PartyGraph

CANDIDATES = 16
# The kinds of candidate take turns over the slots. The last two owe nothing to the vertex.
NEIGHBOUR, NEARBY, BUSY_STRANGER, ANY_STRANGER = range(KINDS := 4)
NEARBY_EDGES = 4
STEPS_PER_TASK = 32


@njit(cache=True, _nrt=False)
def _hop(graph: PartyGraph, low: int, high: int, hidden: int, draw: float) -> int:
    """A half-edge in low:high that is not the hidden edge, or -1."""
    index = int(draw * (high - low))
    for attempt in range(min(high - low, 2)):
        at = low + (index + attempt) % (high - low)
        if graph.edge[at] != hidden:
            return at
    return -1


@njit(cache=True, _nrt=False)
def _draw(
    graph: PartyGraph, vertex: int, time: float, hidden: int, slot: int, draws: Array
) -> tuple[int, bool, int]:
    """A candidate, whether the vertex pays it, and the edge to hide in describing it."""
    low, high = graph.offsets[vertex], graph.offsets[vertex + 1]
    pays, at = graph.outgoing[low + int(draws[3] * (high - low))], -1
    if slot % KINDS == NEIGHBOUR:
        now, reach = position(graph.time, low, high, time), 1 + NEARBY_EDGES * (slot // KINDS) ** 2
        at = _hop(graph, max(low, now - reach), min(high, now + reach), hidden, draws[0])
    elif slot % KINDS == NEARBY:
        # Between cards and merchants, two hops end on the wrong kind of party.
        reached = vertex
        for hop in range(2 if graph.shared_ids and slot // KINDS % 2 else 3):
            at = _hop(graph, graph.offsets[reached], graph.offsets[reached + 1], hidden, draws[hop])
            if at < 0:
                break
            reached = graph.other[at]
    # With shared ids a merchant is a vertex like any other, but one that never pays is not made to.
    if at >= 0 and graph.other[at] != vertex and graph.degrees[graph.other[at], int(not pays)]:
        return graph.other[at], pays, hidden
    if slot % KINDS == ANY_STRANGER:
        parties = graph.payees if pays else graph.payers
        return parties[int(draws[2] * len(parties))], pays, hidden
    # As if the end of that edge had been swapped into this one.
    edge = int(draws[2] * len(graph.source))
    return graph.target[edge] if pays else graph.source[edge], pays, hidden if hidden == NO_EDGE else edge


@njit(cache=True, _nrt=False)
def _fetch_draws_ahead(graph: PartyGraph, vertex: int, draws: Array) -> None:
    first = graph.offsets[vertex]
    prefetch(graph.outgoing, first)
    prefetch(graph.other, first)
    prefetch(graph.pair_key, first)
    prefetch(graph.pair_time, first)
    prefetch(graph.pair_edge, first)
    for slot in range(BUSY_STRANGER, len(draws), KINDS):
        edge = int(draws[slot, 2] * len(graph.source))
        prefetch(graph.source, edge)
        prefetch(graph.target, edge)
        prefetch(graph.label, edge)


@njit(cache=True, _nrt=False)
def _propose_step(
    graph: PartyGraph,
    vertex: int,
    time: float,
    real: int,
    draws: Array,
    marks: Array,
    others: Array,
    outgoing: Array,
    hidden: Array,
    features: Array,
) -> None:
    _fetch_draws_ahead(graph, vertex, draws)
    mark(graph, vertex, marks, 1)
    real_other = graph.source[real] + graph.target[real] - vertex if real != NO_EDGE else -1
    for slot in range(len(others)):
        if slot == 0 and real != NO_EDGE:
            others[slot], outgoing[slot] = real_other, graph.source[real] == vertex
        else:
            others[slot], outgoing[slot], hidden[slot] = _draw(graph, vertex, time, real, slot, draws[slot])
        if others[slot] == real_other:
            hidden[slot] = real
    fetch_ahead(graph, others)
    for slot in range(len(others)):
        describe_end(graph, vertex, outgoing[slot], time, real, features[slot])
        describe_step(graph, vertex, others[slot], outgoing[slot], time, hidden[slot], marks, features[slot])
    mark(graph, vertex, marks, -1)


@njit(parallel=True, cache=True)
def _propose(
    graph: PartyGraph, vertices: Array, times: Array, real: Array, draws: Array
) -> tuple[Array, Array, Array]:
    others, outgoing = np.empty(draws.shape[:2], np.int64), np.empty(draws.shape[:2], np.bool_)
    features = np.empty((len(vertices), draws.shape[1], FEATURES), np.float32)
    for task in prange(-(-len(vertices) // STEPS_PER_TASK)):
        marks, hidden = np.zeros((3, MARKS), np.int8), np.empty(draws.shape[1], np.int64)
        fetch_ahead(graph, vertices[task * STEPS_PER_TASK : (task + 1) * STEPS_PER_TASK])
        for at in range(task * STEPS_PER_TASK, min((task + 1) * STEPS_PER_TASK, len(vertices))):
            _propose_step(
                graph,
                vertices[at],
                times[at],
                real[at],
                draws[at],
                marks,
                others[at],
                outgoing[at],
                hidden,
                features[at],
            )
    return others, outgoing, features


def propose(
    graph: PartyGraph,
    vertices: Array,
    times: Array,
    real: Array,
    random: np.random.Generator,
    count: int = CANDIDATES,
) -> tuple[Array, Array, Array]:
    """Candidates [steps, count], whether the vertex pays each, and the FEATURES of each.

    Where `real` names an edge of the vertex, that edge is the first candidate.
    """
    return _propose(graph, vertices, times, real, random.random((len(vertices), count, 4)))
