"""What a model's validation shards show besides its accuracy: typical rows, and what each
relation is worth.
"""

from dataclasses import replace

import numpy as np
from sklearn.metrics import average_precision_score

from ringwatch.model_files import Model
from ringwatch.reasons.themes import columns_of, themes
from ringwatch.stages.predictions import Logits
from ringwatch.stages.shard_files import ShardFiles
from ringwatch_models.reference import Reference
from ringwatch_models.settings import LAYERS
from ringwatch_models.shard import Array, Shard

REFERENCE_ROWS, ROWS_OF_A_CLASS = 20_000, 600


def sample_validation(
    shards: ShardFiles, found: Logits, scores: Array, seed: int
) -> tuple[Reference, list[Shard]]:
    """The reference, and small shards with some targets of each class, weighted back."""
    random, rows, samples = np.random.default_rng(seed), [], []
    counts = np.bincount(found.labels + 1, minlength=3)
    # A rate of 0 for the unlabelled, last.
    rates = np.append(np.minimum(ROWS_OF_A_CLASS / counts[1:], 1), 0)
    for loaded in map(shards.load, range(len(shards))):
        shard, draws = loaded.shard, random.random(len(loaded.shard.targets))
        drawn = shard.targets[draws < REFERENCE_ROWS / len(scores)]
        rows.append(
            (
                shard.numbers[drawn],
                shard.categories[drawn],
                shard.labels[drawn],
                scores[np.searchsorted(found.rows, loaded.rows[drawn])],
            )
        )
        if len(drawn := shard.targets[draws < rates[shard.labels[shard.targets]]]):
            samples.append(
                replace(shard, targets=drawn, weights=1 / rates[shard.labels[drawn]]).around_targets(LAYERS)[
                    0
                ]
            )
    return Reference.fit(*map(np.concatenate, zip(*rows, strict=True))), samples


def relation_worth(model: Model, samples: list[Shard]) -> dict[str, float]:
    """The AP that is lost when a relation's edges are cut, and the features made from it
    are set to typical.
    """
    grouped, typical = (
        themes(model.columns, len(model.reference.categories)),
        np.array(model.reference.numbers, float),
    )
    labels, weights = (
        np.concatenate(parts)
        for parts in zip(*((shard.labels[shard.targets], shard.weights) for shard in samples), strict=True)
    )

    def precision_without(relation: str | None) -> float:
        columns, logits = columns_of(relation, grouped) if relation else [], []
        for shard in samples:
            numbers = shard.numbers.copy()
            numbers[:, columns] = typical[columns]
            kept = [-1 if name == relation else at for at, name in enumerate(model.layout.relations)]
            logits.append(model.logits(replace(shard, numbers=numbers).with_relations(kept)))
        return float(average_precision_score(labels, np.concatenate(logits), sample_weight=weights))

    whole = precision_without(None)
    return {relation: whole - precision_without(relation) for relation in model.layout.relations}
