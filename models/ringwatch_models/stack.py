"""Which of the two models is shipped, or which mix of them."""

from dataclasses import dataclass

import numpy as np

from ringwatch_models.calibration import Calibration
from ringwatch_models.metrics import resampled_ap
from ringwatch_models.shard import Array

# The trees' share. The first stands unless another beats it in this part of the resamples: averaging
# seldom hurts, and the best of five on the rows that also stopped training is often just the luckiest.
CONFIDENCE = 0.8
SHARES = {"auto": (0.5, 0.25, 0.75, 0.0, 1.0), "never": (0.0,), "trees": (1.0,)}


@dataclass(frozen=True)
class Stack:
    """The weight of each model's logit. A model that is left out is not named."""

    weights: dict[str, float]

    @classmethod
    def choose(cls, logits: dict[str, Array], labels: Array, policy: str) -> "Stack":
        """Mix the calibrated logits in a proportion that their AP on these validation rows supports."""
        slopes = {name: Calibration.fit(values, labels).slope for name, values in logits.items()}

        def mix(share: float) -> "Stack":
            shares = {"detector": 1 - share, "trees": share}
            return cls({name: part * slopes[name] for name, part in shares.items() if part})

        stacks = [mix(share) for share in SHARES[policy]]
        draws = resampled_ap(labels, [stack.logits(logits) for stack in stacks])
        convincing = (draws > draws[0]).mean(axis=1) >= CONFIDENCE
        return stacks[np.argmax(draws.mean(axis=1) * convincing)]

    @property
    def name(self) -> str:
        return " and ".join(self.weights)

    def logits(self, logits: dict[str, Array]) -> Array:
        return np.sum([weight * logits[name] for name, weight in self.weights.items()], axis=0)
