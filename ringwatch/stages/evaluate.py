"""Choose what to ship, calibrate it, fix its alert threshold, measure it and store it as a model version."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import yaml

from ringwatch.clock import from_micros
from ringwatch.model_files import Model, load_scorers
from ringwatch.model_folder import store_model, stored_files
from ringwatch.model_inputs import model_inputs
from ringwatch.node_parts import TRAINING_IDS
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.measuring import relation_worth, sample_validation
from ringwatch.stages.predictions import Logits, cases_of, days_of, own_values, predict_logits
from ringwatch.stages.shard_files import Layout, ShardFiles
from ringwatch.workspace import FORMAT_VERSION, write_json
from ringwatch_jobs.durations import format_duration
from ringwatch_jobs.storage import Place, children, copy, dataset, read_table, write_table
from ringwatch_models.alerts import Cases, caught, choose_threshold, may_alert
from ringwatch_models.calibration import Calibration
from ringwatch_models.metrics import grade, measure, side_by_side
from ringwatch_models.shard import Array
from ringwatch_models.stack import Stack

# The trees remember a few more rows than pass the threshold, so that they miss few of those.
REMEMBERED = 1.2
NO_TEST = "With no test part, these are the rows that chose the epoch and the threshold: expect less."
NOT_IN_TIME = "The labels have no dates, so the split is by node: this is not a test in time."


class Judged(NamedTuple):
    """One held-out split, as the model would have exported it."""

    found: Logits
    cases: Cases
    scores: Array
    alerts: Array


def evaluate(job: Job) -> Summary:
    config, run, trained = job.config, job.run, job.inputs["train"]
    layout, scorers = Layout.of(trained.summary), load_scorers(trained.folder, ["detector", "trees"])
    shards = {split: ShardFiles(job.inputs["graph"], split, layout) for split in job.held_out}
    predicted = {split: predict_logits(scorers, shards[split], run.splits[split]) for split in shards}
    validation = predicted["validation"].labelled()
    stack = Stack.choose(validation.logits, validation.labels, config.detector.stack)
    calibration = Calibration.fit(stack.logits(validation.logits), validation.labels)
    judged = {}
    for split, found in predicted.items():
        cases, scores = (
            cases_of(job.scored_table, run.splits[split], found, run.zone),
            calibration.probabilities(stack.logits(found.logits)),
        )
        allowed = may_alert(scores, cases, config.alerts)
        if split == "validation":
            days = job.inputs["ingest"].summary["validation_days"]
            threshold = choose_threshold(scores[allowed], found.labels[allowed], days, config.alerts)
        judged[split] = Judged(found, cases, scores, allowed & (scores >= threshold))
    reference, samples = sample_validation(
        shards["validation"], predicted["validation"], judged["validation"].scores, config.seed
    )
    shipped = {name: scorers[name] for name in stack.weights}
    model = Model(
        layout, config.kind != "transaction", shipped, stack, calibration, threshold, config.alerts, reference
    )

    (draft := job.scratch / "model").mkdir()
    for file in children(trained.folder):
        copy(file, draft / file.name)
    metrics: dict[str, Any] = _metrics(job, judged, model) | {"relations": relation_worth(model, samples)}
    write_json(draft / "metrics.json", metrics)
    write_json(draft / "reference.json", asdict(reference))
    card = {
        "format_version": FORMAT_VERSION,
        "as_of": from_micros(run.end).isoformat(),
        "trained_before": run.splits["train"].end,
        "stack": stack.weights,
        "calibration": asdict(calibration),
        "threshold": threshold,
        "alerts": config.alerts.model_dump(),
        "recall": _recall(judged["validation"], threshold),
        "inputs": model_inputs(config),
        **layout._asdict(),
        "input_fingerprint": job.inputs["ingest"].summary["fingerprint"],
        "input_remarks": job.inputs["ingest"].summary["remarks"],
    }
    _write_evidence(job, draft, judged)
    version = store_model(draft, card, job.workspace, f"{from_micros(run.end, run.zone):%Y%m%d-%H%M}")
    reported = job.held_out[-1]
    return {
        "headline": f"{reported} AP {metrics[reported]['average_precision']:.3f}, model {version}",
        "version": version,
        "published": job.workspace.listed(*stored_files(job.workspace.model(version))),
    }


def _recall(validation: Judged, threshold: float) -> dict[str, Any]:
    """How the trees alone judge the earlier rows that may join a ring."""
    known = validation.found.labelled()
    calibration = Calibration.fit(known.logits["trees"], known.labels)
    share = min(REMEMBERED * np.mean(validation.scores >= threshold), 1)
    least = np.quantile(calibration.probabilities(validation.found.logits["trees"]), 1 - share)
    return {"calibration": asdict(calibration), "threshold": float(least)}


def _metrics(job: Job, judged: dict[str, Judged], model: Model) -> dict[str, Any]:
    measured, comparison = {}, {}
    for split, (found, cases, scores, alerts) in judged.items():
        known, labelled = found.labelled(), found.labels >= 0
        measured[split] = measure(known.labels, scores[labelled], alerts[labelled]) | caught(
            alerts, found.labels, cases
        )
        comparison[split] = side_by_side(
            known.labels, {"shipped": scores[labelled], **known.logits}, baseline="trees"
        )
    days, places = days_of(found.times, job.run.zone)
    by_day = [
        {"date": str(days[at]), **grade(*(column[places == at] for column in (found.labels, scores, alerts)))}
        for at in np.unique(places)
    ]
    config, trained = job.config, job.inputs["train"].summary
    edits = job.inputs["augment"].summary if "augment" in job.inputs else {}
    caveats = {
        NO_TEST: "test" not in judged,
        NOT_IN_TIME: not config.dated,
        config.why_no_edits: config.graph,
    }
    return {
        "reported_on": job.held_out[-1],
        "shipped": model.stack.name,
        "notes": [note for note, holds in caveats.items() if holds],
        "threshold": model.threshold,
        **measured,
        "days": by_day,
        "comparison": comparison,
        "rows": job.inputs["ingest"].summary["splits"],
        "graph_counts": job.inputs["ingest"].summary["health"]["counts"].get("graph"),
        "fits": trained["fits"],
        "augmentation": {
            "use": job.config.augment.use,
            "kept": trained["kept"] == "edited",
            "added": edits.get("added", 0),
            "pruned": edits.get("pruned", 0),
        },
        "graph_statistics": job.inputs["statistics"].summary["graphs"],
    }


def _write_evidence(job: Job, folder: Place, judged: dict[str, Judged]) -> None:
    """What an auditor needs to recompute the figures and to train the model again."""
    # spark.conf may hold credentials.
    resolved = job.config.model_dump(mode="json", exclude={"spark": {"conf"}})
    resolved |= {"history": format_duration(job.config.lookback), "neighbours": job.config.most_neighbours}
    (folder / "config.yaml").write_bytes(yaml.safe_dump(resolved, sort_keys=False).encode())
    tables = []
    for split, (part, _, scores, alerts) in judged.items():
        columns = {
            "id": own_values(job.scored_table, job.run.splits[split], part.rows)["id"],
            "split": pa.repeat(split, len(part.rows)),
            "label": pa.array(part.labels, mask=part.labels < 0),
            "score": scores,
            "alert": alerts,
        }
        tables.append(pa.table(columns | {f"{name}_logit": logits for name, logits in part.logits.items()}))
    write_table(pa.concat_tables(tables), folder / "predictions.parquet")
    if not job.config.dated:
        trained_on = dataset(job.scored_table).to_table(["own"], filter=ds.field("split") == "train")
        ids = pa.table({"id": pc.struct_field(trained_on["own"], "id")})
        write_table(ids.sort_by("id").combine_chunks(), folder / TRAINING_IDS)
    if "rebuild" in job.inputs:
        edits = read_table(job.table("rebuild", "edits")).replace_schema_metadata()
        write_table(edits.sort_by([("op", "ascending"), ("time", "ascending")]), folder / "edits.parquet")
