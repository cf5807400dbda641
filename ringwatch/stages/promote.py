"""The gate: a challenger replaces the champion unless it is clearly worse."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ringwatch import registry
from ringwatch.model_files import load_model
from ringwatch.model_inputs import changed_inputs
from ringwatch.report.model_page import model_page
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import own_values, predict_logits
from ringwatch.stages.shard_files import ShardFiles
from ringwatch.workspace import write_whole
from ringwatch_jobs.settings import Period
from ringwatch_jobs.storage import read_table
from ringwatch_models.metrics import compare

HEADLINES = {"promoted": "promoted", "rejected": "not promoted", "waiting": "waits for `ringwatch promote`"}


def promote(job: Job) -> Summary:
    workspace, version = job.workspace, job.inputs["evaluate"].summary["version"]
    earlier, champion = (
        registry.standing(workspace).get(version, {}),
        registry.champion(workspace, job.run.end),
    )
    if champion == version:
        return {"headline": "already the champion"}
    if earlier.get("by_hand"):
        return {"headline": f"left as it was {earlier['reason']}"}
    passed, reason, figures = _judge(job, version, champion)
    status = "rejected" if not passed else "waiting" if job.config.promotion == "manual" else "promoted"
    decision = {"version": version, "as_of": job.run.end, "promoted": status == "promoted", "status": status}
    decision |= {"champion": champion, "reason": reason, "comparison": figures}
    if not (page := workspace.model(version) / "report.html").exists():
        write_whole(page, model_page(page.parent, decision), job.scratch)
    if decision != earlier:
        registry.record_decision(workspace, decision)
    return {"headline": f"{HEADLINES[status]}: {reason}"}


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
    models = [load_model(job.workspace, version) for version in (challenger, champion)]
    ours, theirs = (
        predict_logits(model.scorers, ShardFiles(job.inputs["graph"], split, model.layout), period)
        for model in models
    )
    fair = ours.labels >= 0
    if not job.config.dated:
        ids = own_values(job.scored_table, period, ours.rows)["id"].cast(pa.string())
        held_out_then = read_table(job.workspace.model(champion) / "predictions.parquet", ["id"])["id"]
        fair &= pc.is_in(ids, held_out_then.cast(pa.string()).combine_chunks()).to_numpy()
    if set(ours.labels[fair]) != {0, 1}:
        return True, f"champion {champion} has trained on the held-out rows, so there is no fair test", None
    figures = compare(
        ours.labels[fair], models[0].scores(ours.logits)[fair], models[1].scores(theirs.logits)[fair]
    )
    low, high = figures["gain_interval"]
    reason = (
        f"AP {figures['challenger_ap']:.3f} against {figures['champion_ap']:.3f} for champion {champion}, "
        f"a gain of {low:+.3f} to {high:+.3f}"
    )
    return high >= 0, reason, figures
