"""What rows looked like when a model was validated: for measuring drift, and for saying what is unusual."""

from dataclasses import dataclass

import numpy as np

Array = np.ndarray

BINS = 10
# What Spark's xxhash64 gives for a missing value.
NO_CATEGORY = 42


@dataclass(frozen=True)
class Histogram:
    """Shares of the rows in the bins between `edges`, and last of those without a value."""

    edges: list[float]
    shares: list[float]

    @classmethod
    def fit(cls, values: Array) -> "Histogram":
        present = values[np.isfinite(values)]
        cuts = np.quantile(present, np.arange(1, BINS) / BINS, method="lower") if len(present) else []
        edges = np.unique(cuts).tolist()
        return cls(edges, (cls(edges, []).count(values) / len(values)).tolist())

    def count(self, values: Array) -> Array:
        bins = np.where(np.isnan(values), len(self.edges) + 1, np.searchsorted(self.edges, values))
        return np.bincount(bins, minlength=len(self.edges) + 2)

    def drift(self, counts: Array) -> float:
        """The population stability index, less what so few rows would show by chance."""
        rows = max(counts.sum(), 1)
        now, then = (
            (shares * rows + 0.5) / (rows + len(counts) / 2)
            for shares in (counts / rows, np.array(self.shares))
        )
        return max(float((now - then) @ np.log(now / then)) - (np.count_nonzero(self.shares) - 1) / rows, 0.0)


@dataclass(frozen=True)
class Reference:
    """`numbers` and `categories` are a typical genuine row.

    `histograms` has each feature's, then the score's.
    """

    numbers: list[float | None]
    categories: list[int]
    histograms: list[Histogram]

    @classmethod
    def fit(cls, numbers: Array, categories: Array, labels: Array, scores: Array) -> "Reference":
        typical = [
            float(np.nanquantile(column, 0.5, method="lower")) if np.isfinite(column).mean() > 0.5 else None
            for column in numbers[labels == 0].T
        ]
        tallies = (np.unique(column, return_counts=True) for column in categories[labels == 0].T)
        commonest = [int(values[counts.argmax()]) for values, counts in tallies]
        return cls(typical, commonest, list(map(Histogram.fit, _columns(numbers, categories, scores))))

    def count(self, numbers: Array, categories: Array, scores: Array) -> list[Array]:
        columns = _columns(numbers, categories, scores)
        return [histogram.count(column) for histogram, column in zip(self.histograms, columns, strict=False)]


def _columns(numbers: Array, categories: Array, scores: Array) -> list[Array]:
    """Text stands in the order of its hash, which keeps each value within one bin."""
    columns = list(np.ascontiguousarray(numbers.T))
    for at, hashes in enumerate(categories.T):
        columns[at] = np.where(np.isnan(columns[at]) & (hashes != NO_CATEGORY), hashes >> 32, columns[at])
    return [*columns, scores]
