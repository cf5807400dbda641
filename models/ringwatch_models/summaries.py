"""What a target's two-hop neighbourhood says about it: shape, known labels and mean features.

Summaries leave the target's own label out, and are private columns. Sent along an edge, a neighbour's
summary would carry that label back.
"""

from dataclasses import replace

import numpy as np
from numba import njit
from scipy.sparse import csr_array, diags_array

from ringwatch_models.shard import Array, Shard

# Past this many columns, features are averaged over all relations together.
MOST_MEANS = 256
SHAPES = (
    *("two-way partners", "triangles", "triangles per pair", "squares per pair", "nodes two steps away"),
    *(
        "most partners shared with a known fraud",
        "known frauds among two-way partners",
        "known frauds in triangles",
    ),
    "known frauds two steps away",
    *(
        f"fraud rate {among}"
        for among in (
            "among two-way partners",
            "in triangles",
            "two steps away",
            "on a two-step walk",
            "among similar nodes",
            "among the most similar nodes",
        )
    ),
)
SHAPE_FEATURES = len(SHAPES)


def summary_names(features: list[str], relations: list[str]) -> list[str]:
    """Of the columns that `with_summaries` adds."""
    groups = [f"neighbours by '{relation.strip()}'" for relation in relations]
    counted = [*groups, "neighbours", "neighbours, hubs counting less"]
    averaged = groups if len(relations) * len(features) <= MOST_MEANS else ["neighbours"]
    return [
        *(f"neighbourhood: {name}" for name in SHAPES),
        *(f"{group}: {name}" for group in counted for name in ("number", "known frauds", "fraud rate")),
        *(f"{group}: typical {name}" for group in [*averaged, "neighbours' neighbours"] for name in features),
    ]


@np.errstate(divide="ignore", invalid="ignore")
def with_summaries(shard: Shard, known: Array) -> Shard:
    """`known` holds the labels that may be inputs, and -1 for the rest. No node may be its own neighbour."""
    targets, size = shard.targets, len(known)
    by_row = csr_array(
        (np.ones(len(shard.senders)), shard.senders, shard.offsets), (size * shard.relations, size)
    )
    relations = [by_row[targets * shard.relations + relation] for relation in range(shard.relations)]
    joined = csr_array(
        (by_row.data, shard.senders, shard.offsets[:: shard.relations]), (size, size), copy=True
    )
    joined.sum_duplicates()
    columns = [_shape(joined.indptr, joined.indices, joined.data, known, targets)]
    joined.data[:] = 1

    # A neighbour that everyone has says little, so it counts by one over its own number of neighbours.
    rarity = diags_array(1 / np.maximum(np.diff(joined.indptr), 1))
    near = joined[targets]
    tally = np.column_stack([np.ones(size), known == 1, known >= 0])
    for edges in [*relations, near, near @ rarity]:
        degree, frauds, labelled = (edges.sorted_indices() @ tally).T
        columns += [degree, frauds, frauds / labelled]

    # On a log scale, so that one huge value does not stand for a whole neighbourhood.
    logs = np.arcsinh(shard.numbers, dtype=np.float64)
    separately = shard.relations * logs.shape[1] <= MOST_MEANS
    columns += [
        _means((edges @ rarity).sorted_indices(), logs) for edges in (relations if separately else [near])
    ]
    columns.append(_means(near, _means(joined, logs)))

    found = np.column_stack(columns)
    numbers = np.pad(shard.numbers, ((0, 0), (0, found.shape[1])), constant_values=np.nan)
    numbers[targets, shard.numbers.shape[1] :] = found
    return replace(shard, numbers=numbers, private=found.shape[1])


def _means(edges: csr_array, values: Array) -> Array:
    return (edges @ np.nan_to_num(values)) / (edges @ np.isfinite(values).astype(np.float64))


@njit(cache=True, error_model="numpy")
def _shape(offsets: Array, neighbours: Array, ties: Array, known: Array, targets: Array) -> Array:
    """Two-way partners, triangles and squares, and the known labels of the nodes that form them.

    `ties` counts the relations in which a neighbour stands.
    """
    found = np.empty((len(targets), SHAPE_FEATURES))
    paths, reached = np.zeros(len(known), np.int64), np.empty(len(known), np.int64)
    for at, target in enumerate(targets):
        near, count = neighbours[offsets[target] : offsets[target + 1]], 0
        # Each is indexed by label, so unknown (-1) is last.
        two_steps, walk, alike = np.zeros(3), np.zeros(3), np.zeros(3)
        two_way, triangles, closest = np.zeros(3), np.zeros(3), np.zeros(3)
        for middle in near:
            far = neighbours[offsets[middle] : offsets[middle + 1]]
            for node in far:
                if node != target:
                    reached[count] = node
                    count += paths[node] == 0
                    paths[node] += 1
                    two_steps[known[node]] += 1
                    walk[known[node]] += 1 / len(far)
        for nth, node in enumerate(near):
            two_way[known[node]] += ties[offsets[target] + nth] > 1
            triangles[known[node]] += paths[node]
        squares = (paths[reached[:count]] * (paths[reached[:count]] - 1) // 2).sum()
        for node in reached[:count]:
            alike[known[node]] += paths[node] ** 3
            closest[known[node]] = max(closest[known[node]], paths[node])
            paths[node] = 0
        pairs = len(near) * (len(near) - 1)
        found[at, :6] = (
            two_way.sum(),
            triangles.sum(),
            triangles.sum() / pairs,
            squares / pairs,
            count / 1,
            closest[1],
        )
        found[at, 6:9] = two_way[1], triangles[1], two_steps[1]
        for nth, tally in enumerate((two_way, triangles, two_steps, walk, alike, closest)):
            found[at, 9 + nth] = tally[1] / (tally[0] + tally[1])
    return found
