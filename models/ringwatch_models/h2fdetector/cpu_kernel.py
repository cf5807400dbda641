"""Signed attention fused into one pass over each CSR row, with nothing stored per edge.

The backward pass recomputes each edge twice, by receiver and by sender, so that every thread writes only
its own rows and the result does not depend on the number of threads. Shapes are in `attention.py`.

There is no fastmath: with it, freshly compiled and cached kernels round differently, and so do models.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, prange

Array = np.ndarray
Real = np.floating

SLOPE = np.float32(0.2)
ZERO, ONE = np.float32(0), np.float32(1)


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


# Heads and width as tuples of that length, which is part of their type: loops compile for their exact size.
Size = tuple[int, ...]


@njit(inline="always", error_model="numpy")
def _sign(score: Real, soft: bool) -> Real:
    if soft:
        decay = np.exp(-abs(score + score))
        size = (ONE - decay) / (ONE + decay)
        return size if score >= 0 else -size
    return ONE if score >= 0 else -ONE


@njit(parallel=True, cache=True, error_model="numpy")
def forward(
    offsets: Array, senders: Array, operands: Operands, heads: Size, width: Size
) -> tuple[Array, Array]:
    messages, s, t, p, q, soft = operands
    receivers, relations = t.shape[:2]
    out = np.zeros((receivers, relations, len(heads), len(width)), messages.dtype)
    log_total = np.zeros_like(t)
    totals = np.zeros_like(t)
    for v in prange(receivers):
        for r in range(relations):
            m = min(r, messages.shape[1] - 1)
            first, end = offsets[v * relations + r], offsets[v * relations + r + 1]
            for edge in range(first, end):
                u = senders[edge]
                sign = _sign(p[u] + q[v], soft)
                for h in range(len(heads)):
                    logit = sign * s[u, r, h] + t[v, r, h]
                    logit = max(logit, SLOPE * logit)
                    # Until the row ends, log_total holds its largest logit, which keeps exp in range.
                    if edge == first:
                        log_total[v, r, h] = logit
                    elif logit > log_total[v, r, h]:
                        shrink = np.exp(log_total[v, r, h] - logit)
                        log_total[v, r, h] = logit
                        totals[v, r, h] *= shrink
                        for d in range(len(width)):
                            out[v, r, h, d] *= shrink
                    weight = np.exp(logit - log_total[v, r, h])
                    totals[v, r, h] += weight
                    for d in range(len(width)):
                        out[v, r, h, d] += weight * sign * messages[u, m, h, d]
            if end > first:
                for h in range(len(heads)):
                    log_total[v, r, h] += np.log(totals[v, r, h])
                    for d in range(len(width)):
                        out[v, r, h, d] /= totals[v, r, h]
    return out, log_total


@njit(inline="always")
def _edge_gradients(
    operands: Operands, upstream: Upstream, u: int, v: int, r: int, h: int, sign: Real, width: Size
) -> tuple[Real, Real, Real]:
    """One edge and head: its attention, and the gradients of its raw logit and of its connection score."""
    m, along = min(r, operands.messages.shape[1] - 1), ZERO
    for d in range(len(width)):
        along += upstream.d_out[v, r, h, d] * operands.messages[u, m, h, d]
    logit = sign * operands.s[u, r, h] + operands.t[v, r, h]
    slope = ONE if logit > 0 else SLOPE
    attention = np.exp(slope * logit - upstream.log_total[v, r, h])
    d_logit = slope * attention * (sign * along - upstream.baseline[v, r, h])
    # The last factor is tanh's slope, and zero for a hard sign.
    return attention, d_logit, (attention * along + d_logit * operands.s[u, r, h]) * (ONE - sign * sign)


@njit(parallel=True, cache=True, error_model="numpy")
def backward_to_receivers(
    offsets: Array, senders: Array, operands: Operands, upstream: Upstream, heads: Size, width: Size
) -> tuple[Array, Array]:
    receivers, relations = operands.t.shape[:2]
    d_t, d_q = np.zeros_like(operands.t), np.zeros_like(operands.q)
    for v in prange(receivers):
        for r in range(relations):
            for edge in range(offsets[v * relations + r], offsets[v * relations + r + 1]):
                u = senders[edge]
                sign = _sign(operands.p[u] + operands.q[v], operands.soft)
                for h in range(len(heads)):
                    _, d_logit, d_score = _edge_gradients(operands, upstream, u, v, r, h, sign, width)
                    d_t[v, r, h] += d_logit
                    d_q[v] += d_score
    return d_t, d_q


@njit(parallel=True, cache=True, error_model="numpy")
def backward_to_senders(
    offsets: Array, receivers: Array, operands: Operands, upstream: Upstream, heads: Size, width: Size
) -> tuple[Array, Array, Array]:
    nodes, relations = operands.s.shape[:2]
    d_messages = np.zeros_like(operands.messages)
    d_s = np.zeros_like(operands.s)
    d_p = np.zeros_like(operands.p)
    for u in prange(nodes):
        for r in range(relations):
            m = min(r, d_messages.shape[1] - 1)
            for edge in range(offsets[u * relations + r], offsets[u * relations + r + 1]):
                v = receivers[edge]
                sign = _sign(operands.p[u] + operands.q[v], operands.soft)
                for h in range(len(heads)):
                    attention, d_logit, d_score = _edge_gradients(operands, upstream, u, v, r, h, sign, width)
                    for d in range(len(width)):
                        d_messages[u, m, h, d] += attention * sign * upstream.d_out[v, r, h, d]
                    d_s[u, r, h] += d_logit * sign
                    d_p[u] += d_score
    return d_messages, d_s, d_p


@njit(cache=True)
def transpose(offsets: Array, senders: Array, relations: int, n_nodes: int) -> tuple[Array, Array]:
    starts = np.zeros(n_nodes * relations + 1, np.int64)
    for row in range(len(offsets) - 1):
        for edge in range(offsets[row], offsets[row + 1]):
            starts[senders[edge] * relations + row % relations + 1] += 1
    starts = np.cumsum(starts)
    free = starts[:-1].copy()
    receivers = np.empty_like(senders)
    for row in range(len(offsets) - 1):
        receiver, relation = divmod(row, relations)
        for edge in range(offsets[row], offsets[row + 1]):
            column = senders[edge] * relations + relation
            receivers[free[column]] = receiver
            free[column] += 1
    return starts, receivers
