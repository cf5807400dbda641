"""What is installed outside the checkout, and the compose file."""

import json
import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from projects import DAY

pytestmark = pytest.mark.drill
ROOT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def test_a_wheel_has_the_command_the_spark_job_and_the_dag(project, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", prefix := tmp_path / "venv")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python := prefix / "bin" / "python",
        "install",
        "--no-deps",
        *tmp_path.glob("*.whl"),
    )
    # The dependencies are borrowed. A path in a .pth file does not bring that folder's own .pth files along.
    (next(prefix.glob("lib/*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])
    environment = os.environ | {
        "PYSPARK_PYTHON": str(python),
        "PYTHONPATH": "",
        "RINGWATCH_CONFIG": str(project.config),
    }
    outside, shared = (
        {"cwd": tmp_path, "env": environment | {"AIRFLOW_HOME": str(tmp_path / "airflow")}},
        prefix / "share" / "ringwatch",
    )

    run(
        "spark-submit",
        shared / "jobs" / "submit.py",
        "ingest",
        "-c",
        project.config,
        "--date",
        DAY,
        **outside,
    )
    assert "up to date" in run(
        prefix / "bin" / "ringwatch", "score", "-c", project.config, "--date", DAY, **outside
    )
    script = (
        f"import runpy, ringwatch; print(runpy.run_path('{shared}/dags/ringwatch_nightly.py')['SUBMIT'], "
        "ringwatch.__file__)"
    )
    assert all(
        Path(path).is_file() and path.startswith(str(prefix))
        for path in run(python, "-c", script, **outside).split()[-2:]
    )


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_the_compose_file_has_no_password_of_its_own_and_only_loopback_ports():
    command = (
        "docker-compose",
        "-f",
        ROOT / "docker" / "compose.yaml",
        "--profile",
        "gpu",
        "config",
        "--format",
        "json",
    )
    given = {"RINGWATCH_DATA": "/data", "POSTGRES_PASSWORD": "a", "AIRFLOW_JWT_SECRET": "b"}
    for name in given:
        assert (
            name
            in subprocess.run(
                command, env=os.environ | given | {name: ""}, capture_output=True, text=True
            ).stderr
        )
    services = json.loads(run(*command, env=os.environ | given))["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }
    assert {"postgres", "scheduler", "spark-master", "spark-worker", "gpu-worker"} <= set(services)
