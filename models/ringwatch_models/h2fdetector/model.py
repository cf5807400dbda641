from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from ringwatch_models.h2fdetector.adjacency import Adjacency
from ringwatch_models.h2fdetector.conv import Connections, H2FConv
from ringwatch_models.h2fdetector.own_features import OwnFeatures
from ringwatch_models.settings import Architecture

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

OWN_WIDTH = 128
CATEGORY_WIDTH = 8


class LayerTrace(NamedTuple):
    adjacency: Adjacency
    connections: Connections
    embeddings: Tensor


class Detection(NamedTuple):
    """Fraud logits, and what each layer's auxiliary losses need."""

    logits: Tensor
    layers: list[LayerTrace]


class H2FDetector(nn.Module):
    """Stacked `H2FConv` layers that give each node a fraud logit.

    The default architecture is the published one. `own_path` adds residuals, layer norm and a binned path
    for the node's own features. `vocabularies` holds the number of codes in each categorical column.

    Call it with a `HeteroData` of one node type, or with x [nodes, in_channels] and an `edge_index_dict`.
    Edge types are taken in sorted order; categorical codes [nodes, columns] go in `categories`.
    """

    def __init__(
        self,
        in_channels: int,
        relations: int,
        architecture: Architecture | None = None,
        vocabularies: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.architecture = arch = architecture or Architecture()
        self.relations = relations
        self.dropout = nn.Dropout(arch.dropout)
        self.categories = nn.ModuleList(nn.Embedding(size, CATEGORY_WIDTH) for size in vocabularies)
        for parameter in self.categories.parameters():
            nn.init.normal_(parameter, std=0.1)
        embedded = CATEGORY_WIDTH * len(vocabularies)
        width, hidden = in_channels + embedded, arch.heads * arch.head_width
        if arch.own_path:
            self.enter = nn.Linear(width, hidden)
            self.norms = nn.ModuleList(nn.LayerNorm(hidden) for _ in range(arch.layers))
            self.own = OwnFeatures(in_channels, OWN_WIDTH, arch.dropout)
            width = hidden
        self.convs = nn.ModuleList()
        for layer in range(arch.layers):
            concat = arch.own_path or layer < arch.layers - 1
            conv = H2FConv(
                width, arch.head_width, relations, arch.heads, concat, arch.soft_sign, arch.shared_transform
            )
            self.convs.append(conv)
            width = conv.out_channels
        self.classify: nn.Module = nn.Linear(width, 1)
        if arch.own_path:
            joined = nn.Linear(width + OWN_WIDTH + embedded, OWN_WIDTH)
            self.classify = nn.Sequential(joined, nn.ReLU(), self.dropout, nn.Linear(OWN_WIDTH, 1))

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

    def detect(self, x: Tensor, hops: Sequence[Adjacency], categories: Tensor | None = None) -> Detection:
        """Run on one prepared adjacency per layer. The logits are for the last one's receivers."""
        codes = [] if categories is None else categories.unbind(1)
        embedded = [table(column) for table, column in zip(self.categories, codes, strict=True)]
        own_path = self.architecture.own_path
        h = self._enter(x, embedded) if own_path else torch.cat([x, *embedded], 1)
        layers = []
        for depth, (conv, adjacency) in enumerate(zip(self.convs, hops, strict=True)):
            out, connections = conv(h, adjacency)
            if own_path:
                out = self.norms[depth](h[: len(out)] + self.dropout(out.relu()))
            layers.append(LayerTrace(adjacency, connections, out))
            h = out if own_path or depth == len(hops) - 1 else self.dropout(out.relu())
        if own_path:
            h = torch.cat([h, self.own(x[: len(h)]), *(column[: len(h)] for column in embedded)], 1)
        return Detection(self.classify(h).squeeze(1), layers)

    def _enter(self, x: Tensor, embedded: list[Tensor]) -> Tensor:
        """`enter` on x and the embeddings. Joining them first would compute a useless gradient for x."""
        h = nn.functional.linear(x, self.enter.weight[:, : x.shape[1]], self.enter.bias)
        if embedded:
            h = h.addmm(torch.cat(embedded, 1), self.enter.weight[:, x.shape[1] :].T)
        return h.relu_()
