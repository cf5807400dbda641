from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ringwatch_models.encoder import Encoder
from ringwatch_models.gat import PlainGat
from ringwatch_models.h2fdetector import Adjacency, H2FDetector
from ringwatch_models.h2fdetector.model import Detection
from ringwatch_models.runtime import to_device
from ringwatch_models.settings import Architecture
from ringwatch_models.shard import Array, Shard, Star

SCORING_BATCH = 8192
# Stars share few senders, so their batches may as well fit the cache.
STAR_BATCH = 2048

Network = H2FDetector | PlainGat


class Resident(NamedTuple):
    """A shard whose encoded nodes stay on the network's device. Only a batch's edges travel there.

    `shard` is left without its raw numbers.
    """

    shard: Shard
    numbers: Tensor
    categories: Tensor
    labels: Tensor

    @classmethod
    def of(cls, shard: Shard, encoder: Encoder, device: torch.device) -> "Resident":
        columns = (*encoder.encode_rows(shard.numbers, shard.categories), shard.labels)
        bare = replace(shard, numbers=np.empty((len(shard.numbers), 0), np.float32))
        return cls(bare, *(torch.from_numpy(column).to(device) for column in columns))


@dataclass(frozen=True)
class Detector:
    """A trained network with the encoder that it was trained behind."""

    encoder: Encoder
    network: Network

    @cached_property
    def _precise(self) -> Network:
        """Rounding differs with a batch's size. In float32 it could move a score by 1e-5, or flip a sign."""
        return deepcopy(self.network).double().eval()

    @property
    def _device(self) -> torch.device:
        return next(self.network.parameters()).device

    @torch.no_grad()
    def logits(self, shard: Shard) -> Array:
        """The uncalibrated fraud logit of each target."""
        if isinstance(shard, Star):
            found = [self._precise.detect(*inputs).logits.cpu().numpy() for inputs in self._batches(shard)]
            return np.concatenate([np.empty(0), *found])
        near, _ = shard.around_targets(self.network.architecture.layers)
        return predict(
            self._precise, Resident.of(near, self.encoder, self._device), near.targets, SCORING_BATCH
        )

    @torch.no_grad()
    def states(self, star: Shard) -> Array:
        """What each target sends in the layer after those for which the star has states."""
        assert isinstance(star, Star)
        network = self._precise
        found = (
            network.embed(x, hops, network.categories(codes, like=x), states)[0].float().cpu().numpy()
            for x, hops, codes, states in self._batches(star)
        )
        return np.concatenate(list(found))

    def state_width(self, layer: int) -> int:
        network = self.network
        if layer or network.architecture.own_path:
            return network.architecture.heads * network.architecture.head_width
        return network.shared + network.categories.width

    def _batches(self, star: Star) -> Iterator[tuple[Tensor, list[Adjacency], Tensor, list[Tensor]]]:
        for start in range(0, len(star.targets), STAR_BATCH):
            near, heard = replace(star, targets=star.targets[start : start + STAR_BATCH]).around_targets(1)
            _, x, codes, _ = Resident.of(near, self.encoder, self._device)
            offsets, senders = (torch.from_numpy(part) for part in (near.offsets, near.senders + len(x)))
            hop = Adjacency(offsets, senders, near.relations, len(x) + len(heard)).to(self._device)
            states = [to_device(state, self._device).double() for state in near.states]
            yield x.double(), [hop] * len(states), codes, states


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
