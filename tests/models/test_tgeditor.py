"""TGEditor on cards that keep to their own town's merchants, but for a few planted false edges."""

from copy import deepcopy
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.special import comb
from torch_geometric.data import TemporalData

from ringwatch_models.errors import DataError
from ringwatch_models.runtime import HOST, HostCopy, best_device, seeded
from ringwatch_models.settings import EditorSettings
from ringwatch_models.tgeditor import PartyGraph, Walks, edit_graph, edit_temporal_data, train_editor
from ringwatch_models.tgeditor.candidates import BUSY_STRANGER, CANDIDATES, propose
from ringwatch_models.tgeditor.critics import Critic, EditCritic
from ringwatch_models.tgeditor.evidence import GAP_SCALE
from ringwatch_models.tgeditor.fidelity import TOLERANCE, within_shape
from ringwatch_models.tgeditor.generator import Generator, Noise
from ringwatch_models.tgeditor.walks import real_steps

CARDS, TOWNS, EDGES, SECONDS = 200, 20, 6000, 3e6
SETTINGS = EditorSettings(steps=120)
FALSE = np.arange(EDGES) % 25 == 0


@pytest.fixture(scope="module")
def graph():
    random = np.random.default_rng(0)
    cards = random.integers(CARDS, size=EDGES)
    towns = np.where(FALSE, cards + random.integers(1, TOWNS, EDGES), cards) % TOWNS
    merchants = CARDS + 3 * towns + random.integers(3, size=EDGES)
    labels = (towns == 0).astype(np.int8)
    return PartyGraph.build(
        cards, merchants, np.sort(random.random(EDGES)) * SECONDS, labels, shared_ids=False
    )


@pytest.fixture(scope="module")
def walks(graph):
    """Fraud walks take the very next edge, and genuine ones skip ahead."""
    random, count, length = np.random.default_rng(1), 3000, 6
    walks = Walks(
        np.full((count, length), -1),
        np.zeros((count, length), int),
        np.zeros((count, length)),
        np.arange(count) % 2,
    )
    for walk, label in enumerate(walks.labels):
        at = random.integers(2 * EDGES)
        for step in range(length):
            vertex = walks.vertices[walk, step] = graph.other[at]
            walks.edges[walk, step], walks.times[walk, step] = graph.edge[at], graph.time[at]
            first, end = graph.offsets[vertex : vertex + 2]
            at = (
                first
                + np.searchsorted(graph.time[first:end], graph.time[at], "right")
                + (1 - label) * random.integers(2, 6)
            )
            if at >= end:
                break
    return walks


@pytest.fixture(scope="module")
def editor(graph, walks):
    return train_editor(graph, walks, SETTINGS, seed=0)


@pytest.fixture(scope="module")
def edits(editor, graph):
    return edit_graph(editor, graph, SETTINGS, seed=0)


def steps_of(editor, graph, walks):
    return real_steps(graph, walks, np.random.default_rng(0), next(editor.generator.parameters()).device)


def test_a_real_edge_does_not_vouch_for_itself():
    graph = PartyGraph.build(
        np.array([0, 0, 0]), np.array([1, 2, 2]), np.array([5.0, 6, 9]), np.zeros(3), False
    )
    others, _, features = propose(
        graph, np.array([0, 0]), np.array([5.0, 6]), np.array([0, 1]), np.random.default_rng(0)
    )
    assert others[:, 0].tolist() == [1, 2]
    assert np.expm1(features[:, 0, 6]) == pytest.approx([0, 1])
    assert np.expm1(GAP_SCALE * features[1, 0, 7]) == pytest.approx(3)


def test_prunes_find_the_false_edges_and_spare_fraud(edits, graph):
    pruned = edits.prunes.edge
    assert 20 <= len(pruned) <= SETTINGS.budget * EDGES
    assert FALSE[pruned].mean() > 0.8
    assert (FALSE & (graph.label == 1)).any()
    assert not graph.label[pruned].any()
    assert (edits.prunes.probability < SETTINGS.prune_threshold).all()


