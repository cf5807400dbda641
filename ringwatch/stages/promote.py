"""The gate: a challenger replaces the champion unless it is clearly worse."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ringwatch import registry
from ringwatch.model_files import load_model
from ringwatch.model_inputs import changed_inputs
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import own_values, predict_period
from ringwatch_jobs.settings import Period
from ringwatch_models.metrics import compare


def promote(job: Job) -> Summary:
    version = job.inputs["evaluate"].summary["version"]
    champion = registry.champion(job.workspace, job.run.end)
    if champion == version:
        return {"headline": "already the champion"}
    promoted, reason, figures = _judge(job, version, champion)
    decision = {"version": version, "as_of": job.run.end, "promoted": promoted, "champion": champion}
    registry.record_decision(job.workspace, decision | {"reason": reason, "comparison": figures})
    return {"headline": f"{'promoted' if promoted else 'not promoted'}: {reason}"}


def _judge(job: Job, challenger: str, champion: str | None) -> tuple[bool, str, dict[str, Any] | None]:
    if champion is None:
        return True, "there is no champion yet", None
    card = registry.model_card(job.workspace, champion)
    if changes := changed_inputs(card, job.config):
        return True, f"champion {champion} cannot score this configuration ({'; '.join(changes)})", None
    split = job.held_out[-1]
    period = job.run.splits[split]
    if job.config.dated:
        period = Period(max(period.start, card["trained_before"]), period.end)
    ours, theirs = (
        predict_period(load_model(job.workspace, version), job.inputs["graph"], split, period)
        for version in (challenger, champion)
    )
    fair = ours.labels >= 0
    if not job.config.dated:
        ids = own_values(job.scored_table, period, ours.rows)["id"].cast(pa.string())
        held_out_then = pq.read_table(job.workspace.model(champion) / "predictions.parquet")["id"]
        fair &= pc.is_in(ids, held_out_then.cast(pa.string()).combine_chunks()).to_numpy()
    if set(ours.labels[fair]) != {0, 1}:
        return True, f"champion {champion} has trained on the held-out rows, so there is no fair test", None
    figures = compare(ours.labels[fair], ours.scores[fair], theirs.scores[fair])
    low, high = figures["gain_interval"]
    reason = (
        f"AP {figures['challenger_ap']:.3f} against {figures['champion_ap']:.3f} for champion {champion}, "
        f"a gain of {low:+.3f} to {high:+.3f}"
    )
    return high >= 0, reason, figures
