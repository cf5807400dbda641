from dataclasses import replace

import numpy as np
import pytest
import torch

from ringwatch_models.encoder import Encoder
from ringwatch_models.errors import DataError
from ringwatch_models.h2fdetector import Adjacency
from ringwatch_models.h2fdetector.own_features import MISSING
from ringwatch_models.leaks import copies_label
from ringwatch_models.settings import DetectorSettings
from ringwatch_models.shard import Shard
from ringwatch_models.training import profile_training, train_detector

NODES = 3000


def make_shard(seed, hops=1):
    """A node is fraud when the first feature is high `hops` neighbours away. Other columns are awkward."""
    random = np.random.default_rng(seed)
    signal, neighbour = random.normal(size=NODES), random.permutation(NODES)
    edges = [
        torch.tensor(np.stack([senders, np.arange(NODES)]))
        for senders in (neighbour, random.permutation(NODES))
    ]
    adjacency = Adjacency.from_edges([*edges, torch.empty(2, 0)], NODES)
    awkward = [np.ones(NODES), np.full(NODES, np.nan), random.choice([-1e38, 0, 1e38], NODES)]
    return Shard(
        numbers=np.stack([signal, *awkward], 1).astype(np.float32),
        categories=np.stack([random.integers(3, size=NODES), random.integers(2**60, size=NODES)], 1),
        offsets=adjacency.offsets.numpy(),
        senders=adjacency.senders.numpy(),
        relations=3,
        labels=(signal[neighbour if hops == 1 else neighbour[neighbour]] > 1.2).astype(np.int8),
        targets=np.arange(NODES),
        weights=np.ones(NODES),
    )


def train(shards, epochs, preset="default", seed=0, hops=1):
    settings = DetectorSettings(preset=preset, epochs=epochs)
    return train_detector(shards, [make_shard(99, hops)], profile_training(shards, seed), settings, seed)


@pytest.fixture(scope="module")
def fit():
    return train([make_shard(0), make_shard(1)], epochs=8)


def test_learns_what_only_a_neighbour_shows(fit):
    assert fit.epochs == 8
    assert fit.validation_ap > 0.9


def test_the_paper_preset_learns_from_two_hops_away():
    # At the published learning rate about half of all seeds collapse on this task.
    fits = (train([make_shard(0, hops=2)], 80, "paper", seed, hops=2) for seed in range(8))
    assert any(fit.validation_ap > 0.8 for fit in fits)


def test_a_score_is_the_same_alone_and_in_a_batch(fit):
    shard = make_shard(5)
    alone = [fit.detector.logits(replace(shard, targets=np.array([node])))[0] for node in range(5)]
    np.testing.assert_allclose(alone, fit.detector.logits(shard)[:5], atol=1e-9)


def test_a_neighbourhood_gives_the_logits_of_the_whole_graph(fit):
    shard, network = fit.detector.encoder.encode(make_shard(5)), fit.detector.network.cpu().eval()
    whole = Adjacency(torch.tensor(shard.offsets), torch.tensor(shard.senders), 3, NODES)
    expected = network.detect(
        torch.tensor(shard.numbers), [whole, whole], torch.tensor(shard.categories)
    ).logits
    some = np.array([17, 3, 2500])
    np.testing.assert_allclose(
        fit.detector.logits(replace(make_shard(5), targets=some)), expected.detach()[some], atol=1e-4
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="promised on a CPU only")
def test_the_seed_fixes_the_model():
    first, again, other = (
        train([make_shard(0)], 1, seed=seed).detector.network.state_dict() for seed in (1, 1, 2)
    )
    torch.testing.assert_close(first, again, atol=0, rtol=0)
    assert not torch.equal(first["enter.weight"], other["enter.weight"])


def test_one_class_is_refused():
    with pytest.raises(DataError, match="0 fraud"):
        profile_training([replace(make_shard(0), labels=np.zeros(NODES, np.int8))], 0)


def test_encoder_clamps_new_numbers_and_sets_new_categories_aside():
    encoder = Encoder.fit(
        np.tile(np.float32([1, 51, 101]), 20)[:, None], np.tile([7, 9], 30)[:, None], np.arange(60) % 2
    )
    numbers, categories = np.float32([[1], [51], [5000], [np.nan]]), np.array([[7], [9], [8], [100]])
    encoded = encoder.encode(replace(make_shard(0), numbers=numbers, categories=categories))
    assert encoded.numbers[:, 0].tolist() == [0, 0.5, 1, MISSING]
    assert encoded.categories[:, 0].tolist() == [1, 2, 0, 0]


@pytest.mark.parametrize(
    ("column", "leaks"),
    [
        (lambda labels, random: labels, True),
        (lambda labels, random: labels * random.integers(1, 4, len(labels)), True),
        (lambda labels, random: np.where(labels, random.random(len(labels)), np.nan), True),
        (lambda labels, random: random.random(len(labels)) - labels, True),
        (lambda labels, random: random.normal(size=len(labels)) + 3 * labels, False),
        (lambda labels, random: random.permutation(len(labels)), False),
    ],
)
def test_a_copy_of_the_label_is_told_from_a_strong_feature(column, leaks):
    random = np.random.default_rng(0)
    labels = (random.random(2000) < 0.05).astype(np.int8)
    values = column(labels, random).astype(float)
    assert copies_label(values, values.view(np.int64), labels, np.ones(len(labels))) == leaks
