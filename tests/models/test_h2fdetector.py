"""The fused layer against a plain MessagePassing version of the paper's equations."""

import math
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numba
import pytest
import torch
from torch.nn.functional import leaky_relu
from torch.profiler import ProfilerActivity, profile
from torch_geometric.data import HeteroData
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from ringwatch_models.h2fdetector import Adjacency, H2FConv, H2FDetector, attention, conv, detector_loss
from ringwatch_models.h2fdetector.losses import connection_loss, prototype_loss
from ringwatch_models.runtime import best_device
from ringwatch_models.settings import PRESETS


class PlainConv(MessagePassing):
    def __init__(self, layer):
        super().__init__(aggr="add", node_dim=0)
        self.layer = layer

    def forward(self, x, edge_indices):
        layer, outputs = self.layer, []
        transformed, projected = layer.transform(x).view(len(x), *layer.shape), layer.project(x)
        for relation, edge_index in enumerate(edge_indices):
            u, v = projected[edge_index[0]], projected[edge_index[1]]
            score = layer.identify(torch.cat([u, v, u - v], 1)).tanh()
            out = self.propagate(
                edge_index,
                h=transformed[:, relation % transformed.shape[1]],
                sign=score if layer.soft_sign else score.sign(),
                attend=torch.cat(tuple(layer.attend[:, relation]), -1),
            )
            outputs.append(out.flatten(1) if layer.concat else out.sum(1))
        return layer.mix(torch.cat(outputs, 1))

    def message(self, h_j, h_i, sign, attend, index, size_i):
        message = sign.unsqueeze(-1) * h_j
        logits = leaky_relu((attend * torch.cat([message, h_i], -1)).sum(-1), 0.2)
        return softmax(logits, index, num_nodes=size_i).unsqueeze(-1) * message


def random_edges(nodes):
    """A dense relation, a sparse one that leaves nodes isolated, and one with no edges."""
    return [torch.randint(nodes, (2, count)) for count in (12 * nodes, nodes // 2, 0)]


def values_and_gradients(output, layer, x):
    direction = torch.linspace(-1, 1, output.numel()).view_as(output).to(output)
    gradients = torch.autograd.grad(
        (output * direction).sum(), [x, *layer.parameters()], materialize_grads=True
    )
    return [output, *gradients]


@pytest.fixture(params=["numba", "triton"])
def device(request, monkeypatch):
    """Where each kernel runs. Without a GPU, Triton's interpreter runs its kernel."""
    if request.param == "numba":
        return "cpu"
    gpu_kernel = pytest.importorskip("ringwatch_models.h2fdetector.gpu_kernel")
    monkeypatch.setattr(attention, "kernel_for", lambda _: gpu_kernel)
    return best_device()


@pytest.mark.parametrize(
    "variant",
    [{}, {"heads": 3, "head_width": 6, "concat": False}, {"soft_sign": True, "shared_transform": True}],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 2e-4)])
