import torch
from torch import Tensor, nn

from ringwatch_models.tgeditor.evidence import FEATURES
from ringwatch_models.tgeditor.walks import Steps

BUCKETS = 8191
VERTEX_WIDTH = 16
STEP_WIDTH = VERTEX_WIDTH + FEATURES + 3


class StepEncoder(nn.Module):
    """A step as one vector: its vertex, its features, its gap and the walk's class.

    A vertex is the sum of two rows of a fixed table (its quotient and remainder), so neither the
    parameters nor an optimiser's step grow with the graph.
    """

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(2 * BUCKETS, VERTEX_WIDTH)
        nn.init.normal_(self.table.weight, std=0.02)

    def embed(self, vertices: Tensor) -> Tensor:
        return (self.table(vertices % BUCKETS) + self.table(BUCKETS + vertices // BUCKETS % BUCKETS)).tanh()

    def forward(self, steps: Steps) -> Tensor:
        """[walks, steps, STEP_WIDTH]"""
        candidates = torch.cat([self.embed(steps.vertices), steps.features], 3)
        chosen = (steps.choice.unsqueeze(3) * candidates).sum(2)
        return torch.cat([chosen, steps.gaps.unsqueeze(2), steps.labels], 2)
