"""M3: run the generator along real walks to add likely edges and prune unlikely ones."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ringwatch_models.runtime import seeded
from ringwatch_models.settings import EditorSettings
from ringwatch_models.tgeditor.candidates import CANDIDATES
from ringwatch_models.tgeditor.party_graph import Array, PartyGraph
from ringwatch_models.tgeditor.training import TGEditor
from ringwatch_models.tgeditor.walks import Steps, Walks, next_steps, real_steps

BATCH = 1024


class Adds(NamedTuple):
    """New edges, each with the real edge that its walk took at that step."""

    source: Array
    target: Array
    time: Array
    template: Array
    probability: Array


class Prunes(NamedTuple):
    edge: Array
    probability: Array


class Edits(NamedTuple):
    adds: Adds
    prunes: Prunes


@torch.no_grad()
def edit_graph(
    editor: TGEditor, graph: PartyGraph, walks: Walks, settings: EditorSettings, seed: int
) -> Edits:
    """The most confident edits that the edit critic accepts, within the budget each way."""
    device, last_time = next(editor.generator.parameters()).device, graph.time.max()
    proposals, visits = [], []
    with seeded(seed) as random:
        for start in range(0, len(walks), BATCH):
            batch = walks[start : start + BATCH]
            real = real_steps(graph, batch, random, device)
            states = editor.generator.states(real)
            proposals.append(_propose_adds(editor, graph, batch, real, states, last_time, random))
            visits.append(_judge_real_steps(editor, batch, real, states, settings.prune_threshold))
    budget = int(settings.budget * len(graph.source))
    adds = Adds(*map(np.concatenate, zip(*proposals, strict=True)))
    edges, probability, accepted = map(np.concatenate, zip(*visits, strict=True))
    return Edits(
        _best_adds(adds, settings.add_threshold, budget),
        _best_prunes(graph, edges, probability, accepted, settings.prune_threshold, budget),
    )


def _probability(logits: Tensor) -> Tensor:
    """The chance that a candidate is a real step rather than a drawn one, at even prior odds.

    Every vertex has the same number of candidates, so 0.5 means no evidence whatever its degree.
    """
    odds = logits.softmax(-1) * CANDIDATES
    return odds / (1 + odds)


def _propose_adds(
    editor: TGEditor,
    graph: PartyGraph,
    walks: Walks,
    real: Steps,
    states: Tensor,
    last_time: float,
    random: np.random.Generator,
) -> Adds:
    """Each walk's likeliest step to somewhere that it did not go, unless the real step fits better."""
    walk, before = real.mask[:, 1:].nonzero().cpu().numpy().T
    step, here, states = before + 1, walks.vertices[walk, before], states[walk, before]
    gaps = editor.generator.sample_gaps(states)
    times, outgoing, vertices, features = next_steps(graph, here, walks.times[walk, before], gaps, random)
    probability = _probability(editor.generator.vertex_logits(states, gaps, vertices, features)).cpu().numpy()
    others = vertices.cpu().numpy()
    # A repeat at the very time of the walk's last edge would be a copy of that edge.
    allowed = (others != here[:, None]) & (others != walks.vertices[walk, step][:, None])
    probability *= allowed & ((times > walks.times[walk, before]) & (times <= last_time))[:, None]
    likeliest = np.lexsort((-probability.max(1), walk))
    at = likeliest[np.unique(walk[likeliest], return_index=True)[1]]
    slot, each = probability[at].argmax(1), np.arange(len(at))

    original = real.taken().at(walk[at])
    up_to_step = torch.from_numpy(np.arange(real.mask.shape[1]) <= step[at, None]).to(gaps.device)
    original = original._replace(mask=up_to_step)
    edited = Steps(*(part.clone() for part in original))
    edited.vertices[each, step[at], 0], edited.features[each, step[at], 0] = (
        vertices[at, slot],
        features[at, slot],
    )
    edited.gaps[each, step[at]] = gaps[at]
    accepted = _fits_as_well(editor, edited, original)

    at, slot = at[accepted], slot[accepted]
    ends = np.stack([here[at], others[at, slot]])
    source, target = np.where(outgoing[at, slot], ends, ends[::-1])
    return Adds(source, target, times[at], walks.edges[walk[at], step[at]], probability[at, slot])


def _judge_real_steps(
    editor: TGEditor, walks: Walks, real: Steps, states: Tensor, threshold: float
) -> tuple[Array, Array, Array]:
    """Each real step's edge and probability, and whether the edit critic would let it be pruned."""
    logits = editor.generator.vertex_logits(
        states, real.gaps[:, 1:], real.vertices[:, 1:], real.features[:, 1:]
    )
    probability, mask = _probability(logits)[..., 0].cpu().numpy(), real.mask[:, 1:].cpu().numpy()
    walk, before = np.nonzero(mask & (probability < threshold))
    original = real.taken().at(walk)
    positions = np.arange(mask.shape[1])
    edited = original.at(np.arange(len(walk))[:, None], positions + (positions > before[:, None]))
    accepted = np.zeros_like(mask)
    accepted[walk, before] = _fits_as_well(editor, edited, original)
    return walks.edges[:, 1:][mask], probability[mask], accepted[mask]


def _fits_as_well(editor: TGEditor, edited: Steps, original: Steps) -> Array:
    if not len(edited.mask):  # cuDNN refuses an empty batch.
        return np.empty(0, bool)
    return (editor.edit_critic(edited) >= editor.edit_critic(original)).cpu().numpy()


def _best_adds(adds: Adds, threshold: float, budget: int) -> Adds:
    order = np.argsort(-adds.probability, kind="stable")
    order = order[adds.probability[order] > threshold]
    # Many walks cross the same edges, and would pile their copies on a few pairs.
    _, first_of_pair = np.unique(np.stack([adds.source, adds.target])[:, order], axis=1, return_index=True)
    return Adds(*(part[order[np.sort(first_of_pair)][:budget]] for part in adds))


def _best_prunes(
    graph: PartyGraph, edges: Array, probability: Array, accepted: Array, threshold: float, budget: int
) -> Prunes:
    edges, visited, visits = np.unique(edges, return_inverse=True, return_counts=True)
    probability = np.bincount(visited, probability) / visits
    accepted = np.bincount(visited, accepted) / visits
    # Rare is not the same as noisy: a known fraud always stays.
    doubted = np.flatnonzero((probability < threshold) & (accepted >= 0.5) & (graph.label[edges] != 1))
    chosen = doubted[np.argsort(probability[doubted], kind="stable")[:budget]]
    return Prunes(edges[chosen], probability[chosen])
