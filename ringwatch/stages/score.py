"""Score each day with its model, and export one Parquet file a day."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from importlib import import_module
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
from ringwatch.stages.shard_scores import ShardScorer, ShardScores
from ringwatch.workspace import timestamp, write_json
from ringwatch_jobs.schemas import REASONS
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import copy, publish, write_table
from ringwatch_models.alerts import may_alert


class Night(NamedTuple):
    day: date
    export: pa.Table
    risky: pa.Table
    drifts: dict[str, Any]


def score(job: Job) -> Summary:
    run, workspace, models = job.run, job.workspace, registry.models_for_days(job.run)
    nights, risky = {}, []
    for version, of_version in groupby(run.days, models.__getitem__):
        days = list(of_version)
        scorer = ShardScorer(
            workspace, version, job.inputs["graph"], [day_period(day, run.zone) for day in days]
        )
        for night in _nights(job, scorer, days):
            write_table(night.export, job.scratch / str(night.day))
            counts = {"rows": len(night.export), "alerts": int(night.export["alert"].to_numpy().sum())}
            described = describe_input(job, day_period(night.day, run.zone))
            nights[night.day] = {
                "date": str(night.day),
                "model_version": version,
                **counts,
                **described,
                **night.drifts,
            }
            risky.append(night.risky)
        if not run.shadow:
            risky.append(remembered_rows(job, scorer.model, days))
    write_table(pa.concat_tables(risky), job.folder / "risky.parquet")

    # Every day is ready before the first is published.
    published = [workspace.scores(day, run.shadow) for day in run.days]
    for day, facts in nights.items():
        _replace_export(job, day)
        if not run.shadow:
            write_json(workspace.night(day), facts)
            published.append(workspace.night(day))
    scored, alerts = (sum(facts[name] for facts in nights.values()) for name in ("rows", "alerts"))
    headline = f"{scored:,} scores and {alerts:,} alerts by model {', '.join(dict.fromkeys(models.values()))}"
    learned = scorer.model.layout.relations
    if learned != NO_EDGES and (new := sorted(set(job.inputs["graph"].summary["relations"]) - set(learned))):
        headline += f"; left out until a model learns them: {', '.join(map(repr, new))}"
    return {"headline": headline, "published": workspace.listed(*published)}


def _score_shards(job: Job, scorer: ShardScorer) -> list[ShardScores]:
    if job.config.spark.score_on_executors:
        # A fresh copy holds no model yet, so each executor loads its own.
        parts = import_module("ringwatch.stages.tables").on_executors(
            job.config, replace(scorer), len(scorer.shards)
        )
    else:
        parts = map(scorer, range(len(scorer.shards)))
    return list(filter(None, parts))


def _nights(job: Job, scorer: ShardScorer, days: list[date]) -> Iterator[Night]:
    model, parts, whole = scorer.model, _score_shards(job, scorer), Period.covering(scorer.days)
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
        "model_version": pa.repeat(scorer.version, len(own)),
        "reasons": reasons,
    }
    exports = pa.table(
        dict(zip(own.column_names, own.columns, strict=True)) | added,
        metadata={registry.VERSION_KEY: scorer.version},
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
        yield Night(
            day,
            export if job.config.kind == "transaction" else export.sort_by("id"),
            risky,
            _drifts(model, counts),
        )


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
