"""Quality of scores against labels of 0 and 1."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri
from sklearn import metrics

Array = np.ndarray

RESAMPLES = 500
RELIABILITY_BINS = 10


def measure(labels: Array, scores: Array, alerts: Array) -> dict[str, Any]:
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(labels, alerts, zero_division=0)
    curve = _reliability(labels, scores)
    return {
        "rows": len(labels),
        "frauds": int(labels.sum()),
        "base_rate": float(labels.mean()),
        "average_precision": float(metrics.average_precision_score(labels, scores)),
        "average_precision_interval": _interval(resampled_ap(labels, [scores])[0]),
        "roc_auc": float(metrics.roc_auc_score(labels, scores)),
        "macro_f1": float(f1.mean()),
        "g_mean": float(np.sqrt(recall.prod())),
        "precision": float(precision[1]),
        "recall": float(recall[1]),
        "alerts": int(alerts.sum()),
        "brier": float(np.mean((scores - labels) ** 2)),
        "expected_calibration_error": (
            sum(part["rows"] * abs(part["score"] - part["fraud_rate"]) for part in curve) / len(labels)
        ),
        "reliability": curve,
    }


def grade(labels: Array, scores: Array, alerts: Array) -> dict[str, Any]:
    """The main figures of a few rows, which may lack a class. Those without a label (-1) are left out."""
    labels, scores, alerts = (column[labels >= 0] for column in (labels, scores, alerts))
    frauds, raised, right = int(labels.sum()), int(alerts.sum()), int(labels[alerts].sum())
    return {
        **{"rows": len(labels), "frauds": frauds, "alerts": raised},
        "average_precision": float(metrics.average_precision_score(labels, scores)) if frauds else None,
        "precision": right / raised if raised else None,
        "recall": right / frauds if frauds else None,
    }


def compare(labels: Array, challenger: Array, champion: Array) -> dict[str, Any]:
    """AP of two models on the same rows, and the paired 95% interval of the challenger's gain."""
    ours, theirs = side_by_side(labels, {"challenger": challenger, "champion": champion}, "champion").values()
    return {
        "rows": len(labels),
        "challenger_ap": ours["average_precision"],
        "champion_ap": theirs["average_precision"],
        "gain_interval": ours["gain_interval"],
    }


def side_by_side(labels: Array, models: dict[str, Array], baseline: str) -> dict[str, dict[str, Any]]:
    """Each model's figures on the same rows, with the paired 95% interval of its gain in AP on `baseline`."""
    resampled = dict(zip(models, resampled_ap(labels, list(models.values())), strict=True))
    return {
        name: {
            "average_precision": float(metrics.average_precision_score(labels, scores)),
            "average_precision_interval": _interval(resampled[name]),
            "roc_auc": float(metrics.roc_auc_score(labels, scores)),
            "gain_interval": _interval(resampled[name] - resampled[baseline]),
        }
        for name, scores in models.items()
    }


def roc_auc_floor(auc: float, frauds: int, genuine: int, confidence: float) -> float:
    """The lower end of a score interval, with Hanley and McNeil's variance made symmetric in the classes.

    Unlike a bootstrap's, it is wide when a handful of frauds all happen to rank well.
    """
    others = (frauds + genuine) / 2 - 1

    def excess(true: float) -> float:
        spread = 1 + others * ((1 - true) / (2 - true) + true / (1 + true))
        deviation = np.sqrt(true * (1 - true) * spread / (frauds * genuine))
        return auc - true - ndtri((1 + confidence) / 2) * deviation

    # At 1 the variance vanishes, which would be a second root.
    return float(brentq(excess, 0, 1 - 1e-12))


def _interval(draws: Array) -> list[float]:
    return np.quantile(draws, [0.025, 0.975]).tolist()


def resampled_ap(labels: Array, models: list[Array]) -> Array:
    """AP [models, resamples] under the Bayesian bootstrap, whose weights never lose the last fraud.

    AP only looks at the frauds' scores, so rows between the same two of them are weighted as one cell and
    a resample costs the number of cells, not of rows.
    """
    levels = []
    for scores in models:
        thresholds = np.unique(-scores[labels == 1])
        levels.append(np.searchsorted(thresholds, -scores))
    cells, sizes = np.unique(np.stack([labels, *levels]), axis=1, return_counts=True)
    random, draws = np.random.default_rng(0), np.empty((len(models), RESAMPLES))
    for resample in range(RESAMPLES):
        weights = random.gamma(sizes)
        for model, level in enumerate(cells[1:]):
            frauds = np.bincount(level, weights * cells[0])
            precision = frauds.cumsum() / np.bincount(level, weights).cumsum()
            draws[model, resample] = frauds @ precision / frauds.sum()
    return draws


def _reliability(labels: Array, scores: Array) -> list[dict[str, float]]:
    bins = np.minimum((scores * RELIABILITY_BINS).astype(int), RELIABILITY_BINS - 1)
    return [
        {"rows": int(at.sum()), "score": float(scores[at].mean()), "fraud_rate": float(labels[at].mean())}
        for at in (bins == index for index in np.unique(bins))
    ]
