from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ringwatch_models.runtime import HOST, to_device
from ringwatch_models.tgeditor.candidates import CANDIDATES
from ringwatch_models.tgeditor.evidence import FEATURES, NO_EDGE
from ringwatch_models.tgeditor.party_graph import PartyGraph
from ringwatch_models.tgeditor.step_encoder import STEP_WIDTH, VERTEX_WIDTH, StepEncoder
from ringwatch_models.tgeditor.walks import Steps, Walks, next_steps, real_steps

HIDDEN = 100
NOISE = 16
SCORER_WIDTH = 32
RESOLUTIONS = 6
LONGEST_GAP = 1.3


class Noise(NamedTuple):
    """All that is random in the generator: for each walk's start, and for each step after its first."""

    start: Tensor
    component: Tensor
    gap: Tensor
    vertex: Tensor

    @classmethod
    def draw(cls, walks: int, steps: int, device: torch.device) -> "Noise":
        def gumbel(width: int) -> Tensor:
            return -torch.empty(walks, steps, width, device=device).exponential_().log()

        start, gap = (torch.randn(walks, *rest, device=device) for rest in ([NOISE], [steps, RESOLUTIONS]))
        return cls(start, gumbel(RESOLUTIONS), gap, gumbel(CANDIDATES))

    def of_first(self, walks: int, device: torch.device) -> "Noise":
        return Noise(*(to_device(part[:walks], device) for part in self))


class Generator(nn.Module):
    """M2: noise and a class start an LSTM; each state decodes a gap, then a vertex at that time.

    The gap is a mixture of Gaussians over log seconds, so one component can model seconds and another
    months. The vertex is a softmax over the step's candidates.
    """

    centres: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encode = StepEncoder()
        self.start = nn.Linear(NOISE + 2, 2 * HIDDEN)
        self.lstm = nn.LSTM(STEP_WIDTH, HIDDEN, batch_first=True)
        self.decode_time = nn.Linear(HIDDEN, 3 * RESOLUTIONS)
        self.register_buffer("centres", torch.linspace(0, 1, RESOLUTIONS))
        self.query = nn.Linear(HIDDEN + 1, SCORER_WIDTH + VERTEX_WIDTH)
        self.describe = nn.Linear(FEATURES, SCORER_WIDTH)
        self.score = nn.Linear(SCORER_WIDTH, 1)

    def states(self, steps: Steps, noise: Noise | None = None) -> Tensor:
        """Run along given walks: [walks, steps, HIDDEN], the state after each step."""
        return self.lstm(self.encode(steps.taken()), self._initial(steps, noise))[0]

    def vertex_logits(self, states: Tensor, gaps: Tensor, vertices: Tensor, features: Tensor) -> Tensor:
        query = self.query(torch.cat([states, gaps.unsqueeze(-1)], -1)).unsqueeze(-2)
        context, wanted = query.split([SCORER_WIDTH, VERTEX_WIDTH], -1)
        structure = self.score((self.describe(features) + context).relu()).squeeze(-1)
        return structure + (wanted * self.encode.embed(vertices)).sum(-1)

    def sample_gaps(self, states: Tensor, noise: Noise, step: int | slice) -> Tensor:
        logits, means, scales = self._gap_mixture(states)
        draws = means + scales * noise.gap[:, step]
        return (_choose(logits + noise.component[:, step]) * draws).sum(-1).clamp(0, LONGEST_GAP)

    def likelihood_loss(self, real: Steps) -> Tensor:
        """Mean negative log-likelihood of each real gap and vertex after a walk's first step."""
        states, following = self.states(real)[:, :-1], real.at(slice(None), slice(1, None))
        logits, means, scales = self._gap_mixture(states)
        density = -0.5 * ((following.gaps.unsqueeze(2) - means) / scales) ** 2 - scales.log()
        of_gap = (logits.log_softmax(2) + density).logsumexp(2)
        candidates = self.vertex_logits(states, following.gaps, following.vertices, following.features)
        return -((of_gap + candidates.log_softmax(2)[..., 0]) * following.mask).sum() / following.mask.sum()

    @torch.no_grad()
    def generate(self, graph: PartyGraph, like: Walks, noise: Noise, random: np.random.Generator) -> Steps:
        """New walks with the first steps, lengths and classes of these. Only on the host, with the graph."""
        steps = [first := real_steps(graph, like.first_steps(), random, HOST)]
        here, times, memory = like.vertices[:, 0].copy(), like.times[:, 0], self._initial(first, noise)
        for at, mask in enumerate(torch.from_numpy(like.edges != NO_EDGE).T[1:]):
            states, memory = self.lstm(self.encode(steps[-1].taken()), memory)
            gaps = self.sample_gaps(states[:, 0], noise, at)
            times, _, vertices, features = next_steps(graph, here, times, gaps, random)
            choice = _choose(self.vertex_logits(states[:, 0], gaps, vertices, features) + noise.vertex[:, at])
            here = vertices.gather(1, choice.argmax(1, keepdim=True)).squeeze(1).numpy()
            parts = (vertices, features, choice, gaps, mask, first.labels[:, 0])
            steps.append(Steps(*(part.unsqueeze(1) for part in parts)))
        return Steps.joined(steps)

    def retrace(self, generated: Steps, noise: Noise) -> Steps:
        """The same walks, with a gradient through each gap and choice. It needs no graph, and one pass."""
        states, later = self.states(generated, noise)[:, :-1], generated.at(slice(None), slice(1, None))
        gaps = _through(later.gaps, self.sample_gaps(states, noise, slice(None)))
        logits = self.vertex_logits(states, gaps, later.vertices, later.features) + noise.vertex
        later = later._replace(gaps=gaps, choice=_through(later.choice, logits.softmax(2)))
        return Steps.joined([generated.at(slice(None), slice(1)), later])

    def _initial(self, steps: Steps, noise: Noise | None) -> tuple[Tensor, Tensor]:
        labels = steps.labels[:, 0]
        start = noise.start if noise else torch.randn(len(labels), NOISE, device=labels.device)
        hidden, cell = self.start(torch.cat([start, labels], 1)).tanh().unsqueeze(0).chunk(2, 2)
        return hidden.contiguous(), cell.contiguous()

    def _gap_mixture(self, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, shifts, scales = self.decode_time(states).chunk(3, -1)
        return logits, self.centres + 0.2 * shifts, 0.01 + 0.1 * softplus(scales)


def _choose(noisy_logits: Tensor) -> Tensor:
    """Gumbel-softmax: one-hot, with the gradient of the softmax."""
    hard = torch.zeros_like(noisy_logits).scatter_(-1, noisy_logits.argmax(-1, keepdim=True), 1)
    return _through(hard, noisy_logits.softmax(-1))


def _through(value: Tensor, gradient_of: Tensor) -> Tensor:
    return value + (gradient_of - gradient_of.detach())
