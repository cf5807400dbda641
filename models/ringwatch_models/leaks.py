import numpy as np
from sklearn.metrics import average_precision_score

Array = np.ndarray

FEWEST_FRAUDS = 10
FEWEST_ROWS_OF_A_VALUE = 5
GIVEAWAY_AP, SUSPECT_AP = 0.99, 0.7


def copies_label(numbers: Array, categories: Array, labels: Array, weights: Array) -> bool:
    return separation(numbers, categories, labels, weights) >= GIVEAWAY_AP


def separation(numbers: Array, categories: Array, labels: Array, weights: Array) -> float:
    """The AP of one column alone, read as a number or as a category."""
    if labels.sum() < FEWEST_FRAUDS:
        return 0
    _, values, counts = np.unique(categories, return_inverse=True, return_counts=True)
    # Rare values share a group, or any unique column would pass for a copy.
    groups = np.where(counts[values] >= FEWEST_ROWS_OF_A_VALUE, values + 1, 0)
    fraud_rate = np.bincount(groups, labels * weights)[groups] / np.bincount(groups, weights)[groups]
    ranks = np.unique(numbers, return_inverse=True)[1]
    return max(
        average_precision_score(labels, guess, sample_weight=weights) for guess in (fraud_rate, ranks, -ranks)
    )
