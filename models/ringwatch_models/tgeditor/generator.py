import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gumbel_softmax, softplus

from ringwatch_models.tgeditor.evidence import FEATURES
from ringwatch_models.tgeditor.party_graph import PartyGraph
from ringwatch_models.tgeditor.step_encoder import STEP_WIDTH, VERTEX_WIDTH, StepEncoder
from ringwatch_models.tgeditor.walks import Steps, Walks, next_steps

HIDDEN = 100
NOISE = 16
SCORER_WIDTH = 32
RESOLUTIONS = 6
LONGEST_GAP = 1.3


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

    def states(self, steps: Steps) -> Tensor:
        """Run along given walks: [walks, steps, HIDDEN], the state after each step."""
        return self.lstm(self.encode(steps.taken()), self._initial(steps))[0]

    def vertex_logits(self, states: Tensor, gaps: Tensor, vertices: Tensor, features: Tensor) -> Tensor:
        query = self.query(torch.cat([states, gaps.unsqueeze(-1)], -1)).unsqueeze(-2)
        context, wanted = query.split([SCORER_WIDTH, VERTEX_WIDTH], -1)
        structure = self.score((self.describe(features) + context).relu()).squeeze(-1)
        return structure + (wanted * self.encode.embed(vertices)).sum(-1)

    def sample_gaps(self, states: Tensor) -> Tensor:
        logits, means, scales = self._gap_mixture(states)
        draws = means + scales * torch.randn_like(means)
        return (gumbel_softmax(logits, hard=True) * draws).sum(-1).clamp(0, LONGEST_GAP)

    def likelihood_loss(self, real: Steps) -> Tensor:
        """Mean negative log-likelihood of each real gap and vertex after a walk's first step."""
        states, following = self.states(real)[:, :-1], real.at(slice(None), slice(1, None))
        logits, means, scales = self._gap_mixture(states)
        density = -0.5 * ((following.gaps.unsqueeze(2) - means) / scales) ** 2 - scales.log()
        of_gap = (logits.log_softmax(2) + density).logsumexp(2)
        candidates = self.vertex_logits(states, following.gaps, following.vertices, following.features)
        return -((of_gap + candidates.log_softmax(2)[..., 0]) * following.mask).sum() / following.mask.sum()

    def generate(self, graph: PartyGraph, like: Walks, real: Steps, random: np.random.Generator) -> Steps:
        """New walks with the first steps, lengths and classes of the real ones."""
        steps, memory = [real.at(slice(None), slice(1))], self._initial(real)
        here, times = like.vertices[:, 0].copy(), like.times[:, 0]
        for at in range(1, real.mask.shape[1]):
            # The candidates that were passed over matter only to the gradient of the choice.
            latest = steps[-1] if steps[-1].choice.requires_grad else steps[-1].taken()
            states, memory = self.lstm(self.encode(latest), memory)
            gaps = self.sample_gaps(states[:, 0])
            times, _, vertices, features = next_steps(graph, here, times, gaps, random)
            choice = gumbel_softmax(self.vertex_logits(states[:, 0], gaps, vertices, features), hard=True)
            here = vertices.gather(1, choice.argmax(1, keepdim=True)).squeeze(1).cpu().numpy()
            parts = (vertices, features, choice, gaps, real.mask[:, at], real.labels[:, at])
            steps.append(Steps(*(part.unsqueeze(1) for part in parts)))
        return Steps.joined(steps)

    def _initial(self, steps: Steps) -> tuple[Tensor, Tensor]:
        labels = steps.labels[:, 0]
        noise = torch.randn(len(labels), NOISE, device=labels.device)
        hidden, cell = self.start(torch.cat([noise, labels], 1)).tanh().unsqueeze(0).chunk(2, 2)
        return hidden.contiguous(), cell.contiguous()

    def _gap_mixture(self, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, shifts, scales = self.decode_time(states).chunk(3, -1)
        return logits, self.centres + 0.2 * shifts, 0.01 + 0.1 * softplus(scales)
