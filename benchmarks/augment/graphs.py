"""The public party graphs, ways to corrupt one, and TGEditor run on one without Spark."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ringwatch.stages.augment import editor_input
from ringwatch_jobs.batches import in_time_order
from ringwatch_jobs.durations import DAY, SECOND
from ringwatch_jobs.schemas import WALKS
from ringwatch_jobs.settings import WalkSettings
from ringwatch_jobs.walks.importance import importance
from ringwatch_jobs.walks.index import WalkIndex
from ringwatch_jobs.walks.kernel import STEPS, advance
from ringwatch_models.settings import EditorSettings
from ringwatch_models.tgeditor import PartyGraph, TGEditor, Walks, edit_graph, train_editor

CORRUPTED = 0.1
COLUMNS = ["source", "target", "time", "label"]
# Thresholds that let the whole budget be spent, so that every method makes as many edits.
WHOLE_BUDGET = EditorSettings(add_threshold=1e-9, prune_threshold=1 - 1e-9)


def read_edges(data: Path, name: str) -> pd.DataFrame:
    """`COLUMNS` in time order, with times in microseconds. A step counts as a day."""
    if name == "bitcoin-otc":
        rows, unit = pd.read_parquet(data / name / "slade_events.parquet")[["i", "u", "ts", "label"]], SECOND
    elif name == "chase":
        rows, unit = (
            pd.read_parquet(data / "tgeditor-chase" / "edges.parquet")[["src", "tar", "t", "label"]],
            DAY,
        )
    elif name == "amlsim":
        rows = pd.read_parquet(data / name / "transactions.parquet")[["sourceNodeId", "targetNodeId", "time"]]
        rows, unit = label_by_parties(rows.set_axis(COLUMNS[:3], axis=1), account_labels(data)), DAY
    elif name == "handbook":
        rows = pd.read_parquet(data / name / "transactions.parquet")
        rows, unit = rows[rows.TX_DATETIME.dt.month == 7], SECOND
        seconds = (rows.TX_DATETIME - rows.TX_DATETIME.min()).dt.total_seconds()
        rows = pd.concat(
            [rows.CUSTOMER_ID.astype(int), -1 - rows.TERMINAL_ID.astype(int), seconds, rows.TX_FRAUD], axis=1
        )
    else:  # These have no labels, and TGEditor needs two classes, so a random tenth is one.
        rows, unit = pd.read_parquet(data / "taggen" / f"{name}.parquet")[["src", "dst", "t"]], DAY
        rows["label"] = np.random.default_rng(0).random(len(rows)) < 0.1
    rows = rows.set_axis(COLUMNS, axis=1).assign(time=lambda rows: rows.time * unit).astype(np.int64)
    return rows[rows.source != rows.target].sort_values("time", kind="stable", ignore_index=True)


def account_labels(data: Path) -> pd.Series:
    return pd.read_parquet(data / "amlsim" / "nodes.parquet").set_index("nodeid").isFraud


def label_by_parties(edges: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    return edges.assign(label=np.fmax(edges.source.map(labels), edges.target.map(labels)).fillna(-1))


def corrupt(rows: pd.DataFrame, how: str, random: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows with a tenth hidden and as many that are `false`; and the hidden ones.

    A false row is an unlabelled copy of a real one. By `rewiring`, the hidden rows swap targets, which keeps
    every degree. `uniform` draws both parties evenly from those that have that role.
    """
    hidden = rows.sample(frac=CORRUPTED, random_state=random)
    if how == "rewiring":
        false = hidden.assign(target=random.permutation(hidden.target))
    else:
        ends = {end: random.choice(rows[end].unique(), len(hidden)) for end in ("source", "target")}
        false = rows.sample(len(hidden), random_state=random).assign(**ends)
    false = false[false.source != false.target].assign(label=-1, false=True)
    seen = pd.concat([rows.drop(hidden.index).assign(false=False), false])
    # Shuffled, or the false rows would be the last of each time.
    return seen.sample(frac=1, random_state=random).sort_values(
        "time", kind="stable", ignore_index=True
    ), hidden


class Trained(NamedTuple):
    editor: TGEditor
    graph: PartyGraph
    parties: np.ndarray
    edges: pd.DataFrame

    def edits(self, settings: EditorSettings, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        """The added edges, and the places of the pruned ones."""
        adds, prunes = edit_graph(self.editor, self.graph, settings, seed)
        time = self.edges.time.iloc[0] + np.ceil(adds.time * SECOND).astype(np.int64)
        ends = {"source": self.parties[adds.source], "target": self.parties[adds.target]}
        return pd.DataFrame(ends | {"time": time, "label": -1}), prunes.edge


def train(edges: pd.DataFrame, seed: int, without: str = "") -> Trained:
    table = pa.table(edges[COLUMNS].assign(row=np.arange(len(edges))).astype({"label": np.int8}))
    random, shared_ids = np.random.default_rng(seed), edges.source.isin(edges.target).any()
    graph, walks, parties = editor_input(
        table, _walks(table.to_pandas(), without == "M1", random), bool(shared_ids)
    )
    if without == "class":
        walks = Walks(walks.edges, walks.vertices, walks.times, random.permutation(walks.labels))
    return Trained(train_editor(graph, walks, EditorSettings(), seed), graph, parties, edges)


def _walks(edges: pd.DataFrame, uniform_starts: bool, random: np.random.Generator) -> pa.Table:
    """The walk job's two kernels on one partition, joined by pandas, so that a machine
    with no JVM can run it.
    """
    settings = WalkSettings()
    halves = pd.concat(
        edges.rename(columns={here: "vertex", there: "other"}).assign(outgoing=here == "source")
        for here, there in (("source", "target"), ("target", "source"))
    )
    fraud = halves.other.map(halves[halves.label >= 0].groupby("vertex").label.mean())
    halves = halves.assign(other_fraud=fraud.fillna(0), other_genuine=(1 - fraud).fillna(0))
    halves = in_time_order(pa.RecordBatch.from_pandas(halves, preserve_index=False), "vertex")
    starts = importance(halves, settings.window).to_pandas()
    shares = starts[["temporal", "spatial"]] / starts.groupby("label")[["temporal", "spatial"]].transform(
        "sum"
    )
    chance = None if uniform_starts else shares.fillna(0) @ [settings.alpha, 1 - settings.alpha]
    first = starts.groupby("label").sample(
        settings.count // 2, replace=True, weights=chance, random_state=random
    )
    first = first.assign(walk=np.arange(len(first)), step=0, vertex=first.other)
    first = pa.Table.from_pandas(first, WALKS, preserve_index=False).replace_schema_metadata()
    index = WalkIndex.build(pa.table(halves), settings)
    rest = pa.Table.from_batches(advance(first, index, settings.length, int(random.integers(2**31))), STEPS)
    return pa.concat_tables([first, rest.select(WALKS.names).cast(WALKS)])
