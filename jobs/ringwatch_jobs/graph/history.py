"""Features and neighbours of each row, from the rows of its key that came strictly before it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch_jobs.batches import Array, arrays, count_before, lists_at, newest_positions
from ringwatch_jobs.graph.known_labels import sweep_labels
from ringwatch_jobs.graph.layout import windows
from ringwatch_jobs.graph.newest import describe_labels, describe_rows
from ringwatch_jobs.graph.windowed import describe_windows
from ringwatch_jobs.schemas import NO_KEY, ROW, UNKNOWN

NEIGHBOURS = pa.schema({"newest": pa.list_(ROW), "frauds": pa.list_(ROW)})
LARGEST_AMOUNT = 1e13


def describe_history(
    members: pa.RecordBatch, queries: pa.RecordBatch, history: int, delay: int, neighbours: int
) -> tuple[Array, list[pa.Array]]:
    """The queries' `layout.history_features`, NaN where there is nothing to measure, and `NEIGHBOURS`.

    Both batches are sorted by key and time, and `members` has every row of the queries' keys.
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
    times, eligible, party = arrays(real, "time", "eligible", "party")
    parties = np.where(party == NO_KEY, -1, pc.dictionary_encode(real["party"]).indices.to_numpy())
    parts = (
        describe_windows(times, amounts, parties, now, own, starts, ends, known),
        describe_rows(times, amounts, eligible, now, own, starts[:, -1], ends),
        describe_labels(amounts, parties, own, known.newest_known, known.newest_labels),
    )
    features = np.concatenate(parts, axis=1, dtype=np.float32)

    first_linkable, end_linkable = (
        (starts[:, -1], ends) if linkable is real else positions(linkable, [history, 0]).T
    )
    newest = lists_at(linkable["row"].to_numpy(), newest_positions(first_linkable, end_linkable, neighbours))
    return features, [newest, lists_at(real["row"].to_numpy(), known.newest_frauds)]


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
