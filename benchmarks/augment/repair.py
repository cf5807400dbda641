"""Precision and recall of prunes and adds on a corrupted graph, beside chance and simple heuristics."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from augment.graphs import WHOLE_BUDGET, Trained, corrupt, read_edges, train
from ringwatch_models.settings import EditorSettings
from ringwatch_models.tgeditor.candidates import propose
from ringwatch_models.tgeditor.evidence import NO_EDGE

POOL_STEPS = 50_000


def repair(data: Path, name: str, how: str, without: str, seed: int) -> Iterator[dict]:
    """A prune is right if its edge is false, and an add if a hidden edge had its source and target."""
    random = np.random.default_rng(seed)
    edges, hidden = corrupt(read_edges(data, name), how, random)
    trained, missing = train(edges, seed, without), pd.MultiIndex.from_frame(hidden[["source", "target"]])

    def graded(arm: str, added: pd.DataFrame, pruned: np.ndarray) -> dict:
        right = pd.MultiIndex.from_frame(added[["source", "target"]]).isin(missing).sum()
        false = edges.false.iloc[pruned].sum()
        return {
            "arm": arm,
            **{"pruned": len(pruned) / len(edges), "added": len(added) / len(edges)},
            **{"prune precision": false / max(len(pruned), 1), "prune recall": false / edges.false.sum()},
            **{"add precision": right / max(len(added), 1), "add recall": right / len(hidden)},
        }

    added, pruned = trained.edits(WHOLE_BUDGET, seed)
    yield graded(f"without {without}" if without else "TGEditor", added, pruned)
    if without:
        return
    yield graded("default thresholds", *trained.edits(EditorSettings(), seed))
    uncriticised = trained._replace(editor=trained.editor._replace(edit_critic=None))
    yield graded("without edit critic", *uncriticised.edits(WHOLE_BUDGET, seed))
    drawn = _candidates(trained, random)
    yield graded("random", _named(trained, drawn), random.permutation(len(edges))[: len(pruned)]) | {
        "added": len(added) / len(edges),
        "add recall": np.nan,
    }
    real = np.stack([trained.graph.source, trained.graph.target])
    pool = np.unique(
        np.concatenate([drawn, real, real[::-1, : len(edges) * trained.graph.shared_ids]], axis=1), axis=1
    )
    for (arm, of_real), of_pool in zip(
        _heuristics(trained, real, 1).items(), _heuristics(trained, pool, 0).values(), strict=True
    ):
        best, worst = (np.lexsort((random.random(len(score)), score)) for score in (-of_pool, of_real))
        yield graded(arm, _named(trained, pool[:, best[: len(added)]]), worst[: len(pruned)])


def _candidates(trained: Trained, random: np.random.Generator) -> np.ndarray:
    """Pairs [2, n] as the editor draws them. Their share of right ones is a random pick's precision."""
    graph = trained.graph
    halves = random.integers(len(graph.edge), size=POOL_STEPS)
    others, pays, _ = propose(
        graph, graph.other[halves], graph.time[halves], np.full(POOL_STEPS, NO_EDGE), random
    )
    here = np.broadcast_to(graph.other[halves, None], others.shape)
    return np.where(pays, [here, others], [others, here])[:, here != others]


def _named(trained: Trained, pairs: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(trained.parties[pairs].T, columns=["source", "target"])


def _heuristics(trained: Trained, pairs: np.ndarray, own: int) -> dict[str, np.ndarray]:
    """Higher is likelier. `own` is 1 where each pair is itself an edge, which must not count."""
    graph, (source, target) = trained.graph, pairs
    paid = coo_array(
        (np.ones(len(graph.source)), (graph.source, graph.target)), (len(graph.degrees),) * 2
    ).tocsr()
    tied = (paid + paid.T).sign()
    if graph.shared_ids:
        common = (tied @ tied)[source, target]
    else:  # A card and a merchant have no neighbour in common, so the paths have three steps.
        degrees, direct = tied.sum(1), tied[source, target]
        common = (tied @ tied @ tied)[source, target] - direct * (degrees[source] + degrees[target] - 1)
    return {
        "pair seen before": (paid + paid.T)[source, target] - own,
        "common neighbours": common,
        "degree product": (graph.degrees[source, 1] - own) * (graph.degrees[target, 0] - own),
    }
