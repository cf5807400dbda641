"""A fault in the user's input gives exit status 2 and one message, and touches nothing published."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from projects import DAY
from ringwatch.stages import spark

TRAIN, SCORE = ("train", "--as-of", DAY), ("score", "--date", DAY)


@pytest.fixture
def refuses(trained, project, capsys):
    project.export().parent.mkdir(parents=True)
    project.export().write_bytes(trained.export().read_bytes())

    def check(command, *words):
        before = project.published()
        assert project.run(*command) == 2
        (message,) = capsys.readouterr().err.strip().splitlines()
        assert all(word in message for word in words), message
        assert project.published() == before

    return check


@pytest.mark.parametrize(
    ("changes", "command", "words"),
    [
        ({"transactions": {"path": "data/nowhere"}}, TRAIN, ["data/nowhere", "transactions.path"]),
        ({"labels": {"path": "gone.parquet"}}, SCORE, ["gone.parquet", "labels.path"]),
        ({"transactions": {"amount": "amuont"}}, TRAIN, ["'amuont'", "transactions.amount", "mean 'amount'"]),
        ({"labels": {"known_at": "when"}}, TRAIN, ["'when'", "labels.known_at", "chargebacks"]),
        ({"transactions": {"links": []}}, SCORE, ["transactions.links was ['device']"]),
        ({"histroy": "9d"}, TRAIN, ["histroy is not a key, but history is"]),
        ({"history": "5d"}, TRAIN, ["history must be longer than labels.delay"]),
        ({"labels": {"delay": 7}}, TRAIN, ["labels.delay", "such as 30d"]),
        ({"labels": {"unlisted": "unknown"}}, TRAIN, ["no row is genuine", "labels.unlisted"]),
        ({"transactions": {"timezone": "Mars"}}, TRAIN, ["transactions.timezone", "'Mars'"]),
        ({"transactions": {"features": ["account"]}}, TRAIN, ["'account' is an id"]),
        ({"workspace": "hdfs://host/work"}, TRAIN, ["workspace", "s3://bucket/key"]),
        ({}, ("train", "--as-of", "10/02/2026"), ["--as-of", "ISO"]),
        ({}, ("train", "--as-of", "2030-01-01"), ["has no rows", "2026-02-14"]),
        ({}, ("score", "--date", "2026-02-09"), ["No model", "train --as-of 2026-02-09"]),
        ({}, ("stage", "walks", "--as-of", DAY), ["ingest has not run"]),
        ({"transactions": {"time": "channel"}}, ("train",), ["'channel' is not a valid time", "in row 1 of"]),
        ({"labels": {"delay": None}}, TRAIN, ["labels.delay is required"]),
        ({"split": {"column": "part"}}, TRAIN, ["split.column is for undated labels"]),
        ({}, ("score",), ["--date"]),
        ({}, ("stage", "score"), ["needs --date"]),
    ],
)
def test_a_fault_in_the_configuration_or_command(project, refuses, changes, command, words):
    project.configure(**changes)
    refuses(command, *words)


def test_a_window_without_fraud(project, refuses):
    project.write("chargebacks", project.read("chargebacks").head(100))
    refuses(TRAIN, "test window", "no fraud label", "chargebacks")


def test_no_genuine_label(project, refuses):
    project.write("chargebacks", project.read("chargebacks").assign(upheld=True))
    project.configure(labels={"column": "upheld", "unlisted": "unknown"})
    refuses(TRAIN, "no genuine label", "'upheld'")


def test_a_file_with_a_spreadsheets_day_numbers(project, refuses):
    late = project.read("payments").tail(20)
    days = (late.created_at - pd.Timestamp("1899-12-30", tz=late.created_at.dt.tz)) / pd.Timedelta(days=1)
    late.assign(created_at=days, tx_id=-late.tx_id).to_csv(
        project.folder / "data/payments/late.csv", index=False
    )
    refuses(SCORE, "late.csv", "'created_at'", "spreadsheet")


def test_a_stage_does_not_run_on_stale_input(project, refuses):
    assert project.run("stage", "ingest", "--as-of", DAY) == 0
    project.configure(history="9d")
    refuses(("stage", "graph", "--as-of", DAY), "ingest is out of date")


def test_a_feature_that_copies_the_label_until_it_is_allowed(project, refuses):
    payments, chargebacks = project.read("payments"), project.read("chargebacks")
    disputed = payments.tx_id.isin(chargebacks.tx_id[chargebacks.reported_at < DAY])
    project.write("payments", payments.assign(dispute=disputed.map({True: "lost", False: None})))
    project.configure(
        transactions={"features": ["dispute"]}, augment={"use": "never"}, detector={"epochs": 1}
    )
    refuses(TRAIN, "'dispute'", "labels.allow_features")
    assert project.configure(labels={"allow_features": ["dispute"]}).run(*TRAIN) == 0


def test_a_stage_that_dies_leaves_its_last_output_whole(project, monkeypatch):
    assert project.run(*SCORE) == 0
    before, shards = project.published(), list(project.work.glob("runs/score-*/graph/*"))

    def die_after_writing(job, edits):
        write_graph(job, edits)
        raise RuntimeError("lost an executor")

    write_graph = spark._write_graph
    monkeypatch.setattr(spark, "_write_graph", die_after_writing)
    with pytest.raises(RuntimeError, match="lost an executor"):
        project.configure(seed=1).run(*SCORE)
    assert project.published() == before
    assert list(project.work.glob("runs/score-*/graph/*")) == shards


def train_in_a_new_process(project, **environment):
    command = [Path(sys.executable).with_name("ringwatch"), *TRAIN, "-c", project.config]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_missing_java_is_one_sentence(project):
    result = train_in_a_new_process(project, PATH="", JAVA_HOME="")
    assert result.returncode == 2
    assert (
        result.stderr
        == "Error: Spark needs Java 17 or later: install it and put java on PATH, or set JAVA_HOME.\n"
    )


def test_a_missing_jar_stops_the_first_stage(project, tmp_path):
    no_repositories = tmp_path / "ivy.xml"
    no_repositories.write_text(
        '<ivysettings><settings defaultResolver="none"/>'
        '<resolvers><chain name="none"/></resolvers></ivysettings>'
    )
    project.configure(
        spark={"conf": {"spark.jars.ivySettings": str(no_repositories), "spark.jars.ivy": str(tmp_path)}}
    )
    result = train_in_a_new_process(project)
    assert result.returncode == 2
    assert "graphframes-spark4_2.13:0.12.3" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(project.work.glob("runs/train-*/ingest.json"))
