import pytest
import torch

from ringwatch_models.runtime import HOST, best_device, seeded


def test_a_gpu_whose_driver_is_too_old_leaves_the_work_to_the_cpu(monkeypatch):
    def refuse(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "get_rng_state", refuse)
    with pytest.warns(UserWarning, match="Using the CPU.*NVIDIA driver"):
        assert best_device() == HOST
    with seeded(1):
        assert torch.initial_seed() == 1
