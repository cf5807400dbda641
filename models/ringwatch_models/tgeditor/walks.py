"""Walks as arrays, and as the tensors that the three networks read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ringwatch_models.runtime import to_device
from ringwatch_models.tgeditor.candidates import CANDIDATES, propose
from ringwatch_models.tgeditor.evidence import FEATURES, GAP_SCALE, NO_EDGE
from ringwatch_models.tgeditor.party_graph import Array, PartyGraph


@dataclass(frozen=True)
class Walks:
    """Each step's edge (-1 after the walk's end), the vertex that it reaches and its time: [walks, steps].

    `labels` [walks] is the class that each was sampled for.
    """

    edges: Array
    vertices: Array
    times: Array
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: Array | slice) -> "Walks":
        return Walks(self.edges[which], self.vertices[which], self.times[which], self.labels[which])

    def sample(self, count: int, random: np.random.Generator) -> "Walks":
        return self[random.integers(len(self), size=count)]

    def first_steps(self) -> "Walks":
        return Walks(self.edges[:, :1], self.vertices[:, :1], self.times[:, :1], self.labels)


class Steps(NamedTuple):
    """Walks whose every step is a weighted choice among candidates.

    vertices and choice [walks, steps, candidates]; features [walks, steps, candidates, FEATURES];
    gaps (scaled log seconds) and mask [walks, steps]; labels [walks, steps, 2], one-hot.
    """

    vertices: Tensor
    features: Tensor
    choice: Tensor
    gaps: Tensor
    mask: Tensor
    labels: Tensor

    @classmethod
    def joined(cls, parts: list["Steps"]) -> "Steps":
        """The same walks' steps, one part after another."""
        return cls(*(torch.cat(columns, 1) for columns in zip(*parts, strict=True)))

    def at(self, *index: Array | slice) -> "Steps":
        """Index walks, or walks and steps."""
        return Steps(*(part[index] for part in self))

    def to(self, device: torch.device) -> "Steps":
        return Steps(*(to_device(part, device) for part in self))

    def taken(self) -> "Steps":
        """Only the chosen candidate of each step."""
        slot = self.choice.argmax(2, keepdim=True)
        return self._replace(
            vertices=self.vertices.gather(2, slot),
            features=self.features.take_along_dim(slot.unsqueeze(3), 2),
            choice=self.choice.gather(2, slot),
        )


def followers(graph: PartyGraph) -> Array:
    """The half-edges that come after another of their vertex."""
    return np.delete(np.arange(len(graph.edge)), graph.offsets[:-1][graph.offsets[:-1] < len(graph.edge)])


def short_walks(graph: PartyGraph, arrivals: Array, departures: Array | None = None) -> Walks:
    """Walks that reach a vertex against one of its half-edges, and perhaps leave along another.

    Unlike sampled walks, they can cover every edge. Their class is fraud if the first edge is.
    """
    halves = np.column_stack([arrivals] if departures is None else [arrivals, departures])
    edges, vertices = graph.edge[halves], graph.other[halves]
    vertices[:, 0] = graph.source[edges[:, 0]] + graph.target[edges[:, 0]] - vertices[:, 0]
    return Walks(edges, vertices, graph.time[halves], (graph.label[edges[:, 0]] == 1).astype(np.int8))


def real_steps(
    graph: PartyGraph,
    walks: Walks,
    random: np.random.Generator,
    device: torch.device,
    candidates: int = CANDIDATES,
) -> Steps:
    """Each real step as the first of its candidates."""
    mask = walks.edges != NO_EDGE
    edges = walks.edges[mask]
    departures = graph.source[edges] + graph.target[edges] - walks.vertices[mask]
    vertices = np.zeros((*mask.shape, candidates), np.int64)
    features = np.zeros((*vertices.shape, FEATURES), np.float32)
    vertices[mask], _, features[mask] = propose(
        graph, departures, walks.times[mask], edges, random, candidates
    )
    choice = np.zeros(vertices.shape, np.float32)
    choice[..., 0] = 1
    seconds = np.diff(walks.times, axis=1, prepend=walks.times[:, :1]) * mask
    gaps = (np.log1p(seconds) / GAP_SCALE).astype(np.float32)
    labels = np.eye(2, dtype=np.float32)[np.broadcast_to(walks.labels[:, None], mask.shape)]
    return Steps(*map(torch.from_numpy, (vertices, features, choice, gaps, mask, labels))).to(device)


def next_steps(
    graph: PartyGraph, vertices: Array, times: Array, gaps: Tensor, random: np.random.Generator
) -> tuple[Array, Array, Tensor, Tensor]:
    """After generated gaps: the new times, and each candidate's direction, vertex and features."""
    times = times + np.expm1(gaps.cpu().double().numpy() * GAP_SCALE)
    others, outgoing, features = propose(graph, vertices, times, np.full(len(times), NO_EDGE), random)
    return times, outgoing, to_device(others, gaps.device), to_device(features, gaps.device)
