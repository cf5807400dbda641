"""Broken input through the commands: the scores are published, and everything says that it is broken."""

from datetime import timedelta

import pandas as pd
import pytest

import ringwatch
from projects import AS_OF, DAY
from ringwatch.cli import INPUT_ALARM, NOT_YET
from ringwatch.workspace import read_json

TRAIN, SCORE = ("train", "--as-of", DAY), ("score", "--date", DAY)


def night(project, day=DAY):
    return read_json(project.work / "nights" / f"date={day}" / "night.json")


def on(payments, day):
    return payments.created_at.dt.date == day.date()


def test_rows_lost_to_where_are_said_everywhere_until_they_are_accepted(project, capsys):
    payments = project.read("payments")
    lost = on(payments, AS_OF) & (payments.tx_id % 10 > 0)
    project.write("payments", payments.assign(is_test=pd.Series(False, payments.index, "boolean").mask(lost)))
    project.configure(transactions={"where": "NOT is_test"})
    said = f"transactions.where dropped {lost.sum()} of {on(payments, AS_OF).sum()} rows"

    assert project.run(*SCORE) == INPUT_ALARM
    assert said in capsys.readouterr().err
    assert len(project.scores()) == (on(payments, AS_OF) & ~lost).sum()
    assert said in night(project)["alarms"][0]["text"]
    assert said in (project.work / "nights" / f"date={DAY}" / "report.html").read_text()
    assert project.run("monitor") == 0
    assert said in capsys.readouterr().out
    with pytest.raises(ringwatch.InputAlarm, match=said) as raised:
        ringwatch.score(str(project.config), DAY)
    assert len(raised.value.scores) == len(project.scores())

    assert project.run("accept", "--date", DAY) == 0
    assert project.run("stage", "score", "--date", DAY) == 0
    assert night(project)["alarms"] == []


def test_training_refuses_a_broken_day_until_it_is_accepted(project, capsys):
    payments, broken = project.read("payments"), AS_OF - timedelta(8)
    project.write(
        "payments", payments.assign(amount=payments.amount.mask(on(payments, broken), payments.amount * 100))
    )
    assert project.run(*TRAIN) == project.run("check", "--as-of", DAY) == 2
    for message in capsys.readouterr().err.splitlines():
        assert "'amount'" in message
        assert f"ringwatch accept --date {broken.date()}`" in message
    assert project.run("accept", "--date", str(broken.date())) == 0
    assert project.run("stage", "ingest", "--as-of", DAY) == 0


def test_a_label_feed_that_has_stopped(project, capsys):
    chargebacks = project.read("chargebacks")
    project.write("chargebacks", chargebacks[chargebacks.reported_at < AS_OF - timedelta(5)])
    assert project.run(*TRAIN) == 2
    assert "label feed looks stale" in capsys.readouterr().err
    assert project.run("run") == INPUT_ALARM
    assert [alarm["check"] for alarm in night(project, "2026-02-14")["alarms"]] == ["label age"]
    assert len(project.models()) == 1

    project.write("chargebacks", chargebacks.head(0))
    assert project.run(*SCORE) == INPUT_ALARM
    assert "0 known frauds" in night(project)["alarms"][0]["text"]


def test_history_that_has_gone_since_it_was_scored(project):
    assert project.run(*SCORE) == 0
    payments = project.read("payments")
    project.write("payments", payments[payments.created_at >= AS_OF + timedelta(1)])
    assert project.run("score", "--date", "2026-02-11") == INPUT_ALARM
    assert [alarm["check"] for alarm in night(project, "2026-02-11")["alarms"]] == ["history"]


def test_a_placeholder_that_is_always_there_is_named(project, capsys):
    payments = project.read("payments")
    project.write(
        "payments", payments.assign(counterparty=payments.counterparty.mask(payments.tx_id % 5 < 2, -1))
    )
    assert project.run("stage", "ingest", "--date", DAY) == 0
    assert "'counterparty' is '-1' in 40% of rows" in capsys.readouterr().out


def test_stray_rows_and_a_half_delivered_file_do_not_complete_a_day(project, capsys):
    folder, last = project.folder / "data" / "payments", project.read("payments").tail(2)
    times = [AS_OF + timedelta(16), AS_OF.replace(year=2099)]
    last.assign(tx_id=[-1, -2], created_at=times).to_parquet(folder / "stray.parquet")
    assert [project.run("ready", "--date", day) for day in ("2026-02-13", "2026-02-14")] == [0, NOT_YET]
    said = capsys.readouterr().out
    assert all(words in said for words in ("2 stray rows", "2099-02-10", "stray.parquet"))

    (folder / "stray.parquet").write_bytes((folder / "stray.parquet").read_bytes()[:500])
    assert project.run("ready", "--date", "2026-02-14") == NOT_YET
    assert "stray.parquet" in capsys.readouterr().out
    (folder / "stray.parquet").unlink()
    assert project.configure(transactions={"time": "when"}).run("ready", "--date", "2026-02-14") == 2
