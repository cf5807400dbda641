import torch
from torch import Tensor, nn

BINS = 16
MISSING = -1 / BINS


class OwnFeatures(nn.Module):
    """A node's own features, each spread over piecewise-linear bins and passed through an MLP.

    Bins let the network place sharp thresholds, as a tree does. They cover [0, 1], with one more below
    for `MISSING`, so inputs should be ranks. Shapes: [nodes, in_channels] to [nodes, out_channels].
    """

    edges: Tensor

    def __init__(self, in_channels: int, out_channels: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("edges", torch.arange(-1.0, BINS), persistent=False)
        self.layers = nn.Sequential(
            nn.Linear(in_channels * (BINS + 1), out_channels),
            nn.LayerNorm(out_channels),
            nn.ReLU(),
            nn.Dropout(dropout),
        )

    def forward(self, x: Tensor) -> Tensor:
        filled = (x.unsqueeze(-1) * BINS - self.edges).clamp(0, 1)
        return self.layers(filled.flatten(1) - 0.5)
