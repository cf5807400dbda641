"""Signed attention in numba, with nothing stored per edge. Shapes are in `attention.py`.

The backward pass recomputes each edge twice, by receiver and by sender, so that every thread writes only
its own rows and the result does not depend on the number of threads.

There is no fastmath: with it, freshly compiled and cached kernels round differently, and so do models.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from ringwatch_models.h2fdetector.adjacency import Adjacency
from ringwatch_models.h2fdetector.vectors import Size, decay, fetch, if_negative, load, store, sums, zeros

Array = np.ndarray

SLOPE = 0.2
ONE = (0,)
# Neighbours lie anywhere in memory, so they are fetched this many edges early.
AHEAD = 12


class Operands(NamedTuple):
    messages: Array
    s: Array
    t: Array
    p: Array
    q: Array
    soft: bool


class Upstream(NamedTuple):
    """For each row and head: the log of its softmax total, its output's gradient, and `out . d_out`."""

    log_total: Array
    d_out: Array
    baseline: Array


def forward(adjacency: Adjacency, operands: list[Tensor], soft: bool) -> tuple[Tensor, Tensor]:
    messages, _, t, _, _ = operands
    out, largest, total = t.new_empty(*t.shape, messages.shape[3]), torch.empty_like(t), torch.empty_like(t)
    edges = _arrays(adjacency.offsets, adjacency.senders)
    _forward(*edges, *_operands(operands, soft), *_arrays(out, largest, total))
    return out, total.log_().add_(largest)


def backward(
    adjacency: Adjacency, operands: list[Tensor], soft: bool, out: Tensor, log_total: Tensor, d_out: Tensor
) -> list[Tensor]:
    gradients = [torch.empty_like(operand) for operand in operands]
    d_messages, d_s, d_t, d_p, d_q = _arrays(*gradients)
    given, upstream = (
        _operands(operands, soft),
        Upstream(*_arrays(log_total, d_out, torch.empty_like(log_total))),
    )
    _to_receivers(*_arrays(adjacency.offsets, adjacency.senders), *given, upstream, *_arrays(out), d_t, d_q)
    _to_senders(*adjacency.transposed, *given, upstream, d_messages, d_s, d_p)
    return gradients


def _arrays(*tensors: Tensor) -> list[Array]:
    return [tensor.detach().numpy() for tensor in tensors]


def _operands(operands: list[Tensor], soft: bool) -> tuple[Operands, Size, Size]:
    """With `heads`, the size of a row of s or t, and `values`, that of a message."""
    heads, width = operands[0].shape[2:]
    return Operands._make([*_arrays(*operands), soft]), ONE * heads, ONE * heads * width


@njit(inline="always")
def _sender_at(senders: Array, at: int, given: Operands, heads: Size, values: Size, r: int) -> int:
    coming, transforms = senders[min(at + AHEAD, len(senders) - 1)], given.messages.shape[1]
    fetch(given.s, coming * given.s.shape[1] + r, heads)
    fetch(given.messages, coming * transforms + min(r, transforms - 1), values)
    return senders[at]


@njit(inline="always")
def _receiver_at(
    receivers: Array, at: int, given: Operands, heads: Size, values: Size, upstream: Upstream, r: int
) -> int:
    coming = receivers[min(at + AHEAD, len(receivers) - 1)] * given.s.shape[1] + r
    fetch(given.t, coming, heads)
    fetch(upstream.log_total, coming, heads)
    fetch(upstream.baseline, coming, heads)
    fetch(upstream.d_out, coming, values)
    return receivers[at]


@njit(inline="always")
def _edge(
    given: Operands, heads: Size, values: Size, u: int, v: int, r: int
) -> tuple[Any, Any, Any, Any, Any]:
    """Its sign; and for each head s[u], the slope of LeakyReLU, the logit and the message."""
    relations, transforms = given.s.shape[1], given.messages.shape[1]
    score = load(given.p, u, ONE) + load(given.q, v, ONE)
    sign = if_negative(score, -1, 1)
    if given.soft:
        tail = decay(score + score)
        sign = sign * (1 - tail) / (1 + tail)
    s = load(given.s, u * relations + r, heads)
    raw = sign * s + load(given.t, v * relations + r, heads)
    slope = if_negative(raw, SLOPE, 1)
    message = load(given.messages, u * transforms + min(r, transforms - 1), values)
    return sign, s, slope, slope * raw, message


