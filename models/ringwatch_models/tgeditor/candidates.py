"""A bounded set of next steps from a vertex, and a description of each. No cost grows with the graph.

A real step is described with its own edge hidden. Otherwise the edge would vouch for itself, and the
generator would learn nothing that carries over to a missing or a false edge.
"""

import numpy as np
from numba import njit, prange

from ringwatch_models.tgeditor.party_graph import Array, PartyGraph

CANDIDATES = 16
FEATURES = 9
NEARBY_EDGES = 16
PROBES = 8
NO_EDGE = -1
# log1p(seconds) / GAP_SCALE is about 1 for three months.
GAP_SCALE = 16.0
NEVER = 1e9


@njit(cache=True)
def _position(values: Array, low: int, high: int, value: float) -> int:
    while low < high:
        middle = (low + high) // 2
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@njit(cache=True)
def _hop(graph: PartyGraph, low: int, high: int, hidden: int, draw: float) -> int:
    """A half-edge in low:high that is not the hidden edge, or -1."""
    index = int(draw * (high - low))
    for attempt in range(min(high - low, 3)):
        at = low + (index + attempt) % (high - low)
        if graph.edge[at] != hidden:
            return at
    return -1


@njit(cache=True)
def _wander(graph: PartyGraph, vertex: int, hops: int, hidden: int, draws: Array) -> int:
    """The last half-edge of a uniform walk, or -1."""
    for hop in range(hops):
        at = _hop(graph, graph.offsets[vertex], graph.offsets[vertex + 1], hidden, draws[hop])
        if at < 0:
            break
        vertex = graph.other[at]
    return at


@njit(cache=True)
def _draw(
    graph: PartyGraph, vertex: int, time: float, hidden: int, slot: int, draws: Array
) -> tuple[int, bool]:
    """By turns a neighbour close in time, a vertex a few hops away, and the end of any edge."""
    low, high = graph.offsets[vertex], graph.offsets[vertex + 1]
    at = -1
    if slot % 3 == 0:
        now = _position(graph.time, low, high, time)
        at = _hop(graph, max(low, now - NEARBY_EDGES), min(high, now + NEARBY_EDGES), hidden, draws[0])
    elif slot % 3 == 1:
        # Between cards and merchants, two hops end on the wrong kind of party.
        at = _wander(graph, vertex, 2 if graph.shared_ids else 3, hidden, draws)
    paid = graph.pair_outgoing_before[high] - graph.pair_outgoing_before[low]
    # With shared ids a merchant is a vertex like any other, but one that never pays is not made to.
    if at >= 0 and graph.other[at] != vertex and (paid > 0 if graph.outgoing[at] else paid < high - low):
        return graph.other[at], graph.outgoing[at]
    outgoing = graph.outgoing[low + int(draws[1] * (high - low))]
    edge = int(draws[2] * len(graph.source))
    return graph.target[edge] if outgoing else graph.source[edge], outgoing


@njit(cache=True)
def _nearest_gap(times: Array, edges: Array, low: int, high: int, time: float, hidden: int) -> float:
    now, gap = _position(times, low, high, time), NEVER
    for at in range(max(low, now - 2), min(high, now + 3)):
        if edges[at] != hidden:
            gap = min(gap, abs(times[at] - time))
    return np.log1p(gap) / GAP_SCALE


@njit(cache=True)
def _describe(
    graph: PartyGraph,
    vertex: int,
    other: int,
    outgoing: bool,
    time: float,
    hidden: int,
    probes: Array,
    out: Array,
) -> None:
    first, end = graph.offsets[other], graph.offsets[other + 1]
    low = _position(graph.pair_other, first, end, vertex)
    high = _position(graph.pair_other, low, end, vertex + 1)
    pair, degree = high - low, end - first
    sent_by_other = graph.pair_outgoing_before[high] - graph.pair_outgoing_before[low]
    if hidden != NO_EDGE and other == graph.source[hidden] + graph.target[hidden] - vertex:
        pair, degree, sent_by_other = pair - 1, degree - 1, sent_by_other - (graph.source[hidden] == other)
    shared = 0
    for probe in probes:
        if probe >= 0 and probe != vertex:
            at = _position(graph.pair_other, first, end, probe)
            shared += at < end and graph.pair_other[at] == probe
    out[0] = np.log1p(pair) / 2
    out[1] = np.log1p(pair - sent_by_other if outgoing else sent_by_other) / 2
    out[2] = _nearest_gap(graph.pair_time, graph.pair_edge, low, high, time, hidden)
    out[3] = _nearest_gap(graph.time, graph.edge, first, end, time, hidden)
    out[4] = np.log1p(degree) / 5
    out[5] = np.log1p(graph.offsets[vertex + 1] - graph.offsets[vertex] - (hidden != NO_EDGE)) / 5
    out[6] = np.sqrt(shared / len(probes))
    out[7] = outgoing
    out[8] = np.sqrt(graph.fraud_share[other])


@njit(parallel=True, cache=True)
def _propose(
    graph: PartyGraph, vertices: Array, times: Array, real: Array, draws: Array
) -> tuple[Array, Array, Array]:
    others = np.empty((len(vertices), CANDIDATES), np.int64)
    outgoing = np.empty(others.shape, np.bool_)
    features = np.empty((len(vertices), CANDIDATES, FEATURES), np.float32)
    probes = np.empty((len(vertices), PROBES), np.int64)
    for row in prange(len(vertices)):
        vertex, time, hidden = vertices[row], times[row], real[row]
        for probe in range(PROBES):
            hops = 1 + probe % 2 if graph.shared_ids else 2
            at = _wander(graph, vertex, hops, hidden, draws[row, CANDIDATES + probe])
            probes[row, probe] = graph.other[at] if at >= 0 else -1
        for slot in range(CANDIDATES):
            if slot == 0 and hidden != NO_EDGE:
                other = graph.source[hidden] + graph.target[hidden] - vertex
                pays = graph.source[hidden] == vertex
            else:
                other, pays = _draw(graph, vertex, time, hidden, slot, draws[row, slot])
            others[row, slot], outgoing[row, slot] = other, pays
            _describe(graph, vertex, other, pays, time, hidden, probes[row], features[row, slot])
    return others, outgoing, features


def propose(
    graph: PartyGraph, vertices: Array, times: Array, real: Array, random: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Candidates [steps, CANDIDATES], whether the vertex pays each, and the FEATURES of each.

    Where `real` names an edge of the vertex, that edge is the first candidate.
    """
    return _propose(graph, vertices, times, real, random.random((len(vertices), CANDIDATES + PROBES, 3)))
