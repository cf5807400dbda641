"""A detector on disk: safetensors and JSON, and no pickle."""

from dataclasses import asdict
from pathlib import Path

from safetensors.torch import load_file, save

from ringwatch.workspace import read_json, write_json
from ringwatch_models.detector import Detector
from ringwatch_models.encoder import Encoder
from ringwatch_models.h2fdetector import H2FDetector
from ringwatch_models.runtime import best_device
from ringwatch_models.settings import Architecture


def save_detector(detector: Detector, folder: Path) -> None:
    network = detector.network
    write_json(folder / "encoder.json", asdict(detector.encoder))
    write_json(folder / "network.json", {"relations": network.relations, **asdict(network.architecture)})
    (folder / "weights.safetensors").write_bytes(save(network.state_dict()))


def load_detector(folder: Path) -> Detector:
    encoder, shape = Encoder(**read_json(folder / "encoder.json")), read_json(folder / "network.json")
    relations = shape.pop("relations")
    network = H2FDetector(len(encoder.knots), relations, Architecture(**shape), encoder.vocabulary_sizes)
    network.load_state_dict(load_file(folder / "weights.safetensors"))
    return Detector(encoder, network.to(best_device()))
