"""Whether a model may become champion by itself, judged by its own held-out figures."""

from collections.abc import Mapping
from typing import Any

from ringwatch_models.metrics import roc_auc_floor

LEAST_ROC_AUC = 0.55
LEAST_SHARE_OF_AP = 2 / 3
# Validation rows chose the epoch and the stack, so they flatter a model and more is asked of them.
CONFIDENCE = {"test": 0.95, "validation": 0.99}

# The content of a model's metrics.json.
Metrics = dict[str, Any]


def doubts(challenger: Metrics, champions: Mapping[str, Metrics], compared: bool) -> list[str]:
    """Why a person should decide. `champions` are those whose level it must keep, the present one last.

    Its comparison with the champion on the same rows is no guard alone: broken labels make both look bad.
    """
    found = [_near_chance(challenger)]
    if champions:
        # The best of them too, or a series of small steps down would never be stopped.
        best = max(champions, key=lambda version: _held_out(champions[version])[1][0])
        below = (_far_below(challenger, name, champions[name], compared) for name in ([*champions][-1], best))
        found.append(next(filter(None, below), None))
    return list(filter(None, found))


def _near_chance(metrics: Metrics) -> str | None:
    figures = metrics[metrics["reported_on"]]
    auc, frauds = figures["roc_auc"], figures["frauds"]
    floor = roc_auc_floor(auc, frauds, figures["rows"] - frauds, CONFIDENCE[metrics["reported_on"]])
    ap, (least_ap, _), base_rate = _held_out(metrics)
    if floor < LEAST_ROC_AUC:
        evidence = f"ROC AUC {auc:.3f} may be as low as {floor:.3f}, and {LEAST_ROC_AUC} is required"
    elif least_ap <= base_rate:
        evidence = f"AP {ap:.3f} may be as low as {least_ap:.3f}, and chance gives {base_rate:.3f}"
    else:
        return None
    counted = f"{frauds:,} {metrics['reported_on']} fraud{'s' * (frauds != 1)}"
    return f"not clearly better than chance (on {counted}, {evidence})"


def _far_below(challenger: Metrics, version: str, champion: Metrics, compared: bool) -> str | None:
    ap, (_, most), base_rate = _held_out(challenger)
    their_ap, _, their_base_rate = _held_out(champion)
    level = _above_chance(their_ap, their_base_rate)
    if _above_chance(ap, base_rate) >= LEAST_SHARE_OF_AP * level:
        return None
    # A fall may be luck with a few frauds, but only a direct comparison earns the benefit of that doubt.
    if compared and _above_chance(most, base_rate) >= level:
        return None
    return (
        f"far below model {version} (AP {ap:.3f} at a base rate of {base_rate:.4f}, where that had "
        f"{their_ap:.3f} at {their_base_rate:.4f} on its own held-out rows)"
    )


def _held_out(metrics: Metrics) -> tuple[float, list[float], float]:
    figures = metrics[metrics["reported_on"]]
    return figures["average_precision"], figures["average_precision_interval"], figures["base_rate"]


def _above_chance(ap: float, base_rate: float) -> float:
    """0 for chance and 1 for a perfect ranking, so that more frauds do not pass for a better model."""
    return (ap - base_rate) / (1 - base_rate)
