"""Evaluate a LightGBM model on many rows at once, many times faster than its own row-by-row walk.

As in QuickScorer (Lucchese et al., 2015), a split that sends a row right strikes out the leaves on its left,
and the row ends in the first leaf that remains. So every split is one comparison over a run of rows.
"""

from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros

from ringwatch_models.shard import Array

MOST_LEAVES = 32
ROWS_IN_A_RUN = 256
NUMERIC = -1


class Forest(NamedTuple):
    """Tree t has the splits offsets[t]:offsets[t + 1]. A categorical one names its row of `codes_right`."""

    offsets: Array
    leaves: Array
    columns: Array
    thresholds: Array
    missing_right: Array
    categorical: Array
    remaining: Array
    codes_right: Array

    @classmethod
    def of(cls, booster: lightgbm.Booster, codes: int) -> "Forest":
        """Categorical columns hold whole numbers below `codes`."""
        trees = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
        leaves, offsets, splits = np.zeros((len(trees), MOST_LEAVES)), [0], []
        codes_right: list[Array] = []

        def visit(node: dict[str, Any], values: Array, first: int) -> int:
            """Numbers the leaves from `first` on, and gives the next number."""
            if "leaf_value" in node:
                values[first] = node["leaf_value"]
                return first + 1
            middle = visit(node["left_child"], values, first)
            remaining, threshold, categorical = (
                (1 << MOST_LEAVES) - 1 - (1 << middle) + (1 << first),
                0.0,
                NUMERIC,
            )
            if node["decision_type"] == "==":
                categorical = len(codes_right)
                codes_right.append(~np.isin(np.arange(codes), np.array(node["threshold"].split("||"), int)))
            else:
                threshold = node["threshold"]
            # A split that met no missing value takes one for zero.
            missing_right = not node["default_left"] if node["missing_type"] == "NaN" else threshold < 0
            splits.append((node["split_feature"], threshold, missing_right, categorical, remaining))
            return visit(node["right_child"], values, middle)

        for tree, values in zip(trees, leaves, strict=True):
            visit(tree, values, 0)
            offsets.append(len(splits))
        columns, thresholds, missing_right, categorical, remaining = np.array(splits).reshape(-1, 5).T
        return cls(
            np.array(offsets),
            leaves,
            columns.astype(np.int64),
            _rounded_down(thresholds),
            missing_right.astype(bool),
            categorical.astype(np.int64),
            remaining.astype(np.uint32),
            np.array(codes_right, bool).reshape(-1, codes),
        )


def _rounded_down(thresholds: Array) -> Array:
    """The float32 that float32 values exceed exactly when they exceed the threshold."""
    near = thresholds.clip(-1e38, 1e38).astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, -np.inf, dtype=np.float32), near)


@njit(parallel=True, cache=True)
def raw_scores(forest: Forest, inputs: Array) -> Array:
    """`inputs` is float32 [rows, columns], with NaN where a number is missing."""
    scores, every = np.zeros(len(inputs)), np.uint32((1 << MOST_LEAVES) - 1)
    for run in prange(-(-len(inputs) // ROWS_IN_A_RUN)):
        rows = slice(run * ROWS_IN_A_RUN, (run + 1) * ROWS_IN_A_RUN)
        by_column, totals = np.ascontiguousarray(inputs[rows].T), scores[rows]
        left = np.empty(len(totals), np.uint32)
        for tree in range(len(forest.leaves)):
            left[:] = every
            for split in range(forest.offsets[tree], forest.offsets[tree + 1]):
                column, threshold, rest = (
                    forest.columns[split],
                    forest.thresholds[split],
                    forest.remaining[split],
                )
                if forest.categorical[split] != NUMERIC:
                    for row in range(len(left)):
                        if forest.codes_right[forest.categorical[split], int(by_column[column, row])]:
                            left[row] &= rest
                elif forest.missing_right[split]:
                    for row in range(len(left)):
                        left[row] &= every if by_column[column, row] <= threshold else rest
                else:
                    for row in range(len(left)):
                        left[row] &= rest if by_column[column, row] > threshold else every
            for row in range(len(left)):
                totals[row] += forest.leaves[tree, trailing_zeros(left[row])]
    return scores
