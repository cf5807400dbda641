import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from ringwatch_models.tgeditor.candidates import BUSY_STRANGER, KINDS
from ringwatch_models.tgeditor.step_encoder import STEP_WIDTH, StepEncoder
from ringwatch_models.tgeditor.walks import Steps

HIDDEN = 64
GRADIENT_PENALTY = 10


class Critic(nn.Module):
    """The Wasserstein critic of M2: an LSTM that scores real walks above generated ones."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = StepEncoder()
        # A cell, because the gradient penalty needs second derivatives, which cuDNN's LSTM lacks.
        self.cell = nn.LSTMCell(STEP_WIDTH, HIDDEN)
        self.score = nn.Linear(HIDDEN, 1)

    def forward(self, steps: Steps) -> Tensor:
        return self._read(self.encode(steps), steps.mask)

    def loss(self, real: Steps, generated: Steps) -> Tensor:
        of_real, of_generated = self.encode(real.taken()), self.encode(generated.taken())
        share = torch.rand(len(of_real), 1, 1, device=of_real.device)
        between = of_real.lerp(of_generated, share).detach().requires_grad_()
        (slope,) = torch.autograd.grad(self._read(between, real.mask).sum(), between, create_graph=True)
        penalty = (torch.linalg.vector_norm(slope.flatten(1), dim=1) - 1).square().mean()
        scores = self._read(torch.cat([of_real, of_generated]), real.mask.repeat(2, 1)).view(2, -1).mean(1)
        return scores[1] - scores[0] + GRADIENT_PENALTY * penalty

    def _read(self, encoded: Tensor, mask: Tensor) -> Tensor:
        memory, states = None, []
        for step in encoded.unbind(1):
            memory = self.cell(step, memory)
            states.append(memory[0])
        return (self.score(torch.stack(states, 1)).squeeze(2) * mask).sum(1) / mask.sum(1)


class EditCritic(nn.Module):
    """M3's judge. It learns to spot steps to strangers that were swapped into real walks."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = StepEncoder()
        self.lstm = nn.LSTM(STEP_WIDTH, HIDDEN, batch_first=True)
        self.score = nn.Sequential(nn.Linear(HIDDEN + STEP_WIDTH, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1))

    def forward(self, steps: Steps) -> Tensor:
        """The log-odds [walks, steps] that each step is real, at even prior odds."""
        encoded = self.encode(steps.taken())
        return self.score(torch.cat([self.lstm(encoded)[0], encoded], 2)).squeeze(2)

    def loss(self, real: Steps) -> Tensor:
        swapped = torch.rand_like(real.gaps) < 0.5
        slots = torch.randint_like(swapped, BUSY_STRANGER, KINDS, dtype=torch.long) * swapped
        logits = self(real._replace(choice=one_hot(slots, real.choice.shape[2]).float()))
        losses = binary_cross_entropy_with_logits(logits, (~swapped).float(), reduction="none")
        return (losses * real.mask).sum() / real.mask.sum()
