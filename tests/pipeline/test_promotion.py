import json

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

from projects import DAY
from ringwatch import registry
from ringwatch.workspace import Workspace

LATER = "2026-02-12"


def test_the_champion_has_the_greatest_as_of_that_is_not_in_the_future(tmp_path):
    workspace = Workspace(tmp_path)
    for version, as_of, promoted in [("b", 20, True), ("a", 10, True), ("c", 30, False), ("a2", 10, True)]:
        registry.record_decision(workspace, {"version": version, "as_of": as_of, "promoted": promoted})
    assert [registry.champion(workspace, at) for at in (9, 10, 19, 20, 99)] == [None, "a2", "a2", "b", "b"]


def test_a_day_keeps_its_first_model_and_never_takes_one_from_its_future(project):
    assert project.run("score", "--date", LATER) == 0
    # Trained from several shards and a sample of the genuine rows, and with both graphs compared.
    project.configure(
        augment={"use": "auto"}, limits={"shard_rows": 6000, "training_rows": 2500}, detector={"epochs": 10}
    )
    assert project.run("train", "--as-of", LATER) == 0
    old, new = project.models()
    decision, metrics = project.decisions()[-1], json.loads((new / "metrics.json").read_text())
    assert (decision["champion"], decision["promoted"]) == (old.name, True)
    assert decision["comparison"]["challenger_ap"] == pytest.approx(metrics["test"]["average_precision"])
    fits = {name: fit["validation_ap"] for name, fit in metrics["fits"].items()}
    kept = "edited" if metrics["augmentation"]["kept"] else "unedited"
    assert fits["edited"] != fits["unedited"]
    stored = metrics["comparison"]["validation"]["detector"]["average_precision"]
    assert stored == pytest.approx(fits[kept])

    def versions(*options):
        assert project.run("score", "--date", "2026-02-11", "--to", "2026-02-13", *options) == 0
        return [project.scores(f"2026-02-{day}").model_version.iloc[0] for day in (11, 12, 13)]

    project.configure(limits={"shard_rows": 10**6})
    assert versions() == [old.name, old.name, new.name]
    assert versions("--use-champion") == [old.name, new.name, new.name]


def test_a_clearly_worse_challenger_is_stored_and_not_promoted(project):
    project.configure(augment={"use": "never"}, detector={"epochs": 1, "stack": "never"})
    for stage in ("ingest", "graph", "walks", "statistics", "train"):
        assert project.run("stage", stage, "--as-of", DAY) == 0
    (weights,) = project.work.glob("runs/train-*/train/*/weights.safetensors")
    save_file({name: np.zeros_like(values) for name, values in load_file(weights).items()}, weights)
    Workspace(project.work).commit(project.output("train"))  # Or the stage would be run again as damaged.
    assert project.run("train", "--as-of", DAY) == 0
    first, second = project.decisions()
    assert not second["promoted"]
    assert second["comparison"]["gain_interval"][1] < 0
    assert len(project.models()) == 2
    assert project.run("score", "--date", DAY) == 0
    assert set(project.scores().model_version) == {first["version"]}


def test_run_trains_as_of_the_last_day_and_scores_it(trained, tmp_path):
    project = trained.copy(tmp_path / "project", with_models=False)
    project.configure(augment={"use": "never"}, detector={"preset": "paper"}, split={"test": "0d"})
    assert project.configure(transactions={"timezone": "America/New_York"}).run("run") == 0
    (model,) = project.models()
    assert json.loads((model / "model.json").read_text())["as_of"] == "2026-02-14T05:00:00+00:00"
    assert json.loads((model / "metrics.json").read_text())["reported_on"] == "validation"
    assert (
        len(project.scores("2026-02-14")) == (project.read("payments").created_at >= "2026-02-14 05:00").sum()
    )


def test_a_person_promotes_shadows_and_rolls_back(trained, tmp_path, capsys):
    project = trained.copy(tmp_path / "project")
    project.configure(promotion="manual", augment={"use": "never"}, detector={"epochs": 2, "stack": "trees"})
    assert project.run("train", "--as-of", LATER) == project.run("score", "--date", LATER) == 0
    old, new = (model.name for model in project.models())
    assert project.decisions()[-1]["status"] == "waiting"
    assert "Waiting for a person" in (project.models()[1] / "report.html").read_text()

    real = project.export(LATER).read_bytes()
    assert project.run("score", "--date", LATER, "--model", new) == 0
    shadow = pd.read_parquet(project.work / "shadow" / f"model={new}" / f"date={LATER}" / "scores.parquet")
    assert set(shadow.model_version) == {new}
    assert project.export(LATER).read_bytes() == real
    assert project.run("score", "--date", DAY, "--model", new) == 2
    assert "has seen the future" in capsys.readouterr().err

    def statuses(*command):
        assert project.run(*command) == 0
        capsys.readouterr()
        assert project.run("models") == 0
        return [line.split()[:2] for line in capsys.readouterr().out.splitlines()[2:]]

    assert statuses("promote") == [[old, "promoted"], [new, "champion"]]
    assert statuses("rollback") == [[old, "champion"], [new, "withdrawn"]]
    project.configure(promotion="auto")
    assert statuses("train", "--as-of", LATER) == [[old, "champion"], [new, "withdrawn"]]
    assert project.run("rollback") == project.run("promote", "nonesuch") == 2


def test_a_model_of_labels_on_the_wrong_rows_waits_though_the_champion_does_no_better(project):
    payments, chargebacks = project.read("payments").sort_values("created_at"), project.read("chargebacks")
    earlier = pd.Series(np.roll(payments.tx_id, 37), payments.tx_id)
    project.write("chargebacks", chargebacks.assign(tx_id=chargebacks.tx_id.map(earlier))[5:])
    project.configure(augment={"use": "never"}, detector={"epochs": 1, "stack": "trees"}, max_bad_rows=40)
    assert project.run("train", "--as-of", LATER) == 0
    first, second = project.decisions()
    assert second["comparison"]["gain_interval"][1] > 0
    assert second["status"] == "waiting"
    assert f"far below model {first['version']}" in second["reason"]
