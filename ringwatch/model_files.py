"""A model on disk: safetensors, JSON and LightGBM's text, and no pickle."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

from lightgbm import Booster
from safetensors.torch import load, save
from torch import Tensor

from ringwatch import registry
from ringwatch.stages.shard_files import Layout
from ringwatch.workspace import Workspace, read_json, write_json
from ringwatch_jobs.storage import Place
from ringwatch_models.calibration import Calibration
from ringwatch_models.detector import Detector, build_network
from ringwatch_models.encoder import Encoder
from ringwatch_models.reference import Histogram, Reference
from ringwatch_models.runtime import best_device
from ringwatch_models.settings import AlertSettings, Architecture
from ringwatch_models.shard import Array, Shard
from ringwatch_models.stack import Stack
from ringwatch_models.summaries import summary_names
from ringwatch_models.trees import Trees

FORMAT_1_HEAD = {
    "own.layers.": "classify.own.",
    "classify.0.": "classify.joined.",
    "classify.3.": "classify.last.",
}

Scorers = dict[str, Detector | Trees]


class Recall(NamedTuple):
    """Which earlier rows may join a ring."""

    trees: Trees
    calibration: Calibration
    threshold: float


@dataclass(frozen=True)
class Model:
    """What a stored version ships."""

    layout: Layout
    summarised: bool
    scorers: Scorers
    stack: Stack
    calibration: Calibration
    threshold: float
    alerts: AlertSettings
    reference: Reference
    recall: Recall | None = None

    @cached_property
    def columns(self) -> list[str]:
        """The names of a shard's numbers."""
        return [*self.layout.features, *(summary_names(*self.layout) if self.summarised else ())]

    def logits(self, shard: Shard) -> Array:
        """The log-odds of each target's score, up to a constant."""
        return self.calibration.slope * self.stack.logits(
            {name: scorer.logits(shard) for name, scorer in self.scorers.items()}
        )

    def scores(self, logits: dict[str, Array]) -> Array:
        return self.calibration.probabilities(self.stack.logits(logits))


def load_model(workspace: Workspace, version: str) -> Model:
    card, folder = registry.model_card(workspace, version), workspace.model(version)
    scorers, layout, summarised = (
        load_scorers(folder, card["stack"]),
        Layout.of(card),
        card["inputs"]["task"] != "transaction",
    )
    encoder = next(iter(scorers.values())).encoder
    if card["format_version"] < 3:
        reference = _from_knots(encoder, len(layout.features) + summarised * len(summary_names(*layout)))
    else:
        stored = read_json(folder / "reference.json")
        reference = Reference(**stored | {"histograms": [Histogram(**part) for part in stored["histograms"]]})
    if recall := card["recall"]:
        recall = Recall(
            _load_trees(folder, encoder), Calibration(**recall["calibration"]), recall["threshold"]
        )
    return Model(
        layout,
        summarised,
        scorers,
        Stack(card["stack"]),
        Calibration(**card["calibration"]),
        card["threshold"],
        AlertSettings(**card["alerts"]),
        reference,
        recall,
    )


def _from_knots(encoder: Encoder, width: int) -> Reference:
    """Before format 3 a model knew no typical row, so its middle knots stand in; and it measures no drift."""
    middles = {
        column: knots[len(knots) // 2]
        for column, knots in zip(encoder.columns, encoder.knots, strict=True)
        if knots
    }
    return Reference([middles.get(column) for column in range(width)], [], [])


def load_scorers(folder: Place, names: Collection[str]) -> Scorers:
    stored = read_json(folder / "encoder.json")
    # In format 1 an encoder kept every column.
    every = {"columns": list(range(len(stored["knots"]))), "coded": list(range(len(stored["vocabularies"])))}
    encoder = Encoder(**every | stored)
    return {name: (_load_trees if name == "trees" else _load_detector)(folder, encoder) for name in names}


def save_detector(detector: Detector, folder: Place) -> None:
    network = detector.network
    write_json(folder / "encoder.json", asdict(detector.encoder))
    write_json(folder / "network.json", {"relations": network.relations, **asdict(network.architecture)})
    (folder / "weights.safetensors").write_bytes(save(network.state_dict()))


def save_trees(trees: Trees, folder: Place) -> None:
    """They share the detector's encoder."""
    write_json(folder / "trees.json", [booster.model_to_string() for booster in trees.boosters])


def _load_detector(folder: Place, encoder: Encoder) -> Detector:
    shape, weights = read_json(folder / "network.json"), load((folder / "weights.safetensors").read_bytes())
    if "own.layers.0.weight" in weights:
        shape, weights = shape | {"residual": True}, _from_format_1(weights, len(encoder.columns))
    network = build_network(encoder, shape.pop("relations"), Architecture(**shape))
    network.load_state_dict(weights)
    return Detector(encoder, network.to(best_device()))


def _from_format_1(weights: dict[str, Tensor], features: int) -> dict[str, Tensor]:
    """Its default preset named the head's parts otherwise, and did not centre its inputs."""
    for old, new in FORMAT_1_HEAD.items():
        weights = {name.replace(old, new): tensor for name, tensor in weights.items()}
    return weights | {"enter.bias": weights["enter.bias"] + weights["enter.weight"][:, :features].sum(1) / 2}


def _load_trees(folder: Place, encoder: Encoder) -> Trees:
    return Trees(encoder, [Booster(model_str=text) for text in read_json(folder / "trees.json")])
