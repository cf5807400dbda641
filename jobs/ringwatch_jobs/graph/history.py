"""Features and neighbours of each row, from the rows of its key that came strictly before it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from ringwatch_jobs.batches import Array, arrays, count_before, lists_at, newest_positions, running_total
from ringwatch_jobs.durations import SECOND
from ringwatch_jobs.graph.known_labels import KnownLabels, sweep_labels
from ringwatch_jobs.graph.layout import windows
from ringwatch_jobs.graph.newest import LEAST_DEVIATION, compare, describe_labels, describe_rows
from ringwatch_jobs.schemas import ROW

HISTORY = pa.schema({"row": ROW, "features": pa.binary(), "newest": pa.list_(ROW), "frauds": pa.list_(ROW)})
LARGEST_AMOUNT = 1e13
FRACTION = 2.0**32


def describe_history(batch: pa.RecordBatch, history: int, delay: int, neighbours: int) -> pa.RecordBatch:
    """`batch` holds whole keys, sorted by key, time and row.

    A row with `asks` gets an output row. Features count the `real` rows; neighbours are `linkable` ones.
    """
    key, time, row, amount, asks, real, linkable = arrays(
        batch, "key", "time", "row", "amount", "asks", "real", "linkable"
    )
    amount = np.clip(amount, -LARGEST_AMOUNT, LARGEST_AMOUNT)
    query_key, now = key[asks], time[asks]

    def positions(members: Array, lookbacks: list[int]) -> Array:
        keys, times = key[members], time[members]
        return np.stack([count_before(keys, times, query_key, now - back) for back in lookbacks], axis=1)

    spans = windows(history)
    ends, starts = positions(real, [0])[:, 0], positions(real, spans)
    # A window for labels begins where labels begin to exist.
    label_starts = positions(real, [min(delay + span, history) for span in spans])
    members = batch.filter(real)
    known = _known_labels(members, query_key, now, label_starts, ends, neighbours)
    features = _features(members, amount[real], now, amount[asks], starts, ends, known)

    first_linkable, end_linkable = positions(linkable, [history, 0]).T
    newest = newest_positions(first_linkable, end_linkable, neighbours)
    lists = [lists_at(row[linkable], newest), lists_at(row[real], known.newest_frauds)]
    return pa.record_batch([row[asks], _packed(features), *lists], schema=HISTORY)


def _known_labels(
    members: pa.RecordBatch, query_key: Array, now: Array, starts: Array, ends: Array, keep: int
) -> KnownLabels:
    owners = pc.list_parent_indices(members["label_times"]).to_numpy()
    at, labels = (members[name].flatten().to_numpy() for name in ("label_times", "label_values"))
    keys = members["key"].to_numpy()[owners]
    order = np.lexsort((at, keys))
    events_before = count_before(keys[order], at[order], query_key, now)
    return sweep_labels(len(members), owners[order], labels[order], events_before, starts, ends, keep)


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
    times, eligible = arrays(members, "time", "eligible")
    parties = pc.dictionary_encode(members["party"]).indices.fill_null(-1).to_numpy()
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


def _packed(features: Array) -> pa.Array:
    width = pa.binary(features.shape[1] * features.itemsize)
    return pa.Array.from_buffers(width, len(features), [None, pa.py_buffer(features)]).cast(pa.binary())
