"""Choose what to ship, calibrate it, fix its alert threshold, measure it and store it as a model version."""

import hashlib
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from ringwatch.clock import from_micros
from ringwatch.model_files import load_scorers
from ringwatch.model_inputs import model_inputs
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import Logits, own_values, predict_logits
from ringwatch.stages.shard_files import Layout, ShardFiles
from ringwatch.workspace import FORMAT_VERSION, digest, publish, write_json
from ringwatch_jobs.durations import format_duration
from ringwatch_models.alerts import choose_threshold
from ringwatch_models.calibration import Calibration
from ringwatch_models.metrics import measure, side_by_side
from ringwatch_models.shard import Array
from ringwatch_models.stack import Stack

NO_TEST = "With no test part, these are the rows that chose the epoch and the threshold: expect less."
NOT_IN_TIME = "The labels have no dates, so the split is by node: this is not a test in time."


def evaluate(job: Job) -> Summary:
    config, run, trained = job.config, job.run, job.inputs["train"]
    layout, scorers = Layout.of(trained.summary), load_scorers(trained.folder, ["detector", "trees"])
    predicted = {
        split: predict_logits(scorers, ShardFiles(job.inputs["graph"], split, layout), run.splits[split])
        for split in job.held_out
    }
    validation = predicted["validation"].labelled()
    stack = Stack.choose(validation.logits, validation.labels, config.detector.stack)
    calibration = Calibration.fit(stack.logits(validation.logits), validation.labels)
    scores = {
        split: calibration.probabilities(stack.logits(part.logits)) for split, part in predicted.items()
    }
    days = job.inputs["ingest"].summary["validation_days"]
    threshold = choose_threshold(scores["validation"], predicted["validation"].labels, days, config.alerts)

    draft = job.scratch / "model"
    shutil.copytree(job.inputs["train"].folder, draft)
    metrics = _metrics(job, predicted, scores, threshold, stack)
    write_json(draft / "metrics.json", metrics)
    card = {
        "format_version": FORMAT_VERSION,
        "as_of": from_micros(run.end).isoformat(),
        "trained_before": run.splits["train"].end,
        "stack": stack.weights,
        "calibration": asdict(calibration),
        "threshold": threshold,
        "inputs": model_inputs(config),
        **layout._asdict(),
    }
    # Named by content, so that the same model has the same version wherever and whenever it is trained.
    content = [hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(draft.iterdir())]
    version = f"{from_micros(run.end, run.zone):%Y%m%d-%H%M}-{digest([card, content])[:8]}"
    ingested = job.inputs["ingest"].summary
    read = {"input_fingerprint": ingested["fingerprint"], "input_remarks": ingested["remarks"]}
    write_json(draft / "model.json", {"version": version, **card, **read})
    _write_evidence(job, draft, predicted, scores, threshold)
    folder = job.workspace.model(version)
    if not folder.exists():
        publish(draft, folder)
    reported = metrics["reported_on"]
    return {
        "headline": f"{reported} AP {metrics[reported]['average_precision']:.3f}, model {version}",
        "version": version,
        "published": [str(folder.relative_to(job.workspace.root))],
    }


def _metrics(
    job: Job, predicted: dict[str, Logits], scores: dict[str, Array], threshold: float, stack: Stack
) -> dict[str, Any]:
    measured, comparison = {}, {}
    for split, part in predicted.items():
        known, shipped = part.labelled(), scores[split][part.labels >= 0]
        measured[split] = measure(known.labels, shipped, threshold)
        comparison[split] = side_by_side(known.labels, {"shipped": shipped, **known.logits}, baseline="trees")
    config, trained = job.config, job.inputs["train"].summary
    edits = job.inputs["augment"].summary if "augment" in job.inputs else {}
    caveats = {
        NO_TEST: "test" not in predicted,
        NOT_IN_TIME: not config.dated,
        config.why_no_edits: config.graph,
    }
    return {
        "reported_on": job.held_out[-1],
        "shipped": stack.name,
        "notes": [note for note, holds in caveats.items() if holds],
        "threshold": threshold,
        **measured,
        "comparison": comparison,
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
    job: Job, folder: Path, predicted: dict[str, Logits], scores: dict[str, Array], threshold: float
) -> None:
    """What an auditor needs to recompute the figures and to train the model again."""
    # spark.conf may hold credentials.
    resolved = job.config.model_dump(mode="json", exclude={"spark": {"conf"}})
    resolved |= {"history": format_duration(job.config.lookback), "neighbours": job.config.most_neighbours}
    (folder / "config.yaml").write_text(yaml.safe_dump(resolved, sort_keys=False))
    tables = []
    for split, part in predicted.items():
        columns = {
            "id": own_values(job.scored_table, job.run.splits[split], part.rows)["id"],
            "split": pa.repeat(split, len(part.rows)),
            "label": pa.array(part.labels, mask=part.labels < 0),
            "score": scores[split],
            "alert": scores[split] >= threshold,
        }
        tables.append(pa.table(columns | {f"{name}_logit": logits for name, logits in part.logits.items()}))
    pq.write_table(pa.concat_tables(tables), folder / "predictions.parquet")
    if "rebuild" in job.inputs:
        edits = pq.read_table(job.table("rebuild", "edits")).replace_schema_metadata()
        pq.write_table(edits.sort_by([("op", "ascending"), ("time", "ascending")]), folder / "edits.parquet")
