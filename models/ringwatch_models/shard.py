"""A block of target nodes with all that their scores depend on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numba import njit

from ringwatch_models.h2fdetector import Adjacency

Array = np.ndarray


@dataclass(frozen=True)
class Shard:
    """Nodes with features, and edges with a relation.

    numbers [nodes, columns] float32, NaN where missing; categories [nodes, columns] int64;
    offsets and senders as in `Adjacency`; labels [nodes] int8, -1 where unknown or not for this use;
    targets index the nodes to train on or to score, and weights say how many rows each stands for.
    The last `private` columns are for a target's own score only, and are never sent along an edge.
    """

    numbers: Array
    categories: Array
    offsets: Array
    senders: Array
    relations: int
    labels: Array
    targets: Array
    weights: Array
    private: int = 0

    def neighbourhood(
        self, targets: Array, layers: int, fan_outs: Sequence[int] = (), turn: int = 0
    ) -> tuple[Array, list[Adjacency]]:
        """The nodes within `layers` hops of distinct targets, nearest first, and each layer's adjacency.

        With a fan-out for each hop, a longer list of senders gives that many, from a place that `turn` picks.
        """
        most = np.array(fan_outs or [len(self.senders)] * layers)
        nodes, sizes, offsets, senders = _expand(
            self.offsets, self.senders, self.relations, targets, most, turn, self._places
        )
        hops = []
        for hop in reversed(range(layers)):
            rows = torch.from_numpy(offsets[: sizes[hop] * self.relations + 1])
            hops.append(
                Adjacency(rows, torch.from_numpy(senders[: rows[-1]]), self.relations, sizes[hop + 1])
            )
        return nodes, hops

    def around_targets(self, layers: int) -> tuple[Self, Array]:
        """Only what the targets' scores depend on, targets first; and what its senders were called here."""
        nodes, (edges, *_) = self.neighbourhood(self.targets, layers)
        offsets = np.pad(
            edges.offsets.numpy(), (0, (len(nodes) - edges.n_receivers) * self.relations), "edge"
        )
        return self._of(nodes, offsets, edges.senders.numpy()), nodes

    def _of(self, nodes: Array, offsets: Array, senders: Array) -> Self:
        return replace(
            self,
            numbers=self.numbers[nodes],
            categories=self.categories[nodes],
            offsets=offsets,
            senders=senders,
            labels=self.labels[nodes],
            targets=np.arange(len(self.targets)),
        )

    def _edges(self, starts: Array, counts: Array) -> tuple[Array, Array]:
        """Offsets and senders of these runs of senders."""
        offsets = np.concatenate([[0], counts.cumsum()])
        return offsets, self.senders[np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])]

    def with_relations(self, chosen: Sequence[int]) -> Self:
        """Only these relations, in this order; -1 is one with no edges."""
        if list(chosen) == list(range(self.relations)):
            return self
        counts = np.diff(self.offsets).reshape(-1, self.relations)[:, chosen] * (np.array(chosen) >= 0)
        starts = self.offsets[:-1].reshape(-1, self.relations)[:, chosen]
        offsets, senders = self._edges(starts.ravel(), counts.ravel())
        return replace(self, offsets=offsets, senders=senders, relations=len(chosen))

    @cached_property
    def _places(self) -> Array:
        # Reused between batches, so that a batch costs its own size and not the shard's.
        return np.full(len(self.numbers), -1, np.int32)


@dataclass(frozen=True)
class Star(Shard):
    """Nodes whose senders are not among them. Of each sender it has the `states` that enter the layers."""

    states: tuple[Array, ...] = ()

    def around_targets(self, layers: int) -> tuple[Self, Array]:
        rows = (self.targets[:, None] * self.relations + np.arange(self.relations)).ravel()
        offsets, sent = self._edges(self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows])
        heard, senders = np.unique(sent, return_inverse=True)
        near = self._of(self.targets, offsets, senders.astype(np.int32))
        return replace(near, states=tuple(state[heard] for state in self.states)), heard


@njit(cache=True)
def _expand(
    offsets: Array, senders: Array, relations: int, targets: Array, fan_outs: Array, turn: int, places: Array
) -> tuple[Array, list[int], Array, Array]:
    nodes = np.empty(len(places), np.int64)
    nodes[: len(targets)] = targets
    places[targets] = np.arange(len(targets))
    # Only the pages that are written to are ever allocated.
    local_offsets, local_senders = np.empty(len(offsets), np.int64), np.empty(len(senders), np.int32)
    local_offsets[0], sizes, found, rows, edges = 0, [len(targets)], len(targets), 0, 0
    for fan_out in fan_outs:
        for node in nodes[rows // relations : found]:
            for row in range(node * relations, (node + 1) * relations):
                first, count = offsets[row], offsets[row + 1] - offsets[row]
                at = (turn + row) % count if count > fan_out else 0
                for _ in range(min(count, fan_out)):
                    sender, at = senders[first + at], at + 1 if at + 1 < count else 0
                    if places[sender] < 0:
                        places[sender], nodes[found] = found, sender
                        found += 1
                    local_senders[edges] = places[sender]
                    edges += 1
                rows += 1
                local_offsets[rows] = edges
        sizes.append(found)
    places[nodes[:found]] = -1
    return nodes[:found], sizes, local_offsets[: rows + 1], local_senders[:edges]
