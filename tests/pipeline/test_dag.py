"""The real DAG under `airflow dags test`, with its Spark stages sent through spark-submit."""

import os
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import torch

from projects import DAY

DAGS = Path(__file__).parents[2] / "dags"


@pytest.fixture
def in_airflow(trained, tmp_path):
    project = trained.copy(tmp_path / "my $(project)", with_models=False)
    project.configure(nightly={"poll": "2s", "retries": 0})
    environment = os.environ | {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(DAGS),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "RINGWATCH_CONFIG": str(project.config),
    }

    def run(*command, status=0):
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == status, result.stdout[-5000:] + result.stderr[-5000:]
        return result.stdout

    return project, run


def test_the_dag_gives_what_the_command_line_gives(trained, in_airflow):
    project, run = in_airflow
    project.configure(spark={"conf": {"spark.hadoop.fs.s3a.access.key": "KEY-4711"}})
    run("airflow", "db", "migrate")
    log = run("airflow", "dags", "test", "ringwatch_nightly", DAY)
    assert "spark-submit --master local[*]" in log
    assert "KEY-4711" not in log
    found, expected = project.scores(), trained.scores()
    assert list(found.index) == list(expected.index)
    assert all((project.work / folder).exists() for folder in ("rings", "nights", "monitor"))
    if not torch.cuda.is_available():
        assert set(found.model_version) == set(expected.model_version)
        np.testing.assert_allclose(found.score, expected.score, atol=1e-6)


@pytest.mark.drill
def test_broken_input_turns_the_run_red_after_the_scores_are_published(trained, in_airflow):
    project, run = in_airflow
    for folder in ("models", "registry"):
        shutil.copytree(trained.work / folder, project.work / folder)
    payments = project.read("payments")
    lost = payments.index[payments.created_at.dt.date == date(2026, 2, 11)][3:]
    project.write("payments", payments.drop(lost))
    run("airflow", "db", "migrate")
    log = run("airflow", "dags", "test", "ringwatch_nightly", "2026-02-11", status=1)
    assert "the input looks broken. There are 3 rows" in log
    assert len(project.scores("2026-02-11")) == 3
    assert list(project.work.glob("monitor/*"))


DAYS = f"""
import runpy, sys
from datetime import datetime
from types import SimpleNamespace

day_of = runpy.run_path({str(DAGS / "ringwatch_nightly.py")!r})["day_of"]
assert not {{"torch", "pyspark"}} & set(sys.modules)
run_after = datetime.fromisoformat("2026-03-03T02:00Z")
moments = ["2026-03-01T08:00Z", "2026-03-01T00:00Z", "", "2026-03-03T01:59Z"]
for chosen, logical in [*(("", moment) for moment in moments), ("2026-01-05", "")]:
    logical_date = datetime.fromisoformat(logical) if logical else None
    print(day_of(chosen, SimpleNamespace(logical_date=logical_date, run_after=run_after)))
"""


def test_scheduled_typed_dateless_triggered_and_chosen_days_west_of_greenwich(in_airflow):
    project, run = in_airflow
    project.configure(transactions={"timezone": "America/Los_Angeles"})
    assert run(sys.executable, "-c", DAYS).split()[-5:] == ["2026-03-01"] * 4 + ["2026-01-05"]
