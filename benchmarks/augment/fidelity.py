"""How far edits move the paper's five statistics, and the distribution of gaps between a party's edges."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import comb
from scipy.stats import ks_2samp

from augment.graphs import WHOLE_BUDGET, read_edges, train


def make_edits(data: Path, name: str, seed: int) -> Iterator[dict]:
    """A part of its own, because it wants a GPU and the statistics want Spark."""
    edges = read_edges(data, name)
    added, pruned = train(edges, seed).edits(WHOLE_BUDGET, seed)
    yield {"added": added.to_dict("list"), "pruned": pruned.tolist()}


def fidelity(data: Path, name: str, edits: list[dict]) -> Iterator[dict]:
    """The rivals prune as many edges at random, and add as many by preferential attachment or uniformly."""
    edges = read_edges(data, name)
    graphs = {}
    for made in edits:
        random, added = np.random.default_rng(made["seed"]), pd.DataFrame(made["added"])
        graphs["TGEditor", made["seed"]] = pd.concat([edges.drop(made["pruned"]), added])
        for arm, parties in (("Barabasi-Albert", np.asarray), ("Erdos-Renyi", np.unique)):
            drawn = pd.DataFrame(
                {end: random.choice(parties(edges[end]), len(added)) for end in ("source", "target")}
            )
            drawn = drawn.assign(time=random.choice(edges.time, len(added))).query("source != target")
            graphs[arm, made["seed"]] = pd.concat(
                [edges.sample(len(edges) - len(made["pruned"]), random_state=random), drawn]
            )
    measured = _in_spark({"original": edges} | {str(key): graph for key, graph in graphs.items()})
    first = next(iter(graphs))
    for key, graph in (("original", edges), (str(first), graphs[first])):
        np.testing.assert_allclose(list(measured[key].values()), _in_networkx(graph), rtol=1e-6)
    for (arm, seed), graph in graphs.items():
        changes = {
            name: 100 * (measured[str((arm, seed))][name] / was - 1)
            for name, was in measured["original"].items()
        }
        yield {
            "arm": arm,
            "seed": seed,
            **changes,
            "gap distance": ks_2samp(_gaps(edges), _gaps(graph), method="asymp").statistic,
        }


def _gaps(edges: pd.DataFrame) -> pd.Series:
    halves = edges.melt("time", ["source", "target"]).sort_values("time")
    return halves.groupby("value").time.diff().dropna()


def _in_spark(graphs: dict[str, pd.DataFrame]) -> dict[str, dict[str, float]]:
    from ringwatch_jobs.session import size_shuffles, start_spark
    from ringwatch_jobs.settings import SparkSettings
    from ringwatch_jobs.statistics import graph_statistics

    with TemporaryDirectory() as folder:
        spark = start_spark(SparkSettings(), Path(folder, "spark.log"))
        spark.sparkContext.setCheckpointDir(folder)
        size_shuffles(spark, sum(map(len, graphs.values())))
        paths = {name: f"{folder}/{at}.parquet" for at, name in enumerate(graphs)}
        for name, graph in graphs.items():
            graph[["source", "target"]].to_parquet(paths[name], index=False)
        return graph_statistics({name: spark.read.parquet(path) for name, path in paths.items()})


def _in_networkx(edges: pd.DataFrame) -> list[float]:
    import networkx as nx

    graph = nx.from_pandas_edgelist(edges)
    degrees, sizes = (
        np.array([degree for _, degree in graph.degree]),
        list(map(len, nx.connected_components(graph))),
    )
    return [degrees.mean(), len(sizes), max(sizes), comb(degrees, 2).sum(), comb(degrees, 3).sum()]
