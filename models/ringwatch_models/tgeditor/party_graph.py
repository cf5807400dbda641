from typing import NamedTuple

import numpy as np

Array = np.ndarray


class PartyGraph(NamedTuple):
    """Parties joined by timed edges, indexed from both ends. A named tuple, so that numba can read it.

    Vertices count from 0 and times are in seconds. Vertex v owns the half-edges offsets[v]:offsets[v + 1],
    sorted by time. The `pair_` arrays hold the same half-edges sorted by `2 * other + outgoing`, then time,
    and `partners` lists each vertex's distinct other ends. `degrees` is [vertices, paid to it or by it].
    """

    offsets: Array
    other: Array
    time: Array
    outgoing: Array
    edge: Array
    pair_key: Array
    pair_time: Array
    pair_edge: Array
    partner_offsets: Array
    partners: Array
    degrees: Array
    payers: Array
    payees: Array
    source: Array
    target: Array
    label: Array
    frauds: Array
    shared_ids: bool

    @classmethod
    def build(cls, source: Array, target: Array, time: Array, label: Array, shared_ids: bool) -> "PartyGraph":
        """One entry per edge; labels are 1, 0 or -1 for unknown."""
        source, target = source.astype(np.int64), target.astype(np.int64)
        owner, other = np.concatenate([source, target]), np.concatenate([target, source])
        times, vertices = np.tile(time.astype(np.float64), 2), owner.max() + 1
        edge, outgoing = np.tile(np.arange(len(source)), 2), np.arange(len(owner)) < len(source)
        by_time, pair_key = np.lexsort((times, owner)), 2 * other + outgoing
        by_pair = by_time[np.argsort((2 * vertices * owner + pair_key)[by_time], kind="stable")]
        ties = np.unique((owner * vertices + other)[by_pair])
        degrees = np.column_stack([np.bincount(end, minlength=vertices) for end in (target, source)])
        return cls(
            np.concatenate([[0], degrees.sum(1).cumsum()]),
            other[by_time],
            times[by_time],
            outgoing[by_time],
            edge[by_time],
            pair_key[by_pair],
            times[by_pair],
            edge[by_pair],
            np.searchsorted(ties, np.arange(vertices + 1) * vertices),
            ties % vertices,
            degrees,
            np.flatnonzero(degrees[:, 1]),
            np.flatnonzero(degrees[:, 0]),
            source,
            target,
            label.astype(np.int8),
            np.bincount(owner, np.tile(label, 2) == 1),
            shared_ids,
        )
