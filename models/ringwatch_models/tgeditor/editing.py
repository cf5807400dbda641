"""M3: run the generator along real walks to add likely edges and prune unlikely ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.special import expit
from torch import Tensor

from ringwatch_models.runtime import seeded
from ringwatch_models.settings import EditorSettings
from ringwatch_models.tgeditor.candidates import CANDIDATES
from ringwatch_models.tgeditor.fidelity import within_shape
from ringwatch_models.tgeditor.generator import Noise
from ringwatch_models.tgeditor.party_graph import Array, PartyGraph
from ringwatch_models.tgeditor.training import TGEditor
from ringwatch_models.tgeditor.walks import Steps, Walks, followers, next_steps, real_steps, short_walks

BATCH = 4096
# A small graph's edges are each walked several times, and a large one's are sampled.
PROPOSALS_PER_EDGE, MOST_PROPOSALS = 8, 200_000
# The edit critic lets only the edges that it finds least real be pruned.
DOUBTED_SHARE = 0.4


class Adds(NamedTuple):
    """New edges, each with the real edge that its walk came by."""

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
def edit_graph(editor: TGEditor, graph: PartyGraph, settings: EditorSettings, seed: int) -> Edits:
    """The most confident edits that the edit critic accepts, within the budget each way."""
    budget = int(settings.budget * len(graph.source))
    with seeded(seed) as random:
        adds = _ranked_adds(editor, graph, settings.add_threshold, random)
        prunes = _doubted_edges(editor, graph, settings.prune_threshold, random)
    pairs, by_rank = np.stack([adds.source, adds.target]), np.linspace(1, 0.01, len(adds.source))
    pruned, added = within_shape(graph, prunes.edge, 1 - prunes.probability, pairs, by_rank, budget)
    return Edits(Adds(*(part[added] for part in adds)), Prunes(*(part[pruned] for part in prunes)))


def _in_batches(judge: Callable[[Array], tuple[Array, ...]], halves: Array) -> list[Array]:
    parts = (judge(halves[start : start + BATCH]) for start in range(0, len(halves), BATCH))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _log_odds(logits: Tensor) -> Tensor:
    """That a candidate is a real step rather than a drawn one, at even prior odds.

    Every vertex has the same number of candidates, so 0 means no evidence whatever its degree.
    """
    return logits.log_softmax(-1) + np.log(CANDIDATES)


def _ranked_adds(editor: TGEditor, graph: PartyGraph, threshold: float, random: np.random.Generator) -> Adds:
    """One for each pair, by how often the generator would go there."""
    count = min(PROPOSALS_PER_EDGE * len(graph.source), max(MOST_PROPOSALS, len(graph.source) // 4))
    arrivals = np.sort(np.resize(random.permutation(len(graph.edge)), count))
    *columns, share = _in_batches(lambda halves: _likeliest_steps(editor, graph, halves, random), arrivals)
    order = np.argsort(-share, kind="stable")
    order = order[columns[-1][order] > threshold]
    adds = Adds(*(column[order] for column in columns))
    _, best, pair = np.unique(
        adds.source * len(graph.degrees) + adds.target, return_index=True, return_inverse=True
    )
    paid = coo_array(
        (np.ones(len(graph.source)), (graph.source, graph.target)), (len(graph.degrees),) * 2
    ).tocsr()
    # A pair is proposed only a few times, so the count of its real edges steadies the estimate.
    real = (paid + paid.T)[adds.source[best], adds.target[best]] if len(best) else 0
    ranked = best[np.argsort(-np.sqrt(np.bincount(pair, share[order])) * (1 + real), kind="stable")]
    return Adds(*(part[ranked] for part in adds))


def _likeliest_steps(
    editor: TGEditor, graph: PartyGraph, halves: Array, random: np.random.Generator
) -> tuple[Array, ...]:
    """After crossing each half-edge: the columns of `Adds`, and the step's share of the
    generator's choice.
    """
    generator, walks = editor.generator, short_walks(graph, halves)
    arrival = real_steps(graph, walks, random, editor.device, candidates=1)
    noise = Noise.draw(len(walks), 1, editor.device)
    states, here = generator.states(arrival, noise)[:, 0], walks.vertices[:, 0]
    gaps = generator.sample_gaps(states, noise, 0)
    times, outgoing, vertices, features = next_steps(graph, here, walks.times[:, 0], gaps, random)
    logits = generator.vertex_logits(states, gaps, vertices, features)
    step = 2 * vertices + torch.from_numpy(outgoing).to(vertices)
    shares = ((step.unsqueeze(1) == step.unsqueeze(2)) * logits.softmax(1).unsqueeze(1)).sum(2)
    share, slot = shares.max(1)
    chosen = (torch.arange(len(slot), device=slot.device), slot)
    other, probability = vertices[chosen].cpu().numpy(), _log_odds(logits)[chosen].sigmoid().cpu().numpy()

    # At the very time of the walk's last edge, a step back would be a copy of that edge.
    allowed = (other != here) & (times > walks.times[:, 0]) & (times <= graph.time.max())
    if editor.edit_critic:
        new = arrival._replace(
            vertices=vertices[chosen][:, None, None],
            features=features[chosen][:, None, None],
            gaps=gaps[:, None],
        )
        allowed &= editor.edit_critic(Steps.joined([arrival, new]))[:, 1].cpu().numpy() > 0
    pays = outgoing[np.arange(len(here)), slot.cpu().numpy()]
    source, target = np.where(pays, [here, other], [other, here])
    found = (source, target, times, walks.edges[:, 0], probability, share.cpu().numpy())
    return tuple(column[allowed] for column in found)


def _doubted_edges(
    editor: TGEditor, graph: PartyGraph, threshold: float, random: np.random.Generator
) -> Prunes:
    """Each edge is judged from both ends: by the edit critic and then, unless that
    vetoes, by the generator.
    """

    def mean_log_odds(judge: Callable[[Walks], Tensor], halves: Array) -> Array:
        if not len(halves):
            return np.zeros(len(graph.source))
        (odds,) = _in_batches(lambda some: (judge(short_walks(graph, some - 1, some)).cpu().numpy(),), halves)
        edges, size = graph.edge[halves], len(graph.source)
        return np.bincount(edges, odds, size) / np.maximum(np.bincount(edges, minlength=size), 1)

    def by_critic(walks: Walks) -> Tensor:
        assert editor.edit_critic
        return editor.edit_critic(real_steps(graph, walks, random, editor.device, candidates=1))[:, 1]

    def by_generator(walks: Walks) -> Tensor:
        real = real_steps(graph, walks, random, editor.device)
        states = editor.generator.states(real)[:, 0]
        logits = editor.generator.vertex_logits(
            states, real.gaps[:, 1], real.vertices[:, 1], real.features[:, 1]
        )
        return _log_odds(logits)[:, 0]

    # Rare is not the same as noisy: a known fraud always stays.
    halves, opinions = followers(graph), []
    halves = halves[graph.label[graph.edge[halves]] != 1]
    if editor.edit_critic:
        opinions.append(mean_log_odds(by_critic, halves))
        halves = halves[opinions[0][graph.edge[halves]] < np.quantile(opinions[0], DOUBTED_SHARE)]
    opinions.append(mean_log_odds(by_generator, halves))
    edges = np.unique(graph.edge[halves])
    probability = expit(np.mean(opinions, axis=0)[edges])
    return Prunes(edges[probability < threshold], probability[probability < threshold])
