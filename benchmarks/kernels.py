"""The inner loops on their own: a detector epoch beside PyG's GATConv, and a TGEditor round."""

import statistics
import time
from collections.abc import Callable
from resource import RUSAGE_SELF, getrusage

import numpy as np
import torch
from torch_geometric.nn import GATConv

from ringwatch_models.h2fdetector import Adjacency, H2FDetector, detector_loss
from ringwatch_models.runtime import best_device
from ringwatch_models.tgeditor import PartyGraph, Walks
from ringwatch_models.tgeditor.critics import Critic
from ringwatch_models.tgeditor.generator import Generator
from ringwatch_models.tgeditor.training import adversarial_game

DEVICE = best_device()
FEATURES = 32
CLIQUE_SIZES = (3, 26, 149)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median, after one run that compiles and warms up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def cliques(nodes: int, size: int) -> torch.Tensor:
    groups = torch.randperm(nodes)[: nodes // size * size].view(-1, size)
    pairs = torch.cartesian_prod(torch.arange(size), torch.arange(size))
    return groups[:, pairs].flatten(0, 1).T.contiguous().to(DEVICE)


def epoch(network: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> tuple[float, float]:
    """Seconds, and the gigabytes at most held so far: by the process or, on a GPU, by this work."""
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    if DEVICE.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    took = seconds(
        lambda: (optimiser.zero_grad(), loss().backward(), optimiser.step()),
        3 if DEVICE.type == "cpu" else 30,
    )
    peak = (
        torch.cuda.max_memory_allocated()
        if DEVICE.type == "cuda"
        else 1024 * getrusage(RUSAGE_SELF).ru_maxrss
    )
    return took, peak / 1e9


def detector_epoch(nodes: int) -> None:
    edges = [cliques(nodes, size) for size in CLIQUE_SIZES]
    x, labels = torch.randn(nodes, FEATURES, device=DEVICE), (torch.rand(nodes, device=DEVICE) < 0.15).long()
    detector, hops = H2FDetector(FEATURES, len(edges)).to(DEVICE), [Adjacency.from_edges(edges, nodes)] * 2
    ours, our_memory = epoch(detector, lambda: detector_loss(detector.detect(x, hops), labels))

    peer = torch.nn.ModuleList(GATConv(FEATURES, 8, heads=4, add_self_loops=False) for _ in range(6)).to(
        DEVICE
    )

    def peer_loss() -> torch.Tensor:
        h = x
        for layer in (peer[:3], peer[3:]):
            h = (
                torch.stack([conv(h, edge_index) for conv, edge_index in zip(layer, edges, strict=True)])
                .sum(0)
                .relu()
            )
        return torch.nn.functional.cross_entropy(h, labels)

    theirs, their_memory = epoch(peer, peer_loss)
    print(
        f"== detector epoch, {nodes:,} nodes, {len(hops[0].senders):,} edges, "
        f"{DEVICE}: {ours:.4f} s, {our_memory:.2f} GB; "
        f"PyG GATConv {theirs:.4f} s, {their_memory:.2f} GB; {theirs / ours:.1f} times"
    )


def editor_round(vertices: int) -> None:
    random, edges = np.random.default_rng(0), 3 * vertices
    source = np.arange(edges) % vertices
    target = (source + random.integers(1, vertices, edges)) % vertices
    graph = PartyGraph.build(source, target, random.random(edges) * 1e7, random.integers(2, size=edges), True)

    at = np.sort(random.integers(2 * edges, size=(20_000, 16)))  # Any edges will do for timing.
    walks = Walks(graph.edge[at], graph.other[at], np.sort(graph.time[at]), random.integers(2, size=len(at)))
    play = adversarial_game(graph, walks, Generator().to(DEVICE), Critic().to(DEVICE), random)
    print(f"== TGEditor round, {vertices:,} vertices, {DEVICE}: {seconds(play, 9):.3f} s")


if __name__ == "__main__":
    torch.manual_seed(0)
    for size in (45_954, 11_488):
        detector_epoch(size)
    for size in (3_390, 1_000_000):
        editor_round(size)
