"""Score transactions without their two-hop neighbourhood.

A transaction's features and neighbours never change, so neither does what it sends in each of a model's
layers. These states are kept from night to night, and a night computes only those of its own rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch.model_files import Model, load_model
from ringwatch.model_folder import Card
from ringwatch.node_parts import known_as_dealt, split_was_dealt
from ringwatch.registry import model_card
from ringwatch.stages import reuse
from ringwatch.stages.job import Job
from ringwatch.stages.shard_files import FRAUD_BY_SOURCE, Layout, Loaded, features_of, places_of
from ringwatch.stages.spreading import spread
from ringwatch.workspace import Output, Workspace
from ringwatch_jobs.batches import arrays, matrix, rows_as_bytes, running_total
from ringwatch_jobs.blocks import Block, BlockTable
from ringwatch_jobs.schemas import UNKNOWN
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, S3Path, copy, read_table, write_table
from ringwatch_models.detector import Detector
from ringwatch_models.settings import LAYERS
from ringwatch_models.shard import Array, Star

SCORING_STAGES = ["score", "shadow"]
TREES = "trees"


@dataclass(frozen=True)
class Stars:
    """A model's view of the blocks of nodes. Its states are in `folder`."""

    workspace: Workspace
    version: str
    graph: Output
    folder: Place

    @cached_property
    def model(self) -> Model:
        return load_model(self.workspace, self.version)

    @cached_property
    def card(self) -> Card:
        return model_card(self.workspace, self.version)

    def own_known_labels(self) -> pa.Table | None:
        """The labels that the model reads, if it was trained on another split of the nodes than today's."""
        return read_table(self._known_file) if split_was_dealt(self.card) else None

    @property
    def _known_file(self) -> Place:
        return self.folder / f"{self.version}-known.parquet"

    def __getstate__(self) -> dict[str, Any]:
        """Each executor loads its own model."""
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    def table(self, name: int | str) -> BlockTable:
        """The states that enter a layer, or the logits of the `TREES`."""
        return BlockTable(self.folder / f"{self.version}-{name}", mapped=True)

    def parts(self, stretch: Block) -> list[tuple[Block, Block]]:
        return list(stretch.parts(self._nodes.blocks()).items())

    def prepare(self, job: Job, period: Period, remembering: bool) -> None:
        """Bring up to date the states that it takes to score a period, and the logits that rings remember."""
        if self.graph.summary["summarised"]:
            if split_was_dealt(self.card):
                model = self.workspace.model(self.version)
                write_table(known_as_dealt(model, self.card, job.inputs["ingest"].folder), self._known_file)
            return
        for depth in range(LAYERS if "detector" in self.model.scorers else 0):
            self._update(job, depth, job.run.before(period, LAYERS - depth), depth + 1)
        if remembering and self.model.recall:
            self._update(job, TREES, job.run.before(period, 1), 1)

    def tree_logits(self, period: Period) -> Iterator[list[Array]]:
        """Rows and logits of the period's hours, a block at a time."""
        table = self.table(TREES)
        for block, part in Block.of(period).parts(table.blocks()).items():
            yield arrays(table.read(block, part=part), "row", "values")

    def load(self, block: Block, part: Block, depth: int = LAYERS) -> Loaded:
        """Every node of the part is a target. They hear their neighbours in the first `depth` layers."""
        model, stored = self.model, Layout.of(self.graph.summary)
        depth *= "detector" in model.scorers
        nodes = self._nodes.read(
            block, ["row", "time", "numbers", "categories", "history", *["neighbours"] * bool(depth)], part
        )
        rows, times = arrays(nodes, "row", "time")
        numbers = features_of(nodes, places_of(model.layout.features, stored.features))
        counts, sent = np.zeros(len(rows) * len(stored.relations), np.int64), np.empty(0, np.int64)
        if depth:
            by_relation = pc.list_flatten(nodes["neighbours"])
            counts, sent = (
                pc.list_value_length(by_relation).to_numpy(),
                pc.list_flatten(by_relation).to_numpy(),
            )
        heard, senders = np.unique(sent, return_inverse=True)
        star = Star(
            *(numbers, matrix(nodes["categories"]), running_total(counts), senders.astype(np.int32)),
            relations=len(stored.relations),
            labels=np.full(len(rows), UNKNOWN, np.int8),
            targets=np.arange(len(rows)),
            weights=np.ones(len(rows)),
            states=tuple(self._states(layer, heard) for layer in range(depth)),
        )
        compromised = np.isfinite(numbers[:, model.layout.features.index(FRAUD_BY_SOURCE)])
        chosen = star.with_relations(places_of(model.layout.relations, stored.relations))
        return Loaded(chosen, rows, times, compromised, heard)

    @property
    def _nodes(self) -> BlockTable:
        return BlockTable(self.graph.folder / "nodes")

    def _update(self, job: Job, name: int | str, period: Period, steps: int) -> None:
        missing = reuse.carry_over(
            job, SCORING_STAGES, self.table(name), Block.of(period), reuse.input_facts(job, steps)
        )
        parts = [part for gap in missing for part in self.parts(gap)]
        spread(job.config, job.config.spark.score_on_executors, partial(self._make, name), parts)

    def _make(self, name: int | str, task: tuple[Block, Block]) -> None:
        loaded = self.load(*task, depth=name if isinstance(name, int) else 0)
        if not len(loaded.rows):
            return
        if name == TREES:
            assert self.model.recall
            values = pa.array(self.model.recall.trees.logits(loaded.shard))
        else:
            detector = self.model.scorers["detector"]
            assert isinstance(detector, Detector)
            values = rows_as_bytes(detector.states(loaded.shard))
        self.table(name).write(task[1], pa.table({"row": loaded.rows, "values": values}))

    def _states(self, layer: int, rows: Array) -> Array:
        """Of these rows, which are in order."""
        detector, table = self.model.scorers["detector"], self.table(layer)
        assert isinstance(detector, Detector)
        found, filled = np.empty((len(rows), detector.state_width(layer)), np.float32), 0
        for block in table.blocks():
            first, end = np.searchsorted(rows, block)
            if first < end:
                held = self._on_disk(table, block).read(block)
                stored = held["row"].chunk(0).to_numpy()
                places = np.searchsorted(stored, rows[first:end])
                filled += int(np.sum(stored[places] == rows[first:end]))
                matrix(held["values"].chunk(0), found.shape[1]).take(places, 0, found[first:end], "clip")
        assert filled == len(rows)
        return found

    def _on_disk(self, table: BlockTable, block: Block) -> BlockTable:
        """Every block of a night picks from every block of its history, so those on S3 are fetched once."""
        if not isinstance(table.folder, S3Path):
            return table
        fetched = table._replace(folder=Path(self._downloads.name, table.folder.name))
        if not fetched.file(block).exists():
            fetched.folder.mkdir(exist_ok=True)
            copy(table.file(block), fetched.file(block))
        return fetched

    @cached_property
    def _downloads(self) -> TemporaryDirectory:
        return TemporaryDirectory()
