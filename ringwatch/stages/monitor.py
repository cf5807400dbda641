"""Grade what was first published for each day by the labels that have arrived, and see what has changed."""

import time
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch import registry
from ringwatch.clock import day_period, days_between, from_micros
from ringwatch.config import LARGE_DRIFT
from ringwatch.errors import InputError
from ringwatch.health.alarms import as_json, from_json, not_accepted, of_night
from ringwatch.node_parts import fair_labels
from ringwatch.publishing import damaged_files, read_night, read_published
from ringwatch.stages.ingested import describe_input, labels_during, rows_during
from ringwatch.stages.job import Job, Summary
from ringwatch.workspace import write_json
from ringwatch_jobs.schemas import FRAUD, UNKNOWN
from ringwatch_jobs.storage import Place, children
from ringwatch_models.metrics import grade

GRADED = pa.schema({"id": pa.string(), "score": pa.float64(), "alert": pa.bool_()})


def monitor(job: Job) -> Summary:
    run, last = job.run, from_micros(job.run.end - 1, job.run.zone).date()
    if not (
        run.allow_empty
        or job.config.graph
        or len(rows_during(job.table("ingest", "transactions"), day_period(last, run.zone), []))
    ):
        raise InputError(
            f"{job.config.payments.path} has no transactions on {last}. Find them, "
            "or pass --allow-empty if the day was empty."
        )
    days = [_describe(job, day) for day in run.days]
    feed = not_accepted(job.workspace, from_json(job.inputs["ingest"].summary["health"]["alarms"]))
    between = days_between(run.days[0], run.days[-1])
    found = {
        "as_of": str(last),
        "days": days,
        "alarms": as_json(feed),
        "alarmed_days": [day["date"] for day in days if day["alarms"]],
        "damaged_files": [file for day in days for file in day["damaged_files"]],
        "rescored_days": [day["date"] for day in days if day["exports"] > 1],
        "changed_days": [day["date"] for day in days if day["changed"]],
        "missing_days": [str(day) for day in between if day not in run.days],
    }
    write_json(path := job.workspace.monitoring(last), found)
    graded = sum(day["average_precision"] is not None for day in days)
    return {
        "headline": (
            f"{len(days)} export{'s' * (len(days) > 1)}, {graded} graded, "
            f"{len(found['changed_days'])} with changed input, {len(found['alarmed_days'])} with alarms"
        ),
        "published": job.workspace.listed(path),
    }


def _describe(job: Job, day: date) -> dict[str, Any]:
    workspace, period = job.workspace, day_period(day, job.run.zone)
    damaged = damaged_files(workspace, day)
    exports = [
        file for file in [*children(workspace.superseded(day)), workspace.scores(day)] if file not in damaged
    ]
    # With undated labels, a later export's model may have been trained on the nodes that are graded.
    first = _as_first_published(exports if job.config.dated else exports[:1])
    now = describe_input(job, period)
    night = read_night(workspace, day)
    if job.config.kind == "transaction":
        rows = labels_during(job, period)
    else:
        rows = rows_during(job.scored_table, period, ["own", "label", "known"])
    labels, alerts = rows["label"].to_numpy(), first["alert"].to_numpy()
    if not job.config.dated and exports:
        version = read_published(exports[0], ["id"]).schema.metadata[registry.VERSION_KEY].decode()
        card = registry.model_card(workspace, version)
        labels = fair_labels(workspace.model(version), card, rows)
        # skip_compromised silences the very frauds that are graded, which is no miss of the model's.
        alerts = first["score"].to_numpy() >= card["threshold"]
    elif "known" in rows.column_names:  # What the model was told is no test of it.
        labels = np.where(rows["known"].to_numpy() == FRAUD, UNKNOWN, labels)
    at = pc.index_in(first["id"], pc.struct_field(rows["own"], "id").cast(pa.string()).combine_chunks())
    graded = grade(np.append(labels, UNKNOWN)[at.fill_null(-1)], first["score"].to_numpy(), alerts)
    known_until = min(job.run.end, time.time_ns() // 1000) if job.config.dated else job.run.end
    if period.end + job.config.delay > known_until:  # So far only early reports of fraud have come.
        graded |= dict.fromkeys(("average_precision", "precision", "recall"))
    drifts = night.get("feature_drift")
    return {
        "date": str(day),
        **graded,
        **{"rows": len(first), "labelled": graded["rows"], "alerts": int(first["alert"].to_numpy().sum())},
        "exports": len(exports),
        "alarms": as_json(of_night(workspace, day)),
        "damaged_files": list(map(str, damaged)),
        "null_rates": now["null_rates"],
        "score_drift": night.get("score_drift"),
        "drifted_features": sum(drift > LARGE_DRIFT for drift in drifts.values()) if drifts else None,
        "feature_drift": {name: drift for name, drift in (drifts or {}).items() if drift > LARGE_DRIFT},
        # An export from before format 3 has no digest.
        "changed": night["input_digest"] != now["input_digest"]
        if night
        else len(rows) != len(read_published(workspace.scores(day), [])),
    }


def _as_first_published(exports: list[Place]) -> pa.Table:
    """Each row from the first export that had it, as that is what analysts saw."""
    found = GRADED.empty_table()
    for export in exports:
        rows = read_published(export, GRADED.names).cast(GRADED)
        is_new = pc.invert(pc.is_in(rows["id"], found["id"].combine_chunks()))
        found = pa.concat_tables([found, rows.filter(is_new)])
    return found
