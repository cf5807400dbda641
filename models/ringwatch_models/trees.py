"""The baseline: LightGBM on everything that the detector is told about a node."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import lightgbm
import numpy as np

from ringwatch_models.encoder import Encoder
from ringwatch_models.forest import Forest, raw_scores
from ringwatch_models.h2fdetector.heads import MISSING
from ringwatch_models.shard import Array, Shard
from ringwatch_models.training import Profile

COMMON = {
    "objective": "binary",
    "metric": "average_precision",
    "learning_rate": 0.05,
    "feature_fraction": 0.3,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 10,
    "max_bin": 127,
    "cat_smooth": 30,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
# No one shape of tree is best on all data, and their mean is steadier than a choice among them.
SHAPES = (
    {"num_leaves": 6, "min_data_in_leaf": 10},
    {"num_leaves": 24, "min_data_in_leaf": 20},
    {"num_leaves": 31, "min_data_in_leaf": 5, "extra_trees": True},
)
MOST_ROUNDS, PATIENCE = 2000, 60
GENUINE_PER_FRAUD, LEAST_GENUINE = 20, 50_000
MOST_STOPPING_ROWS = 500_000
BATCH = 4096


@dataclass(frozen=True)
class Trees:
    encoder: Encoder
    boosters: list[lightgbm.Booster]

    @cached_property
    def _forests(self) -> list[Forest]:
        return [
            Forest.of(booster, max(self.encoder.vocabulary_sizes, default=1)) for booster in self.boosters
        ]

    def logits(self, shard: Shard) -> Array:
        """The uncalibrated fraud logit of each target."""
        found = []
        for targets in np.split(shard.targets, range(BATCH, len(shard.targets), BATCH)):
            inputs = _inputs(self.encoder, shard, targets)
            found.append(np.mean([raw_scores(forest, inputs) for forest in self._forests], axis=0))
        return np.concatenate(found)


def train_trees(training: Sequence[Shard], validation: Sequence[Shard], profile: Profile, seed: int) -> Trees:
    """Each booster stops early on validation."""
    random, encoder = np.random.default_rng(seed), profile.encoder

    def dataset(shards: Sequence[Shard], groups: list[tuple[list[int], int | None]]) -> lightgbm.Dataset:
        """Of each group of labels, at most so many rows."""
        parts = []
        for shard in shards:
            for wanted, most in groups:
                members = shard.targets[np.isin(shard.labels[shard.targets], wanted)]
                drawn = random.permutation(members)[: most and -(-most // len(shards))]
                parts.append((_inputs(encoder, shard, drawn), shard.labels[drawn]))
        inputs, labels = map(np.concatenate, zip(*parts, strict=True))
        categorical = list(range(len(encoder.columns), inputs.shape[1]))
        return lightgbm.Dataset(inputs, labels, categorical_feature=categorical, free_raw_data=False)

    learned = dataset(training, [([1], None), ([0], max(GENUINE_PER_FRAUD * profile.frauds, LEAST_GENUINE))])
    watched = dataset(validation, [([0, 1], MOST_STOPPING_ROWS)])
    boosters = [
        lightgbm.train(
            COMMON | shape | {"seed": seed, "feature_fraction_seed": seed + nth},
            learned,
            MOST_ROUNDS,
            valid_sets=[watched],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        for nth, shape in enumerate(SHAPES)
    ]
    return Trees(encoder, boosters)


def _inputs(encoder: Encoder, shard: Shard, nodes: Array) -> Array:
    ranks, codes = encoder.encode_rows(shard.numbers[nodes], shard.categories[nodes])
    np.putmask(ranks, ranks == MISSING, np.nan)
    return np.hstack([ranks, codes], dtype=np.float32)
