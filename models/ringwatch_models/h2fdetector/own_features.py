import torch
from torch import Tensor, nn

BINS = 16
MISSING = -1 / BINS
ROWS_THAT_FIT_THE_CACHE = 512


class OwnFeatures(nn.Module):
    """A node's own features, each spread over piecewise-linear bins and passed through an MLP.

    Bins let the network place sharp thresholds, as a tree does. They cover [0, 1], with one more below
    for `MISSING`, so inputs should be ranks. Shapes: [nodes, in_channels] to [nodes, out_channels].
    """

    centres: Tensor

    def __init__(self, in_channels: int, out_channels: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("centres", torch.arange(-0.5, BINS), persistent=False)
        self.layers = nn.Sequential(
            nn.Linear(in_channels * (BINS + 1), out_channels),
            nn.LayerNorm(out_channels),
            nn.ReLU(),
            nn.Dropout(dropout),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.layers(self._binned(part)) for part in x.split(ROWS_THAT_FIT_THE_CACHE)])

    def _binned(self, x: Tensor) -> Tensor:
        return (x.unsqueeze(-1) * BINS - self.centres).clamp(-0.5, 0.5).flatten(1)
