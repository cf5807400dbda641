"""Raw columns to network inputs, by rules fitted once on training rows and stored with the model."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit, prange

from ringwatch_models.h2fdetector.own_features import MISSING
from ringwatch_models.shard import Array, Shard

KNOTS = 64
MOST_CATEGORIES = 1000
FEWEST_ROWS_OF_A_CATEGORY = 10


@dataclass(frozen=True)
class Encoder:
    """Numbers become ranks in [0, 1] between quantile knots; categories become codes, 0 if rare or new."""

    knots: list[list[float]]
    vocabularies: list[list[int]]

    @classmethod
    def fit(cls, numbers: Array, categories: Array, labels: Array) -> "Encoder":
        """Each class has half the say in the knots, so the tails where fraud lives get their share."""
        weights = 1 / np.bincount(labels)[labels]
        knots = [_knots(column, weights) for column in numbers.T]
        return cls(knots, [_common(column) for column in categories.T])

    @property
    def vocabulary_sizes(self) -> list[int]:
        return [len(vocabulary) + 1 for vocabulary in self.vocabularies]

    def encode(self, shard: Shard) -> Shard:
        codes = np.zeros_like(shard.categories)
        for column, vocabulary in enumerate(self.vocabularies):
            values = shard.categories[:, column]
            codes[:, column] = (np.searchsorted(vocabulary, values) + 1) * np.isin(values, vocabulary)
        padded = np.full((len(self.knots), KNOTS), np.inf, np.float32)
        for column, knots in enumerate(self.knots):
            padded[column, : len(knots)] = knots
        counts = np.array([len(knots) for knots in self.knots])
        return replace(shard, numbers=_ranks(shard.numbers, padded, counts), categories=codes)


def _knots(column: Array, weights: Array) -> list[float]:
    present = np.isfinite(column)
    if not present.any():
        return []
    shares = np.linspace(0, 1, KNOTS)
    return np.unique(
        np.quantile(column[present], shares, weights=weights[present], method="inverted_cdf")
    ).tolist()


def _common(column: Array) -> list[int]:
    values, counts = np.unique(column, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    return np.sort(values[commonest[counts[commonest] >= FEWEST_ROWS_OF_A_CATEGORY]]).tolist()


@njit(parallel=True, cache=True)
def _ranks(numbers: Array, knots: Array, counts: Array) -> Array:
    ranks = np.empty(numbers.shape, np.float32)
    for row in prange(len(numbers)):
        for column in range(len(counts)):
            value, last = numbers[row, column], counts[column] - 1
            passed = 0
            for knot in range(KNOTS):
                passed += knots[column, knot] < value
            if np.isnan(value) or last < 0:
                ranks[row, column] = MISSING
            elif passed == 0 or last == 0:
                ranks[row, column] = 0
            elif passed > last:
                ranks[row, column] = 1
            else:
                low, high = np.float64(knots[column, passed - 1]), np.float64(knots[column, passed])
                ranks[row, column] = (passed - 1 + (value - low) / (high - low)) / last
    return ranks
