from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numba import njit
from torch import Tensor

from ringwatch_models.runtime import to_device

Array = np.ndarray


@dataclass(frozen=True)
class Adjacency:
    """The edges of every relation as one CSR matrix.

    Row `receiver * relations + relation` lists its senders. The receivers are the first `n_receivers` of
    the `n_nodes` nodes, so a layer can drop the nodes that later layers do not need.
    """

    offsets: Tensor
    senders: Tensor
    relations: int
    n_nodes: int

    @classmethod
    def from_edges(cls, edge_indices: Sequence[Tensor], n_nodes: int) -> "Adjacency":
        """Build from one PyG `edge_index` ([2, edges], senders first) per relation."""
        relations = len(edge_indices)
        for edges in edge_indices:
            if edges.numel() and not (edges.min() >= 0 and edges.max() < n_nodes):
                raise IndexError(f"an edge names a node outside 0..{n_nodes - 1}")
        rows = torch.cat([edges[1].long() * relations + at for at, edges in enumerate(edge_indices)])
        senders = torch.cat([edges[0].int() for edges in edge_indices])
        offsets = rows.new_zeros(n_nodes * relations + 1)
        offsets[1:] = torch.bincount(rows, minlength=n_nodes * relations).cumsum(0)
        return cls(offsets, senders[rows.argsort(stable=True)], relations, n_nodes)

    @property
    def n_receivers(self) -> int:
        return (len(self.offsets) - 1) // self.relations

    @cached_property
    def rows(self) -> Tensor:
        """The row of each edge."""
        return torch.repeat_interleave(self.offsets.diff().int(), output_size=len(self.senders))

    @cached_property
    def transposed(self) -> tuple[Array, Array]:
        """Offsets of the rows `sender * relations + relation`, and the receivers that they list."""
        return _transpose(self.offsets.numpy(), self.senders.numpy(), self.relations, self.n_nodes)

    def to(self, device: torch.device) -> "Adjacency":
        return replace(self, offsets=to_device(self.offsets, device), senders=to_device(self.senders, device))


@njit(cache=True)
def _transpose(offsets: Array, senders: Array, relations: int, n_nodes: int) -> tuple[Array, Array]:
    starts, receivers = np.zeros(n_nodes * relations + 2, np.int64), np.empty_like(senders)
    for placing in (False, True):
        for receiver in range((len(offsets) - 1) // relations):
            for relation in range(relations):
                row = receiver * relations + relation
                for sender in senders[offsets[row] : offsets[row + 1]]:
                    column = sender * relations + relation
                    if placing:
                        receivers[starts[column + 1]] = receiver
                    starts[column + 2 - placing] += 1
        if not placing:
            starts = np.cumsum(starts)
    return starts[:-1], receivers
