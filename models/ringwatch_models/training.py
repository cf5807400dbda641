"""Train the detector shard by shard, keeping the epoch that did best on validation."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from typing import Any, Protocol

import numpy as np
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ringwatch_models.detector import Detector, Network, Resident, build_network, detect, predict
from ringwatch_models.encoder import Encoder
from ringwatch_models.errors import DataError
from ringwatch_models.gat import gat_loss
from ringwatch_models.h2fdetector import detector_loss
from ringwatch_models.metrics import resampled_ap
from ringwatch_models.runtime import best_device, seeded
from ringwatch_models.settings import DetectorSettings, Recipe
from ringwatch_models.shard import Array, Shard

STOPPING_METRICS = {"average_precision": average_precision_score, "roc_auc": roc_auc_score}
PROFILE_ROWS = 20_000
FINE_TUNING_PATIENCE = 3
EPOCH_SEEDS = 2**20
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
    validation_labels: Array
    validation_logits: Array

    @property
    def validation_ap(self) -> float:
        return float(average_precision_score(self.validation_labels, self.validation_logits))

    def chance_of_beating(self, other: "Fit") -> float:
        """The share of paired resamples of the validation rows in which it has the better AP."""
        ours, theirs = resampled_ap(self.validation_labels, [self.validation_logits, other.validation_logits])
        return float(np.mean(ours > theirs))


class Checkpoint(Protocol):
    def load(self) -> bytes | None: ...

    def save(self, state: bytes) -> None: ...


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
    checkpoint: Checkpoint | None = None,
    start: Detector | None = None,
) -> Fit:
    """Shards may load on access: only one of each sequence is held at a time.

    Given a detector to `start` from, training goes on from its weights, and is less patient.
    """
    recipe, encoder, device = settings.recipe, profile.encoder, best_device()
    patience = FINE_TUNING_PATIENCE if start else recipe.patience
    genuine_rate = max(recipe.genuine_per_fraud * profile.frauds, recipe.least_genuine) / profile.genuine

    @_keeping_the_latest
    def training_shard(index: int) -> Resident:
        return Resident.of(training[index], encoder, device)

    @_keeping_the_latest
    def validation_shard(index: int) -> Resident:
        shard = validation[index]
        labelled = replace(shard, targets=shard.targets[shard.labels[shard.targets] >= 0])
        return Resident.of(labelled.around_targets(recipe.architecture.layers)[0], encoder, device)

    validation_shard(0)  # Loading takes more memory than holding, so do it while nothing else is held.
    with seeded(seed):
        network = build_network(encoder, profile.relations, recipe.architecture).to(device)
    if start:
        network.load_state_dict(start.network.state_dict())
    learner, best, history = _Learner(network, recipe), deepcopy(network), []
    if checkpoint is not None and (stored := checkpoint.load()):
        history = learner.restore(stored, best)

    while len(history) < (settings.epochs or recipe.max_epochs):
        if settings.epochs is None and history and len(history) - 1 - np.argmax(history) >= patience:
            break
        # Each epoch has its own seed, so a resumed training goes on exactly as it would have.
        with seeded(seed * EPOCH_SEEDS + len(history) + 1) as random:
            for index in random.permutation(len(training)):
                for targets in _batches(training_shard(index).shard, genuine_rate, recipe.batch_size, random):
                    learner.step(training_shard(index), targets, turn=int(random.integers(2**31)))
        validated = _validate(learner.averaged, map(validation_shard, range(len(validation))))
        history.append(float(STOPPING_METRICS[recipe.stop_on](*validated)))
        report(f"epoch {len(history)}, validation {recipe.stop_on.replace('_', ' ')} {history[-1]:.3f}")
        if np.argmax(history) == len(history) - 1:
            best.load_state_dict(learner.averaged.state_dict())
        if checkpoint is not None:
            checkpoint.save(learner.stored(best, history))
    labels, logits = _validate(best, map(validation_shard, range(len(validation))))
    return Fit(Detector(encoder, best), len(history), int(np.argmax(history)) + 1, labels, logits)


def _keeping_the_latest(load: Callable[[int], Resident]) -> Callable[[int], Resident]:
    """Unlike `lru_cache`, it lets go of one shard before it loads the next."""
    held: dict[int, Resident] = {}

    def get(index: int) -> Resident:
        if index not in held:
            held.clear()
            held[index] = load(index)
        return held[index]

    return get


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

    def step(self, resident: Resident, targets: Array, turn: int) -> None:
        detection, nodes = detect(self.network, resident, targets, self.recipe.fan_outs, turn)
        labels = resident.labels.index_select(0, nodes)
        self.optimiser.zero_grad()
        if self.recipe.architecture.plain_gat:
            gat_loss(detection, labels, balanced=False).backward()
        else:
            weights = (self.recipe.connection_weight, self.recipe.prototype_weight)
            detector_loss(detection, labels, *weights, balanced=False).backward()
        self.optimiser.step()
        self.steps += 1
        kept = min(self.recipe.weight_averaging, self.steps / (self.steps + 9))
        get_ema_multi_avg_fn(kept)(self._means, self._weights, None)

    def stored(self, best: Network, history: list[float]) -> bytes:
        parts = [part.state_dict() for part in self._parts(best)]
        torch.save([parts, self.steps, history], state := BytesIO())
        return state.getvalue()

    def restore(self, state: bytes, best: Network) -> list[float]:
        """Also fills in `best`, and gives each epoch's validation metric."""
        parts, self.steps, history = torch.load(BytesIO(state), "cpu", weights_only=True)
        for part, stored in zip(self._parts(best), parts, strict=True):
            part.load_state_dict(stored)
        return history

    def _parts(self, best: Network) -> list[Any]:
        return [self.network, self.averaged, self.optimiser, best]


def _batches(shard: Shard, genuine_rate: float, size: int | None, random: np.random.Generator) -> list[Array]:
    """Every fraud and a fresh draw of genuine rows, shuffled."""
    labels = shard.labels[shard.targets]
    genuine = random.permutation(shard.targets[labels == 0])
    drawn = genuine[: int(np.ceil(genuine_rate * len(genuine)))]
    targets = random.permutation(np.concatenate([shard.targets[labels == 1], drawn]))
    return np.array_split(targets, -(-len(targets) // size) if size else 1)


def _validate(network: Network, shards: Iterator[Resident]) -> tuple[Array, Array]:
    def pair(near: Resident) -> tuple[Array, Array]:
        targets = near.shard.targets
        return near.shard.labels[targets], predict(network, near, targets, VALIDATION_BATCH)

    labels, logits = map(np.concatenate, zip(*map(pair, shards), strict=True))
    return labels, logits
