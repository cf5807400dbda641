from math import comb

import networkx as nx
import pytest

from ringwatch_jobs.statistics import graph_statistics


def expected(graph):
    degrees = [degree for _, degree in graph.degree]
    return {
        "mean_degree": sum(degrees) / len(degrees),
        "components": nx.number_connected_components(graph),
        "largest_component": max(map(len, nx.connected_components(graph))),
        "wedges": sum(comb(degree, 2) for degree in degrees),
        "claws": sum(comb(degree, 3) for degree in degrees),
    }


def test_statistics_match_networkx(spark):
    edges = {
        "sparse": list(nx.gnm_random_graph(300, 200, seed=0).edges),
        "hubs": list(nx.barabasi_albert_graph(200, 2, seed=0).edges),
        "chain": [*nx.path_graph(80).edges, (1, 0), (0, 1), (100, 101)],
    }
    found = graph_statistics(
        {
            name: spark.createDataFrame(pairs, "source long, target long").repartition(7)
            for name, pairs in edges.items()
        }
    )
    for name, pairs in edges.items():
        assert found[name] == pytest.approx(expected(nx.Graph(pairs)))
