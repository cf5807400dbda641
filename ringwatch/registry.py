"""Which model is the champion when. Decisions are only ever added."""

from datetime import date
from typing import Any

import pyarrow.parquet as pq

from ringwatch.clock import day_period
from ringwatch.errors import InputError
from ringwatch.model_inputs import changed_inputs
from ringwatch.runs import Run
from ringwatch.workspace import FORMAT_VERSION, Workspace, read_json, timestamp, write_json

VERSION_KEY = b"ringwatch.model_version"


def record_decision(workspace: Workspace, decision: dict[str, Any]) -> None:
    write_json(workspace.registry / f"{timestamp()}-{decision['version']}.json", decision)


def champion(workspace: Workspace, at: int) -> str | None:
    """The promoted version with the greatest as-of not after `at`; of equals, the latest."""
    decisions = map(read_json, sorted(workspace.registry.glob("*.json"), reverse=True))
    promoted = [decision for decision in decisions if decision["promoted"] and decision["as_of"] <= at]
    return max(promoted, key=lambda decision: decision["as_of"])["version"] if promoted else None


def model_card(workspace: Workspace, version: str) -> dict[str, Any]:
    path = workspace.model(version) / "model.json"
    if not path.exists():
        raise InputError(f"{path} is missing; restore the model's folder.")
    card = read_json(path)
    if card["format_version"] > FORMAT_VERSION:
        raise InputError(f"Model {version} was written by a newer ringwatch; upgrade to read it.")
    if card["format_version"] == 1:
        implied = {"task": "transaction", "transactions.derive": {}, "attributes": []}
        card |= {"stack": {"detector": 1.0}, "inputs": implied | card["inputs"]}
    return card


def models_for_days(run: Run) -> dict[date, str]:
    """Each day's model: the one that scored it before, or else the champion at its start."""
    workspace, models = Workspace(run.config.workspace), {}
    for day in run.days:
        export = workspace.scores(day)
        if export.exists() and not run.use_champion:
            version = pq.read_schema(export).metadata[VERSION_KEY].decode()
        elif (version := champion(workspace, day_period(day, run.zone).start)) is None:
            raise InputError(
                f"No model was promoted as of {day} or earlier; run `ringwatch train --as-of {day}`."
            )
        if changes := changed_inputs(model_card(workspace, version), run.config):
            raise InputError(
                f"Model {version} cannot score {day}: {'; '.join(changes)}. Restore the configuration, or "
                f"run `ringwatch train --as-of {day}` and score with --use-champion."
            )
        models[day] = version
    return models
