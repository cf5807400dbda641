from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch

from ringwatch_models.encoder import Encoder
from ringwatch_models.gat import PlainGat
from ringwatch_models.h2fdetector import H2FDetector
from ringwatch_models.h2fdetector.model import Detection
from ringwatch_models.settings import Architecture
from ringwatch_models.shard import Array, Shard

SCORING_BATCH = 8192

Network = H2FDetector | PlainGat


@dataclass(frozen=True)
class Detector:
    """A trained network with the encoder that it was trained behind."""

    encoder: Encoder
    network: Network

    def logits(self, shard: Shard) -> Array:
        """The uncalibrated fraud logit of each target."""
        # Rounding differs with a batch's size. In float32 it could move a score by 1e-5, or flip a sign.
        return predict(deepcopy(self.network).double(), self.encoder.encode(shard), SCORING_BATCH)


def build_network(encoder: Encoder, relations: int, architecture: Architecture) -> Network:
    kind = PlainGat if architecture.plain_gat else H2FDetector
    return kind(len(encoder.columns), relations, architecture, encoder.vocabulary_sizes, encoder.private)


def detect(
    network: Network, encoded: Shard, targets: Array, fan_outs: Sequence[int] = (), turn: int = 0
) -> tuple[Detection, Array]:
    """Run the network on the targets' neighbourhood; also gives that neighbourhood's nodes."""
    like = next(network.parameters())
    nodes, hops = encoded.neighbourhood(targets, network.architecture.layers, fan_outs, turn)
    x = torch.from_numpy(encoded.numbers).index_select(0, torch.from_numpy(nodes)).to(like)
    categories = torch.from_numpy(encoded.categories[nodes]).to(like.device)
    return network.detect(x, [hop.to(like.device) for hop in hops], categories), nodes


@torch.no_grad()
def predict(network: Network, encoded: Shard, batch_size: int) -> Array:
    network.eval()
    logits = np.empty(len(encoded.targets))
    for start in range(0, len(logits), batch_size):
        batch = slice(start, start + batch_size)
        logits[batch] = detect(network, encoded, encoded.targets[batch])[0].logits.cpu().numpy()
    return logits
