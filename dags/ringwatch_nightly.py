"""Each night: train as of the day's start, promote or not, and score the day.

Set RINGWATCH_CONFIG to the configuration file, and put `ringwatch` and `spark-submit` on the workers' PATH.
"""

import json
import os
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, BaseOperator, CronDataIntervalTimetable, Param, TaskGroup

from ringwatch.config import load_config
from ringwatch.stages import Stage, stages_of
from ringwatch_jobs.spark_conf import launch_conf

CONFIG_FILE = Path(os.environ["RINGWATCH_CONFIG"]).resolve()
CONFIG = load_config(CONFIG_FILE)
ZONE = CONFIG.zone
SUBMIT = Path(__file__).resolve().parents[1] / "jobs" / "submit.py"
DAY = "{{ day_of(params.day, dag_run) }}"

# Without a connection the operator would submit to YARN, whatever the configuration says.
os.environ["AIRFLOW_CONN_RINGWATCH_SPARK"] = json.dumps({"conn_type": "spark", "host": CONFIG.spark.master})


def day_of(chosen: str | None, dag_run: Any) -> date | str:
    """The `day` parameter, else the run's logical date, else the day before the run."""
    if chosen:
        return chosen
    if (logical := dag_run.logical_date) is None:
        return dag_run.run_after.astimezone(ZoneInfo(ZONE)).date() - timedelta(days=1)
    # Airflow reads a date typed without a zone as midnight UTC, which west of Greenwich is the day before.
    typed = logical.astimezone(UTC)
    return typed.date() if typed.time() == time() else logical.astimezone(ZoneInfo(ZONE)).date()


def run_stage(stage: Stage, date_option: str) -> BaseOperator:
    if stage.engine == "spark":
        return SparkSubmitOperator(
            task_id=stage.name,
            name=f"ringwatch-{stage.name}",
            conn_id="ringwatch_spark",
            application=str(SUBMIT),
            application_args=[stage.name, "-c", str(CONFIG_FILE), date_option, DAY],
            conf=launch_conf(CONFIG.spark),
        )
    # Values go through the environment, so the shell never reads them as commands.
    return BashOperator(
        task_id=stage.name,
        bash_command=f'ringwatch stage {stage.name} -c "$RINGWATCH_CONFIG" {date_option} "$DAY"',
        env={"RINGWATCH_CONFIG": str(CONFIG_FILE), "DAY": DAY},
        append_env=True,
    )


def chain_stages(name: str, scoring: bool) -> dict[str, BaseOperator]:
    stages = stages_of(CONFIG, scoring).values()
    with TaskGroup(name):
        tasks = {stage.name: run_stage(stage, "--date" if scoring else "--as-of") for stage in stages}
    for stage in stages:
        tasks[stage.name].set_upstream([tasks[need] for need in stage.needs if need in tasks])
    return tasks


with DAG(
    "ringwatch_nightly",
    doc_md=__doc__,
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone=ZONE),
    # A run dated before start_date would succeed without doing anything.
    start_date=datetime(1970, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=1,
    params={"day": Param(None, type=["null", "string"], format="date", description="The day to score.")},
    user_defined_macros={"day_of": day_of},
):
    training = chain_stages("training", scoring=False)
    scoring = chain_stages("scoring", scoring=True)
    training["promote"] >> scoring["ingest"]
