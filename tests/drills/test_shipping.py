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
from ringwatch_jobs.storage import S3_VARIABLES

pytestmark = pytest.mark.drill
ROOT = Path(__file__).parents[2]
COMPOSE = ("docker-compose", "-f", ROOT / "docker/compose.yaml", "--profile=gpu", "config", "--format=json")
REQUIRED = {"RINGWATCH_DATA": "/data", "POSTGRES_PASSWORD": "a", "AIRFLOW_JWT_SECRET": "b"}
needs_compose = pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")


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


def compose_services(environment):
    return json.loads(run(*COMPOSE, env=os.environ | REQUIRED | environment))["services"]


@needs_compose
def test_the_compose_file_has_no_password_of_its_own_and_only_loopback_ports():
    for name in REQUIRED:
        unset = os.environ | REQUIRED | {name: ""}
        assert name in subprocess.run(COMPOSE, env=unset, capture_output=True, text=True).stderr
    services = compose_services({})
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert {"postgres", "scheduler", "spark-master", "spark-worker", "gpu-worker"} <= set(services)


@needs_compose
def test_the_image_is_built_once_and_every_container_of_it_can_reach_s3():
    access = {name: name.lower() for name in S3_VARIABLES}
    services = compose_services(access)
    assert "-h" in services.pop("postgres")["healthcheck"]["test"]
    assert [name for name, service in services.items() if "build" in service] == ["setup"]
    for service in services.values():
        assert (service["image"], service["pull_policy"]) == ("ringwatch", "never")
        assert access.items() <= service["environment"].items()
