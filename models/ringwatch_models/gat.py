"""The plain form by which H2-FDetector is often approximated in PyG, kept as a comparison."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ringwatch_models.h2fdetector import Adjacency
from ringwatch_models.h2fdetector.categories import Categories
from ringwatch_models.h2fdetector.losses import classification_loss
from ringwatch_models.h2fdetector.model import Detection, LayerTrace
from ringwatch_models.settings import Architecture

PULL_SHARE = 0.5
DISTANCE_WEIGHT = 0.05


class PlainGat(nn.Module):
    """In each layer one `GATConv` per relation, summed. Arguments are those of `H2FDetector`."""

    def __init__(
        self,
        in_channels: int,
        relations: int,
        architecture: Architecture,
        vocabularies: Sequence[int],
        private: int,
    ) -> None:
        from torch_geometric.nn import GATConv  # Takes seconds, which other presets should not pay.

        super().__init__()
        self.architecture, self.relations, self.shared = architecture, relations, in_channels - private
        self.categories, self.dropout = Categories(vocabularies), nn.Dropout(architecture.dropout)
        hidden = architecture.heads * architecture.head_width
        widths = [self.shared + self.categories.width, *[hidden] * (architecture.layers - 1)]
        self.convs = nn.ModuleList(
            GATConv(width, architecture.head_width, architecture.heads)
            for width in widths
            for _ in range(relations)
        )
        self.classify = nn.Linear(hidden, 1)

    def detect(
        self,
        x: Tensor,
        hops: Sequence[Adjacency],
        categories: Tensor | None = None,
        states: Sequence[Tensor] = (),
    ) -> Detection:
        h, layers = self.embed(x, hops, self.categories(categories, like=x), states)
        return Detection(self.classify(h), layers)

    def embed(
        self, x: Tensor, hops: Sequence[Adjacency], embedded: Tensor, states: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[LayerTrace]]:
        h, layers, convs = torch.cat([x[:, : self.shared], embedded], 1), [], iter(self.convs)
        for depth, adjacency in enumerate(hops):
            h = torch.cat([h, states[depth]]) if states else h
            edges = torch.stack([adjacency.senders, adjacency.rows // self.relations]).long()
            ends, relation = (h, h[: adjacency.n_receivers]), adjacency.rows % self.relations
            out = torch.stack(
                [next(convs)(ends, edges[:, relation == at]) for at in range(self.relations)]
            ).sum(0)
            layers.append(LayerTrace(adjacency, None, out))
            h = self.dropout(out.relu())
        return h, layers


def gat_loss(detection: Detection, labels: Tensor, balanced: bool = True) -> Tensor:
    """Cross-entropy, plus a * mean distance along edges + (1 - a) / mean distance of random pairs.

    Distances are in the first layer's output, which both ends of the last layer's edges have.
    """
    loss = classification_loss(detection, labels, balanced)
    embeddings, edges = detection.layers[0].embeddings, detection.layers[-1].adjacency
    if not len(edges.senders):
        return loss

    def mean_distance(first: Tensor, second: Tensor) -> Tensor:
        return torch.pairwise_distance(
            embeddings.index_select(0, first), embeddings.index_select(0, second)
        ).mean()

    along_edges = mean_distance(edges.senders, edges.rows // edges.relations)
    at_random = mean_distance(*torch.randint(len(embeddings), (2, len(embeddings)), device=embeddings.device))
    return loss + DISTANCE_WEIGHT * (PULL_SHARE * along_edges + (1 - PULL_SHARE) / at_random)