def test_values_and_gradients_match_the_oracle(device, variant, dtype, tolerance):
    torch.manual_seed(0)
    layer = H2FConv(7, relations=3, **{"head_width": 8} | variant).to(device, dtype)
    x = torch.randn(60, 7, dtype=dtype, device=device, requires_grad=True)
    edges = [edge_index.to(device) for edge_index in random_edges(60)]
    ours = values_and_gradients(layer(x, edges)[0], layer, x)
    plain = values_and_gradients(PlainConv(layer)(x, edges), layer, x)
    torch.testing.assert_close(ours, plain, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_float32_but_for_rounding(device, dtype):
    torch.manual_seed(0)
    layer, x = H2FConv(7, 8, relations=3, soft_sign=True).to(device), torch.randn(60, 7, device=device)
    edges, found = [edge_index.to(device) for edge_index in random_edges(60)], []
    for precision in (torch.float32, dtype):
        given = x.to(precision).requires_grad_()
        output, gradient, *_ = values_and_gradients(layer.to(precision)(given, edges)[0], layer, given)
        assert output.dtype == precision
        found.append([output.float(), gradient.float()])
    torch.testing.assert_close(*found, atol=0.02, rtol=0.02)


def test_the_triton_kernel_compiles_for_a_gpu():
    """The interpreter runs plain Python, and accepts much that the compiler does not."""
    pytest.importorskip("triton")
    command = [sys.executable, Path(__file__).with_name("compile_for_hopper.py")]
    assert subprocess.check_output(
        command, env=os.environ | {"TRITON_INTERPRET": "0"}, text=True
    ).split() == ["6"]


def test_without_the_sign_every_edge_is_homophilic():
    torch.manual_seed(0)
    unsigned, x, edges = (
        H2FConv(7, 8, relations=3, soft_sign=True, signed=False),
        torch.randn(60, 7),
        random_edges(60),
    )
    always_positive = H2FConv(7, 8, relations=3)
    always_positive.load_state_dict(unsigned.state_dict() | {"identify.bias": torch.tensor([1e6])})
    torch.testing.assert_close(unsigned(x, edges)[0], always_positive(x, edges)[0])


def test_huge_logits_do_not_overflow():
    torch.manual_seed(0)
    layer, x, edges = H2FConv(7, 8, relations=3).double(), 1e4 * torch.randn(60, 7).double(), random_edges(60)
    torch.testing.assert_close(layer(x, edges)[0], PlainConv(layer)(x, edges), atol=1e-3, rtol=1e-6)


def test_threads_do_not_change_a_bit():
    torch.manual_seed(0)
    layer, edges = H2FConv(7, 8, relations=3, soft_sign=True), random_edges(3000)
    x, results = torch.randn(3000, 7, requires_grad=True), []
    for threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(threads)
        results.append(values_and_gradients(layer(x, edges)[0], layer, x))
    torch.testing.assert_close(*results, atol=0, rtol=0)


def test_an_edge_to_an_unknown_node_is_refused():
    with pytest.raises(IndexError, match=r"outside 0\.\.2"):
        Adjacency.from_edges([torch.tensor([[3], [0]])], 3)


def camouflaged_graph(nodes=400):
    """Most of a node's neighbours are of the other class, and its own features are weak."""
    torch.manual_seed(0)
    labels = (torch.rand(nodes) < 0.3).long()
    pairs = torch.randint(nodes, (2, 40 * nodes))
    mixed = labels[pairs[0]] != labels[pairs[1]]
    data = HeteroData()
    data["node"].x = torch.randn(nodes, 4) + 0.5 * labels[:, None]
    data["node", "hides", "node"].edge_index = pairs[:, mixed | (torch.rand(len(mixed)) < 0.1)]
    data["node", "chance", "node"].edge_index = torch.randint(nodes, (2, nodes))
    return data, labels


def test_hetero_data_and_its_tensors_give_the_same_logits():
    data, _ = camouflaged_graph()
    network = H2FDetector(4, relations=2).eval()
    reordered = dict(reversed(data.edge_index_dict.items()))
    assert torch.equal(network(data).logits, network(data["node"].x, reordered).logits)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_learns_from_heterophilic_neighbours(preset):
    data, labels = camouflaged_graph()
    network = H2FDetector(4, 2, PRESETS[preset].architecture)
    optimiser, known = torch.optim.Adam(network.parameters(), 0.01), labels.clone()
    known[200:] = -1
    for _ in range(60):
        optimiser.zero_grad()
        detector_loss(network(data), known).backward()
        optimiser.step()
    # The features alone allow about 0.7.
    assert ((network.eval()(data).logits > 0) == labels)[200:].float().mean() > 0.9


def test_hinge_rewards_the_right_sign_and_is_zero_without_mixed_edges():
    edges = torch.tensor([[0, 2], [1, 1]])
    layer = H2FDetector(1, 1)(torch.zeros(3, 1), {("n", "r", "n"): edges}).layers[0]
    layer = layer._replace(connections=conv.Connections(torch.tensor([9.0, 0, -9]), torch.zeros(3)))
    assert connection_loss(layer, torch.tensor([1, 1, 0])) == pytest.approx(0, abs=1e-6)
    assert connection_loss(layer, torch.tensor([0, 1, 1])) == pytest.approx(2)
    assert connection_loss(layer, torch.tensor([0, 0, -1])) == 0


def test_prototype_loss_is_cross_entropy_over_distances():
    embeddings, labels = torch.tensor([[0.0, 0], [3, 4], [50, 50]]), torch.tensor([0, 1, -1])
    assert prototype_loss(embeddings, labels) == pytest.approx(math.log1p(math.exp(-5)), abs=1e-6)
    assert prototype_loss(embeddings, torch.tensor([0, 0, -1])) == 0


def test_memory_follows_edges():
    """A layer's memory has no term for pairs of nodes, and an edge costs less than one message."""

    def allocated(nodes, degree):
        layer, x = H2FConv(2, 8, relations=1), torch.randn(nodes, 2)
        edges = torch.randint(nodes, (2, degree * nodes))
        layer(x, [edges])[0].sum().backward()  # Compiles.
        # The profiler sees torch's arrays, and tracemalloc those of numpy and numba.
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
            tracemalloc.start()
            layer(x, [edges])[0].sum().backward()
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        return peak + sum(max(event.self_cpu_memory_usage, 0) for event in profiler.events())

    small, message = allocated(5_000, degree=10), 4 * 8 * torch.float32.itemsize
    assert allocated(20_000, degree=10) == pytest.approx(4 * small, rel=0.1)
    assert 0 < (allocated(5_000, degree=50) - small) / (40 * 5_000) < message
