import numpy as np
from sklearn.metrics import average_precision_score

from ringwatch_models.shard import Array

FEWEST_FRAUDS = 10
FEWEST_ROWS_OF_A_VALUE = 5
GIVEAWAY_AP = 0.99


def copies_label(numbers: Array, categories: Array, labels: Array, weights: Array) -> bool:
    """Whether one column, read as a number or as a category, alone separates fraud from genuine rows."""
    if labels.sum() < FEWEST_FRAUDS:
        return False
    _, values, counts = np.unique(categories, return_inverse=True, return_counts=True)
    # Rare values share a group, or any unique column would pass for a copy.
    groups = np.where(counts[values] >= FEWEST_ROWS_OF_A_VALUE, values + 1, 0)
    fraud_rate = np.bincount(groups, labels * weights)[groups] / np.bincount(groups, weights)[groups]
    ranks = np.unique(numbers, return_inverse=True)[1]
    return any(
        average_precision_score(labels, guess, sample_weight=weights) >= GIVEAWAY_AP
        for guess in (fraud_rate, ranks, -ranks)
    )
