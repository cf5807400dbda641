"""Read the shards that Spark wrote, one at a time, as the arrays that the detector takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from ringwatch_jobs.batches import arrays, running_total
from ringwatch_jobs.schemas import UNKNOWN
from ringwatch_models.shard import Array, Shard

BATCH_ROWS = 16_384


class ShardFiles(Sequence[Shard]):
    """The shards that hold targets of one split. Only that split's labels are handed on."""

    def __init__(self, table: Path, split: str) -> None:
        self._split = split
        is_target = (ds.field("split") == split) & ds.field("weight").is_valid()
        folders = sorted(table.glob("shard=*"), key=lambda folder: int(folder.name.partition("=")[2]))
        self._datasets = [data for data in map(ds.dataset, folders) if data.count_rows(filter=is_target)]
        self._held: dict[int, tuple[Shard, Array, Array]] = {}

    def __len__(self) -> int:
        return len(self._datasets)

    def __getitem__(self, index: Any) -> Any:
        return self.load(index)[0]

    def load(self, index: int) -> tuple[Shard, Array, Array]:
        """A shard, and its targets' rows and times. The latest is kept until another is wanted."""
        data = self._datasets[index]
        if index not in self._held:
            self._held.clear()
            self._held[index] = self._read(data)
            pa.default_memory_pool().release_unused()
        return self._held[index]

    def _read(self, data: ds.Dataset) -> tuple[Shard, Array, Array]:
        """Nodes are put in row order, so that a model does not depend on how Spark cut the files."""
        light = data.to_table(["row", "time", "split", "label", "weight", "categories", "neighbours"])
        light = light.sort_by("row").combine_chunks()
        rows, times, labels, weights = arrays(light, "row", "time", "label", "weight")
        in_split = pc.equal(light["split"], self._split).fill_null(False).to_numpy()
        targets = np.flatnonzero(in_split & ~np.isnan(weights))

        by_relation = pc.list_flatten(light["neighbours"])
        senders = pc.list_flatten(by_relation)
        # A neighbour outside the shard belongs to a node on its rim, whose edges no score uses.
        places = pc.index_in(senders, light["row"].chunk(0))
        inside = running_total(places.is_valid().to_numpy())
        shard = Shard(
            numbers=_numbers(data, rows),
            categories=_matrix(light["categories"]),
            offsets=inside[running_total(pc.list_value_length(by_relation).to_numpy())],
            senders=places.drop_null().to_numpy().copy(),
            relations=len(by_relation) // len(rows),
            labels=np.where(in_split, labels, UNKNOWN).astype(np.int8),
            targets=targets,
            weights=weights[targets],
        )
        return shard, rows[targets], times[targets]


def _numbers(data: ds.Dataset, rows: Array) -> Array:
    """Filled batch by batch: these are most of a shard, and should be in memory once."""
    numbers = np.empty(0, np.float32)
    for batch in data.to_batches(["row", "numbers", "history"], batch_size=BATCH_ROWS, use_threads=False):
        if len(batch):
            packed = batch["history"].cast(pa.binary(len(batch["history"][0].as_py())))
            history = np.frombuffer(packed.buffers()[1], np.float32).reshape(len(batch), -1)
            values = np.hstack([_matrix(batch["numbers"]), history])
            if not len(numbers):
                numbers = np.empty((len(rows), values.shape[1]), np.float32)
            numbers[np.searchsorted(rows, batch["row"].to_numpy())] = values
    return numbers


def _matrix(lists: pa.Array | pa.ChunkedArray) -> Array:
    values = pc.list_flatten(lists).to_numpy(zero_copy_only=False)
    return values.reshape(len(lists), len(values) // len(lists))
