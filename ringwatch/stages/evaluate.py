"""Calibrate the detector, fix its alert threshold, measure it and store it as a model version."""

import hashlib
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from ringwatch.clock import from_micros
from ringwatch.model_files import load_detector
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import Predictions, own_values, predict_period
from ringwatch.stages.shard_files import ShardFiles
from ringwatch.workspace import FORMAT_VERSION, digest, publish, write_json
from ringwatch_jobs.durations import DAY
from ringwatch_jobs.graph import layout
from ringwatch_models.alerts import choose_threshold
from ringwatch_models.calibration import Calibration
from ringwatch_models.metrics import measure
from ringwatch_models.shard import Array

NO_TEST = "With no test window, these are the rows that chose the epoch and the threshold: expect less."


def evaluate(job: Job) -> Summary:
    config, run = job.config, job.run
    detector = load_detector(job.inputs["train"].folder)
    predicted = {
        split: predict_period(detector, ShardFiles(job.table("graph", "shards"), split), period)
        for split, period in run.splits.items()
        if split != "train"
    }
    _, labels, logits = predicted["validation"]
    calibration = Calibration.fit(logits[labels >= 0], labels[labels >= 0])
    scores = {split: calibration.probabilities(part.logits) for split, part in predicted.items()}
    threshold = choose_threshold(scores["validation"], labels, config.split.validation / DAY, config.alerts)

    draft = job.scratch / "model"
    shutil.copytree(job.inputs["train"].folder, draft)
    metrics = _metrics(job, predicted, scores, threshold)
    write_json(draft / "metrics.json", metrics)
    card = {
        "format_version": FORMAT_VERSION,
        "as_of": from_micros(run.end).isoformat(),
        "trained_before": run.splits["train"].end,
        "calibration": asdict(calibration),
        "threshold": threshold,
        "inputs": config.model_inputs(),
        "features": layout.feature_names(config.graph),
        "relations": layout.relation_names(config.transactions),
    }
    # Named by content, so that the same model has the same version wherever and whenever it is trained.
    content = [hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(draft.iterdir())]
    version = f"{from_micros(run.end, run.zone):%Y%m%d-%H%M}-{digest([card, content])[:8]}"
    fingerprint = job.inputs["ingest"].summary["fingerprint"]
    write_json(draft / "model.json", {"version": version, **card, "input_fingerprint": fingerprint})
    _write_evidence(job, draft, predicted, scores, threshold)
    folder = job.workspace.model(version)
    if not folder.exists():
        publish(draft, folder)
    return {
        "headline": f"{run.held_out} AP {metrics[run.held_out]['average_precision']:.3f}, model {version}",
        "version": version,
        "published": [str(folder.relative_to(job.workspace.root))],
    }


def _metrics(
    job: Job, predicted: dict[str, Predictions], scores: dict[str, Array], threshold: float
) -> dict[str, Any]:
    measured = {
        split: measure(labels[labels >= 0], scores[split][labels >= 0], threshold)
        for split, (_, labels, _) in predicted.items()
    }
    trained = job.inputs["train"].summary
    edits = job.inputs["augment"].summary if "augment" in job.inputs else {}
    return {
        "reported_on": job.run.held_out,
        "notes": [] if "test" in predicted else [NO_TEST],
        "threshold": threshold,
        **measured,
        "rows": job.inputs["ingest"].summary["splits"],
        "fits": trained["fits"],
        "augmentation": {
            "use": job.config.augment.use,
            "kept": trained["kept"] == "edited",
            "added": edits.get("added", 0),
            "pruned": edits.get("pruned", 0),
        },
        "graph_statistics": job.inputs["statistics"].summary["graphs"],
    }


def _write_evidence(
    job: Job, folder: Path, predicted: dict[str, Predictions], scores: dict[str, Array], threshold: float
) -> None:
    """What an auditor needs to recompute the figures and to train the model again."""
    # spark.conf may hold credentials.
    resolved = job.config.model_dump(mode="json", exclude={"spark": {"conf"}})
    resolved["history"] = job.config.model_inputs()["history"]
    (folder / "config.yaml").write_text(yaml.safe_dump(resolved, sort_keys=False))
    tables = []
    for split, (_, labels, _) in predicted.items():
        _, own = own_values(job.table("ingest", "transactions"), job.run.splits[split])
        columns = {"split": pa.repeat(split, len(own)), "label": pa.array(labels, mask=labels < 0)}
        tables.append(
            pa.table(
                {"id": own["id"], **columns, "score": scores[split], "alert": scores[split] >= threshold}
            )
        )
    pq.write_table(pa.concat_tables(tables), folder / "predictions.parquet")
    if "rebuild" in job.inputs:
        edits = pq.read_table(job.table("rebuild", "edits")).replace_schema_metadata()
        pq.write_table(edits.sort_by([("op", "ascending"), ("time", "ascending")]), folder / "edits.parquet")
