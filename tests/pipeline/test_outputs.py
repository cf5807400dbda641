import shutil
from datetime import timedelta

import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, precision_score, recall_score

from projects import AS_OF, DAY
from ringwatch.stages.shard_files import ShardFiles


def test_the_export_has_each_row_of_the_day_in_the_users_own_values(trained):
    payments = trained.read("payments").set_index("tx_id")
    day = payments[payments.created_at.dt.date == AS_OF.date()]
    scores = trained.scores().sort_index()
    assert list(scores.columns) == [
        "time",
        "source",
        "target",
        "amount",
        "score",
        "alert",
        "model_version",
        "reasons",
    ]
    assert list(scores.index) == list(day.index)
    assert (
        scores.iloc[:, :4].to_numpy().tolist()
        == day[["created_at", "account", "counterparty", "amount"]].to_numpy().tolist()
    )
    assert scores.score.between(0, 1, inclusive="neither").all()
    assert (scores.alert == (scores.score >= trained.metrics()["threshold"])).all()
    assert set(scores.model_version) == {trained.models()[0].name}


def test_the_report_can_be_recomputed_from_the_stored_predictions(trained):
    metrics, predictions = trained.metrics(), pd.read_parquet(trained.models()[0] / "predictions.parquet")
    test = predictions[predictions.split == "test"]
    assert metrics["test"]["average_precision"] == pytest.approx(
        average_precision_score(test.label, test.score)
    )
    assert metrics["test"]["precision"] == pytest.approx(precision_score(test.label, test.alert))
    assert metrics["test"]["recall"] == pytest.approx(recall_score(test.label, test.alert))
    assert metrics["test"]["average_precision"] > 4 * metrics["test"]["base_rate"]
    assert predictions[predictions.split == "validation"].alert.sum() == 5 * 6

    times = trained.read("payments").set_index("tx_id").created_at
    assert set(test.id) == set(
        times.index[times.between(AS_OF - timedelta(11), AS_OF - timedelta(5), "left")]
    )
    chargebacks = trained.read("chargebacks")
    assert (test.label == test.id.isin(chargebacks.tx_id[chargebacks.reported_at < AS_OF])).all()


def test_the_report_sets_the_detector_beside_the_trees(trained):
    metrics, predictions = trained.metrics(), pd.read_parquet(trained.models()[0] / "predictions.parquet")
    test, rivals = predictions[predictions.split == "test"], metrics["comparison"]["test"]
    for name, column in (("shipped", "score"), ("detector", "detector_logit"), ("trees", "trees_logit")):
        assert rivals[name]["average_precision"] == pytest.approx(
            average_precision_score(test.label, test[column])
        )
    least, most = rivals["detector"]["gain_interval"]
    assert least < rivals["detector"]["average_precision"] - rivals["trees"]["average_precision"] < most


def test_the_stack_changes_what_is_shipped_without_training_again(trained, tmp_path, capsys):
    project = trained.copy(tmp_path / "project")
    for stack, shipped in (("never", "detector"), ("trees", "trees")):
        for folder in ("models", "registry"):
            shutil.rmtree(project.work / folder)
        project.configure(detector={"stack": stack}, augment={"use": "never"})
        assert (
            project.run("train", "--as-of", DAY) == project.run("score", "--date", DAY, "--use-champion") == 0
        )
        metrics = project.metrics()
        assert metrics["shipped"] == shipped
        assert metrics["test"]["roc_auc"] == pytest.approx(metrics["comparison"]["test"][shipped]["roc_auc"])
    # On a slow machine there are also lines of progress, which end in no bracket.
    lines = capsys.readouterr().out.splitlines()
    trainings = [line for line in lines if line.startswith("  train ") and line.endswith(")")]
    assert ["up to date" in line for line in trainings] == [False, True]


def test_edits_are_in_the_users_ids_and_inside_the_training_window(trained):
    edits, payments = pd.read_parquet(trained.models()[0] / "edits.parquet"), trained.read("payments")
    added, pruned = edits[edits.op == "add"], edits[edits.op == "prune"]
    assert (len(added), len(pruned)) == tuple(
        trained.metrics()["augmentation"][op] for op in ("added", "pruned")
    )
    assert len(added)
    assert edits.time.between(AS_OF - timedelta(39), AS_OF - timedelta(17), "left").all()
    assert added.id.isna().all()
    assert added.source.isin(payments.account).all()
    assert added.target.isin(payments.counterparty).all()
    assert list(payments.set_index("tx_id").account[pruned.id]) == list(pruned.source)
    statistics = trained.metrics()["graph_statistics"]
    assert statistics["edited"] != statistics["original"]


def test_edits_change_neighbours_and_no_target_label_or_feature(trained):
    plain, edited = (ShardFiles(trained.output(stage), "train")[0] for stage in ("graph", "rebuild"))
    assert plain.labels[plain.targets].tolist() == edited.labels[edited.targets].tolist()
    assert plain.numbers[plain.targets].tobytes() == edited.numbers[edited.targets].tobytes()
    unlabelled = [
        (shard.labels[shard.senders] < 0)[: shard.offsets[(shard.targets[-1] + 1) * shard.relations]].sum()
        for shard in (plain, edited)
    ]
    assert unlabelled[1] > unlabelled[0]


def test_a_repeat_is_skipped(trained, capsys):
    before = trained.published()
    assert trained.run("train", "--as-of", DAY) == trained.run("score", "--date", DAY) == 0
    skipped = [
        line.split()[0] for line in capsys.readouterr().out.splitlines() if line.endswith("(up to date)")
    ]
    # The gate looks again once, as its own decision has changed the champion.
    assert len([name for name in skipped if name != "promote"]) == 13
    assert trained.published() == before


def test_late_rows_are_picked_up_and_the_old_export_is_kept(project):
    payments = project.read("payments")
    late = payments.index[payments.created_at.dt.date == AS_OF.date()][-1]
    project.write("payments", payments.drop(late))
    assert project.run("score", "--date", DAY) == 0
    first = project.export().read_bytes()
    project.write("payments", payments)
    assert project.run("score", "--date", DAY) == 0
    assert payments.tx_id[late] in project.scores().index
    assert [file.read_bytes() for file in project.work.glob("superseded/*/*")] == [first]
    assert list(project.export().parent.iterdir()) == [project.export()]


def test_a_lone_payment_between_strangers_is_scored_on_its_own_features(project):
    payments = project.read("payments").tail(2).assign(account=[-1, -2], counterparty=[-3, None], device=None)
    payments = payments.assign(
        created_at=[AS_OF, AS_OF + timedelta(1)], amount=[5.0, 1e300], category=["fuel", "new"]
    )
    project.write("payments", payments)
    assert project.run("score", "--date", DAY, "--to", "2026-02-11") == 0
    (first,), (second,) = project.scores().score, project.scores("2026-02-11").score
    assert 0 < first < 1
    assert 0 < second < 1
    assert first != second


def test_an_empty_day_fails_unless_it_is_allowed(project, capsys):
    assert project.run("score", "--date", "2026-02-14", "--to", "2026-02-15") == 2
    assert "no transactions on 2026-02-15" in capsys.readouterr().err
    assert not project.export("2026-02-14").exists()
    assert project.run("score", "--date", "2027-01-01", "--allow-empty") == 0
    assert project.scores("2027-01-01").empty
