from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from ringwatch_models.h2fdetector.adjacency import Adjacency
from ringwatch_models.h2fdetector.categories import Categories
from ringwatch_models.h2fdetector.conv import Connections, H2FConv
from ringwatch_models.h2fdetector.heads import EnsembleHead, WideHead, dropout_mask
from ringwatch_models.settings import Architecture

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

COLUMN_DROPOUT = 0.3
# With fewer, no other column can stand in for a dropped one, and the layers fail to learn from it.
FEWEST_COLUMNS_TO_DROP = 32


class LayerTrace(NamedTuple):
    adjacency: Adjacency
    connections: Connections | None
    embeddings: Tensor


class Detection(NamedTuple):
    """Each ensemble member's fraud logits [nodes, members], and what the auxiliary losses need."""

    member_logits: Tensor
    layers: list[LayerTrace]

    @property
    def logits(self) -> Tensor:
        return self.member_logits.mean(1)


class H2FDetector(nn.Module):
    """Stacked `H2FConv` layers that give each node a fraud logit.

    The default architecture is the published one. `vocabularies` holds the number of codes in each
    categorical column. The last `private` of the `in_channels` reach only the head, if there is one.

    Call it with a `HeteroData` of one node type, or with x [nodes, in_channels] and an `edge_index_dict`.
    Edge types are taken in sorted order; categorical codes [nodes, columns] go in `categories`.
    """

    def __init__(
        self,
        in_channels: int,
        relations: int,
        architecture: Architecture | None = None,
        vocabularies: Sequence[int] = (),
        private: int = 0,
    ) -> None:
        super().__init__()
        self.architecture = arch = architecture or Architecture()
        self.relations, self.shared = relations, in_channels - private
        self.dropout = nn.Dropout(arch.dropout)
        self.categories = Categories(vocabularies)
        width, hidden = self.shared + self.categories.width, arch.heads * arch.head_width
        if arch.own_path:
            self.enter = nn.Linear(width, hidden)
            self.norms = nn.ModuleList(nn.LayerNorm(hidden) for _ in range(arch.layers))
            width = hidden
        self.convs = nn.ModuleList()
        for layer in range(arch.layers):
            concat = arch.own_path or layer < arch.layers - 1
            conv = H2FConv(
                width,
                arch.head_width,
                relations,
                arch.heads,
                concat,
                arch.soft_sign,
                arch.shared_transform,
                arch.signed,
            )
            self.convs.append(conv)
            width = conv.out_channels
        self.classify: nn.Module
        if not arch.own_path:
            self.classify = nn.Linear(width, 1)
        elif arch.members:
            widths = [width] * arch.layers
            self.classify = EnsembleHead(
                in_channels, widths, self.categories.width, arch.members, arch.dropout
            )
        else:
            self.classify = WideHead(in_channels, width + self.categories.width)

    def forward(
        self,
        x: "Tensor | HeteroData",
        edge_index_dict: Mapping[tuple[str, str, str], Tensor] | None = None,
        categories: Tensor | None = None,
    ) -> Detection:
        if not isinstance(x, Tensor):
            (nodes,) = x.node_stores
            x, edge_index_dict, categories = nodes.x, x.edge_index_dict, nodes.get("categories")
        if edge_index_dict is None or len(edge_index_dict) != self.relations:
            raise ValueError(f"this detector takes {self.relations} edge types")
        adjacency = Adjacency.from_edges([edge_index_dict[kind] for kind in sorted(edge_index_dict)], len(x))
        return self.detect(x, [adjacency] * len(self.convs), categories)

    def detect(
        self,
        x: Tensor,
        hops: Sequence[Adjacency],
        categories: Tensor | None = None,
        states: Sequence[Tensor] = (),
    ) -> Detection:
        """Run on one prepared adjacency per layer. The logits are for the last one's receivers."""
        embedded = self.categories(categories, like=x)
        h, layers = self.embed(x, hops, embedded, states)
        if not self.architecture.own_path:
            return Detection(self.classify(h), layers)
        heard = [layer.embeddings[: len(h)] for layer in layers]
        return Detection(self.classify(x[: len(h)], heard, embedded[: len(h)]), layers)

    def embed(
        self, x: Tensor, hops: Sequence[Adjacency], embedded: Tensor, states: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[LayerTrace]]:
        """The nodes' state after as many layers as there are hops.

        Further senders may be given by their `states` before each layer. They count on from the nodes.
        """
        arch, shared = self.architecture, x[:, : self.shared]
        h = self._enter(shared, embedded) if arch.own_path else torch.cat([shared, embedded], 1)
        layers = []
        for depth, adjacency in enumerate(hops):
            out, connections = self.convs[depth](torch.cat([h, states[depth]]) if states else h, adjacency)
            if arch.own_path:
                out = self.dropout(out.relu())
                out = self.norms[depth](h[: len(out)] + out if arch.residual else out)
            layers.append(LayerTrace(adjacency, connections, out))
            h = out if arch.own_path or depth == arch.layers - 1 else self.dropout(out.relu())
        return h, layers

    def _enter(self, x: Tensor, embedded: Tensor) -> Tensor:
        """`enter` on the centred ranks and the embeddings. It is all done to the weights, as x is large."""
        on_x, on_embedded = self.enter.weight.split([self.shared, embedded.shape[1]], 1)
        on_x = on_x * dropout_mask(
            on_x[:1], COLUMN_DROPOUT, self.training and self.shared >= FEWEST_COLUMNS_TO_DROP
        )
        return (
            torch.addmm(self.enter.bias - on_x.sum(1) / 2, x, on_x.T).addmm_(embedded, on_embedded.T).relu_()
        )
