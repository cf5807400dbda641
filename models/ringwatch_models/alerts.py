"""Turn an alert policy into a threshold. A row is an alert when its score is at or above it."""

import numpy as np
from sklearn.metrics import precision_recall_curve

from ringwatch_models.errors import DataError
from ringwatch_models.settings import AlertSettings
from ringwatch_models.shard import Array


def choose_threshold(scores: Array, labels: Array, days: float, policy: AlertSettings) -> float:
    """Choose on `days` of validation rows. Unlabelled rows (-1) use up a budget like any other."""
    if policy.budget is not None:
        alerts = int(np.clip(round(policy.budget * days), 1, len(scores)))
        return float(np.partition(scores, -alerts)[-alerts])
    precision, recall, thresholds = precision_recall_curve(labels[labels >= 0], scores[labels >= 0])
    precision, recall = precision[:-1], recall[:-1]
    if policy.precision is None:
        return float(thresholds[np.argmax(precision * recall / np.maximum(precision + recall, 1e-12))])
    if precision.max() < policy.precision:
        raise DataError(
            f"alerts.precision is {policy.precision}, but the best precision on validation is "
            f"{precision.max():.3f}. Lower it, or set alerts.budget."
        )
    return float(thresholds[precision >= policy.precision].min())
