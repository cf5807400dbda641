"""Arrow batches sorted by key and time, as the kernels read and write them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from ringwatch_jobs.schemas import LARGEST_FLOAT

Array = np.ndarray


def whole_keys(batches: Iterable[pa.RecordBatch], key: str) -> Iterator[pa.RecordBatch]:
    """Cut batches anew so that no key is split between two."""
    held: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        keys = batch[key].to_numpy()
        last_key_starts = int(np.searchsorted(keys, keys[-1]))
        if last_key_starts:
            yield pa.concat_batches([*held, batch[:last_key_starts]])
            held = []
        held.append(batch[last_key_starts:])
    if held:
        yield pa.concat_batches(held)


def in_time_order(rows: pa.RecordBatch | pa.Table, key: str) -> pa.RecordBatch | pa.Table:
    return rows.sort_by([(name, "ascending") for name in (key, "time", "row")])


def arrays(batch: pa.RecordBatch | pa.Table, *names: str) -> list[Array]:
    return [batch[name].to_numpy(zero_copy_only=False) for name in names]


@njit(cache=True)
def count_before(keys: Array, times: Array, query_keys: Array, query_times: Array) -> Array:
    """For each query, how many (key, time) pairs sort strictly before it. Both sides are sorted."""
    counts, at = np.empty(len(query_keys), np.int64), 0
    for query in range(len(query_keys)):
        while at < len(keys) and (keys[at], times[at]) < (query_keys[query], query_times[query]):
            at += 1
        counts[query] = at
    return counts


def running_total(values: Array) -> Array:
    """Totals with a zero in front, so that total[end] - total[start] sums a range."""
    return np.concatenate([[0], np.cumsum(values)])


@njit(cache=True)
def newest_positions(starts: Array, ends: Array, count: int) -> Array:
    """The last `count` positions of each range, newest first, padded with -1."""
    newest = np.full((len(ends), count), -1)
    for at, end in enumerate(ends):
        for nth in range(min(end - starts[at], count)):
            newest[at, nth] = end - 1 - nth
    return newest


def lists_at(values: Array, positions: Array) -> pa.Array:
    """One list for each row of positions, which are padded at the end."""
    return pa.ListArray.from_arrays(*_gathered(values, positions))


@njit(cache=True)
def _gathered(values: Array, positions: Array) -> tuple[Array, Array]:
    offsets, found, count = np.zeros(len(positions) + 1, np.int32), np.empty(positions.size, values.dtype), 0
    for row in range(len(positions)):
        for position in positions[row]:
            if position < 0:
                break
            found[count] = values[position]
            count += 1
        offsets[row + 1] = count
    return offsets, found[:count].copy()


def matrix(rows: pa.Array | pa.ChunkedArray, floats: int | None = None) -> Array:
    """From lists of one length or, given how many `floats` each has, from packed float32."""
    if floats is None:
        values = pc.list_flatten(rows).to_numpy(zero_copy_only=False)
        return values.reshape(len(rows), len(values) // max(len(rows), 1))
    _, offsets, packed = rows.buffers()
    start = (
        np.frombuffer(offsets, np.int64 if rows.type == pa.large_binary() else np.int32)[rows.offset]
        if len(rows)
        else 0
    )
    return np.frombuffer(packed, np.float32, len(rows) * floats, start).reshape(len(rows), floats)


def as_floats(values: Array) -> Array:
    """Huge values are clipped, not made infinite."""
    return values.clip(-LARGEST_FLOAT, LARGEST_FLOAT).astype(np.float32)


def rows_as_lists(values: Array) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(len(values) + 1) * values.shape[1], values.ravel())


def rows_as_bytes(values: Array) -> pa.Array:
    offsets = np.arange(len(values) + 1) * (values.shape[1] * values.itemsize)
    return pa.Array.from_buffers(
        pa.large_binary(), len(values), [None, *map(pa.py_buffer, (offsets, values))]
    )
