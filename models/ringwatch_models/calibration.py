from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from ringwatch_models.shard import Array

LEAST_SLOPE = 1e-3


@dataclass(frozen=True)
class Calibration:
    """Platt scaling. It is strictly increasing, so it keeps the ranking."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, logits: Array, labels: Array) -> "Calibration":
        centre, spread = logits.mean(), logits.std() or 1.0
        # The ridge penalty keeps the slope finite when validation happens to be separable.
        fitted = LogisticRegression(C=10).fit(((logits - centre) / spread)[:, None], labels)
        slope, intercept = fitted.coef_[0, 0], fitted.intercept_[0]
        if slope < LEAST_SLOPE:
            slope, intercept = LEAST_SLOPE, np.log(labels.mean() / (1 - labels.mean()))
        return cls(float(slope / spread), float(intercept - slope * centre / spread))

    def probabilities(self, logits: Array) -> Array:
        return np.exp(-np.logaddexp(0, -(self.slope * logits + self.intercept)))
