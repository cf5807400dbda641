"""Which model is the champion when. Decisions are only ever added, and a version's latest holds."""

from datetime import date, datetime
from functools import cache, partial
from typing import Any

from ringwatch.clock import day_period, to_micros
from ringwatch.config import Config
from ringwatch.errors import InputError
from ringwatch.model_inputs import changed_inputs
from ringwatch.runs import Run
from ringwatch.workspace import FORMAT_VERSION, Workspace, read_json, timestamp, write_json
from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.storage import children, dataset

VERSION_KEY = b"ringwatch.model_version"

Decision = dict[str, Any]


def record_decision(workspace: Workspace, decision: Decision) -> None:
    write_json(workspace.registry / f"{timestamp()}-{decision['version']}.json", decision)


def standing(workspace: Workspace) -> dict[str, Decision]:
    """Each version's latest decision, by as-of and then by when it was made."""
    workspace.require_known_format()
    latest: dict[str, Decision] = {}
    for decision in (read_json(file) for file in children(workspace.registry) if file.suffix == ".json"):
        latest.pop(decision["version"], None)
        latest[decision["version"]] = decision
    return dict(sorted(latest.items(), key=lambda item: item[1]["as_of"]))


def champion(workspace: Workspace, at: int) -> str | None:
    return _champion(standing(workspace), at)


def _champion(decisions: dict[str, Decision], at: int) -> str | None:
    """The promoted, not withdrawn version with the greatest as-of not after `at`; of equals, the latest."""
    return next(
        (name for name, found in reversed(decisions.items()) if found["promoted"] and found["as_of"] <= at),
        None,
    )


def status(decision: Decision) -> str:
    return decision.get("status") or ("promoted" if decision["promoted"] else "rejected")


def waiting(decisions: dict[str, Decision], at: int = FOREVER) -> list[str]:
    """The versions that wait for a person, as of `at` or before."""
    return [name for name, found in decisions.items() if status(found) == "waiting" and found["as_of"] <= at]


def promote(workspace: Workspace, version: str) -> None:
    _overrule(workspace, version, "promoted")


def roll_back(workspace: Workspace, version: str | None) -> str:
    """Withdraw a version, by default the newest champion; gives that version."""
    promoted = [name for name, decision in standing(workspace).items() if decision["promoted"]]
    version = version or (promoted[-1] if promoted else None)
    if version not in promoted:
        raise InputError(
            f"{version or 'No model'} is{' not' * bool(version)} promoted; see `ringwatch models`."
        )
    if len(promoted) == 1:
        raise InputError(
            f"{version} is the only promoted model, so nothing could score; promote another first."
        )
    _overrule(workspace, version, "withdrawn")
    return version


def _overrule(workspace: Workspace, version: str, status: str) -> None:
    decision = {
        "version": version,
        "as_of": _as_of(model_card(workspace, version)),
        "promoted": status == "promoted",
    }
    with workspace.lock("registry"):
        record_decision(
            workspace, decision | {"status": status, "by_hand": True, "reason": f"{status} by hand"}
        )


def model_card(workspace: Workspace, version: str) -> dict[str, Any]:
    path = workspace.model(version) / "model.json"
    if "/" in version or not path.exists():
        raise InputError(
            f"{path} is missing; restore the model's folder, or see `ringwatch models` for the versions."
        )
    card = read_json(path)
    if card["format_version"] > FORMAT_VERSION:
        raise InputError(f"Model {version} was written by a newer ringwatch; upgrade to read it.")
    if card["format_version"] == 1:
        implied = {"task": "transaction", "transactions.derive": {}, "attributes": []}
        card |= {"stack": {"detector": 1.0}, "inputs": implied | card["inputs"]}
    return {"alerts": {}, "recall": None} | card


def can_score(workspace: Workspace, version: str | None, config: Config) -> bool:
    return version is not None and not changed_inputs(model_card(workspace, version), config)


def models_for_days(run: Run) -> dict[date, str]:
    """Each day's model: a shadow's own, the one that scored it before, or else the champion at its start."""
    workspace, models, now = Workspace(run.config.workspace), {}, standing(Workspace(run.config.workspace))
    card_of = cache(partial(model_card, workspace))
    for day in run.days:
        export, start = workspace.scores(day), day_period(day, run.zone).start
        if run.shadow:
            version = run.shadow
        elif export.exists() and not run.use_champion:
            version = dataset(export).schema.metadata[VERSION_KEY].decode()
        else:
            version = _champion(now, start) or ""
        if not version:
            ready = waiting(now, start)
            remedy = f"promote {ready[-1]}" if ready else f"train --as-of {day}"
            raise InputError(f"No model was promoted as of {day} or earlier; run `ringwatch {remedy}`.")
        card = card_of(version)
        if run.shadow and _as_of(card) > start:
            raise InputError(f"Model {version} is as of {card['as_of']}, so it has seen the future of {day}.")
        if changes := changed_inputs(card, run.config):
            raise InputError(
                f"Model {version} cannot score {day}: {'; '.join(changes)}. Restore the configuration, or "
                f"run `ringwatch train --as-of {day}` and score with --use-champion."
            )
        models[day] = version
    return models


def _as_of(card: dict[str, Any]) -> int:
    return to_micros(datetime.fromisoformat(card["as_of"]), "UTC")
