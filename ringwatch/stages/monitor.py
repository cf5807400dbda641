"""Grade each day's first export by the labels that have arrived, and see whether its input has changed."""

from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch import registry
from ringwatch.clock import day_period, from_micros
from ringwatch.config import LARGE_DRIFT
from ringwatch.errors import InputError
from ringwatch.node_parts import fair_labels
from ringwatch.stages.ingested import describe_input, labels_during, rows_during
from ringwatch.stages.job import Job, Summary
from ringwatch.workspace import read_json, write_json
from ringwatch_jobs.schemas import FRAUD, UNKNOWN
from ringwatch_jobs.storage import children, read_table
from ringwatch_models.metrics import grade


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
    between = (run.days[0] + timedelta(offset) for offset in range((run.days[-1] - run.days[0]).days))
    found = {
        "as_of": str(last),
        "days": days,
        "changed_days": [day["date"] for day in days if day["changed"]],
        "missing_days": [str(day) for day in between if day not in run.days],
    }
    write_json(path := job.workspace.monitoring(last), found)
    graded = sum(day["average_precision"] is not None for day in days)
    return {
        "headline": (
            f"{len(days)} export{'s' * (len(days) > 1)}, {graded} graded, "
            f"{len(found['changed_days'])} with changed input"
        ),
        "published": job.workspace.listed(path),
    }


def _describe(job: Job, day: date) -> dict[str, Any]:
    workspace, period = job.workspace, day_period(day, job.run.zone)
    first = read_table(
        [*children(workspace.superseded(day)), workspace.scores(day)][0], ["id", "score", "alert"]
    )
    night, now = (
        read_json(workspace.night(day)) if workspace.night(day).exists() else {},
        describe_input(job, period),
    )
    if job.config.kind == "transaction":
        rows = labels_during(job, period)
    else:
        rows = rows_during(job.scored_table, period, ["own", "label", "known"])
    labels, alerts = rows["label"].to_numpy(), first["alert"].to_numpy()
    if not job.config.dated:
        card = registry.model_card(workspace, first.schema.metadata[registry.VERSION_KEY].decode())
        labels = fair_labels(workspace.model(card["version"]), card, rows)
        # skip_compromised silences the very frauds that are graded, which is no miss of the model's.
        alerts = first["score"].to_numpy() >= card["threshold"]
    elif "known" in rows.column_names:  # What the model was told is no test of it.
        labels = np.where(rows["known"].to_numpy() == FRAUD, UNKNOWN, labels)
    at = pc.index_in(
        first["id"].cast(pa.string()), pc.struct_field(rows["own"], "id").cast(pa.string()).combine_chunks()
    )
    graded = grade(np.append(labels, UNKNOWN)[at.fill_null(-1)], first["score"].to_numpy(), alerts)
    if period.end + job.config.delay > job.run.end:  # So far only early reports of fraud have come.
        graded |= dict.fromkeys(("average_precision", "precision", "recall"))
    drifts = night.get("feature_drift")
    return {
        "date": str(day),
        **graded,
        **{"rows": len(first), "labelled": graded["rows"], "alerts": int(first["alert"].to_numpy().sum())},
        "null_rates": now["null_rates"],
        "score_drift": night.get("score_drift"),
        "drifted_features": sum(drift > LARGE_DRIFT for drift in drifts.values()) if drifts else None,
        "feature_drift": {name: drift for name, drift in (drifts or {}).items() if drift > LARGE_DRIFT},
        # An export from before format 3 has no digest.
        "changed": night["input_digest"] != now["input_digest"]
        if night
        else len(rows) != len(read_table(workspace.scores(day), [])),
    }
