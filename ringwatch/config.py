"""The configuration file. Each package declares its own sections; this module joins them."""

from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field, ValidationError, model_validator

from ringwatch.errors import InputError
from ringwatch_jobs.durations import DAY, Duration, DurationOrAll, format_duration
from ringwatch_jobs.settings import (
    GraphSettings,
    LabelSettings,
    Limits,
    Location,
    Settings,
    SparkSettings,
    TransactionSettings,
    WalkSettings,
)
from ringwatch_models.settings import LAYERS, AlertSettings, DetectorSettings, EditorSettings

HISTORY_PAST_DELAY = 30 * DAY


class SplitSettings(Settings):
    train: DurationOrAll = Field(default=180 * DAY, gt=0)
    validation: Duration = Field(default=14 * DAY, gt=0)
    test: Duration = 14 * DAY


class AugmentSettings(EditorSettings):
    use: Literal["auto", "always", "never"] = "auto"


class Config(Settings):
    workspace: Location
    task: Literal["transaction"] = "transaction"
    transactions: TransactionSettings
    labels: LabelSettings
    history: DurationOrAll | None = None
    neighbours: int = Field(default=4, ge=1, le=64)
    split: SplitSettings = SplitSettings()
    walks: WalkSettings = WalkSettings()
    augment: AugmentSettings = AugmentSettings()
    detector: DetectorSettings = DetectorSettings()
    alerts: AlertSettings = AlertSettings()
    promotion: Literal["auto"] = "auto"
    limits: Limits = Limits()
    spark: SparkSettings = SparkSettings()
    seed: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def sections_agree(self) -> "Config":
        if self.graph.history <= self.labels.delay:
            raise ValueError("history must be longer than labels.delay, or no neighbour has a label yet")
        if self.labels.path and not self.transactions.id:
            raise ValueError("labels.path is joined on the transactions' id; set transactions.id")
        if not self.labels.path:
            for name, key in self.labels.columns.items():
                if named_by := self.transactions.columns.get(name):
                    raise ValueError(f"{name!r} is {key}, so {named_by} would give the label away")
        if inside := [path for path in self.input_paths.values() if self.workspace.is_relative_to(path)]:
            raise ValueError(f"workspace is inside {inside[0]}, so outputs would be read as input; move it")
        return self

    @property
    def input_paths(self) -> dict[str, Path]:
        paths = {"transactions.path": self.transactions.path, "labels.path": self.labels.path}
        return {key: path for key, path in paths.items() if path}

    @property
    def graph(self) -> GraphSettings:
        history = self.labels.delay + HISTORY_PAST_DELAY if self.history is None else self.history
        return GraphSettings(self.transactions, self.labels.delay, history, self.neighbours, LAYERS)

    def model_inputs(self) -> dict[str, Any]:
        """The keys that give a model's inputs their meaning. A model scores only under the same values."""
        columns = self.transactions.model_dump(mode="json", exclude={"path", "id", "time", "time_unit"})
        return {f"transactions.{key}": value for key, value in columns.items()} | {
            "labels.delay": format_duration(self.labels.delay),
            "history": format_duration(self.graph.history),
            "neighbours": self.neighbours,
        }


def load_config(path: Path) -> Config:
    try:
        with path.open("rb") as file:
            content = yaml.safe_load(file)
    except OSError as error:
        raise InputError(f"Cannot read the configuration {path}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    try:
        return Config.model_validate(content, context={"base": path.absolute().parent})
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_explain, error.errors()))}.") from error


def _explain(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{key} is required"
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a key; correct or remove it"
    reason = "expected keys and values" if problem["type"] == "model_type" else problem["msg"]
    return f"{key}: " * bool(key) + reason.removeprefix("Value error, ")
