"""What a user may set for each model. Importing this module does not import torch."""

from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

LAYERS = 2


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


@dataclass(frozen=True)
class Architecture:
    """The defaults are the published H2-FDetector.

    `own_path` adds layer norm and a head that also reads the node's own features: an ensemble
    of `members`, or with none the single wide head of format 1. `plain_gat` swaps the whole for `PlainGat`.
    """

    heads: int = 4
    head_width: int = 8
    layers: int = LAYERS
    dropout: float = 0.1
    signed: bool = True
    soft_sign: bool = False
    shared_transform: bool = False
    own_path: bool = False
    residual: bool = False
    members: int = 0
    plain_gat: bool = False


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    learning_rate: float
    head_learning_rate: float
    weight_decay: float
    decoupled_decay: bool
    connection_weight: float
    prototype_weight: float
    genuine_per_fraud: int
    least_genuine: int
    batch_size: int | None
    fan_outs: tuple[int, ...]
    weight_averaging: float
    stop_on: Literal["average_precision", "roc_auc"]
    max_epochs: int
    patience: int


DEFAULT = Recipe(
    Architecture(soft_sign=True, shared_transform=True, own_path=True, members=8),
    learning_rate=1.2e-3,
    head_learning_rate=6e-3,
    weight_decay=0.1,
    decoupled_decay=True,
    connection_weight=0.05,
    prototype_weight=0.05,
    genuine_per_fraud=8,
    least_genuine=4096,
    batch_size=512,
    fan_outs=(16, 2),
    weight_averaging=0.99,
    stop_on="average_precision",
    max_epochs=60,
    patience=8,
)
PRESETS = {
    "default": DEFAULT,
    "gat": replace(DEFAULT, architecture=Architecture(plain_gat=True), learning_rate=6e-3),
    "paper": Recipe(
        Architecture(),
        learning_rate=0.1,
        head_learning_rate=0.1,
        weight_decay=5e-5,
        decoupled_decay=False,
        connection_weight=1.2,
        prototype_weight=2.0,
        genuine_per_fraud=1,
        least_genuine=1,
        batch_size=None,
        fan_outs=(),
        weight_averaging=0.0,
        stop_on="roc_auc",
        max_epochs=300,
        patience=30,
    ),
}


class DetectorSettings(Settings):
    preset: Literal["default", "paper", "gat"] = "default"
    stack: Literal["auto", "never", "trees"] = "auto"
    epochs: PositiveInt | None = None
    without: list[Literal["sign", "prototypes", "edges"]] = []

    @property
    def recipe(self) -> Recipe:
        recipe = PRESETS[self.preset]
        if "sign" in self.without:
            unsigned = replace(recipe.architecture, signed=False)
            recipe = replace(recipe, architecture=unsigned, connection_weight=0)
        return replace(recipe, prototype_weight=0) if "prototypes" in self.without else recipe


class EditorSettings(Settings):
    steps: PositiveInt = 300
    add_threshold: float = Field(0.6, gt=0, le=1)
    prune_threshold: float = Field(0.2, ge=0, lt=1)
    budget: float = Field(0.02, ge=0, le=1)


class AlertSettings(Settings):
    budget: PositiveInt | None = None
    precision: float | None = Field(None, gt=0, le=1)
    once_per_source: bool = False
    skip_compromised: bool = False

    @model_validator(mode="after")
    def one_policy(self) -> "AlertSettings":
        if self.budget is not None and self.precision is not None:
            raise ValueError("set budget or precision, not both")
        return self