def test_adds_are_plausible_and_respect_time_and_the_kinds_of_party(edits):
    adds = edits.adds
    assert 20 <= len(adds.source) <= SETTINGS.budget * EDGES
    assert (adds.source < CARDS).all()
    assert (adds.target >= CARDS).all()
    assert ((adds.time > 0) & (adds.time <= SECONDS)).all()
    assert (adds.source % TOWNS == (adds.target - CARDS) // 3).mean() > 0.9
    assert (adds.probability > SETTINGS.add_threshold).all()


def generated_like(generator, graph, like):
    with seeded(0) as random:
        noise = Noise.draw(len(like), like.edges.shape[1] - 1, HOST)
        return HostCopy(generator).previous().generate(graph, like, noise, random), noise


def test_the_class_changes_the_generated_gaps(editor, graph, walks):
    gaps = []
    for label in (0, 1):
        generated, _ = generated_like(
            editor.generator, graph, replace(walks[:500], labels=np.full(500, label))
        )
        assert (generated.gaps >= 0).all()
        gaps.append(torch.expm1(generated.gaps[:, 1:] * GAP_SCALE).median())
    assert gaps[0] > 2 * gaps[1]


def test_retracing_meets_the_draws_that_made_a_walk_and_reaches_every_weight(editor, graph, walks):
    generator = deepcopy(editor.generator).cpu()
    generated, noise = generated_like(generator, graph, walks[:50])
    gaps = generator.sample_gaps(generator.states(generated, noise)[:, :-1], noise, slice(None))
    torch.testing.assert_close(gaps, generated.gaps[:, 1:])
    retraced = generator.retrace(generated, noise)
    assert all(map(torch.equal, retraced, generated))
    slopes = torch.autograd.grad(Critic()(retraced).sum(), list(generator.parameters()))
    # A softmax ignores what is added to every candidate.
    names = [
        name for (name, _), slope in zip(generator.named_parameters(), slopes, strict=True) if not slope.any()
    ]
    assert set(names) <= {"score.bias"}


def test_learning_from_walks_reads_nothing_back_from_the_device(editor, graph, walks):
    """A tensor on the meta device has no values, so any wait for one fails."""
    meta = torch.device("meta")
    generated, noise = generated_like(editor.generator, graph, walks[:8])
    generated, real = generated.to(meta), steps_of(editor, graph, walks[:8]).to(meta)
    generator, critic, edit_critic = (network.to(meta) for network in (Generator(), Critic(), EditCritic()))
    fooled = critic(generator.retrace(generated, noise.of_first(8, meta))).mean()
    (
        critic.loss(real, generated) + edit_critic.loss(real) + generator.likelihood_loss(real) - fooled
    ).backward()
    assert all(weight.grad.is_meta for weight in generator.parameters())


def test_the_hosts_copy_is_one_call_behind():
    network = torch.nn.Linear(1, 1).to(best_device())
    torch.nn.init.constant_(network.bias, 0)
    copy, seen = HostCopy(network), []
    for value in (1, 2, 3):
        torch.nn.init.constant_(network.bias, value)
        seen.append(copy.previous().bias.item())
    assert seen == [0, 1, 2]


def test_the_edit_critic_prefers_real_walks(editor, graph, walks):
    real = steps_of(editor, graph, walks[:500])
    swapped = real._replace(
        choice=torch.eye(CANDIDATES)[BUSY_STRANGER].to(real.choice).expand_as(real.choice)
    )
    assert (editor.edit_critic(real) > editor.edit_critic(swapped))[real.mask].float().mean() > 0.9


def test_the_edit_critic_can_veto(editor, graph):
    def always(opinion):
        return editor._replace(edit_critic=lambda steps: torch.full_like(steps.gaps, opinion))

    assert not len(edit_graph(always(-9), graph, SETTINGS, seed=0).adds.source)
    assert not len(edit_graph(always(9), graph, SETTINGS, seed=0).prunes.edge)


@pytest.mark.parametrize("seed", range(3))
def test_any_edits_are_held_to_the_graphs_shape(seed):
    random, before = (
        np.random.default_rng(seed),
        nx.disjoint_union(*(nx.barabasi_albert_graph(300, m, seed) for m in (1, 3))),
    )
    ends = np.array(before.edges).T
    graph = PartyGraph.build(*ends, random.random(ends.shape[1]), np.zeros(ends.shape[1]), True)
    adds = np.unique(np.stack([random.choice(ends[0], 500), random.choice(ends[1], 500)]), axis=1)
    adds, prunes = adds[:, adds[0] != adds[1]], random.permutation(ends.shape[1])
    pruned, added = within_shape(
        graph, prunes, random.random(len(prunes)), adds, random.random(adds.shape[1]), 200
    )
    after = nx.Graph([*np.delete(ends, prunes[pruned], axis=1).T.tolist(), *adds[:, added].T.tolist()])
    assert min(len(pruned), len(added)) > 20
    assert sorted(map(sorted, nx.connected_components(after))) == sorted(
        map(sorted, nx.connected_components(before))
    )
    for size in (1, 2, 3):
        counts = [comb([degree for _, degree in each.degree], size).sum() for each in (before, after)]
        assert counts[1] == pytest.approx(counts[0], rel=TOLERANCE)


def test_a_missing_class_or_one_step_walks_are_named(graph, walks):
    with pytest.raises(DataError, match="No fraud walk"):
        train_editor(graph, walks[walks.labels == 0], SETTINGS, 0)
    with pytest.raises(DataError, match="past its first step"):
        train_editor(graph, walks.first_steps(), SETTINGS, 0)


def test_temporal_data_with_gaps_in_its_ids(graph):
    times = np.empty(EDGES)
    times[graph.edge] = graph.time
    columns = {"src": 2 * graph.source, "dst": 2 * graph.target, "t": times, "y": graph.label}
    _, prunes = edit_temporal_data(
        TemporalData(**{name: torch.tensor(values) for name, values in columns.items()}), SETTINGS
    )
    assert FALSE[prunes.edge].mean() > 0.8
