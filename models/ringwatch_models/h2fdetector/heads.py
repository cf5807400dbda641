"""From a node's own features and what the layers made of it, to its logits.

Features are ranks in [0, 1]. They are spread over piecewise-linear bins, with one more below for `MISSING`,
which lets a network place sharp thresholds as a tree does.
"""

import torch
from torch import Tensor, nn

MISSING = -1 / 16
ROWS_THAT_FIT_THE_CACHE = 512

BINS, CHANNELS, WIDTH, DEPTH = 12, 2, 64, 3
FEATURE_DROPOUT = 0.2
# The share of nodes that train without their neighbours, so that the head also stands on its own.
NEIGHBOURHOOD_DROPOUT = 0.3
WIDE_BINS, WIDE = 16, 128


def _binned(x: Tensor, bins: int) -> Tensor:
    """[...] to [..., bins + 1]."""
    centres = torch.arange(-0.5, bins, dtype=x.dtype, device=x.device)
    return (x.unsqueeze(-1) * bins - centres).clamp_(-0.5, 0.5)


def _in_parts(rows: Tensor) -> tuple[Tensor, ...]:
    return rows.split(ROWS_THAT_FIT_THE_CACHE) if rows.is_cpu else (rows,)


def dropout_mask(like: Tensor, rate: float, training: bool) -> Tensor | float:
    """To multiply by. Its shape decides what is dropped together."""
    return (torch.rand_like(like) >= rate) / (1 - rate) if training else 1.0


class EnsembleHead(nn.Module):
    """Many MLPs for the weights of one: members differ in a scale on each input and in their last layer.

    Each feature first becomes a few curves, which start as straight lines and bend only as far as the data
    asks. Only a quarter of the members read the layers before the last: direct neighbours are often near
    copies of the node, and members that all lean on them overfit together.

    Shapes: x [nodes, features]; heard, one [nodes, width] for each layer; embedded [nodes, categories];
    result [nodes, members].
    """

    reads: Tensor

    def __init__(
        self, features: int, widths: list[int], categories: int, members: int, dropout: float
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.slopes = nn.Parameter(torch.randn(features, 1, CHANNELS) * 2 / BINS)
        self.bends = nn.Parameter(torch.zeros(features, BINS + 1, CHANNELS))
        self.levels = nn.Parameter(torch.randn(features, 1, CHANNELS) * 0.3)
        by_feature = torch.randn(members, features).repeat_interleave(CHANNELS, 1)
        others = torch.randn(members, sum(widths) + categories)
        self.scales = nn.Parameter(torch.cat([others, by_feature], 1))
        self.register_buffer("reads", torch.ones_like(self.scales), persistent=False)
        self.reads[max(members // 4, 1) :, : sum(widths[:-1])] = 0
        self.first = nn.Linear(self.scales.shape[1], WIDTH)
        self.hidden = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(DEPTH - 1))
        self.last = nn.Parameter(torch.randn(members, WIDTH) / (2 * WIDTH**0.5))
        self.bias = nn.Parameter(torch.zeros(members))

    def forward(self, x: Tensor, heard: list[Tensor], embedded: Tensor) -> Tensor:
        h = torch.cat(heard, 1) * dropout_mask(x[:, :1], NEIGHBOURHOOD_DROPOUT, self.training)
        # Scaling the weights costs less than scaling every row for every member.
        first = ((self.scales * self.reads).unsqueeze(1) * self.first.weight).flatten(0, 1)
        parts = zip(*map(_in_parts, (x, h, embedded)), strict=True)
        return torch.cat([self._logits(first, *part) for part in parts])

    def _logits(self, first: Tensor, x: Tensor, h: Tensor, embedded: Tensor) -> Tensor:
        curves = torch.baddbmm(self.levels, _binned(x.T.contiguous(), BINS), self.slopes + self.bends)
        curves = curves * dropout_mask(curves[..., :1], FEATURE_DROPOUT, self.training)
        inputs = torch.cat([h, embedded, curves.transpose(0, 1).flatten(1)], 1)
        hidden = self.dropout(((inputs @ first.T).unflatten(1, self.last.shape) + self.first.bias).relu_())
        for layer in self.hidden:
            hidden = layer(hidden).relu_()
        return (hidden * self.last).sum(2) + self.bias


class WideHead(nn.Module):
    """The head of models stored in format 1: one MLP over every bin of every feature."""

    def __init__(self, features: int, other_channels: int) -> None:
        super().__init__()
        self.own = nn.Sequential(nn.Linear(features * (WIDE_BINS + 1), WIDE), nn.LayerNorm(WIDE), nn.ReLU())
        self.joined, self.last = nn.Linear(WIDE + other_channels, WIDE), nn.Linear(WIDE, 1)

    def forward(self, x: Tensor, heard: list[Tensor], embedded: Tensor) -> Tensor:
        own = torch.cat([self.own(_binned(part, WIDE_BINS).flatten(1)) for part in _in_parts(x)])
        return self.last(self.joined(torch.cat([heard[-1], own, embedded], 1)).relu())
