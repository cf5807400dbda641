"""Where models run, and how they are seeded."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Generic, TypeVar

import numpy as np
import torch

HOST = torch.device("cpu")

Network = TypeVar("Network", bound=torch.nn.Module)


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    if torch.cuda.device_count():  # It counts cards through any driver, even one that CUDA refuses.
        warnings.warn(
            "Using the CPU: there is a GPU, but torch cannot use it. "
            f"Check that the NVIDIA driver supports CUDA {torch.version.cuda}.",
            stacklevel=1,
        )
    return HOST


def to_device(values: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """Through pinned memory, so that the host does not wait for the GPU to finish its queue."""
    tensor = torch.as_tensor(values)
    if tensor.is_cpu and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type == "cuda")


class HostCopy(Generic[Network]):
    """Follows a network one step behind, so that reading it never lets the GPU run out of work."""

    def __init__(self, network: Network) -> None:
        self._network, self._copy = network, deepcopy(network).to(HOST)
        self._send()

    def previous(self) -> Network:
        """The network as it was at the call before this one."""
        self._arrived.synchronize()
        self._copy.load_state_dict(self._sent)
        self._send()
        return self._copy

    def _send(self) -> None:
        weights = self._network.state_dict()
        self._sent = {name: part.to(HOST, non_blocking=True, copy=True) for name, part in weights.items()}
        self._arrived = torch.get_device_module(next(self._network.parameters()).device).Event()
        self._arrived.record()


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """Seed torch for the block and yield a numpy generator; the caller's random state comes back after."""
    usable_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    with torch.random.fork_rng(devices=range(usable_gpus)):
        torch.manual_seed(seed)
        yield np.random.default_rng(seed)
