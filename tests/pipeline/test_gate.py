"""When a model may become champion by itself."""

import numpy as np
import pytest

from ringwatch import registry
from ringwatch.gate import doubts
from ringwatch.workspace import Workspace
from ringwatch_models.metrics import measure, roc_auc_floor


def figures(ap, auc=0.95, frauds=200, rows=10_000, spread=0.05, part="test"):
    interval = [ap * (1 - spread), ap * (1 + spread)]
    held_out = {"average_precision": ap, "average_precision_interval": interval, "roc_auc": auc}
    return {
        "reported_on": part,
        part: held_out | {"frauds": frauds, "rows": rows, "base_rate": frauds / rows},
    }


GOOD = {"old": figures(0.7)}


@pytest.mark.parametrize(
    ("challenger", "champions", "compared", "doubt"),
    [
        (figures(0.7), {}, False, None),
        (figures(0.032, auc=0.52, frauds=140), {}, False, "ROC AUC 0.520"),
        (figures(0.021, auc=0.7), {}, False, "chance gives 0.020"),
        (figures(1.0, auc=1.0, frauds=1), {}, False, "on 1 test fraud,"),
        (figures(0.9, auc=0.99, frauds=5), {}, False, None),
        (figures(0.2, auc=0.7, frauds=20), {}, False, None),
        (figures(0.2, auc=0.7, frauds=20, part="validation"), {}, False, "20 validation frauds"),
        (figures(0.5), GOOD, False, None),
        (figures(0.3), GOOD, False, "far below model old"),
        (figures(0.3), GOOD, True, "far below model old"),
        (figures(0.4, frauds=8, spread=0.9), GOOD, True, None),
        (figures(0.4, frauds=8, spread=0.9), GOOD, False, "far below model old"),
        (figures(0.6, auc=0.65, frauds=4500), GOOD, True, "at a base rate of 0.4500"),
        (figures(0.4), GOOD | {"later": figures(0.5)}, True, "far below model old"),
    ],
)
def test_doubts(challenger, champions, compared, doubt):
    found = doubts(challenger, champions, compared)
    assert [doubt in reason for reason in found] == [True] if doubt else not found


@pytest.mark.parametrize("frauds", [1, 3, 30])
def test_random_scores_hardly_ever_pass(frauds):
    random, labels = np.random.default_rng(0), (np.arange(300) < frauds).astype(int)
    draws = (measure(labels, random.random(300), labels == 1) for _ in range(40))
    assert sum(not doubts({"reported_on": "test", "test": drawn}, {}, False) for drawn in draws) <= 1


@pytest.mark.parametrize("frauds", [3, 50])
def test_the_floor_of_roc_auc_lies_below_the_truth(frauds):
    random, truth = np.random.default_rng(0), 0.76  # Of two unit normals that are 1 apart.
    aucs = [(random.normal(1, size=(frauds, 1)) > random.normal(size=500)).mean() for _ in range(400)]
    floors = np.array([roc_auc_floor(auc, frauds, 500, 0.95) for auc in aucs])
    assert np.mean(floors > truth) < 0.04
    assert np.mean(floors) > truth - 0.7 / np.sqrt(frauds)
    assert roc_auc_floor(0.0, frauds, 500, 0.95) == 0


def test_a_promotion_by_hand_sets_the_level_anew(tmp_path):
    workspace = Workspace(tmp_path)
    for as_of, version in enumerate(["first", "accepted", "withdrawn", "next", "future"]):
        decision = {"promoted": version != "withdrawn", "by_hand": version in ("accepted", "withdrawn")}
        registry.record_decision(workspace, decision | {"version": version, "as_of": as_of})
    assert registry.champions_since_by_hand(workspace, 3) == ["accepted", "next"]
