"""Check both models against the CPU, and time them, on the stored tables of a training run.

It needs no Spark, so the run's folder can be copied to a machine that only has a GPU.
"""

import argparse
import time
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch

from ringwatch.stages.augment import editor_input
from ringwatch.stages.shard_files import ShardFiles
from ringwatch.workspace import Workspace
from ringwatch_models.detector import Detector, Resident, detect
from ringwatch_models.runtime import HOST, best_device
from ringwatch_models.settings import DetectorSettings, EditorSettings
from ringwatch_models.shard import Shard
from ringwatch_models.tgeditor import PartyGraph, Walks, edit_graph, train_editor
from ringwatch_models.tgeditor.generator import Noise
from ringwatch_models.tgeditor.training import TGEditor
from ringwatch_models.tgeditor.walks import real_steps
from ringwatch_models.training import profile_training, train_detector

EPOCHS = 10


def check_detector(detector: Detector, shard: Shard) -> None:
    """The device's logits and gradients against the CPU's, which the tests hold to a plain PyG layer."""
    found = []
    for device in (best_device(), HOST):
        network = deepcopy(detector.network).to(device).eval()
        logits = detect(network, Resident.of(shard, detector.encoder, device), shard.targets[:2048])[0].logits
        gradients = torch.autograd.grad(logits.mean(), list(network.parameters()), materialize_grads=True)
        scores = replace(detector, network=network).logits(shard)
        found.append((torch.cat([gradient.flatten() for gradient in gradients]).cpu().numpy(), scores))
    gradients, scores = (np.abs(ours - theirs).max() for ours, theirs in zip(*found, strict=True))
    print(f"== against the CPU, scored logits differ by {scores:.1e} and gradients by {gradients:.1e}")
    if not (scores < 1e-8 and gradients < 1e-3):
        raise SystemExit("The kernels disagree.")


def check_editor(editor: TGEditor, parties: PartyGraph, walks: Walks) -> None:
    """The same for the generator and the edit critic. cuDNN's LSTM multiplies with 10 bits of precision."""
    real = real_steps(parties, walks, np.random.default_rng(0), HOST)
    noise, found = Noise.draw(len(walks), 1, HOST), []
    for device in (best_device(), HOST):
        networks, steps = torch.nn.ModuleList(deepcopy(editor)).to(device), real.to(device)
        generator, critic = networks
        states = generator.states(steps, noise.of_first(len(walks), device))
        choices = generator.vertex_logits(states, steps.gaps, steps.vertices, steps.features)
        logits = torch.cat([choices[steps.mask].flatten(), critic(steps)[steps.mask]])
        gradients = torch.autograd.grad(logits.mean(), list(networks.parameters()), materialize_grads=True)
        found.append((logits.detach().cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()))
    logits, gradients = ((ours - theirs).norm() / theirs.norm() for ours, theirs in zip(*found, strict=True))
    print(f"== against the CPU, logits differ by {logits:.1e} of their norm and gradients by {gradients:.1e}")
    if not (logits < 1e-2 and gradients < 1e-2):
        raise SystemExit("The devices disagree.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="such as demo/work/runs/train-20260331T000000")
    parser.add_argument("--shared-ids", action="store_true", help="as in the configuration")
    options = parser.parse_args()
    graph, walked = (
        Workspace(options.run.parents[1]).output(options.run.name, name) for name in ("graph", "walks")
    )
    training, validation = ShardFiles(graph, "train"), ShardFiles(graph, "validation")

    ticks, profile, settings = [], profile_training(training, 0), DetectorSettings(epochs=EPOCHS)
    fit = train_detector(
        training, validation, profile, settings, 0, lambda _: ticks.append(time.perf_counter())
    )
    print(
        f"== detector on {best_device()}: {np.median(np.diff(ticks)):.2f} s an epoch, "
        f"validation AP {fit.validation_ap:.3f}"
    )
    check_detector(fit.detector, validation[0])

    edges, steps = (pq.read_table(walked.folder / name) for name in ("edges", "walks"))
    parties, walks, _ = editor_input(edges.sort_by("row"), steps, options.shared_ids)
    train_editor(parties, walks, EditorSettings(steps=1), 0)  # Compiles.
    started = time.perf_counter()
    editor, trained = train_editor(parties, walks, EditorSettings(), 0), time.perf_counter()
    adds, prunes = edit_graph(editor, parties, EditorSettings(), 0)
    print(
        f"== TGEditor on {best_device()}: {trained - started:.1f} s to train, "
        f"{time.perf_counter() - trained:.1f} s "
        f"to add {len(adds.time):,} edges and prune {len(prunes.edge):,}"
    )
    check_editor(editor, parties, walks[:2048])


if __name__ == "__main__":
    main()
