"""Read the ingested transactions day by day, a block at a time and without Spark."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch.clock import day_period
from ringwatch.config import Config
from ringwatch.health.counts import MISSING, Array, DayRows
from ringwatch_jobs.blocks import Block, BlockTable, Census
from ringwatch_jobs.settings import Period
from ringwatch_models.reference import NO_CATEGORY

SAMPLE_ROWS = 20_000
# What is read of every row, and what is read of the sample as well.
WHOLE, SAMPLED = ["row", "time", "source", "target"], ["amount", "links", "categories"]


class _Part(NamedTuple):
    """The rows that one block has of one day."""

    whole: pa.Table
    sample: pa.Table
    copies: int


class DayReader:
    def __init__(self, config: Config, table: BlockTable, census: Census, dropped: Counter[date]) -> None:
        """`dropped` counts the rows of each day that `where` left out."""
        self._config, self._table, self._census, self._dropped = config, table, census, dropped
        self._blocks = table.blocks()
        self._read_block = lru_cache(maxsize=1)(self._read_block_anew)
        self._read_texts = lru_cache(maxsize=1)(self._read_texts_anew)

    def days(self, days: list[date]) -> Iterator[tuple[date, DayRows]]:
        for day in days:
            period = day_period(day, self._config.zone)
            blocks = list(Block.of(period).parts(self._blocks)) or self._blocks[:1]
            step = self._census.count(Block.of(period)) // SAMPLE_ROWS + 1
            yield day, self._day_rows(day, [self._part(block, period, step) for block in blocks])

    def _read_block_anew(self, block: Block) -> tuple[pa.Table, Array]:
        made_ids = [] if self._config.payments.id else ["id"]
        rows = self._table.read(block, [*WHOLE, *SAMPLED, *made_ids]).combine_chunks()
        return rows, rows["time"].to_numpy()

    def _part(self, block: Block, period: Period, step: int) -> _Part:
        rows, times = self._read_block(block)
        first, end = np.searchsorted(times, [period.start, period.end])
        rows, copies = rows[first:end], 0
        if "id" in rows.column_names:  # An id that ringwatch made ends in the number of the copy.
            copies = pc.sum(pc.ends_with(rows["id"], "-2")).as_py() or 0
        return _Part(rows.select(WHOLE), rows.take(np.arange(0, len(rows), step)), copies)

    def _day_rows(self, day: date, parts: list[_Part]) -> DayRows:
        settings = self._config.payments
        whole = pa.concat_tables(part.whole for part in parts)
        sample = pa.concat_tables(part.sample for part in parts)
        amounts = sample["amount"].to_numpy()
        values = {}
        for at, name in enumerate(settings.feature_columns):
            hashes = _hashes(pc.list_element(sample["categories"], at))
            values[name] = np.where(hashes == NO_CATEGORY, MISSING, hashes)
        if settings.amount:  # A float's bits serve as its hash, once those of 0.0 are not all zero.
            values[settings.amount] = np.where(np.isnan(amounts), MISSING, ~amounts.view(np.int64))
        for at, name in enumerate(settings.links):
            values[name] = _hashes(pc.list_element(sample["links"], at))
        parties = {settings.source: "source", settings.target: "target"}
        values |= {name: _hashes(sample[role]) for name, role in parties.items()}
        clock = whole["time"].cast(pa.timestamp("us", self._config.zone))
        return DayRows(
            hours=pc.hour(clock).to_numpy(),
            parties={name: _hashes(whole[role]) for name, role in parties.items()},
            rows=sample["row"].to_numpy(),
            values=values,
            amounts=amounts,
            copies=sum(part.copies for part in parts),
            dropped_by_where=self._dropped[day],
            spell=self._spell,
        )

    def _read_texts_anew(self, block: Block) -> pa.Table:
        return self._table.read(block, ["row", "own", "amount", "link_texts", "texts", "numbers"])

    def _spell(self, name: str, row: int) -> str:
        settings = self._config.payments
        rows = self._read_texts(next(block for block in self._blocks if block.holds(row)))
        place = np.searchsorted(rows["row"].to_numpy(), row)
        if name in (settings.source, settings.target):
            value = rows["own"][place]["source" if name == settings.source else "target"].as_py()
        elif name in settings.links:
            value = rows["link_texts"][place][settings.links.index(name)].as_py()
        elif name == settings.amount:
            value = rows["amount"][place].as_py()
        else:
            at = settings.feature_columns.index(name)
            value = rows["texts"][place][at].as_py() or rows["numbers"][place][at].as_py()
        return f"{value:.10g}" if isinstance(value, float) else str(value)


def _hashes(column: pa.ChunkedArray) -> Array:
    return column.fill_null(MISSING).to_numpy()
