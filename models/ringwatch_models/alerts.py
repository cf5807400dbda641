"""Turn an alert policy into a threshold, and say what the alerts catch."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import precision_recall_curve

from ringwatch_models.errors import DataError
from ringwatch_models.settings import AlertSettings

Array = np.ndarray


class Cases(NamedTuple):
    """Of each scored row: a number that it shares with its source's other rows of that day, its amount, and
    whether that source was already known to be compromised."""

    source_days: Array
    amounts: Array
    compromised: Array


def may_alert(scores: Array, cases: Cases, policy: AlertSettings) -> Array:
    """A row is an alert when this holds and its score is at or above the threshold."""
    allowed = ~(cases.compromised & policy.skip_compromised)
    if policy.once_per_source:
        ranked = np.flatnonzero(allowed)[np.argsort(-scores[allowed], kind="stable")]
        allowed = np.zeros_like(allowed)
        allowed[ranked[np.unique(cases.source_days[ranked], return_index=True)[1]]] = True
    return allowed


def choose_threshold(scores: Array, labels: Array, days: float, policy: AlertSettings) -> float:
    """Choose on `days` of validation rows. Unlabelled rows (-1) use up a budget like any other."""
    if not (labels == 1).any():
        raise DataError(
            "The alert policy leaves no fraud of the validation window; turn alerts.skip_compromised off."
        )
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


def caught(alerts: Array, labels: Array, cases: Cases) -> dict[str, float | None]:
    """Over labelled rows. A source counts once a day, as a fraud if any of its rows that day is one."""
    frauds, raised = labels == 1, alerts & (labels >= 0)
    defrauded, alerted = (np.unique(cases.source_days[rows]) for rows in (frauds, raised))
    right, losses = len(np.intersect1d(defrauded, alerted)), np.abs(np.nan_to_num(cases.amounts)) * frauds
    return {
        "source_precision": right / max(len(alerted), 1),
        "source_recall": right / len(defrauded),
        "amount_recall": float(losses[alerts].sum() / losses.sum()) if losses.any() else None,
        "compromised_share": float(cases.compromised[frauds].mean()),
    }
