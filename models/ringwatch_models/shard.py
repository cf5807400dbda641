"""A block of target nodes with all that their scores depend on."""

from dataclasses import dataclass
from functools import cached_property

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
    """

    numbers: Array
    categories: Array
    offsets: Array
    senders: Array
    relations: int
    labels: Array
    targets: Array
    weights: Array

    def neighbourhood(self, targets: Array, layers: int) -> tuple[Array, list[Adjacency]]:
        """The nodes within `layers` hops of distinct targets, nearest first, and each layer's adjacency."""
        nodes, sizes, offsets, senders = _expand(
            self.offsets, self.senders, self.relations, targets, layers, self._places
        )
        hops = []
        for hop in reversed(range(layers)):
            rows = torch.from_numpy(offsets[: sizes[hop] * self.relations + 1])
            hops.append(
                Adjacency(rows, torch.from_numpy(senders[: rows[-1]]), self.relations, sizes[hop + 1])
            )
        return nodes, hops

    @cached_property
    def _places(self) -> Array:
        # Reused between batches, so that a batch costs its own size and not the shard's.
        return np.full(len(self.numbers), -1, np.int32)


@njit(cache=True)
def _expand(
    offsets: Array, senders: Array, relations: int, targets: Array, layers: int, places: Array
) -> tuple[Array, list[int], Array, Array]:
    nodes = np.empty(len(places), np.int64)
    nodes[: len(targets)] = targets
    places[targets] = np.arange(len(targets))
    sizes, expanded, found, edges = [len(targets)], 0, len(targets), 0
    for _ in range(layers):
        for node in nodes[expanded:found]:
            expanded += 1
            for sender in senders[offsets[node * relations] : offsets[(node + 1) * relations]]:
                edges += 1
                if places[sender] < 0:
                    places[sender], nodes[found] = found, sender
                    found += 1
        sizes.append(found)
    local_offsets = np.zeros(expanded * relations + 1, np.int64)
    local_senders, edges = np.empty(edges, np.int32), 0
    for row in range(expanded * relations):
        original = nodes[row // relations] * relations + row % relations
        for edge in range(offsets[original], offsets[original + 1]):
            local_senders[edges] = places[senders[edge]]
            edges += 1
        local_offsets[row + 1] = edges
    places[nodes[:found]] = -1
    return nodes[:found], sizes, local_offsets, local_senders
