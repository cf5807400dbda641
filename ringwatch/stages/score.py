"""Score each day with its model, and export one Parquet file a day."""

from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ringwatch import registry
from ringwatch.clock import day_period
from ringwatch.errors import InputError
from ringwatch.model_files import Model
from ringwatch.reasons.writing import write_reasons
from ringwatch.stages.ingested import describe_input
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import Logits, cases_of, own_values
from ringwatch.stages.risky import remembered_rows, risky_rows
from ringwatch.stages.shard_files import NO_EDGES
from ringwatch.stages.shard_scores import ShardScorer
from ringwatch.stages.spreading import spread
from ringwatch.stages.stars import Stars
from ringwatch.workspace import timestamp, write_json
from ringwatch_jobs.schemas import REASONS
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import Place, copy, publish, write_table
from ringwatch_models.alerts import may_alert

Models = dict[date, Stars]


class Night(NamedTuple):
    day: date
    version: str
    counts: dict[str, int]
    risky: pa.Table
    drifts: dict[str, Any]


def score(job: Job) -> Summary:
    run, workspace, stars = job.run, job.workspace, _prepared(job)
    nights = _score_days(job, stars)
    risky = [night.risky for night in nights]
    for _, together in groupby(nights, lambda night: night.version):
        days = [night.day for night in together]
        risky.append(remembered_rows(job, stars[days[0]], days))
    write_table(pa.concat_tables(risky), job.folder / "risky.parquet")
    described = {night.day: describe_input(job, day_period(night.day, run.zone)) for night in nights}

    # Every day is ready before the first is published.
    for day, version, counts, _, drifts in nights:
        _replace_export(job, day)
        facts = {"date": str(day), "model_version": version, **counts, **described[day], **drifts}
        write_json(workspace.night(day), facts)
    return _summary(job, nights, stars, [*map(workspace.scores, run.days), *map(workspace.night, run.days)])


def shadow(job: Job) -> Summary:
    nights = _score_days(job, stars := _prepared(job))
    for night in nights:
        _replace_export(job, night.day)
    return _summary(job, nights, stars, [job.workspace.scores(day, job.run.shadow) for day in job.run.days])


def _prepared(job: Job) -> Models:
    models = registry.models_for_days(job.run)
    prepared: Models = {}
    for version in dict.fromkeys(models.values()):
        stars = Stars(job.workspace, version, job.inputs["graph"], job.folder)
        days = [day for day in job.run.days if models[day] == version]
        stars.prepare(
            job, Period.covering([day_period(day, job.run.zone) for day in days]), not job.run.shadow
        )
        prepared |= dict.fromkeys(days, stars)
    return prepared


def _score_days(job: Job, stars: Models) -> list[Night]:
    """Each day's export waits in the scratch folder."""
    nights: list[Night] = []
    for _, together in groupby(job.run.days, lambda day: stars[day].version):
        days = list(together)
        nights += _nights(
            job, ShardScorer(stars[days[0]], [day_period(day, job.run.zone) for day in days]), days
        )
    return nights


def _summary(job: Job, nights: list[Night], stars: Models, published: list[Place]) -> Summary:
    scored, alerts = (sum(night.counts[name] for night in nights) for name in ("rows", "alerts"))
    versions = ", ".join(dict.fromkeys(night.version for night in nights))
    headline, learned = (
        f"{scored:,} scores and {alerts:,} alerts by model {versions}",
        stars[nights[-1].day].model.layout.relations,
    )
    if learned != NO_EDGES and (new := sorted(set(job.inputs["graph"].summary["relations"]) - set(learned))):
        headline += f"; left out until a model learns them: {', '.join(map(repr, new))}"
    return {"headline": headline, "published": job.workspace.listed(*published)}


def _nights(job: Job, scorer: ShardScorer, days: list[date]) -> Iterator[Night]:
    model, whole = scorer.model, Period.covering(scorer.days)
    parts = list(
        filter(None, spread(job.config, job.config.spark.score_on_executors, scorer, scorer.parts()))
    )
    found = Logits.joined([part.logits for part in parts], model.scorers)
    scores, own = model.scores(found.logits), own_values(job.scored_table, whole, found.rows)
    high = scores >= model.threshold
    alerts = high & may_alert(scores, cases_of(job.scored_table, whole, found, job.run.zone), model.alerts)
    facts = {row: facts for part in parts for row, facts in part.facts.items()}
    explained = write_reasons(
        [facts[row] for row in found.rows[alerts]], model, job.config, job.inputs["ingest"].folder, whole
    )
    reasons = pa.array([[], *explained], REASONS).take(alerts.cumsum() * alerts)
    added = {
        "score": scores,
        "alert": alerts,
        "model_version": pa.repeat(scorer.stars.version, len(own)),
        "reasons": reasons,
    }
    exports = pa.table(
        dict(zip(own.column_names, own.columns, strict=True)) | added,
        metadata={registry.VERSION_KEY: scorer.stars.version},
    )
    for at, (day, period) in enumerate(zip(days, scorer.days, strict=True)):
        of_day = period.holds(found.times)
        if not of_day.any() and not job.run.allow_empty:
            path, rows = (
                (job.config.graph.nodes.path, "nodes")
                if job.config.graph
                else (job.config.payments.path, "transactions")
            )
            raise InputError(
                f"{path} has no {rows} on {day}. Wait for them, or pass --allow-empty if the day was empty."
            )
        export, chosen = exports.filter(of_day).combine_chunks(), of_day & high
        risky = risky_rows(
            job, found.rows[chosen], scores[chosen], [day], np.where(alerts[chosen], "alert", "suppressed")
        )
        counts = [sum(of_column) for of_column in zip(*(part.counts[at] for part in parts), strict=True)]
        write_table(
            export if job.config.kind == "transaction" else export.sort_by("id"), job.scratch / str(day)
        )
        totals = {"rows": len(export), "alerts": int(alerts[of_day].sum())}
        yield Night(day, scorer.stars.version, totals, risky, _drifts(model, counts))


def _drifts(model: Model, counts: list[Any]) -> dict[str, Any]:
    drifts = [
        round(histogram.drift(found), 4)
        for histogram, found in zip(model.reference.histograms, counts, strict=False)
        if found.any()
    ]
    # One night has one weekday, which is no drift.
    features = {
        name: drift for name, drift in zip(model.columns, drifts, strict=False) if name != "day of week"
    }
    return {"score_drift": drifts[-1] if drifts else None, "feature_drift": features}


def _replace_export(job: Job, day: date) -> None:
    export, draft = job.workspace.scores(day, job.run.shadow), job.scratch / str(day)
    with job.workspace.lock("export"):
        if export.exists() and export.read_bytes() == draft.read_bytes():
            return
        if export.exists() and not job.run.shadow:
            copy(export, draft.with_suffix(".old"))
            publish(draft.with_suffix(".old"), job.workspace.superseded(day) / f"{timestamp()}.parquet")
        publish(draft, export)
