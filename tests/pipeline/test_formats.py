"""A model of each format version, and the export that it gave when it was stored, from
the simulator's payments.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from projects import DAY
from ringwatch.workspace import FORMAT_VERSION, write_json


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_it_gives_the_same_scores_and_meets_a_challenger(trained, tmp_path, version):
    project, stored = (
        trained.copy(tmp_path / "project", with_models=False),
        Path(__file__).with_name("formats") / str(version),
    )
    project.configure(
        history="100min", labels={"delay": "1h"}, augment={"use": "never"}, detector={"epochs": 1}
    )
    project.configure(transactions={"shared_ids": False, "links": []})
    for folder in ("models", "registry"):
        shutil.copytree(stored / folder, project.work / folder)
    project.export().parent.mkdir(parents=True)
    shutil.copy(stored / "scores.parquet", project.export())
    assert project.run("monitor") == project.run("models") == project.run("score", "--date", DAY) == 0
    expected, scores = pd.read_parquet(stored / "scores.parquet").set_index("id"), project.scores()
    expected = expected.drop(columns="reasons", errors="ignore")
    pd.testing.assert_frame_equal(scores[expected.columns], expected, atol=1e-6, rtol=0)
    assert (scores.reasons.map(len) > 0).equals(scores.alert)

    if version == 1:  # Later formats need no migration of their own for this.
        assert project.run("train", "--as-of", DAY) == 0
        assert project.decisions()[-1]["comparison"]["champion_ap"] > 0


@pytest.mark.parametrize("command", [("score", "--date", DAY), ("train",), ("models",), ("rollback",)])
def test_a_workspace_of_a_newer_format_is_refused(project, capsys, command):
    write_json(project.work / "workspace.json", {"format_version": FORMAT_VERSION + 1})
    before = sorted(project.work.rglob("*"))
    assert project.run(*command) == 2
    assert "newer ringwatch" in capsys.readouterr().err
    assert sorted(project.work.rglob("*")) == before
