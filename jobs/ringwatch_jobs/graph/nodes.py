"""Each transaction as a node: its own features, its history in each grouping, and its neighbours.

Three kinds of task do this. One deals a stretch of rows into buckets by key, one describes a bucket in a
grouping, and one puts a block of nodes together. They hand Arrow files to each other, because Spark's
shuffle would convert and sort every row of features, which takes longer than making them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch_jobs.batches import Array, arrays, as_floats, matrix, rows_as_bytes, rows_as_lists
from ringwatch_jobs.blocks import Block, BlockTable
from ringwatch_jobs.graph.flows import PAYMENTS, describe_flows, newest_payments
from ringwatch_jobs.graph.grouped import by_key, counting_order
from ringwatch_jobs.graph.history import NEIGHBOURS, describe_history
from ringwatch_jobs.graph.layout import (
    PAID_IN,
    PAID_OUT,
    SOURCE,
    TARGET,
    Grouping,
    groupings,
    history_features,
)
from ringwatch_jobs.graph.ledger import Ledger
from ringwatch_jobs.graph.plan import Plan, seen_by
from ringwatch_jobs.schemas import NO_KEY
from ringwatch_jobs.settings import GraphSettings
from ringwatch_jobs.storage import Place, open_batches, remove, write_batches

# Runs a function on each item, anywhere that the workspace can be reached.
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

# Makes one key of a source and a target, which are already hashes.
ODD = 0x2545F4914F6CDD1D


@dataclass(frozen=True)
class NodeBuilder:
    """Edits change who is a neighbour and no real row's features, because the editor has seen the labels."""

    ledger: Ledger
    settings: GraphSettings
    plan: Plan
    nodes: BlockTable
    scratch: Place

    def build(self, spread: Spread) -> None:
        self.scratch.mkdir(exist_ok=True)
        spread(self._deal, self.plan.stretches)
        buckets = list(product(range(self.plan.buckets), range(len(self._groupings))))
        for wave in self.plan.waves:
            self._described.mkdir(exist_ok=True)
            spread(partial(self._describe, wave), buckets)
            spread(self._assemble, list(enumerate(wave)))
            remove(self._described)
        remove(self.scratch)

    @property
    def _groupings(self) -> list[Grouping]:
        return groupings(self.settings.transactions)

    @property
    def _described(self) -> Place:
        return self.scratch / "described"

    def _deal(self, stretch: Block) -> None:
        """A batch for each column of keys and each bucket, in time order."""
        links = len(self.settings.transactions.links)
        shared = ["time", "amount", "eligible"]
        rows = self.ledger.read_with_labels(stretch, [*shared, "source", "target", *["links"] * bool(links)])
        if self.ledger.edited:
            rows = rows.sort_by("time")
        columns = [
            rows["source"],
            rows["target"],
            *(pc.list_element(rows["links"], at) for at in range(links)),
        ]
        keys = [column.fill_null(NO_KEY).to_numpy() for column in columns]
        rest = _one_batch(rows.drop_columns(["source", "target", *["links"] * bool(links)]))
        hands = []
        for at, key in enumerate(keys):
            order, ends = counting_order(
                np.where(key == NO_KEY, -1, key % self.plan.buckets), self.plan.buckets
            )
            keyed = rest.append_column("key", pa.array(key)).append_column(
                "party", pa.array(keys[TARGET if at == SOURCE else SOURCE])
            )
            dealt = keyed.take(order)
            hands += [dealt[start:end] for start, end in pairwise(ends)]
        write_batches(self.scratch / str(stretch.start), hands[0].schema, hands)

    def _bucket(self, wanted: Block, column: int, bucket: int, paired: bool) -> pa.RecordBatch:
        hands = []
        for stretch, part in wanted.parts(self.plan.stretches).items():
            hand = open_batches(self.scratch / str(stretch.start)).get_batch(
                column * self.plan.buckets + bucket
            )
            hands.append(hand if part == stretch else hand.filter(part.holds(hand["row"].to_numpy())))
        rows = pa.concat_batches(hands)
        if not paired:
            return rows
        source, target = arrays(rows, "key", "party")
        pairs = rows.drop_columns(["key", "party"]).append_column("party", rows["key"])
        pairs = pairs.append_column("key", pa.array(source * ODD + target))
        return pairs.filter(target != NO_KEY) if (target == NO_KEY).any() else pairs

    def _describe(self, wave: list[Block], task: tuple[int, int]) -> None:
        """A batch for each block of the wave, in row order."""
        (bucket, at), settings = task, self.settings
        grouping, asking = self._groupings[at], Block(wave[0].start, wave[-1].end)
        members = self._bucket(seen_by(wave, settings.history), grouping.theirs, bucket, grouping.paired)
        queries = self._bucket(asking, grouping.mine, bucket, grouping.paired).select(
            ["key", "time", "row", "amount"]
        )
        order = np.argsort(rows := queries["row"].to_numpy(), kind="stable")
        queries = queries.append_column("place", pa.array(np.argsort(order, kind="stable")))
        is_flow = grouping in (PAID_IN, PAID_OUT)
        schema, found = pa.schema([("place", pa.int64()), *NEIGHBOURS, *(PAYMENTS if is_flow else ())]), []
        # The features are most of the bytes, so each goes straight to its place.
        features = np.empty((len(rows), len(history_features(settings.history))), np.float32)
        for together, asked in by_key(members, queries):
            features[asked["place"].to_numpy()], lists = describe_history(
                together, asked, settings.history, settings.delay, settings.neighbours
            )
            lists += newest_payments(together, asked, settings.history).columns if is_flow else []
            found.append(pa.record_batch([asked["place"], *lists], schema))
        whole = _one_batch(pa.Table.from_batches(found, schema))
        whole = whole.take(pc.inverse_permutation(whole["place"])).drop_columns("place")
        whole = whole.append_column("row", pa.array(rows[order])).append_column(
            "features", rows_as_bytes(features)
        )
        cuts = [0, *np.searchsorted(rows[order], [block.end for block in wave])]
        write_batches(
            self._described / f"{at}-{bucket}",
            whole.schema,
            (whole[start:end] for start, end in pairwise(cuts)),
        )

    def _assemble(self, task: tuple[int, Block]) -> None:
        (place, block), settings = task, self.settings
        rows = self.ledger.read(block, ["time", "source", "target", "amount", "numbers", "categories"])
        row, time, amount = arrays(rows, "row", "time", "amount")
        width = len(history_features(settings.history))
        history = np.full((len(rows), len(self._groupings), width), np.nan, np.float32)
        heard = {
            grouping: self._gather(at, place, row, history[:, at])
            for at, grouping in enumerate(self._groupings)
        }
        lists = [known[kind] for known in heard.values() for kind in ("newest", "frauds")]
        numbers = [matrix(rows["numbers"]), _own_features(time, amount, settings.transactions.timezone)]
        if settings.transactions.shared_ids:
            source, target = (rows[end].fill_null(NO_KEY).to_numpy() for end in ("source", "target"))
            numbers.append(describe_flows(source, target, amount, heard[PAID_IN], heard[PAID_OUT]))
        by_node = pa.concat_arrays(lists).take(
            np.arange(len(lists) * len(rows)).reshape(len(lists), -1).T.ravel()
        )
        nodes = {
            "row": row,
            "time": time,
            "numbers": rows_as_lists(as_floats(np.hstack(numbers))),
            "categories": rows["categories"],
            "history": rows_as_bytes(history.reshape(len(rows), -1)),
            "neighbours": pa.ListArray.from_arrays(np.arange(len(rows) + 1) * len(lists), by_node),
        }
        self.nodes.write(block, pa.table(nodes))

    def _gather(self, grouping: int, place: int, rows: Array, features: Array) -> pa.RecordBatch:
        """Fill in the rows' `features` from every bucket, and give the rest of what was found for each."""
        parts, places, done = [], np.full(len(rows), -1), 0
        for bucket in range(self.plan.buckets):
            part = open_batches(self._described / f"{grouping}-{bucket}").get_batch(place)
            found = np.searchsorted(rows, part["row"].to_numpy())
            features[found] = matrix(part["features"], features.shape[1])
            places[found] = np.arange(done, done := done + len(part))
            parts.append(part.drop_columns(["row", "features"]))
        # A row without a key takes the last place, which has nothing.
        nothing = pa.RecordBatch.from_pylist([{"newest": [], "frauds": []}], parts[0].schema)
        return pa.concat_batches([*parts, nothing]).take(places % (done + 1))


def _own_features(times: Array, amounts: Array, zone: str) -> Array:
    """In the order of `OWN_FEATURES`."""
    clock = pd.to_datetime(times, unit="us", utc=True).tz_convert(zone).tz_localize(None)
    return np.column_stack([amounts, clock.hour + clock.minute / 60, clock.dayofweek])


def _one_batch(rows: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([column.combine_chunks() for column in rows.columns], rows.schema)
