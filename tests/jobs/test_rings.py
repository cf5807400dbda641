import networkx as nx
import numpy as np
import pytest

from ringwatch_jobs.rings.grouping import components
from ringwatch_jobs.rings.motifs import Payment, cycles, motifs


def payments(*steps):
    return [Payment(time, *ends) for time, ends in enumerate(steps)]


def test_a_cycle_is_found_once_and_only_in_time_order():
    assert [text for text, _ in motifs(payments("AB", "BC", "CA", "AB"), True)] == ["cycle: A → B → C → A"]
    assert cycles(payments("AB", "BA")) == cycles(payments("CA", "BC", "AB")) == []


def test_fans_count_distinct_parties():
    found = motifs(payments("AM", "BM", "BM", "CM", "MX", "MY", "MY"), True)
    assert [text for text, _ in found] == ["fan-in: 3 parties pay M"]


@pytest.mark.parametrize(("partitions", "adaptive"), [(1, "true"), (7, "false")])
def test_components_agree_with_networkx_and_keep_nights_apart(spark, partitions, adaptive):
    touches = np.random.default_rng(0).integers([2, 60, 60], size=(70, 3)).tolist()
    spark.conf.set("spark.sql.adaptive.enabled", adaptive)
    try:
        found = components(
            spark.createDataFrame(touches, "night long, row long, key long").repartition(partitions)
        ).toPandas()
    finally:
        spark.conf.unset("spark.sql.adaptive.enabled")
    graph = nx.Graph(((night, row), (night, key, "key")) for night, row, key in touches)
    expected = {frozenset(node for node in part if len(node) == 2) for part in nx.connected_components(graph)}
    assert {
        frozenset(zip(ring.night, ring.row, strict=True)) for _, ring in found.groupby("ring")
    } == expected
