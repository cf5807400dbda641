from typing import NamedTuple

import numpy as np

Array = np.ndarray


class PartyGraph(NamedTuple):
    """Parties joined by timed edges, indexed from both ends. A named tuple, so that numba can read it.

    Vertices count from 0 and times are in seconds. Vertex v owns the half-edges offsets[v]:offsets[v + 1],
    sorted by time; the `pair_` arrays hold the same half-edges sorted by other end, then time.
    """

    offsets: Array
    other: Array
    time: Array
    outgoing: Array
    edge: Array
    pair_other: Array
    pair_time: Array
    pair_edge: Array
    pair_outgoing_before: Array
    source: Array
    target: Array
    label: Array
    fraud_share: Array
    shared_ids: bool

    @classmethod
    def build(cls, source: Array, target: Array, time: Array, label: Array, shared_ids: bool) -> "PartyGraph":
        """One entry per edge; labels are 1, 0 or -1 for unknown."""
        source, target = source.astype(np.int64), target.astype(np.int64)
        owner, other = np.concatenate([source, target]), np.concatenate([target, source])
        times, labels = np.tile(time.astype(np.float64), 2), np.tile(label, 2)
        edge, outgoing = np.tile(np.arange(len(source)), 2), np.arange(len(owner)) < len(source)
        by_time, by_pair = np.lexsort((times, owner)), np.lexsort((times, other, owner))
        return cls(
            np.concatenate([[0], np.bincount(owner).cumsum()]),
            other[by_time],
            times[by_time],
            outgoing[by_time],
            edge[by_time],
            other[by_pair],
            times[by_pair],
            edge[by_pair],
            np.concatenate([[0], outgoing[by_pair].cumsum()]),
            source,
            target,
            label.astype(np.int8),
            np.bincount(owner, labels == 1) / np.maximum(np.bincount(owner, labels >= 0), 1),
            shared_ids,
        )
