"""Read the shards that Spark wrote, one at a time, as the arrays that the detector takes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from ringwatch.workspace import Output
from ringwatch_jobs.batches import arrays, matrix, running_total
from ringwatch_jobs.schemas import EDITED, FRAUD, UNKNOWN
from ringwatch_jobs.storage import batches_of, children, dataset, release_memory
from ringwatch_models.shard import Array, Shard
from ringwatch_models.summaries import with_summaries

BATCH_ROWS = 16_384
# A relation that no shard has.
NO_EDGES = ["none"]
FRAUD_BY_SOURCE = "same source: time since fraud"
# Training and validation are often one shard, whose numbers should then be in memory once.
_NUMBERS: WeakValueDictionary[tuple, Array] = WeakValueDictionary()


class Layout(NamedTuple):
    """The names of the features and of the relations, in a shard or in a model."""

    features: list[str]
    relations: list[str]

    @classmethod
    def of(cls, described: dict[str, Any]) -> "Layout":
        return cls(described["features"], described["relations"])


class Loaded(NamedTuple):
    """A shard; the row and time of each node, and whether it or its source is known to be compromised.

    `sender_rows` are the rows that the shard's senders stand for.
    """

    shard: Shard
    rows: Array
    times: Array
    compromised: Array
    sender_rows: Array


class ShardFiles(Sequence[Shard]):
    """The shards that hold targets of one split. Only that split's labels are handed on.

    They come in the `wanted` layout, which is a model's: it may be from an earlier release with fewer
    features, or know a relation that has no edges tonight. A table of (row, known) in row order
    replaces the labels that neighbours read.
    """

    def __init__(
        self, graph: Output, split: str, wanted: Layout | None = None, known: pa.Table | None = None
    ) -> None:
        self._split, self._summarised, self._known = split, graph.summary["summarised"], known
        table, stored = graph.folder / "shards", Layout.of(graph.summary)
        features, relations = wanted or stored
        self._features = places_of(features, stored.features)
        assert min(self._features) >= 0
        self._fraud_by_source = [] if self._summarised else [features.index(FRAUD_BY_SOURCE)]
        self._relations = places_of(relations, stored.relations)
        self._edited = places_of([EDITED + name for name in relations], stored.relations)
        is_target = (ds.field("split") == split) & ds.field("weight").is_valid()
        folders = sorted(children(table), key=lambda folder: int(folder.name.partition("=")[2]))
        self._datasets = [data for data in map(dataset, folders) if data.count_rows(filter=is_target)]
        self._kept: Loaded | None = None
        self.keeping = len(self) == 1

    def __len__(self) -> int:
        return len(self._datasets)

    def __getitem__(self, index: Any) -> Any:
        return self.load(index).shard

    def load(self, index: int) -> Loaded:
        """A lone shard is kept for the next call, unless `keeping` has been switched off."""
        data = self._datasets[index]
        loaded = self._kept or self._read(data)
        self._kept = loaded if self.keeping else None
        release_memory()
        return loaded

    def _read(self, data: ds.Dataset) -> Loaded:
        """Nodes are put in row order, so that a model does not depend on how Spark cut the files."""
        light = data.to_table(
            ["row", "time", "split", "label", "known", "weight", "categories", "neighbours"]
        )
        light = light.sort_by("row").combine_chunks()
        rows, times, labels, weights, known = arrays(light, "row", "time", "label", "weight", "known")
        if self._known is not None:
            known = self._known["known"].to_numpy()[np.searchsorted(self._known["row"].to_numpy(), rows)]
        in_split = pc.equal(light["split"], self._split).fill_null(False).to_numpy()
        targets = np.flatnonzero(in_split & ~np.isnan(weights))

        offsets, senders = _edges(light)
        light = light.drop_columns("neighbours")
        release_memory()
        whole = Shard(
            numbers=_numbers(data, rows, self._features),
            categories=matrix(light["categories"]),
            offsets=offsets,
            senders=senders,
            relations=(len(offsets) - 1) // len(rows),
            labels=np.where(in_split, labels, UNKNOWN).astype(np.int8),
            targets=targets,
            weights=weights[targets],
        )
        shard = whole.with_relations(self._relations)
        if self._summarised:
            shard = with_summaries(shard, known)
        if max(self._edited) >= 0:  # Edits change who sends messages, and no summary.
            edited = whole.with_relations(self._edited)
            shard = replace(shard, offsets=edited.offsets, senders=edited.senders)
        compromised = (known == FRAUD) | np.isfinite(shard.numbers[:, self._fraud_by_source]).any(1)
        return Loaded(shard, rows, times, compromised, rows)


def places_of(wanted: list[str], stored: list[str]) -> list[int]:
    """-1 for a name that is not stored. A user's column may share its name with a feature of ours."""
    places: defaultdict[str, list[int]] = defaultdict(list)
    for at, name in enumerate(stored):
        places[name].append(at)
    return [places[name].pop(0) if places[name] else -1 for name in wanted]


def _edges(nodes: pa.Table) -> tuple[Array, Array]:
    """Offsets and senders. A neighbour outside the shard is that of a rim node, whose edges no score uses."""
    by_relation = pc.list_flatten(nodes["neighbours"])
    places = pc.index_in(pc.list_flatten(by_relation), nodes["row"].chunk(0))
    inside = running_total(places.is_valid().to_numpy())
    offsets = inside[running_total(pc.list_value_length(by_relation).to_numpy())]
    return offsets, places.drop_null().to_numpy().copy()


def _numbers(data: ds.Dataset, rows: Array, columns: list[int]) -> Array:
    """Filled batch by batch: these are most of a shard, and should be in memory once."""
    if (numbers := _NUMBERS.get(key := (*data.files, *columns))) is None:
        numbers = np.empty((len(rows), len(columns)), np.float32)
        for batch in batches_of(data, ["row", "numbers", "history"], BATCH_ROWS):
            numbers[np.searchsorted(rows, batch["row"].to_numpy())] = features_of(pa.table(batch), columns)
        _NUMBERS[key] = numbers
    return numbers


def features_of(nodes: pa.Table, columns: list[int]) -> Array:
    found, done = np.empty((len(nodes), len(columns)), np.float32), 0
    for batch in filter(len, nodes.to_batches(BATCH_ROWS)):
        history = matrix(batch["history"], len(batch["history"][0].as_py()) // found.itemsize)
        np.hstack([matrix(batch["numbers"]), history]).take(
            columns, 1, found[done : done + len(batch)], "clip"
        )
        done += len(batch)
    return found
