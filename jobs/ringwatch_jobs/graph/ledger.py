"""Ingested transactions, read a stretch at a time without Spark."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from ringwatch_jobs.blocks import Block, BlockTable
from ringwatch_jobs.schemas import UNKNOWN
from ringwatch_jobs.storage import Place, dataset


@dataclass(frozen=True)
class Ledger:
    """`listed` is the table of that schema. `edited` has the rows that are not `real` or not `linkable`."""

    transactions: BlockTable
    blocks: list[Block]
    listed: Place
    edited: Place | None = None

    def read(self, stretch: Block, columns: list[str]) -> pa.Table:
        """In row order, with `row`, `real` and `linkable`. The stretch must have a stored row."""
        parts = stretch.parts(self.blocks).items()
        rows = pa.concat_tables(
            (self.transactions.read(block, ["row", *columns], part) for block, part in parts),
            promote_options="default",
        )
        rows = rows.append_column("real", pa.repeat(True, len(rows)))
        if not self.edited:
            return rows.append_column("linkable", rows["real"])
        edits = _within(self.edited, stretch)
        kept = ~np.isin(rows["row"].to_numpy(), edits["row"].to_numpy())
        rows = rows.append_column("linkable", pa.array(kept))
        added = edits.filter(~ds.field("real")).select(rows.column_names)
        return pa.concat_tables([rows, added], promote_options="default").sort_by("row")

    def read_with_labels(self, stretch: Block, columns: list[str]) -> pa.Table:
        """Also `seen_as`, and the events of the rows that are listed."""
        rows, listed = self.read(stretch, [*columns, "seen_as"]), _within(self.listed, stretch)
        places = np.full(len(rows), -1, np.int32)
        places[np.searchsorted(rows["row"].to_numpy(), listed["row"].to_numpy())] = np.arange(len(listed))
        unlisted = places < 0
        seen_as = np.where(unlisted, rows["seen_as"].fill_null(UNKNOWN).to_numpy(), np.int8(UNKNOWN))
        rows = rows.drop_columns("seen_as").append_column("seen_as", pa.array(seen_as))
        for name in ("label_times", "label_values"):
            rows = rows.append_column(name, listed[name].take(pa.array(places, mask=unlisted)))
        return rows


def _within(table: Place, stretch: Block) -> pa.Table:
    return dataset(table).to_table(filter=stretch.holds(ds.field("row")))
