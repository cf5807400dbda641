"""Features and neighbours of each row, from the rows of its key that came strictly before it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from ringwatch_jobs.batches import (
    Array,
    arrays,
    count_before,
    lists_at,
    newest_positions,
    rows_as_bytes,
    running_total,
)
from ringwatch_jobs.durations import SECOND
from ringwatch_jobs.graph.known_labels import KnownLabels, sweep_labels
from ringwatch_jobs.graph.layout import windows
from ringwatch_jobs.graph.newest import LEAST_DEVIATION, compare, describe_labels, describe_rows
from ringwatch_jobs.schemas import NO_KEY, ROW, UNKNOWN

HISTORY = pa.schema(
    {"row": ROW, "features": pa.large_binary(), "newest": pa.list_(ROW), "frauds": pa.list_(ROW)}
)
LARGEST_AMOUNT = 1e13
FRACTION = 2.0**32


def describe_history(
    members: pa.RecordBatch, queries: pa.RecordBatch, history: int, delay: int, neighbours: int
) -> pa.RecordBatch:
    """Both are sorted by key and time, and `members` has every row of the queries' keys.

    Features count the `real` members; neighbours are `linkable` ones.
    """
    query_key, now, own = arrays(queries, "key", "time", "amount")

    def positions(rows: pa.RecordBatch, lookbacks: list[int]) -> Array:
        keys, times = arrays(rows, "key", "time")
        return np.stack([count_before(keys, times, query_key, now - back) for back in lookbacks], axis=1)

    real, linkable = (
        members.filter(members[mark]) if members[mark].false_count else members
        for mark in ("real", "linkable")
    )
    spans = windows(history)
    ends, starts = positions(real, [0])[:, 0], positions(real, spans)
    # A window for labels begins where labels begin to exist.
    label_starts = positions(real, [min(delay + span, history) for span in spans])
    owners, keys, at, labels = _label_events(real, delay)
    events_before = count_before(keys, at, query_key, now)
    known = sweep_labels(len(real), owners, labels, events_before, label_starts, ends, neighbours)
    amounts, own = (
        np.clip(found, -LARGEST_AMOUNT, LARGEST_AMOUNT) for found in (*arrays(real, "amount"), own)
    )
    features = _features(real, amounts, now, own, starts, ends, known)

    first_linkable, end_linkable = positions(linkable, [history, 0]).T
    newest = lists_at(linkable["row"].to_numpy(), newest_positions(first_linkable, end_linkable, neighbours))
    lists = [newest, lists_at(real["row"].to_numpy(), known.newest_frauds)]
    return pa.record_batch([queries["row"], rows_as_bytes(features), *lists], schema=HISTORY)


def _label_events(members: pa.RecordBatch, delay: int) -> list[Array]:
    """The member, key, time and label of each event, by key and time."""
    keys, times, seen_as = arrays(members, "key", "time", "seen_as")
    matured = np.flatnonzero(seen_as != UNKNOWN)
    usual = (matured, keys[matured], times[matured] + delay, seen_as[matured])
    owners = pc.list_parent_indices(members["label_times"]).to_numpy()
    at, labels = (members[name].flatten().to_numpy() for name in ("label_times", "label_values"))
    order = np.lexsort((at, keys[owners]))
    listed = [column[order] for column in (owners, keys[owners], at, labels)]
    places = count_before(*usual[1:3], *listed[1:3])
    return [np.insert(ours, places, theirs) for ours, theirs in zip(usual, listed, strict=True)]


@np.errstate(divide="ignore", invalid="ignore")
def _features(
    members: pa.RecordBatch,
    amounts: Array,
    now: Array,
    own: Array,
    starts: Array,
    ends: Array,
    known: KnownLabels,
) -> Array:
    """In the order of `layout.history_features`; NaN where there is nothing to measure."""
    times, eligible, party = arrays(members, "time", "eligible", "party")
    parties = np.where(party == NO_KEY, -1, pc.dictionary_encode(members["party"]).indices.to_numpy())
    counts = ends[:, None] - starts
    means = _window_means(amounts, starts, ends)
    own_over_mean, mean_over_long_run = compare(own[:, None], means), compare(means, means[:, -1:])
    fraud_rate = known.frauds / (known.frauds + known.genuine)
    fan = _distinct(parties, starts, ends)
    windowed = np.stack([counts, means, own_over_mean, mean_over_long_run, known.frauds, fraud_rate, fan], 2)

    def age(position: Array) -> Array:
        return np.where(position >= 0, (now - np.append(times, 0)[position]) / SECOND, np.nan)

    logs, any_earlier = np.arcsinh(amounts), counts[:, -1] > 0
    mean_log, mean_square = (_window_means(values, starts[:, -1:], ends)[:, 0] for values in (logs, logs**2))
    deviation = np.sqrt(np.maximum(mean_square - mean_log**2, 0)) + LEAST_DEVIATION
    overall = [
        age(np.where(any_earlier, ends - 1, -1)),
        age(np.where(any_earlier, starts[:, -1], -1)),
        (np.arcsinh(own) - mean_log) / deviation,
        age(known.newest_frauds[:, 0]),
        age(known.newest_genuine),
        known.run,
        age(known.run_start),
        known.genuine_since_fraud,
    ]
    flat = windowed.reshape(len(now), windowed.shape[1] * windowed.shape[2])
    of_rows = describe_rows(times, amounts, eligible, now, own, starts[:, -1], ends)
    of_labels = describe_labels(amounts, parties, own, known.newest_known, known.newest_labels)
    return np.concatenate([flat, np.stack(overall, axis=1), of_rows, of_labels], axis=1, dtype=np.float32)


def _window_means(values: Array, starts: Array, ends: Array) -> Array:
    """Summed as integers: a running total of floats would let rows outside the window touch the result."""

    def total(integers: Array) -> Array:
        totals = running_total(integers.astype(np.int64))
        return totals[ends, None] - totals[starts]

    fraction, whole = np.modf(np.nan_to_num(values))
    return (total(whole) + total(np.rint(fraction * FRACTION)) / FRACTION) / total(~np.isnan(values))


@njit(cache=True)
def _distinct(codes: Array, starts: Array, ends: Array) -> Array:
    """How many distinct codes, -1 apart, each window holds. Windows only ever move forward."""
    found = np.zeros(starts.shape, np.int32)
    for window in range(starts.shape[1]):
        held, first, end, count = np.zeros(len(codes) + 1, np.int32), 0, 0, 0
        for query in range(len(ends)):
            for code in codes[end : ends[query]]:
                held[code] += 1
                count += held[code] == 1
            for code in codes[first : starts[query, window]]:
                held[code] -= 1
                count -= held[code] == 0
            first, end = starts[query, window], ends[query]
            found[query, window] = count - (held[-1] > 0)
    return found
