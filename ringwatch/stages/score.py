"""Score each day with its model, and export one Parquet file a day."""

import filecmp
import shutil
from collections.abc import Iterator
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
        for day, export in _exports(job, shards, version, list(days)):
            pq.write_table(export, job.scratch / str(day))
            scored, alerts = scored + len(export), alerts + int(export["alert"].to_numpy().sum())
    # Every day is ready before the first is published.
    for day in run.days:
        _replace_export(workspace, day, job.scratch / str(day))
    versions = ", ".join(dict.fromkeys(models.values()))
    return {
        "headline": f"{scored:,} scores and {alerts:,} alerts by model {versions}",
        "published": [str(workspace.scores(day).relative_to(workspace.root)) for day in run.days],
    }


def _exports(job: Job, shards: ShardFiles, version: str, days: list[date]) -> Iterator[tuple[date, pa.Table]]:
    card, detector = registry.model_card(job.workspace, version), load_detector(job.workspace.model(version))
    periods = {day: day_period(day, job.run.zone) for day in days}
    rows, _, logits = predict_period(detector, shards, Period.covering(periods.values()))
    probabilities = Calibration(**card["calibration"]).probabilities(logits)
    for day, period in periods.items():
        days_rows, export = own_values(job.table("ingest", "transactions"), period)
        if not len(export) and not job.run.allow_empty:
            raise InputError(
                f"{job.config.transactions.path} has no transactions on {day}. "
                "Wait for them, or pass --allow-empty if the day was empty."
            )
        scores = probabilities[np.searchsorted(rows, days_rows)]
        export = export.append_column("score", pa.array(scores))
        export = export.append_column("alert", pa.array(scores >= card["threshold"]))
        export = export.append_column("model_version", pa.repeat(version, len(export)))
        yield day, export.replace_schema_metadata({registry.VERSION_KEY: version})


def _replace_export(workspace: Workspace, day: date, draft: Path) -> None:
    export = workspace.scores(day)
    if export.exists():
        if filecmp.cmp(draft, export, shallow=False):
            return
        publish(Path(shutil.copy2(export, draft.with_suffix(".old"))), workspace.superseded_scores(day))
    publish(draft, export)
