"""The signed attention operator, with one implementation per kind of device."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import leaky_relu

from ringwatch_models.h2fdetector import cpu_kernel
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
    operator = _FusedOnCpu.apply if messages.is_cpu else scatter_attention
    return operator(adjacency, messages, s, t, p, q, soft)


def scatter_attention(
    adjacency: Adjacency, messages: Tensor, s: Tensor, t: Tensor, p: Tensor, q: Tensor, soft: bool
) -> Tensor:
    """The operator in torch's gather and scatter, which run on any device."""
    rows, senders = adjacency.rows.long(), adjacency.senders.long()
    columns = senders * adjacency.relations + rows % adjacency.relations
    score = p[senders] + q[rows // adjacency.relations]
    sign = (score.tanh() if soft else torch.where(score >= 0, 1.0, -1.0)).unsqueeze(1)
    by_row = t.flatten(0, 1)
    logits = leaky_relu(sign * s.flatten(0, 1)[columns] + by_row[rows], float(cpu_kernel.SLOPE))
    largest = torch.zeros_like(by_row).scatter_reduce(
        0, rows.unsqueeze(1).expand_as(logits), logits.detach(), "amax", include_self=False
    )
    weights = (logits - largest[rows]).exp()
    attention = weights / torch.zeros_like(by_row).index_add(0, rows, weights)[rows]
    sent = messages.flatten(0, 1)[columns if messages.shape[1] > 1 else senders]
    weighted = (attention * sign).unsqueeze(2) * sent
    out = messages.new_zeros(len(by_row), *messages.shape[2:]).index_add(0, rows, weighted)
    return out.unflatten(0, t.shape[:2])


def _arrays(*tensors: Tensor) -> list[cpu_kernel.Array]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _FusedOnCpu(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        adjacency: Adjacency,
        messages: Tensor,
        s: Tensor,
        t: Tensor,
        p: Tensor,
        q: Tensor,
        soft: bool,
    ) -> Tensor:
        inputs = [tensor.contiguous() for tensor in (messages, s, t, p, q)]
        ctx.adjacency, ctx.soft = adjacency, soft
        ctx.sizes = [(0,) * size for size in messages.shape[2:]]
        operands = cpu_kernel.Operands._make([*_arrays(*inputs), soft])
        results = cpu_kernel.forward(*_arrays(adjacency.offsets, adjacency.senders), operands, *ctx.sizes)
        out, log_total = map(torch.from_numpy, results)
        ctx.save_for_backward(*inputs, log_total, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, log_total, out = ctx.saved_tensors
        operands = cpu_kernel.Operands._make([*_arrays(*inputs), ctx.soft])
        upstream = cpu_kernel.Upstream(*_arrays(log_total, d_out, (d_out * out).sum(-1)))
        shared = (operands, upstream, *ctx.sizes)
        by_receiver = _arrays(ctx.adjacency.offsets, ctx.adjacency.senders)
        d_t, d_q = cpu_kernel.backward_to_receivers(*by_receiver, *shared)
        d_messages, d_s, d_p = cpu_kernel.backward_to_senders(*_arrays(*ctx.adjacency.transposed), *shared)
        return None, *map(torch.from_numpy, (d_messages, d_s, d_t, d_p, d_q)), None
