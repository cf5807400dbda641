"""The detector's test AP when it is trained with no edits, random ones, TGEditor's, or the true repair.

The product's own stages build every graph, and the test rows are those that `quality.py` grades.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import average_precision_score

from augment.graphs import corrupt
from public_sets import SETS, Protocol
from ringwatch import pipeline
from ringwatch.clock import day_period
from ringwatch.config import Config
from ringwatch.runs import Run, scoring_run, training_run
from ringwatch.stages.job import Job, scored_name
from ringwatch.stages.predictions import own_values, predict_logits
from ringwatch.stages.shard_files import Layout, ShardFiles
from ringwatch.stages.train import edits_win
from ringwatch.workspace import Output
from ringwatch_jobs.schemas import EDITS
from ringwatch_models.training import Fit, profile_training, train_detector

LABELS_KEPT = 0.1


def downstream(data: Path, name: str, condition: str, seed: int) -> Iterator[dict]:
    with TemporaryDirectory() as temporary:
        folder, random = Path(temporary), np.random.default_rng(seed)
        protocol = SETS[name](data, folder, seed)
        config, false_ids, hidden = _prepare(protocol, folder, condition, seed, random)
        days = protocol.first_day.date(), protocol.last_day.date()
        run, scoring = training_run(config, day_period(days[0], "UTC").start), scoring_run(config, *days)
        made = {stage: pipeline.run_stage(run, stage) for stage in ("ingest", "graph", "walks", "augment")}
        # Any run but a scoring one cuts shards, which every detector can read.
        scoring = replace(scoring, kind="train") if config.kind == "transaction" else scoring
        tested = {stage: pipeline.run_stage(scoring, stage) for stage in ("ingest", "graph")}
        layout, period = Layout.of(made["graph"].summary), scoring.splits["score"]
        training, validation = (ShardFiles(made["graph"], split) for split in ("train", "validation"))
        profile, test = profile_training(training, seed), ShardFiles(tested["graph"], "score", layout)

        def fit(shards: ShardFiles, start: Fit | None = None) -> Fit:
            return train_detector(
                shards, validation, profile, config.detector, seed, start=start and start.detector
            )

        def graded(arm: str, fitted: Fit) -> dict:
            found = predict_logits({"detector": fitted.detector}, test, period)
            ids = own_values(tested["ingest"].folder / scored_name(config), period, found.rows)["id"]
            scores = pd.Series(found.logits["detector"], ids.to_numpy())[protocol.truth.index]
            return {"arm": arm, "AP": average_precision_score(protocol.truth, scores)}

        edits = {"TGEditor": pd.read_parquet(made["augment"].folder / "edits")}
        edges = pd.read_parquet(made["walks"].folder / "edges").sort_values("row")
        edits["random"] = _random_edits(edges, edits["TGEditor"].op, random)
        if hidden is not None:
            edits["true repair"] = _true_repair(made["ingest"], edges, false_ids, hidden, random)
        yield graded("none", unedited := fit(training))
        for arm, table in edits.items():
            shards = ShardFiles(_rebuilt(run, made, table, folder), "train", layout)
            yield graded(arm, fit(shards))
            if arm == "TGEditor":
                tuned = fit(shards, unedited)
                yield graded("auto", tuned if edits_win(tuned, unedited) else unedited)


def _prepare(
    protocol: Protocol, folder: Path, condition: str, seed: int, random: np.random.Generator
) -> tuple[Config, pd.Series | None, pd.DataFrame | None]:
    """Rewrite the training period. Also gives the ids of any false rows, and the hidden ones."""
    columns, path = protocol.config["transactions"], folder / "changed.parquet"
    names = {columns[role]: role for role in ("source", "target", "time")}
    rows = pd.read_parquet(columns["path"]).rename(columns=names).assign(id=lambda rows: rows.index)
    described = columns | {"path": path, "id": "id"} | {role: role for role in names.values()}
    config = Config.model_validate(
        protocol.config | {"transactions": described, "workspace": folder / "work", "seed": seed}
    )
    end = training_run(config, day_period(protocol.first_day.date(), "UTC").start).splits["train"].end
    early = rows.time < pd.Timestamp(end, unit="us") if config.dated else rows.time.notna()
    false_ids = hidden = None
    if condition == "corrupted":
        seen, hidden = corrupt(rows[early], "rewiring" if seed % 2 else "uniform", random)
        seen = seen.assign(id=np.where(seen.false, -1 - seen.index, seen.id), label=seen.get("label", np.nan))
        rows, false_ids = (
            pd.concat([seen.assign(label=seen.label.mask(seen.false)), rows[~early]]),
            seen.id[seen.false],
        )
        hidden["time"] = (
            pd.to_datetime(hidden.time, unit=None if config.dated else "D").dt.as_unit("us").astype("int64")
        )
    elif condition == "few labels" and config.dated:
        rows["label"] = rows.label.mask(early & (random.random(len(rows)) > LABELS_KEPT))
    elif condition == "few labels":
        labels = pd.read_parquet(config.labels.path)
        labels[(labels.part != "train") | (random.random(len(labels)) < LABELS_KEPT)].to_parquet(
            config.labels.path
        )
    rows.drop(columns="false", errors="ignore").to_parquet(path, index=False)
    return config, false_ids, hidden


def _random_edits(edges: pd.DataFrame, operations: pd.Series, random: np.random.Generator) -> pd.DataFrame:
    added = edges.sample((operations == "add").sum(), random_state=random)
    added = added.assign(target=random.choice(edges.target, len(added)), op="add")
    pruned = edges[edges.label != 1].sample((operations == "prune").sum(), random_state=random)
    return pd.concat([added[added.source != added.target], pruned.assign(op="prune")])


def _true_repair(
    ingested: Output,
    edges: pd.DataFrame,
    false_ids: pd.Series,
    hidden: pd.DataFrame,
    random: np.random.Generator,
) -> pd.DataFrame:
    """What no editor can beat: every false row pruned, and every hidden one put back."""
    rows = pq.read_table(ingested.folder / "transactions").flatten().to_pandas()
    keys = (
        pd.concat(rows.set_index(f"own.{end}")[end] for end in ("source", "target")).groupby(level=0).first()
    )
    hidden = hidden[hidden.source.isin(keys.index) & hidden.target.isin(keys.index)]
    ends = {end: keys[hidden[end]].to_numpy() for end in ("source", "target")}
    added = pd.DataFrame(
        ends | {"time": hidden.time.to_numpy(), "row": random.choice(edges.row, len(hidden))}
    )
    return pd.concat([added.assign(op="add"), rows[rows["own.id"].isin(false_ids)].assign(op="prune")])


def _rebuilt(run: Run, made: dict[str, Output], edits: pd.DataFrame, parent: Path) -> Output:
    from ringwatch.stages.spark import rebuild

    given, folder, scratch = (Path(mkdtemp(dir=parent)) for _ in range(3))
    pq.write_table(pa.Table.from_pandas(edits.assign(probability=1.0), EDITS), given / "edits")
    inputs = made | {"augment": Output(given, "", "", {"edits": max(len(edits), 1)})}
    return Output(folder, "", "", rebuild(Job(run, inputs, folder, scratch, print, scratch)))
