import pytest

from projects import DAY, Project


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
