"""Score each day with its model, into one Parquet file a day."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ringwatch import registry
from ringwatch.clock import day_period
from ringwatch.errors import InputError
from ringwatch.health.alarms import as_json
from ringwatch.health.verdicts import alarms_of_nights
from ringwatch.model_files import Model
from ringwatch.publishing import draft
from ringwatch.reasons.writing import Facts, write_reasons
from ringwatch.stages.ingested import describe_input
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import Logits, cases_of, own_values
from ringwatch.stages.risky import remembered_rows, risky_rows
from ringwatch.stages.shard_files import NO_EDGES
from ringwatch.stages.shard_scores import ShardScorer, ShardScores, count_explained
from ringwatch.stages.spreading import spread
from ringwatch.stages.stars import Stars
from ringwatch.workspace import write_json
from ringwatch_jobs.schemas import REASONS
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import write_table
from ringwatch_models.alerts import may_alert
from ringwatch_models.shard import Array

Models = dict[date, Stars]


class Night(NamedTuple):
    day: date
    version: str
    counts: dict[str, int]
    risky: pa.Table
    drifts: dict[str, Any]


def score(job: Job) -> Summary:
    stars = _prepared(job)
    nights = _score_days(job, stars)
    risky = [night.risky for night in nights]
    for _, together in groupby(nights, lambda night: night.version):
        days = [night.day for night in together]
        risky.append(remembered_rows(job, stars[days[0]], days))
    write_table(pa.concat_tables(risky), job.folder / "risky.parquet")
    summary, counted = _summary(job, nights, stars), job.inputs["ingest"].summary["health"]["counts"]
    for day, version, counts, _, drifts in nights:
        facts = {
            "date": str(day),
            "model_version": version,
            "alarms": [alarm for alarm in summary["alarms"] if alarm["day"] == str(day)],
            "remarks": job.inputs["ingest"].summary["remarks"],
            **counts,
            "transactions": counted.get("rows_by_day", {}).get(str(day)),
            "dropped_by_where": counted.get("dropped_by_where", {}).get(str(day)),
            **describe_input(job, day_period(day, job.run.zone)),
            **drifts,
        }
        write_json(draft(job.folder, day, "night.json"), facts)
    return summary


def shadow(job: Job) -> Summary:
    stars = _prepared(job)
    return _summary(job, _score_days(job, stars), stars)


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
    """Each day's export waits in the stage's folder to be published."""
    nights: list[Night] = []
    for _, together in groupby(job.run.days, lambda day: stars[day].version):
        days = list(together)
        nights += _nights(
            job, ShardScorer(stars[days[0]], [day_period(day, job.run.zone) for day in days]), days
        )
    scored, ingested = sum(night.counts["rows"] for night in nights), job.inputs["ingest"].summary
    if scored != ingested["splits"]["score"]["rows"]:
        raise InputError(
            f"{scored:,} rows were scored, but {ingested['splits']['score']['rows']:,} were read. "
            f"Delete {job.workspace.runs}, which holds a damaged table, and run this again."
        )
    return nights


def _summary(job: Job, nights: list[Night], stars: Models) -> Summary:
    scored, alerts = (sum(night.counts[name] for night in nights) for name in ("rows", "alerts"))
    versions = ", ".join(dict.fromkeys(night.version for night in nights))
    headline, learned = (
        f"{scored:,} scores and {alerts:,} alerts by model {versions}",
        stars[nights[-1].day].model.layout.relations,
    )
    if learned != NO_EDGES and (new := sorted(set(job.inputs["graph"].summary["relations"]) - set(learned))):
        headline += f"; left out until a model learns them: {', '.join(map(repr, new))}"
    health = job.inputs["ingest"].summary["health"]
    alarms = alarms_of_nights(job.run, health, {night.day: night.version for night in nights})
    return {"headline": headline, "alarms": as_json(alarms)}


def _nights(job: Job, scorer: ShardScorer, days: list[date]) -> Iterator[Night]:
    model, whole = scorer.model, Period.covering(scorer.days)
    parts = list(
        filter(None, spread(job.config, job.config.spark.score_on_executors, scorer, scorer.parts()))
    )
    found = Logits.joined([part.logits for part in parts], model.scorers)
    scores, own = model.scores(found.logits), own_values(job.scored_table, whole, found.rows)
    high = scores >= model.threshold
    alerts = high & may_alert(scores, cases_of(job.scored_table, whole, found, job.run.zone), model.alerts)
    explained = _top_alerts(alerts, scores, found.times, scorer.days)
    facts = _facts(job, scorer, parts, found.rows[explained])
    written = write_reasons(facts, model, job.config, job.inputs["ingest"].folder, whole)
    reasons = pa.array([[], *written], REASONS).take(explained.cumsum() * explained)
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
            raise InputError(_why_empty(job, day))
        export, chosen = exports.filter(of_day).combine_chunks(), of_day & high
        risky = risky_rows(
            job, found.rows[chosen], scores[chosen], [day], np.where(alerts[chosen], "alert", "suppressed")
        )
        counts = [sum(of_column) for of_column in zip(*(part.counts[at] for part in parts), strict=True)]
        write_table(
            export if job.config.kind == "transaction" else export.sort_by("id"),
            draft(job.folder, day, "scores.parquet"),
        )
        totals = {"rows": len(export), "alerts": int(alerts[of_day].sum())}
        yield Night(day, scorer.stars.version, totals, risky, _drifts(model, counts))


def _top_alerts(alerts: Array, scores: Array, times: Array, days: list[Period]) -> Array:
    """Marks the alerts that get reasons."""
    chosen = np.zeros(len(alerts), bool)
    for day in days:
        of_day = day.holds(times)
        places = np.flatnonzero(alerts & of_day)
        ranked = places[np.argsort(-scores[places], kind="stable")]
        chosen[ranked[: count_explained(len(places), int(of_day.sum()))]] = True
    return chosen


def _facts(job: Job, scorer: ShardScorer, parts: list[ShardScores], rows: Array) -> list[Facts]:
    """A part with few risky rows has brought their facts along. Any other is loaded again."""
    facts = {row: facts for part in parts for row, facts in part.facts.items()}
    missing = rows[~np.isin(rows, list(facts))]
    again = [part.part for part in parts if np.isin(part.logits.rows, missing).any()]
    for found in spread(
        job.config, job.config.spark.score_on_executors, partial(scorer.facts_of, missing), again
    ):
        facts |= found
    return [facts[row] for row in rows.tolist()]


def _why_empty(job: Job, day: date) -> str:
    if job.config.graph:
        lack = f"{job.config.graph.nodes.path} has no nodes on {day}"
    else:
        lack = f"{job.config.payments.path} has no transactions on {day}"
        if dropped := job.inputs["ingest"].summary["health"]["counts"]["dropped_by_where"][str(day)]:
            lack += f" but the {dropped:,} that transactions.where dropped"
    return f"{lack}. Wait for them, or pass --allow-empty if the day was empty."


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
