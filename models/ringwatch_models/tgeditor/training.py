"""Train TGEditor: likelihood first, then the adversarial game."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ringwatch_models.errors import DataError
from ringwatch_models.runtime import HOST, HostCopy, best_device, seeded
from ringwatch_models.settings import EditorSettings
from ringwatch_models.tgeditor.critics import Critic, EditCritic
from ringwatch_models.tgeditor.evidence import NO_EDGE
from ringwatch_models.tgeditor.generator import Generator, Noise
from ringwatch_models.tgeditor.party_graph import Array, PartyGraph
from ringwatch_models.tgeditor.walks import Walks, followers, real_steps, short_walks

BATCH = 128
SAMPLED_WALKS, SHORT_WALKS = 48, 384
CRITIC_STEPS = 3
LIKELIHOOD_RATE = 5e-3
ADVERSARIAL_RATE = 3e-4
LIKELIHOOD_STEPS_PER_ADVERSARIAL = 10


class TGEditor(NamedTuple):
    generator: Generator
    edit_critic: EditCritic | None

    @property
    def device(self) -> torch.device:
        return self.generator.centres.device


def require_learnable(labels: Array) -> None:
    """`labels` are the classes of the walks that have a second step."""
    for label, name in enumerate(("genuine", "fraud")):
        if label not in labels:
            raise DataError(
                f"No {name} walk goes past its first step, so TGEditor has nothing to learn from: "
                "parties rarely meet again later in the training window."
            )


def train_editor(
    graph: PartyGraph,
    walks: Walks,
    settings: EditorSettings,
    seed: int,
    report: Callable[[str], None] = lambda _: None,
) -> TGEditor:
    walks = walks[(walks.edges != NO_EDGE).sum(1) > 1]
    require_learnable(walks.labels)
    device, departures = best_device(), followers(graph)
    with seeded(seed) as random:
        generator, critic, edit_critic = Generator().to(device), Critic().to(device), EditCritic().to(device)
        descend = _descender(nn.ModuleList([generator, edit_critic]), LIKELIHOOD_RATE)
        for step in range(1, settings.steps + 1):
            # Sampled walks favour each class's typical edges; short ones stand for all that editing
            # will judge.
            halves = random.choice(departures, SHORT_WALKS)
            short = real_steps(graph, short_walks(graph, halves - 1, halves), random, device)
            batches = (real_steps(graph, walks.sample(SAMPLED_WALKS, random), random, device), short)
            descend(
                torch.stack(
                    [generator.likelihood_loss(real) + edit_critic.loss(real) for real in batches]
                ).mean()
            )
            report(f"likelihood step {step} of {settings.steps}")
        play = adversarial_game(graph, walks, generator, critic, random)
        rounds = -(-settings.steps // LIKELIHOOD_STEPS_PER_ADVERSARIAL)
        for round_ in range(1, rounds + 1):
            play()
            report(f"adversarial round {round_} of {rounds}")
    return TGEditor(generator, edit_critic)


def adversarial_game(
    graph: PartyGraph, walks: Walks, generator: Generator, critic: Critic, random: np.random.Generator
) -> Callable[[], None]:
    """A function that plays one round: the critic's steps, then the generator's.

    Each generated step needs the graph, so a copy on the host makes the walks and the device only learns.
    """
    descend_generator, descend_critic = (_descender(net, ADVERSARIAL_RATE) for net in (generator, critic))
    walker, device = HostCopy(generator), generator.centres.device

    def play() -> None:
        like = walks.sample(CRITIC_STEPS * BATCH, random)
        noise = Noise.draw(len(like), like.edges.shape[1] - 1, HOST)
        generated = walker.previous().generate(graph, like, noise, random).to(device)
        real = real_steps(graph, like, random, device, candidates=1)
        for start in range(0, len(like), BATCH):
            batch = slice(start, start + BATCH)
            descend_critic(critic.loss(real.at(batch), generated.at(batch)))
        fooled = critic(generator.retrace(generated.at(slice(BATCH)), noise.of_first(BATCH, device))).mean()
        # The likelihood term stays, because editing reads the generator's outputs as probabilities.
        descend_generator(generator.likelihood_loss(real_steps(graph, like[:BATCH], random, device)) - fooled)

    return play


def _descender(network: nn.Module, rate: float) -> Callable[[Tensor], None]:
    parameters = list(network.parameters())
    optimiser = torch.optim.Adam(parameters, rate, fused=True)

    def descend(loss: Tensor) -> None:
        optimiser.zero_grad()
        loss.backward(inputs=parameters)
        optimiser.step()

    return descend
