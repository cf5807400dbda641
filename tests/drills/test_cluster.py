"""A real standalone master with two workers."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

import ringwatch_jobs
from projects import DAY
from servers import finishes, free_port, is_listening, kill, serving, wait_for

pytestmark = pytest.mark.drill


@pytest.fixture
def cluster(tmp_path):
    port, log = free_port(), tmp_path / "cluster.log"
    environment = os.environ | {
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": sys.executable,
    }
    with ExitStack() as stack:

        def start(role, *options):
            command = [
                "spark-class",
                f"org.apache.spark.deploy.{role}",
                "--host",
                "127.0.0.1",
                "--webui-port",
                free_port(),
            ]
            return stack.enter_context(serving([*command, *options], log, env=environment))

        start("master.Master", "--port", port)
        wait_for(lambda: is_listening(port))
        master = f"spark://127.0.0.1:{port}"
        workers = [
            start("worker.Worker", "-c", 1, "-m", "1g", "-d", tmp_path / name, master) for name in "ab"
        ]
        yield (
            {"master": master, "conf": {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": False}},
            workers,
        )


def test_it_gives_what_local_mode_gives_even_when_a_worker_dies(trained, cluster, tmp_path):
    def compiled():
        return {file: file.stat().st_mtime_ns for file in Path(ringwatch_jobs.__file__).parent.rglob("*.nbc")}

    (spark, workers), kernels = cluster, compiled()
    project = trained.copy(tmp_path / "project", with_models=False).configure(
        spark=spark, limits={"block_rows": 500}
    )
    training = project.start("train", "--as-of", DAY)
    wait_for(lambda: list(project.work.glob("runs/train-*/rebuild/*/edits")), 900)
    assert all(list((tmp_path / name).glob("app-*")) for name in "ab")
    kill(workers[0])
    finishes(training)
    assert project.models()[0].name == trained.models()[0].name

    project.configure(spark={"score_on_executors": True}, limits={"partition_edges": 1000})
    finishes(project.start("score", "--date", DAY, "--to", "2026-02-13"))
    assert len(list(project.work.glob("runs/score-*/graph/*/nodes/*"))) > 1
    pd.testing.assert_frame_equal(project.scores(), trained.scores(), atol=1e-9)
    pd.testing.assert_frame_equal(project.rings(), trained.rings(), atol=1e-9)

    finishes(project.start("stage", "walks", "--as-of", DAY))
    for stage, table, order in (("ingest", "transactions", ["row"]), ("walks", "walks", ["walk", "step"])):
        found = (
            pd.read_parquet(each.output(stage).folder / table)
            .drop(columns="left", errors="ignore")  # Whether a step left its partition.
            .sort_values(order, ignore_index=True)
            for each in (project, trained)
        )
        pd.testing.assert_frame_equal(*found)
    assert compiled() == kernels
