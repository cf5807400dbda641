"""`task: account`. Mules pass on what they receive within the hour; others pay at random."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from projects import Project
from ringwatch.cli import INPUT_ALARM
from ringwatch.stages.shard_files import ShardFiles
from ringwatch.workspace import read_json

START, DAY, ACCOUNTS = pd.Timestamp("2026-01-01"), "2026-03-01", 600
CONFIG = {
    "workspace": "work",
    "task": "account",
    "transactions": {
        **{"path": "data/transfers", "time": "at", "source": "payer", "target": "payee", "shared_ids": True},
        **{"amount": "amount", "type": "rail", "links": ["device"], "features": ["country"]},
    },
    "labels": {"path": "data/labels", "id": "account", "unlisted": "genuine"},
    "walks": {"count": 600, "length": 5},
    "augment": {"use": "always", "steps": 30, "add_threshold": 0.5},
    "detector": {"epochs": 12},
}
DATED = {
    "labels": {"known_at": "reported", "delay": "4d"},
    "history": "6d",
    "split": {"train": "all", "validation": "8d", "test": "8d"},
    "augment": {"use": "never"},
}


def create(folder):
    random = np.random.default_rng(0)
    mules = pd.DataFrame(
        {"account": np.arange(150), "reported": START + pd.to_timedelta(np.arange(150) * 10 + 120, "h")}
    )
    payer, payee = random.integers(ACCOUNTS, size=(2, 4000))
    ordinary = pd.DataFrame(
        {
            "payer": payer,
            "payee": payee,
            "at": START + pd.to_timedelta(random.integers(60 * 24, size=4000), "h"),
        }
    )
    runs = mules.loc[mules.index.repeat(3)].assign(other=random.integers(150, ACCOUNTS, 450))
    runs["at"] = runs.reported - pd.to_timedelta(random.integers(96, 120, 450), "h")
    received = pd.DataFrame({"payer": runs.other, "payee": runs.account, "at": runs["at"]})
    passed_on = received.assign(
        payer=runs.account, payee=runs.other + 1, at=runs["at"] + timedelta(minutes=5)
    )
    rows = pd.concat([ordinary, received, passed_on])
    rows = rows[rows["at"] < "2026-03-02"].reset_index(drop=True)
    rows = rows.assign(
        amount=random.lognormal(4, 1, len(rows)),
        rail=random.choice(["wire", "instant", None], len(rows)),
        device=rows.payer // 2,
        country=random.choice(["FR", "DE"], len(rows)),
    )
    idle = pd.DataFrame({"account": [9000], "reported": [START]})
    return Project.of(folder, CONFIG, transfers=rows, labels=pd.concat([mules, idle]))


def train_and_score(project):
    assert project.run("train", "--as-of", DAY) == 0
    assert project.run("score", "--date", DAY) == 0
    return project


@pytest.fixture(scope="module")
def undated(shared_spark, tmp_path_factory):
    return train_and_score(create(tmp_path_factory.mktemp("undated")))


@pytest.fixture(scope="module")
def dated(shared_spark, tmp_path_factory):
    return train_and_score(create(tmp_path_factory.mktemp("dated")).configure(**DATED))


def test_every_party_and_labelled_id_is_scored(undated):
    transfers, scores, metrics = undated.read("transfers"), undated.scores(DAY), undated.metrics()
    assert list(scores.index) == sorted({*transfers.payer, *transfers.payee, 9000})
    assert list(scores.columns) == ["score", "alert", "model_version", "reasons"]
    assert metrics["test"]["frauds"] == pytest.approx(30, abs=10)
    assert metrics["comparison"]["test"]["detector"]["roc_auc"] > 0.9
    assert "not a test in time" in metrics["notes"][0]


def test_edits_change_who_sends_and_no_feature_or_summary(undated):
    assert undated.metrics()["augmentation"]["added"]
    plain = ShardFiles(undated.output("graph"), "train")[0]
    edited = ShardFiles(undated.output("rebuild"), "train", undated.layout())[0]
    assert plain.numbers.tobytes() == edited.numbers.tobytes()
    assert plain.relations == edited.relations == 7
    assert plain.senders.tolist() != edited.senders.tolist()


def test_dated_labels_find_mules_before_they_are_reported(dated):
    labels, scores = dated.read("labels").set_index("account").reported, dated.scores(DAY).score
    unreported = scores.drop(labels.index[labels < "2026-03-02"])
    soon = unreported.index.isin(labels.index[labels < "2026-03-06"])
    assert roc_auc_score(soon, unreported) > 0.9


def test_a_fraud_is_the_target_of_one_snapshot_before_its_report(dated):
    nodes = pd.read_parquet(dated.output("ingest").folder / "nodes").dropna(subset="split")
    frauds = nodes[nodes.label == 1].assign(id=lambda rows: rows.own.str["id"]).set_index("id")
    reported = dated.read("labels").set_index("account").reported[frauds.index]
    assert frauds.index.is_unique
    assert (reported - pd.to_datetime(frauds.time, unit="us")).between(timedelta(0), timedelta(5)).all()
    assert reported.max() < pd.Timestamp(DAY)


def test_a_score_depends_on_no_later_row_or_label_and_on_no_shard_or_other_day(dated, tmp_path):
    project, cut = dated.copy(tmp_path / "project"), pd.Timestamp("2026-03-02")
    transfers, labels = project.read("transfers"), project.read("labels")
    later = transfers.head(300).assign(at=cut, payee=range(7000, 7300))
    project.write("transfers", pd.concat([transfers, later]).sample(frac=1, random_state=0), files=3)
    accused = pd.DataFrame({"account": [*range(200, 400), 9001], "reported": cut})
    project.write("labels", pd.concat([labels[labels.reported < cut], accused]))
    project.configure(limits={"shard_rows": 1000})
    assert project.run("score", "--date", DAY, "--to", "2026-03-02") == INPUT_ALARM  # Every payee is new.
    pd.testing.assert_frame_equal(project.scores(DAY), dated.scores(DAY), atol=1e-6, rtol=0)
    assert len(project.scores("2026-03-02")) == len(dated.scores(DAY)) + 301


def test_a_snapshot_that_sees_no_transaction_is_refused(dated, tmp_path, capsys):
    assert dated.copy(tmp_path / "project").run("score", "--date", "2026-04-01") == 2
    assert "the last transaction is from 2026-03-01" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"transactions": {"shared_ids": False}}, ["in both 'payer' and 'payee'", "shared_ids"]),
        ({"labels": {"id": "reported"}}, ["Every id in labels.path", "labels.id"]),
        ({"labels": {"known_at": "reported"}}, ["labels.delay is required"]),
        ({"labels": {"path": None, "column": "x"}}, ["labels.path and labels.id"]),
    ],
)
def test_faults(spark, tmp_path, capsys, changes, words):
    assert create(tmp_path).configure(**changes).run("train", "--as-of", DAY) == 2
    message = capsys.readouterr().err
    assert all(word in message for word in words), message


def test_alerted_accounts_have_reasons_and_rings_and_are_graded(dated, tmp_path):
    project = dated.copy(tmp_path / "project")
    assert project.run("score", "--date", DAY) == project.run("monitor") == 0
    scores, rings = project.scores(DAY), project.rings(DAY)
    assert scores.reasons[scores.alert].map(len).min() > 0
    assert set(rings.id[rings.role == "alert"]) <= set(scores.index[scores.alert])
    assert rings.groupby("ring_id").size().min() > 1
    (graded,) = read_json(next(project.work.glob("monitor/*")))["days"]
    assert graded["frauds"] == (project.read("labels").reported >= "2026-03-02").sum()
