"""A model on disk: safetensors, JSON and LightGBM's text, and no pickle."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from lightgbm import Booster
from safetensors.torch import load_file, save
from torch import Tensor

from ringwatch import registry
from ringwatch.stages.shard_files import Layout
from ringwatch.workspace import Workspace, read_json, write_json
from ringwatch_models.calibration import Calibration
from ringwatch_models.detector import Detector, build_network
from ringwatch_models.encoder import Encoder
from ringwatch_models.runtime import best_device
from ringwatch_models.settings import Architecture
from ringwatch_models.stack import Stack
from ringwatch_models.trees import Trees

FORMAT_1_HEAD = {
    "own.layers.": "classify.own.",
    "classify.0.": "classify.joined.",
    "classify.3.": "classify.last.",
}

Scorers = dict[str, Detector | Trees]


@dataclass(frozen=True)
class Model:
    """What a stored version ships."""

    layout: Layout
    scorers: Scorers
    stack: Stack
    calibration: Calibration
    threshold: float


def load_model(workspace: Workspace, version: str) -> Model:
    card = registry.model_card(workspace, version)
    scorers = load_scorers(workspace.model(version), card["stack"])
    return Model(
        Layout.of(card), scorers, Stack(card["stack"]), Calibration(**card["calibration"]), card["threshold"]
    )


def load_scorers(folder: Path, names: Collection[str]) -> Scorers:
    stored = read_json(folder / "encoder.json")
    # In format 1 an encoder kept every column.
    every = {"columns": list(range(len(stored["knots"]))), "coded": list(range(len(stored["vocabularies"])))}
    encoder = Encoder(**every | stored)
    return {name: (_load_trees if name == "trees" else _load_detector)(folder, encoder) for name in names}


def save_detector(detector: Detector, folder: Path) -> None:
    network = detector.network
    write_json(folder / "encoder.json", asdict(detector.encoder))
    write_json(folder / "network.json", {"relations": network.relations, **asdict(network.architecture)})
    (folder / "weights.safetensors").write_bytes(save(network.state_dict()))


def save_trees(trees: Trees, folder: Path) -> None:
    """They share the detector's encoder."""
    write_json(folder / "trees.json", [booster.model_to_string() for booster in trees.boosters])


def _load_detector(folder: Path, encoder: Encoder) -> Detector:
    shape, weights = read_json(folder / "network.json"), load_file(folder / "weights.safetensors")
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


def _load_trees(folder: Path, encoder: Encoder) -> Trees:
    return Trees(encoder, [Booster(model_str=text) for text in read_json(folder / "trees.json")])
