from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ringwatch_models.encoder import Encoder
from ringwatch_models.gat import PlainGat
from ringwatch_models.h2fdetector import H2FDetector
from ringwatch_models.h2fdetector.model import Detection
from ringwatch_models.runtime import to_device
from ringwatch_models.settings import Architecture
from ringwatch_models.shard import Array, Shard

SCORING_BATCH = 8192

Network = H2FDetector | PlainGat


class Resident(NamedTuple):
    """A shard whose encoded nodes stay on the network's device. Only a batch's edges travel there."""

    shard: Shard
    numbers: Tensor
    categories: Tensor
    labels: Tensor

    @classmethod
    def of(cls, shard: Shard, encoder: Encoder, device: torch.device) -> "Resident":
        columns = (*encoder.encode_rows(shard.numbers, shard.categories), shard.labels)
        return cls(shard, *(torch.from_numpy(column).to(device) for column in columns))


@dataclass(frozen=True)
class Detector:
    """A trained network with the encoder that it was trained behind."""

    encoder: Encoder
    network: Network

    def logits(self, shard: Shard) -> Array:
        """The uncalibrated fraud logit of each target."""
        # Rounding differs with a batch's size. In float32 it could move a score by 1e-5, or flip a sign.
        network, near = (
            deepcopy(self.network).double(),
            shard.around_targets(self.network.architecture.layers),
        )
        resident = Resident.of(near, self.encoder, next(network.parameters()).device)
        return predict(network, resident, near.targets, SCORING_BATCH)


def build_network(encoder: Encoder, relations: int, architecture: Architecture) -> Network:
    kind = PlainGat if architecture.plain_gat else H2FDetector
    return kind(len(encoder.columns), relations, architecture, encoder.vocabulary_sizes, encoder.private)


def detect(
    network: Network, resident: Resident, targets: Array, fan_outs: Sequence[int] = (), turn: int = 0
) -> tuple[Detection, Tensor]:
    """Run the network on the targets' neighbourhood; also gives that neighbourhood's nodes."""
    like = next(network.parameters())
    found, hops = resident.shard.neighbourhood(targets, network.architecture.layers, fan_outs, turn)
    nodes = to_device(found, like.device)
    x, categories = resident.numbers.index_select(0, nodes), resident.categories.index_select(0, nodes)
    return network.detect(x.to(like.dtype), [hop.to(like.device) for hop in hops], categories), nodes


@torch.no_grad()
def predict(network: Network, resident: Resident, targets: Array, batch_size: int) -> Array:
    network.eval()
    batches = (targets[start : start + batch_size] for start in range(0, len(targets), batch_size))
    logits = [detect(network, resident, batch)[0].logits for batch in batches]
    return torch.cat(logits).double().cpu().numpy() if logits else np.empty(0)
