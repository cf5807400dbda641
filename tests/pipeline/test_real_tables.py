"""examples/payments.yaml, on a small simulation of the tables that it describes."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

from projects import AS_OF, DAY, SMALL, Project
from ringwatch.simulator import Simulation, simulate
from ringwatch.stages.shard_files import ShardFiles

EXAMPLE = Path(__file__).parents[2] / "examples" / "payments.yaml"


@pytest.fixture(scope="module")
def real(shared_spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    simulate(folder / "data", Simulation(days=45, rows_per_day=150, real_tables=True))
    project = Project.of(folder, yaml.safe_load(EXAMPLE.read_text().replace("../demo/", "")))
    project.configure(**SMALL | {"augment": {"use": "never"}}, workspace="work", labels={"delay": "5d"})
    assert project.run("train", "--as-of", DAY) == project.run("score", "--date", DAY) == 0
    return project


def test_the_export_has_late_rows_and_declines_and_no_test_traffic(real):
    payments = real.read("payments").set_index("tx_id")
    day = payments[(payments.created_at.dt.date == AS_OF.date()) & ~payments.is_test].sort_index()
    scores = real.scores().sort_index()
    assert set(day.status) == {"ok", "declined"}
    assert set(day.date) == {DAY, "2026-02-11"}
    assert list(scores.index) == list(day.index)
    assert scores[["reference", "currency"]].equals(day[["reference", "currency"]].rename_axis("id"))
    np.testing.assert_allclose(scores.amount, day.amount * day.fx_rate)


def test_a_decline_is_never_genuine(real):
    predictions = pd.read_parquet(real.models()[0] / "predictions.parquet").set_index("id")
    declined = real.read("payments").set_index("tx_id").status[predictions.index] == "declined"
    assert declined.any()
    assert (predictions.label.isna() == declined).all()


def test_neither_model_nor_score_depends_on_the_future_of_any_table(real, tmp_path):
    def rewrite_from(project, cut):
        payments, events, customers = map(project.read, ("payments", "chargebacks", "customers"))
        later = payments.created_at >= cut
        payments.loc[later, ["fx_rate", "status"]] = np.inf, "declined"
        past = payments[~later].sample(300, random_state=0)
        events = pd.concat(
            [events[events.reported_at < cut], past[["tx_id"]].assign(event="report", reported_at=cut)]
        )
        closed = customers.drop_duplicates("account").assign(
            updated_at=cut, kyc_tier="closed", daily_limit=0.0
        )
        customers = pd.concat([customers[customers.updated_at < cut], closed])
        for name, table in (("payments", payments), ("chargebacks", events), ("customers", customers)):
            project.write(name, table.sample(frac=1, random_state=0), files=3)
        return project

    scoring = rewrite_from(real.copy(tmp_path / "scoring"), AS_OF + timedelta(1))
    assert scoring.run("score", "--date", DAY) == 0
    pd.testing.assert_frame_equal(scoring.scores(), real.scores(), atol=1e-6, rtol=0)
    if not torch.cuda.is_available():
        training = rewrite_from(real.copy(tmp_path / "training", with_models=False), AS_OF)
        assert training.run("train", "--as-of", DAY) == 0
        assert training.models()[0].name == real.models()[0].name


def test_only_the_files_that_a_run_needs_are_read_and_rejects_are_listed(real, tmp_path, capsys, monkeypatch):
    project = real.copy(tmp_path / "project")
    folder = project.folder / "data" / "payments"
    # Out of reach, a file may lack columns. In reach, one has a bad row.
    old, new = (folder / f"date={day}" / "part.parquet" for day in ("2026-01-02", DAY))
    pd.read_parquet(old)[["created_at", "is_test"]].to_parquet(old)
    rows = pd.read_parquet(new).drop(columns="date", errors="ignore")
    rows.head(1).assign(tx_id=-1, fx_rate=np.inf, is_test=False).to_parquet(new.with_name("bad.parquet"))
    assert project.run("score", "--date", DAY) == 0
    assert "1 bad row rejected" in capsys.readouterr().out
    assert pd.read_parquet(project.work / "rejects").file.tolist() == [str(new.with_name("bad.parquet"))]
    pd.testing.assert_frame_equal(project.scores(), real.scores(), atol=1e-6, rtol=0)

    new.with_name("bad.parquet").unlink()
    monkeypatch.delattr("ringwatch.stages.ingest.scan")  # No file is new, so none is scanned again.
    assert project.run("score", "--date", DAY) == 0
    assert not list(project.work.glob("rejects/*"))


def test_accounts_take_attributes_as_of_each_snapshot(real, tmp_path):
    project = real.copy(tmp_path / "project", with_models=False)
    payments, events = project.read("payments").set_index("tx_id"), project.read("chargebacks")
    project.write("chargebacks", events.assign(account=payments.account[events.tx_id].to_numpy()))
    (project.folder / "data" / "devices").mkdir()
    project.write("devices", pd.DataFrame({"device": payments.device.dropna().unique(), "age": 3}))
    customers = {
        "path": "data/customers",
        "key": "account",
        "valid_from": "updated_at",
        "features": ["daily_limit"],
    }
    devices = {"path": "data/devices", "key": "device", "static": True, "features": ["age"]}
    project.configure(task="account", transactions={"keep": []}, attributes=[devices, customers])
    project.configure(labels={"id": "account", "eligible": None})
    assert (
        project.run("stage", "ingest", "--as-of", DAY) == project.run("stage", "graph", "--as-of", DAY) == 0
    )

    nodes = pd.read_parquet(project.output("ingest").folder / "nodes")
    nodes = nodes.assign(
        account=nodes.own.str["id"], updated_at=pd.to_datetime(nodes.time, unit="us", utc=True)
    )
    records = (
        project.read("customers").astype({"updated_at": "datetime64[ns, UTC]"}).sort_values("updated_at")
    )
    joined = pd.merge_asof(nodes.sort_values("time"), records, on="updated_at", by="account")
    np.testing.assert_array_equal(joined.numbers.str[0].astype(float), joined.daily_limit)
    features = project.layout().features
    assert features[0] == "daily_limit of account"
    numbers = ShardFiles(project.output("graph"), "train")[0].numbers
    assert np.nanmax(numbers[:, features.index("age of device")]) == pytest.approx(np.arcsinh(3))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"attributes": [{"path": "data/customers", "key": "account", "features": ["kyc_tier"]}]},
            "static: true",
        ),
        (
            {"attributes": [{"path": "x", "key": "status", "static": True, "features": ["a"]}]},
            "attributes.key",
        ),
        ({"transactions": {"keep": ["score"]}}, "the export has its own 'score'"),
        ({"labels": {"genuine": ["won"]}}, "'reversal'"),
        ({"labels": {"derive": {"tx_id": "concat('x', tx_id)"}}}, "Every id in labels.path"),
    ],
)
def test_faults(real, tmp_path, capsys, changes, words):
    project = real.copy(tmp_path / "project").configure(**changes, max_bad_rows=0)
    assert project.run("train", "--as-of", DAY) == 2
    assert words in capsys.readouterr().err
