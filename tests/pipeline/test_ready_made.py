"""`graph:` input. Frauds know each other, and nothing else sets them apart."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from projects import Project
from ringwatch.clock import today
from ringwatch.workspace import read_json

NODES = 900
CONFIG = {
    "workspace": "work",
    "graph": {
        "nodes": {
            "path": "data/nodes",
            "id": "node",
            "features": ["noise", "constant", "empty", "huge", "serial"],
        },
        "edges": {"path": "data/edges", "source": "src", "target": "dst", "relation": "kind"},
    },
    "labels": {"column": "fraud"},
    "split": {"column": "part"},
    "detector": {"epochs": 25},
}


def create(folder):
    random, number = np.random.default_rng(0), np.arange(NODES)
    names, fraud = np.char.add("n", number.astype(str)), number % 5 == 0
    nodes = pd.DataFrame(
        {
            "node": names,
            "fraud": fraud,
            "part": random.choice(["train", "train", "validation", "test"], NODES),
            "noise": random.normal(size=NODES),
            "constant": 1,
            "empty": None,
            "huge": random.choice([-1e300, 0, 1e300], NODES),
            "serial": [f"s{value}" for value in random.permutation(NODES)],
        }
    )
    # The last ten nodes are isolated.
    src, dst = random.integers(NODES - 10, size=(2, 4000))
    alike = pd.DataFrame({"src": names[src], "dst": names[dst // 5 * 5 + src % 5], "kind": "knows"})
    others = pd.DataFrame({"src": names[src[:500]], "dst": names[dst[500:1000]], "kind": "met"})
    return Project.of(folder, CONFIG, nodes=nodes, edges=pd.concat([alike, others]))


@pytest.fixture(scope="module")
def graph(shared_spark, tmp_path_factory):
    project = create(tmp_path_factory.mktemp("graph"))
    assert project.run("train", "--as-of", "2026-01-01") == project.run("score", "--date", "2026-01-01") == 0
    return project


def scores_of(project):
    return project.scores("2026-01-01").score


def test_every_node_is_scored_and_the_report_says_what_was_not_done(graph):
    nodes, scores, metrics = graph.read("nodes").set_index("node"), scores_of(graph), graph.metrics()
    test = nodes[nodes.part == "test"]
    assert list(scores.index) == sorted(nodes.index)
    assert scores.between(0, 1, inclusive="neither").all()
    assert roc_auc_score(test.fraud, scores[test.index]) == pytest.approx(metrics["test"]["roc_auc"])
    assert metrics["comparison"]["test"]["detector"]["roc_auc"] > 0.9
    assert "not a test in time" in metrics["notes"][0]
    assert "TGEditor was skipped" in metrics["notes"][1]


def test_wrong_columns_do_not_replace_the_champion(graph, tmp_path, capsys):
    project = graph.copy(tmp_path / "project").configure(detector={"epochs": 1, "without": ["edges"]})
    project.configure(graph={"nodes": CONFIG["graph"]["nodes"] | {"features": ["noise"]}})
    assert project.run("run") == 2
    assert "waits for a person" in capsys.readouterr().err
    first, second = project.decisions()
    assert (second["status"], second["comparison"]) == ("waiting", None)
    assert f"far below model {first['version']}" in second["reason"]


def test_a_damaged_model_is_refused_until_training_repairs_it(graph, capsys):
    weights = graph.models()[0] / "weights.safetensors"
    sound = weights.read_bytes()
    weights.write_bytes(sound[: len(sound) // 2].ljust(len(sound), b"\0"))
    assert graph.run("score", "--date", "2026-01-01") == 2
    assert f"{weights} is damaged" in capsys.readouterr().err
    assert graph.run("models") == 0
    assert f"{weights} is damaged" in capsys.readouterr().out
    assert graph.run("train", "--as-of", "2026-01-01") == 0
    assert weights.read_bytes() == sound


def test_without_edges_nothing_is_learned_and_the_champion_stays(graph, tmp_path):
    project = graph.copy(tmp_path / "project").configure(detector={"without": ["edges"]})
    assert project.run("run") == 0
    decision = project.decisions()[-1]
    assert decision["comparison"]["challenger_ap"] < 0.4
    assert not decision["promoted"]
    np.testing.assert_allclose(project.scores(today()).score, scores_of(graph), atol=1e-6)


def test_only_training_labels_are_inputs_and_never_to_their_own_node(graph, tmp_path):
    project = graph.copy(tmp_path / "project").configure(limits={"shard_rows": 500})
    nodes = project.read("nodes")
    own = nodes.index[nodes.part == "train"][0]
    flipped = (nodes.part != "train") | (nodes.index == own)
    project.write("nodes", nodes.assign(fraud=nodes.fraud ^ flipped)[::-1], files=2)
    assert project.run("score", "--date", "2026-01-01") == 0
    edges, moved = project.read("edges"), (scores_of(project) - scores_of(graph)).abs() > 1e-7
    near = {nodes.node[own]}
    for _ in range(2):
        near |= {*edges.src[edges.dst.isin(near)], *edges.dst[edges.src.isin(near)]}
    assert moved.any()
    assert set(moved.index[moved]) <= near - {nodes.node[own]}


def test_one_relation_has_no_edges_tonight_and_another_is_new(graph, tmp_path, capsys):
    project = graph.copy(tmp_path / "project")
    project.write("edges", project.read("edges").replace("met", "called"))
    assert project.run("score") == 0
    assert "left out until a model learns them: 'edge called'" in capsys.readouterr().out
    assert (
        roc_auc_score(
            project.read("nodes").set_index("node").sort_index().fraud, project.scores(today()).score
        )
        > 0.9
    )


def monitored(project):
    assert project.run("monitor") == 0
    (day,) = read_json(next(project.work.glob("monitor/*")))["days"]
    return day


@pytest.fixture(scope="module")
def edgeless(shared_spark, tmp_path_factory):
    """Split by the hash, and with nothing to learn from. `run` trains, and finds no champion."""
    project = create(tmp_path_factory.mktemp("edgeless"))
    project.configure(split={"column": None, "test": "0d"}, detector={"preset": "gat", "epochs": 2})
    project.write("edges", project.read("edges").head(0))
    assert project.run("run") == 2
    return project


def test_a_first_model_at_chance_waits_for_a_person(edgeless, tmp_path, capsys):
    project, reason = edgeless.copy(tmp_path / "project"), "not clearly better than chance"
    (model,) = project.models()
    assert (project.run("models"), project.run("score")) == (0, 2)
    listed, refusal = capsys.readouterr()
    assert all(reason in text for text in (listed, refusal, (model / "report.html").read_text()))
    assert f"ringwatch promote {model.name}" in refusal
    assert project.run("promote") == project.run("score") == 0
    assert project.scores(today()).score.notna().all()

    held_out = pd.read_parquet(model / "predictions.parquet").id
    assert len(held_out) == pytest.approx(NODES / 5, rel=0.2)
    # Another seed holds out other nodes, most of which this model has trained on.
    assert 0 < monitored(project.configure(seed=1))["labelled"] < len(held_out) / 2


def test_new_labels_move_no_node_to_another_part(edgeless, tmp_path):
    project = edgeless.copy(tmp_path / "project")
    nodes = project.read("nodes")
    project.write("nodes", nodes.assign(fraud=nodes.fraud | (nodes.index % 7 == 0))[10:])
    assert project.run("stage", "ingest") == 0
    before, after = (
        pd.read_parquet(each.output("ingest").folder / "nodes").set_index("key").split
        for each in (edgeless, project)
    )
    assert after.equals(before[after.index])


def test_a_model_of_the_dealt_split_keeps_its_scores_and_its_held_out_nodes(spark, tmp_path):
    """Release 0.4.0 stored this model, with `skip_compromised`, and these scores."""
    project = create(tmp_path).configure(split={"column": None})
    stored = Path(__file__).with_name("formats") / "3-nodes"
    for folder in ("models", "registry"):
        shutil.copytree(stored / folder, project.work / folder)
    assert project.run("score", "--date", "2026-01-01") == 0
    then, now = pd.read_parquet(stored / "scores.parquet").set_index("id"), project.scores("2026-01-01")
    pd.testing.assert_series_equal(now.score, then.score, atol=1e-6, rtol=0)
    nodes = project.read("nodes")
    frauds = nodes.node[nodes.fraud]
    assert then.alert[frauds].any()
    assert not now.alert[frauds].any()

    held_out = pd.read_parquet(project.models()[0] / "predictions.parquet")
    project.write("nodes", nodes.assign(fraud=nodes.fraud | ~nodes.node.isin(held_out.id)))
    day = monitored(project)
    assert (day["labelled"], day["frauds"]) == (len(held_out), held_out.label.sum())
    assert day["recall"] == held_out.alert[held_out.label == 1].mean()


@pytest.mark.parametrize(
    ("table", "change", "words"),
    [
        ("edges", lambda rows: rows.replace("n7", "ghost"), ["1 node that graph.nodes lacks", "'ghost'"]),
        ("edges", lambda rows: rows.replace({"n7": None}), ["names no node"]),
        ("edges", lambda rows: rows.assign(kind=rows.src), ["'kind' has more than 32 values"]),
        ("nodes", lambda rows: rows.replace("n7", "n8"), ["'n8'", "disagree"]),
        ("nodes", lambda rows: rows.replace("test", "holdout"), ["'part'", "'holdout'"]),
        ("nodes", lambda rows: rows.replace("validation", "train"), ["validation part", "no fraud label"]),
    ],
)
def test_faults(spark, tmp_path, capsys, table, change, words):
    project = create(tmp_path)
    project.write(table, change(project.read(table)))
    assert project.run("train") == 2
    message = capsys.readouterr().err
    assert all(word in message for word in words), message


def test_a_feature_that_is_derived_from_the_label_is_refused(spark, tmp_path, capsys):
    nodes = CONFIG["graph"]["nodes"] | {"derive": {"noise": "noise + int(fraud)"}}
    assert create(tmp_path).configure(graph={"nodes": nodes}).run("train") == 2
    assert "'noise' in graph.nodes.features reads 'fraud'" in capsys.readouterr().err
