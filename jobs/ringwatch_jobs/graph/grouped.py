"""Bring together the rows of each key that is asked about."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from ringwatch_jobs.batches import Array

ROWS_THAT_FIT_THE_CACHE = 8192


def by_key(
    members: pa.RecordBatch, queries: pa.RecordBatch
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
    """Pairs of batches in the order of `key`, which they number anew, and otherwise as they came.

    Each query comes once, and with every member of its key.
    """
    asked = pc.dictionary_encode(queries["key"])
    keys = len(asked.dictionary)
    members, member_ends = _in_key_order(members, pc.index_in(members["key"], asked.dictionary), keys)
    queries, query_ends = _in_key_order(queries, asked.indices, keys)
    _, cuts = np.unique((member_ends + query_ends)[:-1] // ROWS_THAT_FIT_THE_CACHE, return_index=True)
    for first, end in pairwise([*cuts, keys]):
        together = members[member_ends[first] : member_ends[end]]
        # A huge key is asked in parts, which bounds the memory. Each part reads all of its members.
        size = max(2 * ROWS_THAT_FIT_THE_CACHE, len(together) // 4)
        for start in range(query_ends[first], query_ends[end], size):
            yield together, queries[start : min(start + size, query_ends[end])]


def _in_key_order(rows: pa.RecordBatch, codes: pa.Array, keys: int) -> tuple[pa.RecordBatch, Array]:
    order, ends = counting_order(codes.fill_null(-1).to_numpy(), keys)
    numbered = np.repeat(np.arange(keys), np.diff(ends))
    return rows.drop_columns("key").take(order).append_column("key", pa.array(numbered)), ends


@njit(cache=True)
def counting_order(codes: Array, count: int) -> tuple[Array, Array]:
    """A stable order by code that leaves out -1, and the offsets at which the codes' rows start and end."""
    offsets = np.zeros(count + 2, np.int64)
    for code in codes:
        offsets[code + 2] += code >= 0
    offsets = np.cumsum(offsets)
    order = np.empty(offsets[-1], np.int64)
    for at, code in enumerate(codes):
        if code >= 0:
            order[offsets[code + 1]] = at
            offsets[code + 1] += 1
    return order, offsets[:-1]
