"""Signed attention fused into one pass over each CSR row, with nothing stored per edge.

The backward pass recomputes each edge twice, by receiver and by sender, so that every thread writes only
its own rows and the result does not depend on the number of threads. Shapes are in `attention.py`.

`heads` and `width` arrive as tuples of that length: a tuple's length is part of its type, so the inner
loops are compiled for their exact sizes.
"""

import numpy as np
from numba import njit, prange

Array = np.ndarray
Real = np.floating
Size = tuple[int, ...]

SLOPE = np.float32(0.2)
ZERO, ONE = np.float32(0), np.float32(1)
FAST = {"reassoc", "contract", "nsz", "arcp"}


@njit(inline="always", fastmath=FAST, error_model="numpy")
def _sign(score: Real, soft: bool) -> Real:
    if soft:
        decay = np.exp(-abs(score + score))
        size = (ONE - decay) / (ONE + decay)
        return size if score >= 0 else -size
    return ONE if score >= 0 else -ONE


@njit(parallel=True, cache=True, fastmath=FAST, error_model="numpy")
def forward(
    offsets: Array,
    senders: Array,
    messages: Array,
    s: Array,
    t: Array,
    p: Array,
    q: Array,
    soft: bool,
    heads: Size,
    width: Size,
) -> tuple[Array, Array]:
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


@njit(inline="always", fastmath=FAST)
def _edge_gradients(
    sign: Real, s: Real, t: Real, log_total: Real, along: Real, baseline: Real
) -> tuple[Real, Real, Real]:
    """One edge and head: its attention, and the gradients of its raw logit and of its sign."""
    logit = sign * s + t
    slope = ONE if logit > 0 else SLOPE
    attention = np.exp(slope * logit - log_total)
    d_logit = slope * attention * (sign * along - baseline)
    return attention, d_logit, attention * along + d_logit * s


@njit(parallel=True, cache=True, fastmath=FAST, error_model="numpy")
def backward_to_receivers(
    offsets: Array,
    senders: Array,
    messages: Array,
    s: Array,
    t: Array,
    p: Array,
    q: Array,
    log_total: Array,
    d_out: Array,
    baseline: Array,
    soft: bool,
    heads: Size,
    width: Size,
) -> tuple[Array, Array]:
    receivers, relations = t.shape[:2]
    d_t, d_q = np.zeros_like(t), np.zeros_like(q)
    for v in prange(receivers):
        for r in range(relations):
            m = min(r, messages.shape[1] - 1)
            for edge in range(offsets[v * relations + r], offsets[v * relations + r + 1]):
                u = senders[edge]
                sign = _sign(p[u] + q[v], soft)
                for h in range(len(heads)):
                    along = ZERO
                    for d in range(len(width)):
                        along += d_out[v, r, h, d] * messages[u, m, h, d]
                    _, d_logit, d_sign = _edge_gradients(
                        sign, s[u, r, h], t[v, r, h], log_total[v, r, h], along, baseline[v, r, h]
                    )
                    d_t[v, r, h] += d_logit
                    if soft:
                        d_q[v] += d_sign * (ONE - sign * sign)
    return d_t, d_q


@njit(parallel=True, cache=True, fastmath=FAST, error_model="numpy")
def backward_to_senders(
    offsets: Array,
    receivers: Array,
    messages: Array,
    s: Array,
    t: Array,
    p: Array,
    q: Array,
    log_total: Array,
    d_out: Array,
    baseline: Array,
    soft: bool,
    heads: Size,
    width: Size,
) -> tuple[Array, Array, Array]:
    nodes, relations = s.shape[:2]
    d_messages, d_s, d_p = np.zeros(messages.shape, messages.dtype), np.zeros_like(s), np.zeros_like(p)
    for u in prange(nodes):
        for r in range(relations):
            m = min(r, messages.shape[1] - 1)
            for edge in range(offsets[u * relations + r], offsets[u * relations + r + 1]):
                v = receivers[edge]
                sign = _sign(p[u] + q[v], soft)
                for h in range(len(heads)):
                    along = ZERO
                    for d in range(len(width)):
                        along += d_out[v, r, h, d] * messages[u, m, h, d]
                    attention, d_logit, d_sign = _edge_gradients(
                        sign, s[u, r, h], t[v, r, h], log_total[v, r, h], along, baseline[v, r, h]
                    )
                    for d in range(len(width)):
                        d_messages[u, m, h, d] += attention * sign * d_out[v, r, h, d]
                    d_s[u, r, h] += d_logit * sign
                    if soft:
                        d_p[u] += d_sign * (ONE - sign * sign)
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
