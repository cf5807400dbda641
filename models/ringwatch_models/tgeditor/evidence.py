"""What the graph says about a step from one vertex to another. No cost grows with the graph.

A real step is described with its own edge hidden. Otherwise the edge would vouch for itself, and the
networks would learn nothing that carries over to a missing or a false edge.
"""

import numpy as np
from numba import njit

from ringwatch_models.prefetch import prefetch
from ringwatch_models.tgeditor.party_graph import Array, PartyGraph

FEATURES = 17
NO_EDGE = -1
# log1p(seconds) / GAP_SCALE is about 1 for three months.
GAP_SCALE = 16.0
NEVER = 1e9
# Vertices one and two hops away are counted in hashed tables, from samples of these sizes.
MARKS, MOST_PARTNERS, MOST_MIDDLES, MOST_BEYOND = 1 << 15, 128, 16, 32


@njit(cache=True, _nrt=False)
def position(values: Array, low: int, high: int, value: float) -> int:
    while low < high:
        middle = (low + high) // 2
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@njit(inline="always")
def _partner_count(graph: PartyGraph, vertex: int) -> int:
    return graph.partner_offsets[vertex + 1] - graph.partner_offsets[vertex]


@njit(inline="always")
def _some_partners(graph: PartyGraph, vertex: int, most: int) -> Array:
    first, end = graph.partner_offsets[vertex], graph.partner_offsets[vertex + 1]
    return graph.partners[first : end : max(-(-(end - first) // most), 1)]


@njit(cache=True, _nrt=False)
def fetch_ahead(graph: PartyGraph, vertices: Array) -> None:
    """Start loading what describes these vertices, so that in a large graph the cache misses overlap."""
    for vertex in vertices:
        prefetch(graph.offsets, vertex)
        prefetch(graph.partner_offsets, vertex)
        prefetch(graph.degrees, vertex)
        prefetch(graph.frauds, vertex)
    for vertex in vertices:
        for end in range(2):
            prefetch(graph.time, graph.offsets[vertex + end] - end)
            prefetch(graph.edge, graph.offsets[vertex + end] - end)
            prefetch(graph.partners, graph.partner_offsets[vertex + end] - end)


@njit(cache=True, _nrt=False)
def mark(graph: PartyGraph, vertex: int, marks: Array, change: int) -> None:
    """Add `change` in `marks` [3, MARKS] to the partners, to some of them, and to those ones' partners."""
    for partner in _some_partners(graph, vertex, MOST_PARTNERS):
        marks[0, partner % MARKS] += change
    for middle in _some_partners(graph, vertex, MOST_MIDDLES):
        marks[1, middle % MARKS] += change
        for beyond in _some_partners(graph, middle, MOST_BEYOND):
            marks[2, beyond % MARKS] += change


@njit(cache=True, _nrt=False)
def _nearest_gap(times: Array, edges: Array, low: int, high: int, time: float, hidden: int) -> float:
    now, gap = position(times, low, high, time), NEVER
    for at in range(max(low, now - 2), min(high, now + 3)):
        if edges[at] != hidden:
            gap = min(gap, abs(times[at] - time))
    return _log(gap) / GAP_SCALE


@njit(inline="always")
def _log(count: float) -> float:
    return np.log(np.float32(1 + count))


@njit(cache=True, _nrt=False)
def describe_end(graph: PartyGraph, vertex: int, pays: bool, time: float, hidden: int, out: Array) -> None:
    """Three features: how near to the time it was active, and its edges in this role and in the other."""
    first, end = graph.offsets[vertex], graph.offsets[vertex + 1]
    out[0] = _nearest_gap(graph.time, graph.edge, first, end, time, hidden)
    out[1] = _log(graph.degrees[vertex, int(pays)] - _is_end(graph, vertex, pays, hidden)) / 4
    out[2] = _log(graph.degrees[vertex, int(not pays)] - _is_end(graph, vertex, not pays, hidden)) / 4


@njit(inline="always")
def _is_end(graph: PartyGraph, vertex: int, pays: bool, edge: int) -> bool:
    return edge != NO_EDGE and (graph.source[edge] if pays else graph.target[edge]) == vertex


@njit(cache=True, _nrt=False, error_model="numpy")
def describe_step(
    graph: PartyGraph, vertex: int, other: int, pays: bool, time: float, hidden: int, marks: Array, out: Array
) -> None:
    """Every feature after the vertex's own three. `marks` are those of the vertex."""
    describe_end(graph, other, not pays, time, hidden, out[3:])
    low, end = graph.offsets[vertex], graph.offsets[vertex + 1]
    low = position(graph.pair_key, low, end, 2 * other)
    for outgoing in (False, True):
        high = low
        if low < end and graph.pair_key[low] == 2 * other + outgoing:
            high = position(graph.pair_key, low, end, 2 * other + outgoing + 1)
        is_hidden = _is_end(graph, vertex, outgoing, hidden) and _is_end(graph, other, not outgoing, hidden)
        at = 6 if outgoing == pays else 8
        out[at] = _log(high - low - is_hidden)
        out[at + 1] = _nearest_gap(graph.pair_time, graph.pair_edge, low, high, time, hidden)
        low = high

    # Paths by way of the other end itself are left out, whether or not the two are partners.
    is_middle, seen, common, rare, three_steps = min(marks[1, other % MARKS], 1), 0, 0, 0.0, 0
    for partner in _some_partners(graph, other, MOST_BEYOND):
        if partner != vertex:
            seen += 1
            three_steps += marks[2, partner % MARKS] - is_middle
            if marks[0, partner % MARKS]:
                common, rare = common + 1, rare + 1 / _partner_count(graph, partner)
    middles = len(_some_partners(graph, vertex, MOST_MIDDLES)) - is_middle
    own_fraud = hidden != NO_EDGE and graph.label[hidden] == 1 and _is_end(graph, other, not pays, hidden)
    out[10], out[11], out[12] = _log(common), np.sqrt(rare), _log(max(three_steps, 0)) / 2
    out[13] = 2 * np.sqrt(max(three_steps, 0) / max(seen * middles, 1))
    out[14], out[15] = _log(_partner_count(graph, other)) / 4, pays
    out[16] = np.sqrt((graph.frauds[other] - own_fraud) / (graph.offsets[other + 1] - graph.offsets[other]))