@njit(inline="always")
def _edge_gradients(
    given: Operands, heads: Size, values: Size, upstream: Upstream, u: int, v: int, r: int
) -> tuple[Any, Any, Any, Any]:
    """Its sign, and the gradients of its message, of its raw logits and of its connection score."""
    sign, s, slope, logit, message = _edge(given, heads, values, u, v, r)
    row = v * given.s.shape[1] + r
    d_out = load(upstream.d_out, row, values)
    attention = decay(logit - load(upstream.log_total, row, heads))
    along = sums(d_out * message, heads)
    d_logit = slope * attention * (sign * along - load(upstream.baseline, row, heads))
    # The last factor is tanh's slope, and zero for a hard sign.
    return sign, attention * sign * d_out, d_logit, (attention * along + d_logit * s) * (1 - sign * sign)


@njit(parallel=True, cache=True)
def _forward(
    offsets: Array,
    senders: Array,
    given: Operands,
    heads: Size,
    values: Size,
    out: Array,
    largest: Array,
    total: Array,
) -> None:
    for v in prange(len(out)):
        _forward_rows(offsets, senders, given, heads, values, out, largest, total, np.intp(v))


@njit(cache=True, _nrt=False)
def _forward_rows(
    offsets: Array,
    senders: Array,
    given: Operands,
    heads: Size,
    values: Size,
    out: Array,
    largest: Array,
    total: Array,
    v: int,
) -> None:
    for r in range(out.shape[1]):
        row = v * out.shape[1] + r
        # The shift follows the largest logit so far, which keeps exp in range.
        shift, summed = zeros(out, heads) - 1e30, zeros(out, values)
        weights = zeros(out, heads) + 1
        for at in range(offsets[row], offsets[row + 1]):
            u = _sender_at(senders, at, given, heads, values, r)
            sign, _, _, logit, message = _edge(given, heads, values, u, v, r)
            lead = shift - logit
            smaller = decay(lead)
            shrink, weight = if_negative(lead, smaller, 1), if_negative(lead, 1, smaller)
            shift, weights = if_negative(lead, logit, shift), weights * shrink + weight
            summed = summed * shrink + weight * sign * message
        store(out, row, summed * (1 / weights))
        store(largest, row, shift)
        store(total, row, weights)


@njit(parallel=True, cache=True)
def _to_receivers(
    offsets: Array,
    senders: Array,
    given: Operands,
    heads: Size,
    values: Size,
    upstream: Upstream,
    out: Array,
    d_t: Array,
    d_q: Array,
) -> None:
    for v in prange(len(d_t)):
        _to_receiver(offsets, senders, given, heads, values, upstream, out, d_t, d_q, np.intp(v))


@njit(cache=True, _nrt=False)
def _to_receiver(
    offsets: Array,
    senders: Array,
    given: Operands,
    heads: Size,
    values: Size,
    upstream: Upstream,
    out: Array,
    d_t: Array,
    d_q: Array,
    v: int,
) -> None:
    of_score = zeros(d_t, heads)
    for r in range(d_t.shape[1]):
        row, of_logits = v * d_t.shape[1] + r, zeros(d_t, heads)
        products = load(upstream.d_out, row, values) * load(out, row, values)
        store(upstream.baseline, row, sums(products, heads))
        for at in range(offsets[row], offsets[row + 1]):
            u = _sender_at(senders, at, given, heads, values, r)
            _, _, d_logit, d_score = _edge_gradients(given, heads, values, upstream, u, v, r)
            of_logits, of_score = of_logits + d_logit, of_score + d_score
        store(d_t, row, of_logits)
    store(d_q, v, sums(of_score, ONE))


@njit(parallel=True, cache=True)
def _to_senders(
    offsets: Array,
    receivers: Array,
    given: Operands,
    heads: Size,
    values: Size,
    upstream: Upstream,
    d_messages: Array,
    d_s: Array,
    d_p: Array,
) -> None:
    for u in prange(len(d_s)):
        _to_sender(offsets, receivers, given, heads, values, upstream, d_messages, d_s, d_p, np.intp(u))


@njit(cache=True, _nrt=False)
def _to_sender(
    offsets: Array,
    receivers: Array,
    given: Operands,
    heads: Size,
    values: Size,
    upstream: Upstream,
    d_messages: Array,
    d_s: Array,
    d_p: Array,
    u: int,
) -> None:
    relations, transforms = d_s.shape[1], d_messages.shape[1]
    of_score, of_message = zeros(d_s, heads), zeros(d_s, values)
    for r in range(relations):
        row, of_s = u * relations + r, zeros(d_s, heads)
        if transforms > 1:
            of_message = zeros(d_s, values)
        for at in range(offsets[row], offsets[row + 1]):
            v = _receiver_at(receivers, at, given, heads, values, upstream, r)
            sign, d_message, d_logit, d_score = _edge_gradients(given, heads, values, upstream, u, v, r)
            of_message, of_s, of_score = of_message + d_message, of_s + d_logit * sign, of_score + d_score
        store(d_s, row, of_s)
        store(d_messages, u * transforms + min(r, transforms - 1), of_message)
    store(d_p, u, sums(of_score, ONE))
