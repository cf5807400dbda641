"""Which model is the champion when. Decisions are only ever added, and a version's latest holds."""

from contextlib import suppress
from datetime import date, datetime
from functools import cache, partial
from typing import Any

import yaml

from ringwatch.clock import day_period, to_micros
from ringwatch.config import Config
from ringwatch.errors import InputError
from ringwatch.model_folder import CARD, Card, check_every_file, damaged, read_card
from ringwatch.model_inputs import changed_inputs, label_inputs
from ringwatch.runs import Run
from ringwatch.workspace import Workspace, read_json, timestamp, write_json
from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.storage import Place, children, dataset

VERSION_KEY = b"ringwatch.model_version"

Decision = dict[str, Any]


def record_decision(workspace: Workspace, decision: Decision) -> None:
    """The caller holds the registry's lock, and has held it since it looked at the earlier decisions."""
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


def champions_since_by_hand(workspace: Workspace, at: int) -> list[str]:
    """The champion, after those before it back to the last one whose quality a person has accepted."""
    line: list[str] = []
    for version, decision in standing(workspace).items():
        if decision["promoted"] and decision["as_of"] <= at:
            line = [version] if decision.get("by_hand") else [*line, version]
    return line


def promote(workspace: Workspace, version: str | None) -> str:
    """Promote a version, by default the newest that waits; gives that version."""
    with workspace.lock("registry"):
        version = version or next(reversed(waiting(standing(workspace))), None)
        if not version:
            raise InputError("No model is waiting; name a version from `ringwatch models`.")
        check_model(workspace, version)
        _overrule(workspace, version, _as_of(model_card(workspace, version)), "promoted")
    return version


def roll_back(workspace: Workspace, version: str | None) -> str:
    """Withdraw a version, by default the newest champion; gives that version. Its files may be damaged."""
    with workspace.lock("registry"):
        promoted = {name: found["as_of"] for name, found in standing(workspace).items() if found["promoted"]}
        version = version or next(reversed(promoted), None)
        if version not in promoted:
            raise InputError(
                f"{version or 'No model'} is{' not' * bool(version)} promoted; see `ringwatch models`."
            )
        if len(promoted) == 1:
            raise InputError(
                f"{version} is the only promoted model, so nothing could score; promote another first."
            )
        _overrule(workspace, version, promoted[version], "withdrawn")
    return version


def _overrule(workspace: Workspace, version: str, as_of: int, status: str) -> None:
    decision = {"version": version, "as_of": as_of, "promoted": status == "promoted", "status": status}
    record_decision(workspace, decision | {"by_hand": True, "reason": f"{status} by hand"})


def model_card(workspace: Workspace, version: str) -> Card:
    """In today's format. A model with a damaged file is refused."""
    folder = _folder(workspace, version)
    card = read_card(folder)
    if card["format_version"] == 1:
        implied = {"task": "transaction", "transactions.derive": {}, "attributes": []}
        card |= {"stack": {"detector": 1.0}, "inputs": implied | card["inputs"]}
    if "labels.column" not in card["inputs"]:
        card["inputs"] = label_inputs(_stored_labels(folder / "config.yaml")) | card["inputs"]
    return {"alerts": {}, "recall": None} | card


def _stored_labels(path: Place) -> dict[str, Any]:
    """Releases up to 0.4.0 kept most of the `labels` section only in the model's configuration."""
    if not path.exists():
        return {}
    try:
        return dict(yaml.safe_load(path.read_bytes())["labels"])
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error


def model_metrics(workspace: Workspace, version: str) -> dict[str, Any]:
    read_card(folder := _folder(workspace, version))
    return read_json(folder / "metrics.json")


def check_model(workspace: Workspace, version: str) -> None:
    """Also the files that scoring does not read."""
    check_every_file(_folder(workspace, version))


def _folder(workspace: Workspace, version: str) -> Place:
    folder = workspace.model(version)
    if "/" in version or not folder.exists():
        raise InputError(
            f"{folder / CARD} is missing; restore the model's folder, "
            "or see `ringwatch models` for the versions."
        )
    return folder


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
            version = _scored_by(workspace, day)
        else:
            version = _champion(now, start) or ""
        if not version:
            remedy = _what_waits(now, start) or f"Run `ringwatch train --as-of {day}`."
            raise InputError(f"No model was promoted as of {day} or earlier. {remedy}")
        card = card_of(version)
        if run.shadow and _as_of(card) > start:
            raise InputError(f"Model {version} is as of {card['as_of']}, so it has seen the future of {day}.")
        if changes := changed_inputs(card, run.config):
            later = {name: found for name, found in now.items() if found["as_of"] >= _as_of(card)}
            remedy = _what_waits(later, start) or (
                f"Restore the configuration, or run `ringwatch train --as-of {day}` and score with "
                "--use-champion."
            )
            raise InputError(f"Model {version} cannot score {day}: {'; '.join(changes)}. {remedy}")
        models[day] = version
    return models


def _what_waits(decisions: dict[str, Decision], at: int) -> str | None:
    if not (versions := waiting(decisions, at)):
        return None
    version = versions[-1]
    return (
        f"Model {version} waits for a person: {decisions[version]['reason']}. "
        f"To use it as it is, run `ringwatch promote {version}`."
    )


def _scored_by(workspace: Workspace, day: date) -> str:
    """The version of the day's export. If that is damaged, `night.json` still knows."""
    export, night = workspace.scores(day), workspace.night(day)
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dataset(export).schema.metadata[VERSION_KEY].decode()
    if not night.exists():
        raise InputError(f"{export} is damaged; restore it, or score {day} again with --use-champion.")
    return read_json(night)["model_version"]


def _as_of(card: dict[str, Any]) -> int:
    return to_micros(datetime.fromisoformat(card["as_of"]), "UTC")
