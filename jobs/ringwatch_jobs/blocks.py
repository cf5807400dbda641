"""Tables that are kept in blocks of consecutive rows, one file each. Importing this does not import Spark."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ringwatch_jobs.batches import Array, running_total
from ringwatch_jobs.durations import HOUR
from ringwatch_jobs.schemas import ROWS_PER_HOUR
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, children, open_batches, read_table, write_batches, write_table

# Dictionaries, and statistics of features, take long to make and save next to nothing.
BULK = {"compression": "lz4", "use_dictionary": False, "write_statistics": ["row", "time"]}


class Block(NamedTuple):
    """The row numbers from `start` up to, but not including, `end`."""

    start: int
    end: int

    @classmethod
    def of(cls, period: Period) -> "Block":
        """Every hour that the period touches."""
        return cls(period.start // HOUR * ROWS_PER_HOUR, -(-period.end // HOUR) * ROWS_PER_HOUR)

    @property
    def period(self) -> Period:
        """Every hour that the block touches."""
        return Period(self.start // ROWS_PER_HOUR * HOUR, -(-self.end // ROWS_PER_HOUR) * HOUR)

    def holds(self, rows: Any) -> Any:
        """Of an array, or of a Spark or Arrow column."""
        return (rows >= self.start) & (rows < self.end)

    def parts(self, blocks: Iterable["Block"]) -> dict["Block", "Block"]:
        """Each of the blocks that overlaps this one, and its part within it."""
        clipped = {other: Block(max(self.start, other.start), min(self.end, other.end)) for other in blocks}
        return {other: part for other, part in clipped.items() if part.start < part.end}

    def gaps(self, blocks: Iterable["Block"]) -> list["Block"]:
        """What these blocks, which are in order and within this one, leave of it."""
        edges = [self.start, *(edge for block in blocks for edge in block), self.end]
        return [Block(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


class Census(NamedTuple):
    """The hours that have rows, in order, and how many each has."""

    hours: Array
    counts: Array

    def before(self, row: int) -> int:
        ranks = np.clip(row - self.hours * ROWS_PER_HOUR - 1, 0, self.counts)
        return int(ranks.sum())

    def count(self, block: Block) -> int:
        return self.before(block.end) - self.before(block.start)

    def cut(self, stretch: Block, most: int, whole_hours: bool = False) -> list[Block]:
        """Equal blocks of at most so many rows, as far as `whole_hours` allows; none if it has no rows."""
        first, end, totals = self.before(stretch.start), self.before(stretch.end), running_total(self.counts)
        places = np.linspace(first, end, -((first - end) // most), endpoint=False).astype(np.int64)
        at = np.searchsorted(totals, places, "right") - 1
        starts = np.unique(self.hours[at] * ROWS_PER_HOUR + (places - totals[at] + 1) * (not whole_hours))
        edges = [stretch.start, *starts[1:].tolist(), stretch.end]
        return [Block(*ends) for ends in pairwise(edges)] if len(starts) else []


class BlockTable(NamedTuple):
    """A folder. It holds Parquet or, if rows are picked from it at random, Arrow files to be `mapped`."""

    folder: Place
    mapped: bool = False

    def file(self, block: Block) -> Place:
        return self.folder / f"{block.start}_{block.end}.{'arrow' if self.mapped else 'parquet'}"

    def blocks(self) -> list[Block]:
        return sorted(Block(*map(int, file.stem.split("_"))) for file in children(self.folder))

    def read(self, block: Block, columns: list[str] | None = None, part: Block | None = None) -> pa.Table:
        """In row order."""
        if self.mapped:
            rows = open_batches(self.file(block)).read_all()
        else:
            rows = read_table(self.file(block), columns)
        first, end = np.searchsorted(rows["row"].to_numpy(), part or block)
        return rows[first:end]

    def write(self, block: Block, rows: pa.Table) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.mapped:
            write_batches(self.file(block), rows.schema, rows.combine_chunks().to_batches())
        else:
            write_table(rows, self.file(block), **BULK)
