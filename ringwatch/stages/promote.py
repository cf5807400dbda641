"""The gate: a challenger is rejected if clearly worse than the champion, and waits if there is any doubt."""

from contextlib import suppress
from typing import Any

from ringwatch import gate, registry
from ringwatch.errors import InputError
from ringwatch.model_files import load_model
from ringwatch.model_inputs import changed_inputs
from ringwatch.node_parts import not_trained_on
from ringwatch.report.model_page import model_page
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import own_values, predict_logits
from ringwatch.stages.shard_files import ShardFiles
from ringwatch.workspace import write_whole
from ringwatch_jobs.settings import Period
from ringwatch_models.metrics import compare

HEADLINES = {"promoted": "promoted", "rejected": "not promoted", "waiting": "waits for `ringwatch promote`"}


def promote(job: Job) -> Summary:
    workspace, version = job.workspace, job.inputs["evaluate"].summary["version"]
    with workspace.lock("registry"):
        earlier = registry.standing(workspace).get(version, {})
        champion = registry.champion(workspace, job.run.end)
        if champion == version:
            return {"headline": "already the champion"}
        if earlier.get("by_hand"):
            return {"headline": f"left as it was {earlier['reason']}"}
        decision, page = _decide(job, version, champion), workspace.model(version) / "report.html"
        if decision != earlier or not page.exists():
            write_whole(page, model_page(page.parent, decision), job.scratch)
        if decision != earlier:
            registry.record_decision(workspace, decision)
    return {"headline": f"{HEADLINES[decision['status']]}: {decision['reason']}"}


def _decide(job: Job, version: str, champion: str | None) -> registry.Decision:
    registry.check_model(job.workspace, version)
    try:
        reason, figures = _compare(job, version, champion)
    except InputError as error:
        raise InputError(f"{error} Or go without the gate: `ringwatch promote {version}`.") from error
    metrics = registry.model_metrics(job.workspace, version)
    if figures and figures["gain_interval"][1] < 0:
        status = "rejected"
    elif doubts := gate.doubts(metrics, _metrics_of_champions(job), compared=figures is not None):
        status, reason = "waiting", "; ".join([*doubts, reason])
    else:
        status = "waiting" if job.config.promotion == "manual" else "promoted"
    decision = {"version": version, "as_of": job.run.end, "promoted": status == "promoted", "status": status}
    return decision | {"champion": champion, "reason": reason, "comparison": figures}


def _metrics_of_champions(job: Job) -> dict[str, gate.Metrics]:
    found = {}
    for version in registry.champions_since_by_hand(job.workspace, job.run.end):
        # The present champion has been checked. One that is long replaced must not stop a training.
        with suppress(InputError):
            found[version] = registry.model_metrics(job.workspace, version)
    return found


def _compare(job: Job, challenger: str, champion: str | None) -> tuple[str, dict[str, Any] | None]:
    """How the two do on the same rows, in words and in figures; or why they cannot be compared."""
    if champion is None:
        return "there is no champion yet", None
    card = registry.model_card(job.workspace, champion)
    if changes := changed_inputs(card, job.config):
        return f"champion {champion} cannot score this configuration ({'; '.join(changes)})", None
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
        ids = own_values(job.scored_table, period, ours.rows)["id"]
        fair &= not_trained_on(job.workspace.model(champion), card, ids)
    if set(ours.labels[fair]) != {0, 1}:
        return f"champion {champion} has trained on the held-out rows, so there is no fair test", None
    figures = compare(
        ours.labels[fair], models[0].scores(ours.logits)[fair], models[1].scores(theirs.logits)[fair]
    )
    low, high = figures["gain_interval"]
    reason = (
        f"AP {figures['challenger_ap']:.3f} against {figures['champion_ap']:.3f} for champion {champion}, "
        f"a gain of {low:+.3f} to {high:+.3f}"
    )
    return reason, figures
