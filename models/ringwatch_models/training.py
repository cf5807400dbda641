"""Train the detector shard by shard, keeping the epoch that did best on validation."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ringwatch_models.detector import Detector, Network, build_network, detect, predict
from ringwatch_models.encoder import Encoder
from ringwatch_models.errors import DataError
from ringwatch_models.gat import gat_loss
from ringwatch_models.h2fdetector import detector_loss
from ringwatch_models.runtime import best_device, seeded
from ringwatch_models.settings import DetectorSettings, Recipe
from ringwatch_models.shard import Array, Shard

STOPPING_METRICS = {"average_precision": average_precision_score, "roc_auc": roc_auc_score}
PROFILE_ROWS = 20_000
# Targets share neighbours, so large batches do less work.
VALIDATION_BATCH = 32_768


@dataclass(frozen=True)
class Profile:
    """Class counts of the training targets, and a sample in which fraud is not rare."""

    genuine: int
    frauds: int
    relations: int
    private: int
    numbers: Array
    categories: Array
    labels: Array
    weights: Array

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.fit(self.numbers, self.categories, self.labels, self.private)


@dataclass(frozen=True)
class Fit:
    detector: Detector
    epochs: int
    best_epoch: int
    validation_ap: float


def profile_training(shards: Sequence[Shard], seed: int) -> Profile:
    random, counts, parts = np.random.default_rng(seed), [0, 0], []
    for shard in shards:
        for label in (0, 1):
            members = np.flatnonzero(shard.labels[shard.targets] == label)
            counts[label] += len(members)
            drawn = random.permutation(members)[: -(-PROFILE_ROWS // len(shards))]
            nodes, weights = shard.targets[drawn], shard.weights[drawn] * len(members) / max(len(drawn), 1)
            parts.append((shard.numbers[nodes], shard.categories[nodes], shard.labels[nodes], weights))
    if not all(counts):
        raise DataError(
            f"Training needs both classes; it has {counts[1]} fraud and {counts[0]} genuine rows."
        )
    numbers, categories, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    return Profile(counts[0], counts[1], shard.relations, shard.private, numbers, categories, labels, weights)


def train_detector(
    training: Sequence[Shard],
    validation: Sequence[Shard],
    profile: Profile,
    settings: DetectorSettings,
    seed: int,
    report: Callable[[str], None] = lambda _: None,
) -> Fit:
    """Shards may load on access: only one of each sequence is held at a time."""
    recipe, encoder = settings.recipe, profile.encoder
    training_shard, validation_shard = _encoded(training, encoder), _encoded(validation, encoder)
    genuine_rate = max(recipe.genuine_per_fraud * profile.frauds, recipe.least_genuine) / profile.genuine
    with seeded(seed) as random:
        network = build_network(encoder, profile.relations, recipe.architecture).to(best_device())
        learner = _Learner(network, recipe)
        best_metric, best_epoch = -np.inf, 0
        for epoch in range(1, (settings.epochs or recipe.max_epochs) + 1):
            for shard in map(training_shard, random.permutation(len(training))):
                for targets in _batches(shard, genuine_rate, recipe.batch_size, random):
                    learner.step(shard, targets, turn=int(random.integers(2**31)))
            labels, logits = _validate(learner.averaged, map(validation_shard, range(len(validation))))
            metric = STOPPING_METRICS[recipe.stop_on](labels, logits)
            report(f"epoch {epoch}, validation {recipe.stop_on.replace('_', ' ')} {metric:.3f}")
            if metric > best_metric:
                best_metric, best_epoch, best = metric, epoch, deepcopy(learner.averaged)
                best_ap = float(average_precision_score(labels, logits))
            elif settings.epochs is None and epoch - best_epoch >= recipe.patience:
                break
    return Fit(Detector(encoder, best), epoch, best_epoch, best_ap)


class _Learner:
    """The optimiser, and a moving average of the weights, which validates more steadily than they do."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        self.network, self.averaged, self.recipe, self.steps = network, deepcopy(network), recipe, 0
        self._weights: list[torch.Tensor] = list(network.parameters())
        self._means: list[torch.Tensor] = list(self.averaged.parameters())
        head = list(network.classify.parameters())
        layers = [weight for weight in self._weights if not any(weight is other for other in head)]
        groups: list[dict[str, Any]] = [{"params": layers}, {"params": head, "lr": recipe.head_learning_rate}]
        self.optimiser = torch.optim.Adam(
            groups,
            recipe.learning_rate,
            weight_decay=recipe.weight_decay,
            decoupled_weight_decay=recipe.decoupled_decay,
            fused=True,
        )

    def step(self, shard: Shard, targets: Array, turn: int) -> None:
        detection, nodes = detect(self.network, shard, targets, self.recipe.fan_outs, turn)
        labels = torch.from_numpy(shard.labels[nodes]).to(detection.member_logits.device)
        every_target = torch.arange(len(targets), device=labels.device)
        self.optimiser.zero_grad()
        if self.recipe.architecture.plain_gat:
            gat_loss(detection, labels, every_target).backward()
        else:
            weights = (self.recipe.connection_weight, self.recipe.prototype_weight)
            detector_loss(detection, labels, *weights, every_target).backward()
        self.optimiser.step()
        self.steps += 1
        kept = min(self.recipe.weight_averaging, self.steps / (self.steps + 9))
        get_ema_multi_avg_fn(kept)(self._means, self._weights, None)


def _encoded(shards: Sequence[Shard], encoder: Encoder) -> Callable[[int], Shard]:
    return lru_cache(maxsize=1)(lambda index: encoder.encode(shards[index]))


def _batches(shard: Shard, genuine_rate: float, size: int | None, random: np.random.Generator) -> list[Array]:
    """Every fraud and a fresh draw of genuine rows, shuffled."""
    labels = shard.labels[shard.targets]
    genuine = random.permutation(shard.targets[labels == 0])
    drawn = genuine[: int(np.ceil(genuine_rate * len(genuine)))]
    targets = random.permutation(np.concatenate([shard.targets[labels == 1], drawn]))
    return np.array_split(targets, -(-len(targets) // size) if size else 1)


def _validate(network: Network, shards: Iterator[Shard]) -> tuple[Array, Array]:
    labelled = (replace(shard, targets=shard.targets[shard.labels[shard.targets] >= 0]) for shard in shards)
    pairs = [(shard.labels[shard.targets], predict(network, shard, VALIDATION_BATCH)) for shard in labelled]
    labels, logits = map(np.concatenate, zip(*pairs, strict=True))
    return labels, logits
