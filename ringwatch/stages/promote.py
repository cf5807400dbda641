"""The gate: a challenger replaces the champion unless it is clearly worse."""

from typing import Any

from ringwatch import registry
from ringwatch.model_files import load_detector
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.predictions import predict_period
from ringwatch.stages.shard_files import ShardFiles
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
    if changes := registry.changed_inputs(card, job.config):
        return True, f"champion {champion} cannot score this configuration ({'; '.join(changes)})", None
    held_out = job.run.splits[job.run.held_out]
    unseen = Period(max(held_out.start, card["trained_before"]), held_out.end)
    shards = ShardFiles(job.table("graph", "shards"), job.run.held_out)
    (_, labels, ours), (_, _, theirs) = (
        predict_period(load_detector(job.workspace.model(version)), shards, unseen)
        for version in (challenger, champion)
    )
    if not {0, 1} <= set(labels):
        return True, f"champion {champion} has trained on the held-out rows, so there is no fair test", None
    figures = compare(labels[labels >= 0], ours[labels >= 0], theirs[labels >= 0])
    low, high = figures["gain_interval"]
    reason = (
        f"AP {figures['challenger_ap']:.3f} against {figures['champion_ap']:.3f} for champion {champion}, "
        f"a gain of {low:+.3f} to {high:+.3f}"
    )
    return high >= 0, reason, figures
