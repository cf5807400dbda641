"""A model that release 0.1.0 stored, and the export that it gave then, from the simulator's payments."""

import shutil
from pathlib import Path

import pandas as pd

from projects import DAY

STORED = Path(__file__).with_name("format_1")


def test_it_gives_the_same_scores_and_meets_a_challenger(trained, tmp_path):
    project = trained.copy(tmp_path / "project", with_models=False)
    project.configure(history="100min", labels={"delay": "1h"}, augment={"use": "never"})
    project.configure(transactions={"shared_ids": False, "links": []})
    for folder in ("models", "registry"):
        shutil.copytree(STORED / folder, project.work / folder)
    assert project.run("score", "--date", DAY) == 0
    expected = pd.read_parquet(STORED / "scores.parquet").set_index("id")
    pd.testing.assert_frame_equal(project.scores(), expected, atol=1e-6, rtol=0)

    assert project.run("train", "--as-of", DAY) == 0
    assert project.decisions()[-1]["comparison"]["champion_ap"] > 0
