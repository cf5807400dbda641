"""A night that builds on an earlier run gives what it would have given from nothing."""

import shutil
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml

from projects import AS_OF, DAY, SMALL, Project
from ringwatch.simulator import Simulation, simulate
from ringwatch.workspace import Workspace

NEXT, EARLIER = "2026-02-11", "2026-02-06"
EXAMPLE = Path(__file__).parents[2] / "examples" / "payments.yaml"


def blocks(project, stage, table, day):
    return sorted(Workspace(project.work).output(f"score-{day}", stage).folder.glob(f"{table}/*"))


def share_reused(project, stage, table, day=NEXT):
    files = blocks(project, stage, table, day)
    return sum(file.stat().st_nlink > 1 for file in files) / len(files)


def build(project, day):
    assert project.run("stage", "ingest", "--date", day) == project.run("stage", "graph", "--date", day) == 0
    # As text, so that NaN equals NaN.
    return [
        repr(row)
        for file in blocks(project, "graph", "nodes", day)
        for row in pq.read_table(file).to_pylist()
    ]


def from_nothing(project, day):
    shutil.rmtree(project.work / "runs")
    return build(project, day)


@pytest.fixture
def tables(shared_spark, tmp_path):
    """Late files, label events and a changing customer table."""
    simulate(tmp_path / "data", Simulation(days=45, rows_per_day=60, real_tables=True))
    project = Project.of(tmp_path, yaml.safe_load(EXAMPLE.read_text().replace("../demo/", "")))
    return project.configure(**SMALL, workspace="work", labels={"delay": "5d"}, limits={"block_rows": 200})


def rewrite(project, day, change):
    file = project.folder / "data" / "payments" / f"date={day}" / "part.parquet"
    change(pq.ParquetFile(file).read().to_pandas()).to_parquet(file)


def test_each_kind_of_change_to_the_past_is_seen(tables):
    def report_an_old_fraud():
        old = tables.read("payments").query("date == '2026-01-30' and not is_test").head(5)
        events = old[["tx_id"]].assign(event="report", reported_at=AS_OF - timedelta(6))
        events.to_parquet(tables.folder / "data" / "chargebacks" / "late.parquet")

    def correct_the_customers():
        customers = tables.read("customers").drop_duplicates("account")
        late = customers.assign(updated_at=AS_OF - timedelta(4, 1), daily_limit=1.0)
        late.to_parquet(tables.folder / "data" / "customers" / "late.parquet")

    changes = [
        lambda: None,
        report_an_old_fraud,
        correct_the_customers,
        # Older than any node, but within the history of some.
        lambda: rewrite(tables, "2026-01-22", lambda rows: rows.assign(amount=rows.amount + 1)),
        lambda: shutil.rmtree(tables.folder / "data" / "payments" / f"date={EARLIER}"),
    ]
    seen = [build(tables, DAY)]
    for change in changes:
        change()
        warm = build(tables, NEXT)
        if len(seen) == 1:
            assert (
                min(share_reused(tables, "ingest", "transactions"), share_reused(tables, "graph", "nodes"))
                > 0.5
            )
        assert warm == from_nothing(tables, NEXT)
        assert warm != seen[-1]
        seen.append(warm)


def test_days_that_end_within_an_hour_in_either_order(tables):
    tables.configure(transactions={"timezone": "Asia/Kolkata"}, history="200.5h")
    # So that the hour in which a day ends has rows on both sides.
    rewrite(
        tables, DAY, lambda rows: rows.assign(created_at=AS_OF + pd.to_timedelta(rows.index + 18 * 60, "min"))
    )
    first, second = build(tables, DAY), build(tables, NEXT)
    assert share_reused(tables, "graph", "nodes") > 0.5
    assert second == from_nothing(tables, NEXT)
    assert first == build(tables, DAY)


def test_faults_of_earlier_days_are_still_reported(tables, capsys):
    rewrite(tables, "2026-01-25", lambda rows: pd.concat([rows, rows.query("not is_test").head(1)]))
    rewrite(
        tables,
        EARLIER,
        lambda rows: rows.assign(fx_rate=rows.fx_rate.mask(rows.index < 2, float("inf")), is_test=False),
    )
    for day in (DAY, NEXT):
        assert tables.run("stage", "ingest", "--date", day) == 0
        said = capsys.readouterr().out
        assert "2 bad rows rejected" in said
        assert "1 exact copy" in said
    assert share_reused(tables, "ingest", "transactions") > 0

    old = tables.read("payments").query("date == '2026-01-30' and not is_test").tx_id.iloc[0]
    rewrite(
        tables,
        "2026-02-12",
        lambda rows: rows.assign(tx_id=rows.tx_id.mask(rows.index == 30, old), is_test=False),
    )
    assert tables.run("stage", "ingest", "--date", "2026-02-12") == 2
    assert f"on rows that disagree, such as '{old}'" in capsys.readouterr().err


def test_tables_that_were_not_stored_in_blocks_are_passed_over(tables):
    assert tables.run("stage", "ingest", "--date", DAY) == 0
    first, *_ = blocks(tables, "ingest", "transactions", DAY)
    first.rename(first.with_name("part-00000.snappy.parquet"))
    (first.parents[1] / "transactions-basis.parquet").unlink()
    assert tables.run("stage", "ingest", "--date", NEXT) == 0
    assert share_reused(tables, "ingest", "transactions") == 0


def test_a_night_keeps_the_states_that_a_late_label_leaves_alone(project):
    project.configure(limits={"block_rows": 300})
    assert project.run("score", "--date", DAY) == 0
    payments = project.read("payments")
    old = payments[payments.created_at.between(AS_OF - timedelta(7), AS_OF - timedelta(4))].head(100)
    reports = old[["tx_id"]].assign(reported_at=AS_OF - timedelta(3))
    reports.to_parquet(project.folder / "data" / "chargebacks" / "late.parquet")
    assert project.run("score", "--date", NEXT) == 0
    assert 0 < share_reused(project, "score", "*-trees") < 1
    warm = project.scores(NEXT), project.rings(NEXT)

    shutil.rmtree(project.work / "runs")
    assert project.run("score", "--date", NEXT) == 0
    for ours, theirs in zip(warm, (project.scores(NEXT), project.rings(NEXT)), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-9, rtol=0)
