"""Score each day with its model, and export one Parquet file a day."""

import filecmp
import shutil
from datetime import date
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch import registry
from ringwatch.clock import day_period
from ringwatch.errors import InputError
from ringwatch.model_files import load_detector
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import own_values, predict_period
from ringwatch.stages.shard_files import ShardFiles
from ringwatch.workspace import Workspace, publish
from ringwatch_jobs.settings import Period
from ringwatch_models.calibration import Calibration


def score(job: Job) -> Summary:
    run, workspace, models = job.run, job.workspace, registry.models_for_days(job.run)
    shards, scored, alerts = ShardFiles(job.table("graph", "shards"), "score"), 0, 0
    for version, days in groupby(run.days, models.__getitem__):
        card, periods = (
            registry.model_card(workspace, version),
            {day: day_period(day, run.zone) for day in days},
        )
        detector = load_detector(workspace.model(version))
        rows, _, logits = predict_period(detector, shards, Period.covering(periods.values()))
        for day, period in periods.items():
            days_rows, own = own_values(job.table("ingest", "transactions"), period)
            if not len(own) and not run.allow_empty:
                raise InputError(
                    f"{job.config.transactions.path} has no transactions on {day}. "
                    "Wait for them, or pass --allow-empty if the day was empty."
                )
            scores = Calibration(**card["calibration"]).probabilities(
                logits[np.searchsorted(rows, days_rows)]
            )
            added = {
                "score": scores,
                "alert": scores >= card["threshold"],
                "model_version": pa.repeat(version, len(own)),
            }
            export = pa.table(dict(zip(own.column_names, own.columns, strict=True)) | added)
            pq.write_table(
                export.replace_schema_metadata({registry.VERSION_KEY: version}), job.scratch / str(day)
            )
            scored, alerts = scored + len(own), alerts + int(added["alert"].sum())
    # Every day is ready before the first is published.
    for day in run.days:
        _replace_export(workspace, day, job.scratch / str(day))
    return {
        "headline": f"{scored:,} scores and {alerts:,} alerts by model {', '.join(dict.fromkeys(models.values()))}",
        "published": [str(workspace.scores(day).relative_to(workspace.root)) for day in run.days],
    }


def _replace_export(workspace: Workspace, day: date, draft: Path) -> None:
    export = workspace.scores(day)
    if export.exists():
        if filecmp.cmp(draft, export, shallow=False):
            return
        publish(Path(shutil.copy2(export, draft.with_suffix(".old"))), workspace.superseded_scores(day))
    publish(draft, export)
