"""Where models run, and how they are seeded."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def to_device(values: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """Through pinned memory, so that the host does not wait for the GPU to finish its queue."""
    tensor = torch.as_tensor(values)
    if tensor.is_cpu and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type == "cuda")


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """Seed torch for the block and yield a numpy generator; the caller's random state comes back after."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield np.random.default_rng(seed)
