"""Find what drove a score by taking evidence away, and scoring again with the very model that is shipped.

A feature is taken away by giving it a typical genuine row's value, and a neighbour by cutting its edges.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ringwatch_models.reference import NO_CATEGORY, Reference
from ringwatch_models.settings import LAYERS
from ringwatch_models.shard import Array, Shard

MOST_FEATURES, MOST_NEIGHBOURS = 4, 3
NEIGHBOURS_TRIED = 48
LEAST_DROP = 0.01
BATCH = 128


class Removal(NamedTuple):
    node: int
    columns: Sequence[int] = ()
    neighbours: Sequence[int] = ()


class Evidence(NamedTuple):
    """Strongest first. Each neighbour is a node, and the last relation in which it stands."""

    columns: list[int]
    neighbours: list[tuple[int, int]]


def without(shard: Shard, removals: Sequence[Removal], reference: Reference) -> Shard:
    """A shard whose targets are a changed copy of a node for each removal."""
    owners = [removal.node for removal in removals]
    numbers, categories, typical = (
        shard.numbers[owners],
        shard.categories[owners],
        np.array(reference.numbers, float),
    )
    commonest = np.array(reference.categories or [NO_CATEGORY])
    removed, senders, counts = np.zeros(numbers.shape, bool), [shard.senders], []
    for at, (node, columns, neighbours) in enumerate(removals):
        removed[at, columns] = True
        offsets = shard.offsets[node * shard.relations : (node + 1) * shard.relations + 1]
        own = shard.senders[offsets[0] : offsets[-1]]
        if len(neighbours):
            kept = (own[:, None] != neighbours).all(1)
            own, offsets = own[kept], np.append(0, kept.cumsum())[offsets - offsets[0]]
        senders.append(own)
        counts.append(offsets[1:] - offsets[:-1])
    return replace(
        shard,
        numbers=np.concatenate([shard.numbers, np.where(removed, typical, numbers)], dtype=np.float32),
        categories=np.concatenate(
            [shard.categories, np.where(removed[:, : categories.shape[1]], commonest, categories)]
        ),
        offsets=np.append(shard.offsets, shard.offsets[-1] + np.cumsum(counts)),
        senders=np.concatenate(senders),
        labels=np.append(shard.labels, shard.labels[owners]),
        targets=len(shard.numbers) + np.arange(len(owners)),
    )


def find_evidence(
    logits: Callable[[Shard], Array], shard: Shard, themes: list[list[int]], reference: Reference
) -> Iterator[Evidence]:
    """For each target. `themes` group the columns that tell one story, and so can stand in for each other."""
    for start in range(0, len(shard.targets), BATCH):
        near, nodes = replace(shard, targets=shard.targets[start : start + BATCH]).around_targets(LAYERS)
        for columns, neighbours in _weigh(logits, near, themes, reference):
            yield Evidence(columns, [(int(nodes[node]), relation) for node, relation in neighbours])


def _weigh(
    logits: Callable[[Shard], Array], shard: Shard, themes: list[list[int]], reference: Reference
) -> list[Evidence]:
    def scored(removals: list[Removal]) -> Iterator[float]:
        return iter(logits(without(shard, removals, reference)) if removals else ())

    near, removals = [_neighbours(shard, node) for node in shard.targets], []
    for node, others in zip(shard.targets, near, strict=True):
        removals += [
            Removal(node),
            *(Removal(node, theme) for theme in themes),
            *(Removal(node, (), [other]) for other in others),
        ]
    results, leading, found = scored(removals), [], []
    for others in near:
        whole = next(results)
        leading.append(_strongest(themes, [whole - next(results) for _ in themes], MOST_FEATURES))
        found.append(
            Evidence(
                [], _strongest(list(others.items()), [whole - next(results) for _ in others], MOST_NEIGHBOURS)
            )
        )

    # A theme is told by the feature that does most both alone and on top of the others.
    results = scored(
        [
            Removal(node, columns)
            for node, chosen in zip(shard.targets, leading, strict=True)
            for theme in chosen
            for column in theme
            for columns in ([other for other in theme if other != column], [column])
        ]
    )
    for evidence, chosen in zip(found, leading, strict=True):
        for theme in chosen:
            evidence.columns.append(
                theme[np.round([next(results) - next(results) for _ in theme], 6).argmax()]
            )
    return found


def _neighbours(shard: Shard, node: int) -> dict[int, int]:
    offsets = shard.offsets[node * shard.relations : (node + 1) * shard.relations + 1]
    relations = np.repeat(np.arange(shard.relations), np.diff(offsets))
    every = dict(zip(shard.senders[offsets[0] : offsets[-1]].tolist(), relations.tolist(), strict=True))
    return dict(list(every.items())[:: len(every) // (NEIGHBOURS_TRIED + 1) + 1])


def _strongest(items: list, drops: list[float], most: int) -> list:
    """Rounded, so that a tie breaks the same way in any batch."""
    return [
        items[at] for at in np.argsort(-np.round(drops, 6), kind="stable")[:most] if drops[at] > LEAST_DROP
    ]
