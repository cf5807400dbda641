"""Score each day with its model, and export one Parquet file a day."""

import filecmp
import shutil
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch import registry
from ringwatch.clock import day_period
from ringwatch.errors import InputError
from ringwatch.model_files import load_model
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import own_values, predict_period
from ringwatch.stages.shard_files import NO_EDGES
from ringwatch.workspace import Workspace, publish
from ringwatch_jobs.settings import Period


def score(job: Job) -> Summary:
    run, workspace, models = job.run, job.workspace, registry.models_for_days(job.run)
    scored, alerts = 0, 0
    for version, days in groupby(run.days, models.__getitem__):
        for day, export in _exports(job, version, list(days)):
            pq.write_table(export, job.scratch / str(day))
            scored, alerts = scored + len(export), alerts + int(export["alert"].to_numpy().sum())
    # Every day is ready before the first is published.
    for day in run.days:
        _replace_export(workspace, day, job.scratch / str(day))
    versions = list(dict.fromkeys(models.values()))
    headline = f"{scored:,} scores and {alerts:,} alerts by model {', '.join(versions)}"
    learned = registry.model_card(workspace, versions[-1])["relations"]
    if learned != NO_EDGES and (new := sorted(set(job.inputs["graph"].summary["relations"]) - set(learned))):
        headline += f"; left out until a model learns them: {', '.join(map(repr, new))}"
    return {
        "headline": headline,
        "published": [str(workspace.scores(day).relative_to(workspace.root)) for day in run.days],
    }


def _exports(job: Job, version: str, days: list[date]) -> Iterator[tuple[date, pa.Table]]:
    model, periods = load_model(job.workspace, version), {day: day_period(day, job.run.zone) for day in days}
    predicted = predict_period(model, job.inputs["graph"], "score", Period.covering(periods.values()))
    for day, period in periods.items():
        of_day = (predicted.times >= period.start) & (predicted.times < period.end)
        scores, export = (
            predicted.scores[of_day],
            own_values(job.scored_table, period, predicted.rows[of_day]),
        )
        if not len(export) and not job.run.allow_empty:
            key, path = next(iter(job.config.input_paths.items()))
            raise InputError(
                f"{path} has no {key.split('.')[-2]} on {day}. "
                "Wait for them, or pass --allow-empty if the day was empty."
            )
        export = export.append_column("score", pa.array(scores))
        export = export.append_column("alert", pa.array(scores >= model.threshold))
        export = export.append_column("model_version", pa.repeat(version, len(export)))
        if job.config.kind != "transaction":
            export = export.sort_by("id")
        yield day, export.replace_schema_metadata({registry.VERSION_KEY: version})


def _replace_export(workspace: Workspace, day: date, draft: Path) -> None:
    export = workspace.scores(day)
    if export.exists():
        if filecmp.cmp(draft, export, shallow=False):
            return
        publish(Path(shutil.copy2(export, draft.with_suffix(".old"))), workspace.superseded_scores(day))
    publish(draft, export)
