from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch

from ringwatch_models.h2fdetector import Adjacency
from ringwatch_models.shard import Shard
from ringwatch_models.summaries import SHAPE_FEATURES, with_summaries

NODES = 40


def shard_of(*graphs):
    edges = [torch.tensor(list(graph.to_directed().edges)).T for graph in graphs]
    adjacency = Adjacency.from_edges(edges, NODES)
    numbers = np.sinh(np.arange(NODES, dtype=np.float32) / 10)[:, None]
    offsets, senders, nobody = (
        adjacency.offsets.numpy(),
        adjacency.senders.numpy(),
        np.full(NODES, -1, np.int8),
    )
    return Shard(
        numbers,
        np.empty((NODES, 0), int),
        offsets,
        senders,
        len(graphs),
        nobody,
        np.arange(NODES),
        np.ones(NODES),
    )


@pytest.fixture(params=range(3))
def case(request):
    graphs = [nx.gnm_random_graph(NODES, edges, seed=request.param + edges) for edges in (150, 60)]
    return graphs, np.random.default_rng(request.param).integers(-1, 2, NODES).astype(np.int8)


def test_against_networkx(case):
    (first, second), known = case
    found, joined = with_summaries(shard_of(first, second), known).numbers[:, 1:], nx.compose(first, second)
    for node in range(NODES):
        two_way, triangles, clustering = found[node, :3]
        degree, frauds = found[node, SHAPE_FEATURES:][:2]
        near = list(first[node])
        assert two_way == len(set(first[node]) & set(second[node]))
        assert triangles == 2 * nx.triangles(joined, node)
        assert clustering == pytest.approx(nx.clustering(joined, node))
        assert found[node, 8] == sum(
            known[far] == 1 for near in joined[node] for far in joined[near] if far != node
        )
        assert (degree, frauds) == (first.degree[node], (known[list(first[node])] == 1).sum())
        assert found[node, -3] == pytest.approx(
            np.average(near, weights=[1 / joined.degree[other] for other in near]) / 10, abs=1e-6
        )


def test_no_summary_depends_on_its_own_label_or_on_the_other_targets(case):
    graphs, known = case
    shard = shard_of(*graphs)
    expected = with_summaries(shard, known).numbers
    for node in range(NODES):
        changed = np.where(np.arange(NODES) == node, (known + 2) % 3 - 1, known).astype(np.int8)
        alone = with_summaries(replace(shard, targets=np.array([node])), changed)
        assert alone.numbers[node].tobytes() == expected[node].tobytes()


def test_relations_are_chosen_and_reordered(case):
    (first, second), _ = case
    found, expected = shard_of(first, second).with_relations([1, -1, 0]), shard_of(second, first)
    assert found.senders.tolist() == expected.senders.tolist()
    assert np.diff(found.offsets).reshape(-1, 3).T.tolist() == [
        [degree for _, degree in second.degree],
        [0] * NODES,
        [degree for _, degree in first.degree],
    ]
