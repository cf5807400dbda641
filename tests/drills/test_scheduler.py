"""The DAG under the real scheduler that `make airflow` starts."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

from projects import SMALL, TIDY, Project
from ringwatch.clock import today
from ringwatch.simulator import Simulation, simulate
from servers import free_port, is_listening, serving, wait_for

pytestmark = pytest.mark.drill
DAG, DAYS = "ringwatch_nightly", [str(today() - timedelta(back)) for back in (4, 3, 2, 1)]


def test_scheduled_manual_backfilled_and_cleared_runs_give_what_the_command_line_gives(spark, tmp_path):
    simulate(tmp_path / "by hand" / "data", Simulation(45, 150, first_day=today() - timedelta(44)))
    by_hand = Project.of(tmp_path / "by hand", TIDY | SMALL).configure(
        augment={"use": "never"}, detector={"epochs": 1}
    )
    assert (
        by_hand.run("train", "--as-of", DAYS[0])
        == by_hand.run("score", "--date", DAYS[0], "--to", DAYS[-1])
        == 0
    )
    project = by_hand.copy(tmp_path / "scheduled").configure(nightly={"poll": "15s", "retries": 0})
    # Too short a window holds no fraud, so the backfill's first day, which is due for training, fails at it.
    project.configure(split={"validation": "1s"})
    port, home = free_port(), tmp_path / "airflow"
    environment = os.environ | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW_PORT": str(port),
        "RINGWATCH_CONFIG": str(project.config),
    }
    environment |= {
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DAGS_FOLDER": str(Path(__file__).parents[2] / "dags"),
    }

    def airflow(*arguments):
        # SQLite may be locked by the scheduler.
        wait_for(
            lambda: (
                subprocess.run(["airflow", *arguments], env=environment, capture_output=True).returncode == 0
            ),
            90,
        )

    def query(sql):
        with closing(sqlite3.connect(home / "airflow.db", timeout=60)) as database:
            return database.execute(sql).fetchall()

    def runs(count):
        def ended():
            found = query("SELECT run_type, state FROM dag_run ORDER BY id")
            return len(found) == count and {state for _, state in found} <= {"success", "failed"} and found

        return wait_for(ended, 1800, pause=2)

    def assert_as_by_hand(*days):
        for day in days:
            pd.testing.assert_frame_equal(project.scores(day), by_hand.scores(day), atol=1e-9)
            pd.testing.assert_frame_equal(project.rings(day), by_hand.rings(day), atol=1e-9)

    with serving(
        [Path(__file__).parents[2] / "scripts" / "airflow.sh"], tmp_path / "airflow.log", env=environment
    ) as server:
        try:
            wait_for(lambda: is_listening(port) and query("SELECT 1 FROM dag"), 300)
            airflow("dags", "unpause", DAG)
            assert runs(1) == [("scheduled", "success")]
            assert_as_by_hand(DAYS[-1])

            project.export(DAYS[-1]).unlink()
            airflow("dags", "trigger", DAG)
            assert runs(2)[1] == ("manual", "success")
            assert_as_by_hand(DAYS[-1])

            airflow(
                "backfill",
                "create",
                "--dag-id",
                DAG,
                "--from-date",
                DAYS[0],
                "--to-date",
                DAYS[2],
                "--max-active-runs",
                "1",
            )
            assert runs(5)[2:] == [("backfill", "failed"), ("backfill", "success"), ("backfill", "success")]
            assert query("SELECT task_id FROM task_instance WHERE state = 'failed'") == [("training.ingest",)]
            assert_as_by_hand(*DAYS)

            project.export(DAYS[1]).unlink()
            airflow(
                "tasks",
                "clear",
                DAG,
                "--task-regex",
                "scoring.score",
                "--start-date",
                DAYS[1],
                "--end-date",
                DAYS[1],
                "--yes",
            )
            wait_for(project.export(DAYS[1]).exists, 300)
            assert runs(5)[3] == ("backfill", "success")
            assert_as_by_hand(DAYS[1])
            assert {day for (day,) in query("SELECT json_extract(extra, '$.day') FROM asset_event")} == set(
                DAYS
            )
        finally:
            server.send_signal(signal.SIGTERM)
            server.wait(120)
