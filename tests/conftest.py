import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from projects import DAY, Project
from ringwatch_jobs.session import size_shuffles, start_spark
from ringwatch_jobs.settings import SparkSettings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["GOMP_SPINCOUNT"] = "3000"  # As the CLI sets it, but before any test imports torch.
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
# On tables this small, the JVM's optimising compiler costs more than it saves.
os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=400m"


@pytest.fixture(scope="session")
def shared_spark(tmp_path_factory):
    """One JVM for the whole suite; stages that run in this process find and use it."""
    session = start_spark(SparkSettings(master="local[2]"), tmp_path_factory.mktemp("spark") / "spark.log")
    size_shuffles(session, rows=0)
    return session


@pytest.fixture
def spark(shared_spark, tmp_path):
    shared_spark.sparkContext.setCheckpointDir(str(tmp_path / "checkpoints"))
    return shared_spark


@pytest.fixture(scope="session")
def trained(shared_spark, tmp_path_factory):
    """Trained with augmentation and scored once. Tests that change anything work on a copy."""
    project = Project.create(tmp_path_factory.mktemp("trained") / "a [b] 100% é")
    assert project.run("train", "--as-of", DAY) == 0
    assert project.run("score", "--date", DAY) == 0
    return project


@pytest.fixture
def project(trained, tmp_path):
    return trained.copy(tmp_path / "project")
