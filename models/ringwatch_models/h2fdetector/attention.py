"""The signed attention operator, with one kernel for each kind of device."""

from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ringwatch_models.h2fdetector.adjacency import Adjacency


def signed_attention(
    adjacency: Adjacency, messages: Tensor, s: Tensor, t: Tensor, p: Tensor, q: Tensor, soft: bool
) -> Tensor:
    """For each receiver v, relation r and head h, over the senders u of that row:

        sign(u, v)   = tanh(p[u] + q[v]) if soft, else its sign
        attention(u) = softmax over u of LeakyReLU(sign(u, v) * s[u, r, h] + t[v, r, h])
        out[v, r, h] = sum over u of attention(u) * sign(u, v) * messages[u, r, h]

    Shapes: messages [nodes, relations or 1, heads, width]; s [nodes, relations, heads]; p [nodes]; t and q
    like s and p, for the receivers. A row without senders gives zeros.
    """
    # Half precision is too coarse for sums over many edges, so the kernels work in float32 at least.
    precision = torch.promote_types(messages.dtype, torch.float32)
    operands = (operand.to(precision) for operand in (messages, s, t, p, q))
    return _Fused.apply(adjacency, soft, *operands).to(messages.dtype)


def kernel_for(device: torch.device) -> ModuleType:
    """Imported late, because a CPU build of torch has no Triton."""
    return import_module(f"{__package__}.{'cpu' if device.type == 'cpu' else 'gpu'}_kernel")


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, soft: bool, *operands: Tensor) -> Tensor:
        inputs = [operand.contiguous() for operand in operands]
        ctx.adjacency, ctx.soft, ctx.kernel = adjacency, soft, kernel_for(inputs[0].device)
        out, log_total = ctx.kernel.forward(adjacency, inputs, soft)
        ctx.save_for_backward(*inputs, out, log_total)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, out, log_total = ctx.saved_tensors
        return (
            None,
            None,
            *ctx.kernel.backward(ctx.adjacency, inputs, ctx.soft, out, log_total, d_out.contiguous()),
        )
