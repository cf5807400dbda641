"""From a stranger's files to scores: `init`, `check`, the README and the Python API."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import ringwatch
from projects import DAY, Project
from ringwatch.cli import main

README = (Path(__file__).parents[2] / "README.md").read_text()


def test_the_readmes_commands_score_a_spreadsheet(trained, tmp_path, monkeypatch, capsys):
    rows = trained.read("payments").rename(columns={"account": "card", "counterparty": "merchant"})
    fraud = rows.tx_id.isin(trained.read("chargebacks").tx_id)
    rows = rows.assign(is_fraud=fraud.map({True: "Yes", False: "No"}), refunded=fraud * rows.amount)
    (tmp_path / "payments").mkdir()
    rows.to_csv(
        tmp_path / "payments" / "all.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S", index=False
    )
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^\.venv/bin/ringwatch ([^#\n]+)", README, re.MULTILINE)
    assert [command.split()[0] for command in commands] == ["init", "check", "run", "score"]
    for command in commands:
        with pytest.raises(SystemExit, match=r"^0$"):
            main(re.sub(r"\d{4}-\d\d-\d\d", "2026-02-14", command).split())
        if command.startswith("init"):  # Only to be quick.
            with Path("ringwatch.yaml").open("a") as config:
                config.write("augment: {use: never}\ndetector: {epochs: 1}\n")

    proposed = yaml.safe_load(Path("ringwatch.yaml").read_text())
    assert proposed["transactions"] == {
        **{"path": "payments", "id": "tx_id", "time": "created_at", "source": "card", "target": "merchant"},
        **{"shared_ids": False, "amount": "amount", "links": ["device"], "features": ["channel", "category"]},
    }
    shown = capsys.readouterr().out
    assert "'refunded', as it gives the label away" in shown
    assert f"{rows.merchant.value_counts().iloc[0]:,} rows" in shown
    scores = Project(tmp_path).scores("2026-02-14")
    assert (
        scores.amount.to_dict() == rows[rows.created_at >= "2026-02-14"].set_index("tx_id").amount.to_dict()
    )


def test_init_finds_a_table_of_chargebacks_and_overwrites_nothing(trained, tmp_path):
    def init():
        with pytest.raises(SystemExit) as stop:
            main(["init", str(trained.folder / "data"), "-o", str(tmp_path / "a.yaml")])
        return stop.value.code

    assert [init(), init()] == [0, 2]
    config = ringwatch.load_config(tmp_path / "a.yaml")
    assert (config.labels.path.name, config.labels.known_at, config.labels.unlisted) == (
        "chargebacks",
        "reported_at",
        "genuine",
    )
    assert (config.payments.path.name, config.payments.shared_ids) == ("payments", True)


def test_check_names_a_leak_and_counts_duplicates(project, capsys):
    rows = project.read("payments")
    rows["lost"] = rows.tx_id.isin(
        project.read("chargebacks").query("reported_at < '2026-02-14 23:50Z'").tx_id
    )
    project.write("payments", pd.concat([rows, rows.head(2), rows.head(3).assign(tx_id=[-1, -2, -3])]))
    assert project.configure(transactions={"features": ["lost"]}).run("check") == 2
    shown, error = capsys.readouterr()
    assert all(words in shown for words in ("2 exact copies", "3 rows repeat another", "'lost' alone has AP"))
    assert "labels.allow_features" in error


def test_the_api_borrows_a_session_and_leaves_it_as_it_was(spark, trained, project):
    session = spark.newSession()
    session.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    session.conf.set("spark.sql.ansi.enabled", "false")
    before = (
        session.conf.getAll,
        spark.sparkContext.getCheckpointDir(),
        spark.getActiveSession()._jsparkSession,
    )
    scores = ringwatch.score(ringwatch.load_config(project.config), DAY, spark=session)
    assert (
        session.conf.getAll,
        spark.sparkContext.getCheckpointDir(),
        spark.getActiveSession()._jsparkSession,
    ) == before
    np.testing.assert_allclose(scores["score"], trained.scores().score, atol=1e-6)
    assert ringwatch.train(ringwatch.load_config(trained.config), DAY).metrics == trained.metrics()


def test_help_loads_nothing_heavy():
    script = (
        "import sys, ringwatch.cli; "
        "print(*{'pyarrow', 'pydantic', 'numpy', 'torch', 'pyspark'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
