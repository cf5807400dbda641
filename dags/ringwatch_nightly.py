"""Each night: wait for the day's input, retrain if it is time, then score, find rings and monitor.

Set RINGWATCH_CONFIG to the configuration file, put `ringwatch` and `spark-submit` on the workers' PATH, and
make the pool `ringwatch_gpu` with two slots.
"""

import json
import os
import re
import shlex
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.bash import BashSensor
from airflow.sdk import DAG, Asset, BaseOperator, CronDataIntervalTimetable, Param, TaskGroup, chain, task
from airflow.sdk.exceptions import AirflowFailException
from airflow.sdk.log import mask_secret

from ringwatch.cli import NOT_YET
from ringwatch.config import load_config
from ringwatch.health.alarms import of_night
from ringwatch.schedule import why_retrain
from ringwatch.stages import stages_of
from ringwatch.workspace import Workspace
from ringwatch_jobs.spark_conf import launch_conf

CONFIG_FILE = Path(os.environ["RINGWATCH_CONFIG"]).resolve()
CONFIG = load_config(CONFIG_FILE)
ZONE, NIGHTLY = CONFIG.zone, CONFIG.nightly
SUBMIT = Path(__file__).resolve().parents[1] / "jobs" / "submit.py"
DAY = "{{ day_of(params.day, dag_run) }}"
SCORES = Asset(name="ringwatch_scores")
ON_GPU: dict[str, Any] = {"pool": "ringwatch_gpu", "queue": "ringwatch_gpu"}
POLLING: dict[str, Any] = {"mode": "reschedule", "poke_interval": timedelta(microseconds=NIGHTLY.poll)}
FINISHED = ("success", "skipped", "failed", "upstream_failed")
CREDENTIAL = re.compile(r"secret|passw|token|credential|[._](sas|key|pwd)\b|(access|api|private)_?key", re.I)

# Without a connection the operator would submit to YARN, whatever the configuration says.
os.environ["AIRFLOW_CONN_RINGWATCH_SPARK"] = json.dumps({"conn_type": "spark", "host": CONFIG.spark.master})

# The operator logs its command line. Each job takes the credentials from the configuration file instead.
SUBMITTED_CONF = {
    key: value for key, value in launch_conf(CONFIG.spark_settings).items() if not CREDENTIAL.search(key)
}
for value in SUBMITTED_CONF.values():
    for password in re.findall(r"://[^/@:]*:([^/@]+)@", str(value)):
        mask_secret(password)


def day_of(chosen: str | None, dag_run: Any) -> date:
    """The `day` parameter, else the run's logical date, else the day before the run."""
    if chosen:
        return date.fromisoformat(chosen)
    if (logical := dag_run.logical_date) is None:
        return dag_run.run_after.astimezone(ZoneInfo(ZONE)).date() - timedelta(days=1)
    # Airflow reads a date typed without a zone as midnight UTC, which west of Greenwich is the day before.
    if (typed := logical.astimezone(UTC)).time() == time():
        return typed.date()
    # The Trigger button fills in the present moment, whose day has not ended.
    local = logical.astimezone(ZoneInfo(ZONE))
    is_present = abs(dag_run.run_after - logical) < timedelta(hours=1) and local.time() != time()
    return local.date() - timedelta(days=1) if is_present else local.date()


def run_stage(name: str, engine: str, *options: str) -> BaseOperator:
    """The last option takes the day."""
    if engine == "spark" or (name == "score" and CONFIG.spark.score_on_executors):
        return SparkSubmitOperator(
            task_id=name,
            name=f"ringwatch-{name}",
            conn_id="ringwatch_spark",
            application=str(SUBMIT),
            application_args=[name, "-c", str(CONFIG_FILE), *options, DAY],
            conf=SUBMITTED_CONF,
        )
    # Values go through the environment, so the shell never reads them as commands.
    return BashOperator(
        task_id=name,
        bash_command=f'exec ringwatch stage {name} -c "$RINGWATCH_CONFIG" {" ".join(options)} "$DAY"',
        env={"RINGWATCH_CONFIG": str(CONFIG_FILE), "DAY": DAY},
        append_env=True,
        **ON_GPU if engine == "torch" else {},
    )


def chain_stages(group: str, kind: str, *options: str) -> dict[str, BaseOperator]:
    stages = stages_of(CONFIG, kind).values()
    with TaskGroup(group):
        tasks = {stage.name: run_stage(stage.name, stage.engine, *options) for stage in stages}
    # The stages of a run take turns at its lock, and one that waited for it would hold a slot meanwhile.
    chain(*tasks.values())
    return tasks


@task.short_circuit(ignore_downstream_trigger_rules=False)
def decide_to_train(day: str) -> str | None:
    return why_retrain(CONFIG, date.fromisoformat(day))


@task.sensor(timeout=NIGHTLY.wait_for_training / 1e6, retries=0, **POLLING)
def wait_for_training(ti: Any = None) -> bool:
    states = ti.get_task_states(ti.dag_id, task_ids=["training.promote"], run_ids=[ti.run_id])
    return states[ti.run_id]["training.promote"] in FINISHED


@task(outlets=[SCORES])
def announce_scores(day: str, outlet_events: Any = None) -> None:
    outlet_events[SCORES].extra = {
        "day": day,
        "path": str(Workspace(CONFIG.workspace).scores(date.fromisoformat(day))),
        "alarms": open_alarms(day),
    }


@task
def check_input(day: str) -> None:
    if alarms := open_alarms(day):
        raise AirflowFailException(
            f"The scores are published, but the input looks broken. {' '.join(alarms)}"
        )


def open_alarms(day: str) -> list[str]:
    return [alarm.text for alarm in of_night(Workspace(CONFIG.workspace), date.fromisoformat(day))]


with DAG(
    "ringwatch_nightly",
    doc_md=__doc__,
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone=ZONE),
    # A run dated before start_date would succeed without doing anything.
    start_date=datetime(1970, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=2,
    default_args={
        "retries": NIGHTLY.retries,
        "retry_delay": timedelta(microseconds=NIGHTLY.poll),
        "execution_timeout": timedelta(microseconds=NIGHTLY.stage_timeout),
    },
    params={"day": Param(None, type=["null", "string"], format="date", description="The day to score.")},
    user_defined_macros={"day_of": day_of},
):
    empty = ["--allow-empty"] * NIGHTLY.allow_empty
    arrived = BashSensor(
        task_id="wait_for_input",
        # The sensor's `env` would replace the whole environment, and a date is safe in a command.
        bash_command=f"ringwatch ready -c {shlex.quote(str(CONFIG_FILE))} --date {DAY}",
        retry_exit_code=NOT_YET,
        timeout=NIGHTLY.wait / 1e6,
        **POLLING,
    )
    training = chain_stages("training", "train", "--as-of")
    scoring = chain_stages("scoring", "score", *empty, "--hold", "--date")
    waited = wait_for_training()

    arrived >> decide_to_train(DAY) >> training["ingest"]
    arrived >> scoring["ingest"]
    (
        scoring["graph"]
        >> waited
        >> EmptyOperator(task_id="take_champion", trigger_rule="all_done")
        >> scoring["score"]
    )
    scoring["page"] >> [
        announce_scores(DAY),
        check_input(DAY),
        run_stage("monitor", "spark", *empty, "--date"),
    ]
    # A run is red if one of its last tasks is, so a training that was late needs one of its own.
    waited >> EmptyOperator(task_id="check_training_was_on_time")
