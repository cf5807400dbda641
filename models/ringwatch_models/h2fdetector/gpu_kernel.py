"""Signed attention in Triton, with nothing stored per edge. Shapes are in `attention.py`.

A program takes a block of receivers in one relation, and steps along all their rows at once. The backward
pass recomputes each edge and adds to its sender atomically, so its rounding varies from run to run.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ringwatch_models.h2fdetector import cpu_kernel
from ringwatch_models.h2fdetector.adjacency import Adjacency

SLOPE = tl.constexpr(cpu_kernel.SLOPE)
VALUES_PER_PROGRAM = 512


def forward(adjacency: Adjacency, operands: list[Tensor], soft: bool) -> tuple[Tensor, Tensor]:
    messages, _, t, _, _ = operands
    out, log_total = t.new_empty(*t.shape, messages.shape[3]), torch.empty_like(t)
    _launch(adjacency, operands, soft, out, log_total)
    return out, log_total


def backward(
    adjacency: Adjacency, operands: list[Tensor], soft: bool, out: Tensor, log_total: Tensor, d_out: Tensor
) -> list[Tensor]:
    gradients = [torch.zeros_like(operand) for operand in operands]
    _launch(adjacency, operands, soft, out, log_total, d_out, *gradients)
    return gradients


def _launch(adjacency: Adjacency, operands: list[Tensor], soft: bool, *results: Tensor) -> None:
    messages, _, t, _, _ = operands
    (receivers, relations, heads), width = t.shape, messages.shape[3]
    padded = [triton.next_power_of_2(size) for size in (heads, width)]
    block = max(VALUES_PER_PROGRAM // (padded[0] * padded[1]), 1)
    sizes = (relations, messages.shape[1], heads, width, block, *padded)
    with torch.cuda.device_of(messages):  # Triton launches on the current GPU, wherever the tensors are.
        _attend[triton.cdiv(receivers, block), relations](
            adjacency.offsets, adjacency.senders, tuple(operands), results, receivers, soft, *sizes
        )


@triton.jit(do_not_specialize=["receivers"])
def _attend(
    offsets: tl.tensor,
    senders: tl.tensor,
    operands: tl.tuple,
    results: tl.tuple,
    receivers: int,
    soft: tl.constexpr,
    relations: tl.constexpr,
    transforms: tl.constexpr,
    heads: tl.constexpr,
    width: tl.constexpr,
    block: tl.constexpr,
    padded_heads: tl.constexpr,
    padded_width: tl.constexpr,
) -> None:
    """Forward, or backward where `results` go on with `d_out` and the operands' gradients.

    Every value has the axes [receiver, head, width], of length 1 where it does not vary.
    """
    going_back: tl.constexpr = len(results) > 2
    messages, s, t, p, q = operands
    v = (tl.program_id(0).to(tl.int64) * block + tl.arange(0, block))[:, None, None]
    h, d = tl.arange(0, padded_heads)[None, :, None], tl.arange(0, padded_width)[None, None, :]
    r = tl.program_id(1)
    is_receiver = v < receivers
    is_head = is_receiver & (h < heads)
    is_value = is_head & (d < width)
    at_head = (v * relations + r) * heads + h
    first = tl.load(offsets + v * relations + r, is_receiver, 0)
    count = tl.load(offsets + v * relations + r + 1, is_receiver, 0) - first
    t_v, q_v = tl.load(t + at_head, is_head, 0), tl.load(q + v, is_receiver, 0)

    if going_back:
        out, log_total, d_out, d_messages, d_s, d_t, d_p, d_q = results
        upstream = tl.load(d_out + at_head * width + d, is_value, 0)
        baseline = tl.sum(upstream * tl.load(out + at_head * width + d, is_value, 0), 2, keep_dims=True)
        shift = tl.load(log_total + at_head, is_head, 0)
        d_t_v, d_q_v = tl.zeros_like(t_v), tl.zeros_like(q_v)
    else:
        out, log_total = results
        shift, total = tl.zeros_like(t_v), tl.zeros_like(t_v)
        summed = tl.zeros((block, padded_heads, padded_width), t_v.dtype)

    longest, nth = tl.max(count), 0
    while nth < longest:
        live = nth < count
        u = tl.load(senders + first + nth, live, 0).to(tl.int64)
        at_s = (u * relations + r) * heads + h
        at_message = ((u * transforms + r % transforms) * heads + h) * width + d
        s_u = tl.load(s + at_s, live & is_head, 0)
        message = tl.load(messages + at_message, live & is_value, 0)
        score = tl.load(p + u, live, 0) + q_v
        sign = tl.where(score >= 0, 1, -1).to(score.dtype)
        if soft:
            decay = tl.exp(-2 * tl.abs(score))
            sign *= (1 - decay) / (1 + decay)
        raw = sign * s_u + t_v
        slope = tl.where(raw < 0, tl.full(raw.shape, SLOPE, raw.dtype), 1)
        logit = slope * raw
        if going_back:
            attention = tl.where(live & is_head, tl.exp(logit - shift), 0)
            along = tl.sum(upstream * message, 2, keep_dims=True)
            d_logit = slope * attention * (sign * along - baseline)
            d_t_v += d_logit
            tl.atomic_add(d_messages + at_message, attention * sign * upstream, live & is_value, "relaxed")
            tl.atomic_add(d_s + at_s, d_logit * sign, live & is_head, "relaxed")
            if soft:
                d_score = tl.sum(attention * along + d_logit * s_u, 1, keep_dims=True) * (1 - sign * sign)
                d_q_v += d_score
                tl.atomic_add(d_p + u, d_score, live, "relaxed")
        else:
            # The shift follows the largest logit so far, which keeps exp in range.
            largest = tl.where(live & ((nth == 0) | (logit > shift)), logit, shift)
            shrink = tl.exp(tl.minimum(shift - largest, 0))
            weight = tl.where(live, tl.exp(logit - largest), 0)
            shift, total = largest, total * shrink + weight
            summed = summed * shrink + weight * sign * message
        nth += 1

    if going_back:
        tl.store(d_t + at_head, d_t_v, is_head)
        if soft:
            tl.atomic_add(d_q + v, d_q_v, is_receiver, "relaxed")
    else:
        total = tl.where(count > 0, total, 1)
        tl.store(out + at_head * width + d, summed / total, is_value)
        tl.store(log_total + at_head, shift + tl.log(total), is_head)
