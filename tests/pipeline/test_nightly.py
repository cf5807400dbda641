"""What stands around a night's scoring: waiting, retraining, monitoring and cleaning up."""

import os
from datetime import date

import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, precision_score

from projects import AS_OF, DAY
from ringwatch.cli import INPUT_ALARM, NOT_YET
from ringwatch.config import load_config
from ringwatch.housekeeping import clean_up
from ringwatch.schedule import why_retrain
from ringwatch.workspace import Workspace, read_json, write_json


def test_a_day_is_complete_with_a_later_row_or_else_with_its_marker(project):
    assert [project.run("ready", "--date", day) for day in ("2026-02-13", "2026-02-14")] == [0, NOT_YET]
    project.configure(nightly={"marker": "{day}.ok"})
    (project.folder / "2026-02-14.ok").touch()
    assert [project.run("ready", "--date", day) for day in ("2026-02-13", "2026-02-14")] == [NOT_YET, 0]


def test_training_is_due_by_age_by_drift_or_for_want_of_a_champion(project):
    def due(day):
        return why_retrain(load_config(project.config), date(2026, 2, day))

    assert "no earlier champion" in due(10)
    assert due(11) is due(16) is None
    assert "in the last 7d" in due(17)
    write_json(Workspace(project.work).night(date(2026, 2, 11)), {"score_drift": 0.4})
    assert "drifted" in due(12)
    project.configure(history="9d")
    assert "no earlier champion" in due(11)


def test_monitor_grades_each_row_as_first_published_and_lists_changed_days(project, capsys):
    def monitored(*options):
        assert project.run("monitor", *options) == 0
        return read_json(max(project.work.glob("monitor/*"), key=os.path.getmtime))

    payments = project.read("payments")
    late = payments.index[payments.created_at.dt.date == AS_OF.date()][::5]
    project.write("payments", payments.drop(late))
    assert project.run("score", "--date", DAY, "--to", "2026-02-11") == 0
    early_rows = project.scores()
    project.write("payments", payments.sample(frac=1, random_state=0), files=3)
    early = monitored("--date", "2026-02-12")
    assert early["changed_days"] == [DAY]
    assert early["days"][0]["average_precision"] is None

    assert project.run("score", "--date", DAY) == 0
    first = pd.concat([early_rows, project.scores().drop(early_rows.index)])
    found, frauds = monitored(), first.index.isin(project.read("chargebacks").tx_id)
    assert (found["changed_days"], found["rescored_days"]) == ([], [DAY])
    assert found["days"][0]["rows"] == len(first) > len(early_rows)
    assert found["days"][0]["average_precision"] == pytest.approx(
        average_precision_score(frauds, first.score)
    )
    assert found["days"][0]["precision"] == pytest.approx(precision_score(frauds, first.alert))
    assert found["days"][0]["null_rates"]["device"] == pytest.approx(
        payments.set_index("tx_id").device[project.scores().index].isna().mean()
    )

    assert project.run("monitor", "--date", "2026-03-01") == 2
    assert "no transactions on 2026-03-01" in capsys.readouterr().err
    assert project.run("monitor", "--date", "2026-03-01", "--allow-empty") == 0


def test_amounts_that_jump_show_as_drift(trained, project):
    payments = project.read("payments")
    project.write(
        "payments",
        payments.assign(amount=payments.amount.mask(payments.created_at >= pd.Timestamp(AS_OF), 1e4)),
    )
    assert project.run("score", "--date", DAY) == INPUT_ALARM
    usual, jumped = (
        read_json(Workspace(each.work).night(AS_OF.date()))["feature_drift"] for each in (trained, project)
    )
    assert usual["amount"] < 0.25 < jumped["amount"]


def test_only_old_runs_are_cleaned_up(tmp_path):
    old = [
        "runs/score-2026-01-01/graph.json",
        "runs/mine/notes",
        "scores/date=2026-01-01/scores.parquet",
        "models/a/model.json",
    ]
    for name in [*old, "runs/score-2026-01-02/graph.json"]:
        write_json(tmp_path / name, {})
    for name in old:
        os.utime(tmp_path / name, (0, 0))
    clean_up(Workspace(tmp_path), 86_400_000_000, "score-2026-01-03")
    assert [(tmp_path / name).exists() for name in old] == [False, True, True, True]
    assert (tmp_path / "runs/score-2026-01-02").exists()
