"""What a user may set for each model. Importing this module does not import torch."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

LAYERS = 2


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


@dataclass(frozen=True)
class Architecture:
    heads: int = 4
    head_width: int = 8
    layers: int = LAYERS
    dropout: float = 0.1
    soft_sign: bool = False
    shared_transform: bool = False
    own_path: bool = False


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    learning_rate: float
    weight_decay: float
    decoupled_decay: bool
    connection_weight: float
    prototype_weight: float
    genuine_per_fraud: int
    least_genuine: int
    batch_size: int | None
    weight_averaging: float
    stop_on: Literal["average_precision", "roc_auc"]
    max_epochs: int
    patience: int


PRESETS = {
    "default": Recipe(
        Architecture(soft_sign=True, shared_transform=True, own_path=True),
        learning_rate=2e-3,
        weight_decay=0.05,
        decoupled_decay=True,
        connection_weight=0.05,
        prototype_weight=0.05,
        genuine_per_fraud=8,
        least_genuine=4096,
        batch_size=256,
        weight_averaging=0.995,
        stop_on="average_precision",
        max_epochs=40,
        patience=8,
    ),
    "paper": Recipe(
        Architecture(),
        learning_rate=0.1,
        weight_decay=5e-5,
        decoupled_decay=False,
        connection_weight=1.2,
        prototype_weight=2.0,
        genuine_per_fraud=1,
        least_genuine=1,
        batch_size=None,
        weight_averaging=0.0,
        stop_on="roc_auc",
        max_epochs=300,
        patience=30,
    ),
}


class DetectorSettings(Settings):
    preset: Literal["default", "paper"] = "default"
    stack: Literal["never"] = "never"
    epochs: PositiveInt | None = None

    @property
    def recipe(self) -> Recipe:
        return PRESETS[self.preset]


class EditorSettings(Settings):
    steps: PositiveInt = 300
    add_threshold: float = Field(0.6, gt=0, le=1)
    prune_threshold: float = Field(0.2, ge=0, lt=1)
    budget: float = Field(0.02, ge=0, le=1)


class AlertSettings(Settings):
    budget: PositiveInt | None = None
    precision: float | None = Field(None, gt=0, le=1)

    @model_validator(mode="after")
    def one_policy(self) -> "AlertSettings":
        if self.budget is not None and self.precision is not None:
            raise ValueError("set budget or precision, not both")
        return self
