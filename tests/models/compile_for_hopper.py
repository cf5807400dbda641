"""Compile the Triton kernel to machine code for an H100, which needs no GPU. Run by test_h2fdetector.py."""

from functools import partial
from types import SimpleNamespace

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from ringwatch_models.h2fdetector import Adjacency, gpu_kernel


class CompileOnly:
    def __getitem__(self, grid):
        return lambda *arguments: compiled.append(kernel.warmup(*arguments, grid=grid))


hopper = partial(GPUTarget, "cuda", 90, 32)
driver.set_active(SimpleNamespace(get_current_device=int, get_current_stream=int, get_current_target=hopper))
kernel, gpu_kernel._attend, compiled = gpu_kernel._attend, CompileOnly(), []
adjacency = Adjacency.from_edges([torch.tensor([[0], [1]])] * 3, 2)
for dtype, soft, transforms, heads in (
    (torch.float32, False, 3, 3),
    (torch.float32, True, 1, 4),
    (torch.float64, True, 1, 4),
):
    shapes = ((2, transforms, heads, 8), (2, 3, heads), (2, 3, heads), (2,), (2,))
    operands = [torch.zeros(shape, dtype=dtype) for shape in shapes]
    out, log_total = gpu_kernel.forward(adjacency, operands, soft)
    gpu_kernel.backward(adjacency, operands, soft, out, log_total, out)
print(sum(len(each.asm["cubin"]) > 0 for each in compiled))
