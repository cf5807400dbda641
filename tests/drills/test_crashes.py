"""Whatever stops a run, what was published stays whole and a plain repeat gives the same result."""

import json
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest

from projects import AS_OF, DAY
from servers import finishes, kill, wait_for

pytestmark = pytest.mark.drill

# For each stage: how often it is killed, and about how many seconds it works.
TRAINING = {
    "ingest": (3, 12),
    "graph": (3, 10),
    "walks": (2, 8),
    "augment": (3, 8),
    "rebuild": (2, 10),
    "statistics": (2, 10),
    "train": (6, 12),
    "evaluate": (6, 7),
    "promote": (6, 6),
}
SCORING = {"ingest": (2, 12), "graph": (2, 10), "score": (6, 6), "rings": (3, 10), "page": (4, 0.1)}


def assert_whole(project):
    for folder in ("scores", "superseded", "rings", "nights", "registry", "models"):
        for file in (project.work / folder).rglob("[!.]*.*"):
            if file.suffix == ".parquet":
                pd.read_parquet(file)
            elif file.suffix == ".json":
                json.loads(file.read_text())
            elif file.suffix == ".html":
                assert file.read_text().endswith("</html>")
    assert all((model / "model.json").exists() for model in project.models())
    assert {decision["version"] for decision in project.decisions()} <= {
        model.name for model in project.models()
    }
    assert {file.name for file in project.work.glob("scores/*/*")} <= {"scores.parquet"}


def assert_same_result(project, trained):
    assert [model.name for model in project.models()] == [model.name for model in trained.models()]
    pd.testing.assert_frame_equal(project.scores(), trained.scores())
    pd.testing.assert_frame_equal(project.rings(), trained.rings())


def export_with_a_row_missing(project):
    payments = project.read("payments")
    project.write("payments", payments.drop(payments.index[payments.created_at.dt.date == AS_OF.date()][-1]))
    assert project.run("score", "--date", DAY) == 0
    project.write("payments", payments)
    return project.export().read_bytes()


def test_fifty_kills(trained, tmp_path):
    project, random = trained.copy(tmp_path / "project", with_models=False), np.random.default_rng(0)

    def kill_each(stages, kind, *dates):
        for stage, (kills, seconds) in stages.items():
            while kills:
                for manifest in project.work.glob(f"runs/{kind}-*/{stage}.json"):
                    manifest.unlink()
                pattern = f"runs/{kind}-*/{stage}/*"
                before, process = (
                    set(project.work.glob(pattern)),
                    project.start("stage", stage, *dates, start_new_session=True),
                )
                wait_for(lambda: set(project.work.glob(pattern)) - before, pause=0.005)  # noqa: B023
                time.sleep(random.uniform(0, seconds))
                if process.poll() is None:
                    kills -= 1
                else:
                    seconds *= 0.7
                kill(process)
                assert_whole(project)
            assert project.run("stage", stage, *dates) == 0

    assert sum(kills for kills, _ in [*TRAINING.values(), *SCORING.values()]) == 50
    kill_each(TRAINING, "train", "--as-of", DAY)
    first = export_with_a_row_missing(project)
    kill_each(SCORING, "score", "--date", DAY)
    assert_same_result(project, trained)
    assert min(project.work.glob("superseded/*/*")).read_bytes() == first


def test_two_runs_for_one_day_take_turns(trained, project):
    outputs = [finishes(process) for process in [project.start("score", "--date", DAY) for _ in range(2)]]
    assert sorted(output.count("up to date") for output in outputs) == [0, 5]
    assert_same_result(project, trained)


def test_ctrl_c_is_one_line(project):
    process = project.start("score", "--date", DAY)
    wait_for(lambda: list(project.work.glob("runs/score-*/ingest/*/transactions")))
    process.send_signal(signal.SIGINT)
    first, *_, last = lines = process.communicate()[0].splitlines()
    assert (process.returncode, first, last[:12]) == (130, f"Scoring {DAY}", "Interrupted.")
    assert len(lines) <= 4
    assert not project.export().exists()


def test_a_full_disk(trained, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        project = trained.copy(disk / "project")
        export_with_a_row_missing(project)
        for stage in ("ingest", "graph", "score", "rings", "page"):
            before = project.published()
            subprocess.run(["dd", "if=/dev/zero", f"of={disk / 'filler'}", "bs=4k"], capture_output=True)
            process = project.start("stage", stage, "--date", DAY)
            assert "a disk is full" in process.communicate()[0]
            assert project.published() == before
            assert_whole(project)
            (disk / "filler").unlink()
            assert project.run("stage", stage, "--date", DAY) == 0
        assert_same_result(project, trained)
    finally:
        subprocess.run(["umount", "--lazy", disk])
