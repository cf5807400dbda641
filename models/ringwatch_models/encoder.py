"""Raw columns to network inputs, by rules fitted once on training rows and stored with the model."""

from dataclasses import dataclass

import numpy as np
from numba import njit, prange

from ringwatch_models.h2fdetector.heads import MISSING
from ringwatch_models.shard import Array

KNOTS = 64
MOST_CATEGORIES = 1000
FEWEST_ROWS_OF_A_CATEGORY = 10
LEAST_COVERAGE_OF_CODES = 0.95


@dataclass(frozen=True)
class Encoder:
    """Numbers become ranks in [0, 1] between quantile knots; categories become codes, 0 if rare or new.

    `columns` are the numbers that it keeps, and the last `private` of them are private ones.
    `coded` are the categorical columns that it keeps; each is also the number column of the same place.
    """

    columns: list[int]
    knots: list[list[float]]
    coded: list[int]
    vocabularies: list[list[int]]
    private: int = 0

    @classmethod
    def fit(cls, numbers: Array, categories: Array, labels: Array, private: int = 0) -> "Encoder":
        """Each class has half the say in the knots, so the tails where fraud lives get their share."""
        weights, by_column = 1 / np.bincount(labels)[labels], np.ascontiguousarray(numbers.T)
        columns = _informative(by_column)
        common = [_common(column) for column in categories.T]
        coded = [
            at for at, values in enumerate(common) if _are_codes(values, categories[:, at], by_column[at])
        ]
        return cls(
            columns,
            [_knots(by_column[column], weights) for column in columns],
            coded,
            [common[column] for column in coded],
            sum(column >= len(by_column) - private for column in columns),
        )

    @property
    def vocabulary_sizes(self) -> list[int]:
        return [len(vocabulary) + 1 for vocabulary in self.vocabularies]

    def encode_rows(self, numbers: Array, categories: Array) -> tuple[Array, Array]:
        codes = categories[:, self.coded]
        for values, vocabulary in zip(codes.T, self.vocabularies, strict=True):
            values[:] = (np.searchsorted(vocabulary, values) + 1) * np.isin(values, vocabulary)
        padded = np.full((len(self.knots), KNOTS), np.inf, np.float32)
        for column, knots in enumerate(self.knots):
            padded[column, : len(knots)] = knots
        counts = np.array([len(knots) for knots in self.knots])
        return _ranks(numbers, np.array(self.columns), padded, counts), codes


def _informative(by_column: Array) -> list[int]:
    """Without constants and copies. The first column stays, so that a network always has an input."""
    first_with: dict[bytes, int] = {}
    for column, values in enumerate(by_column):
        if column == 0 or len(np.unique(values)) > 1:
            first_with.setdefault(values.tobytes(), column)
    return list(first_with.values())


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


def _are_codes(common: list[int], categories: Array, numbers: Array) -> bool:
    """Embeddings of a measurement's commonest values, or of a flag, are only a way to overfit."""
    present = numbers[np.isfinite(numbers)]
    if len(present) == len(numbers) and len(common) <= 2:
        return False
    is_measurement = (present % 1).any() and np.isin(categories, common).mean() < LEAST_COVERAGE_OF_CODES
    return bool(common) and not is_measurement


@njit(parallel=True, cache=True)
def _ranks(numbers: Array, columns: Array, knots: Array, counts: Array) -> Array:
    ranks = np.empty((len(numbers), len(columns)), np.float32)
    for row in prange(len(numbers)):
        for column in range(len(counts)):
            value, last = numbers[row, columns[column]], counts[column] - 1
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
