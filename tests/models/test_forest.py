import lightgbm
import numpy as np
import pytest

from ringwatch_models.forest import Forest, raw_scores
from ringwatch_models.trees import COMMON, SHAPES


def make_inputs(random, missing):
    """Few distinct values, so that many lie on or beside a threshold."""
    numbers = random.integers(-20, 40, (3000, 5)) / 30
    numbers[(random.random(numbers.shape) < 0.2) & missing] = np.nan
    return np.column_stack([numbers, random.integers(9, size=3000)]).astype(np.float32)


@pytest.mark.parametrize("shape", [*SHAPES, {"min_data_in_leaf": 10_000}])
def test_it_gives_what_lightgbm_gives(shape):
    random = np.random.default_rng(0)
    inputs = make_inputs(random, missing=np.arange(5) < 3)
    signal = np.nan_to_num(inputs[:, :5], nan=0.7).sum(1) + (inputs[:, 5] % 3 == 1) + random.normal(size=3000)
    booster = lightgbm.train(
        COMMON | shape, lightgbm.Dataset(inputs, signal > 3, categorical_feature=[5]), 60
    )
    fresh = make_inputs(random, missing=True)
    fresh[::7, 5] = 10
    forest = Forest.of(booster, codes=11)
    np.testing.assert_array_equal(raw_scores(forest, fresh), booster.predict(fresh, raw_score=True))
    assert raw_scores(forest, fresh[:0]).shape == (0,)
