"""What is published is what was reported, whatever has happened to the files since."""

import os
import shutil
from datetime import timedelta

import pandas as pd

from projects import AS_OF, DAY
from ringwatch.stages import rings, shard_scores
from ringwatch.workspace import CheckpointFile

SCORE, NEXT = ("score", "--date", DAY), "2026-02-11"


def files_of_the_day(project):
    return {
        file.name: file.read_bytes()
        for file in project.work.glob(f"[snr]*/date={DAY}/*")
        if file.stem.isalpha()
    }


def zero_the_middle(file):
    """Its size and its time stay as they were."""
    content, stat = bytearray(file.read_bytes()), file.stat()
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    file.write_bytes(content)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def test_damaged_and_replaced_files_are_named_and_published_again(project, capsys):
    assert project.run(*SCORE) == 0
    published = files_of_the_day(project)
    assert sorted(published) == ["night.json", "report.html", "rings.parquet", "scores.parquet"]
    for name in published:
        (file,) = project.work.glob(f"*/date={DAY}/{name}")
        file.write_bytes(published[name][:100])
        assert project.run("explain", "--date", DAY, "--id", "1") == 2
        assert str(file) in capsys.readouterr().err
        assert project.run(*SCORE) == 0
        assert files_of_the_day(project) == published
    assert not (project.work / "superseded").exists()

    zero_the_middle(project.export())
    assert project.run("monitor") == 0
    assert f"{project.export()} is missing or damaged" in capsys.readouterr().out
    assert project.run(*SCORE) == 0
    assert files_of_the_day(project) == published


def test_a_day_that_another_run_has_replaced_is_not_up_to_date(project):
    payments = project.read("payments")
    assert project.run(*SCORE) == 0
    published = files_of_the_day(project)
    (late := project.folder / "data" / "payments" / "late.parquet").touch()
    payments.tail(1).assign(tx_id=-1, created_at=AS_OF).to_parquet(late)
    assert project.run(*SCORE, "--to", NEXT) == 0
    assert -1 in project.scores().index
    late.unlink()
    assert project.run(*SCORE) == 0
    assert files_of_the_day(project) == published


def test_scores_rings_and_page_change_together(project, monkeypatch):
    def interrupted(job):
        raise KeyboardInterrupt

    assert project.run(*SCORE) == 0
    published, payments = files_of_the_day(project), project.read("payments")
    project.write("payments", payments.assign(amount=payments.amount + 1))
    with monkeypatch.context() as patch:
        patch.setattr(rings, "rings", interrupted)
        assert project.run(*SCORE) == 130
    assert project.run("stage", "score", "--date", DAY, "--hold") == 0
    assert files_of_the_day(project) == published

    assert project.run("stage", "score", "--date", DAY) == 0
    assert sorted(files_of_the_day(project)) == ["night.json", "scores.parquet"]
    assert project.run("stage", "rings", "--date", DAY) == project.run("stage", "page", "--date", DAY) == 0
    now = files_of_the_day(project)
    assert all(now[name] != published[name] for name in published)


def test_damaged_tables_and_manifests_are_made_again(project):
    def block(stage, table):
        return max(project.work.glob(f"runs/score-{DAY}/{stage}/*/{table}/*"))

    assert project.run("score", "--date", NEXT) == 0
    expected = project.scores(NEXT)
    shutil.rmtree(project.work / "runs")
    assert project.run(*SCORE) == 0
    published = files_of_the_day(project)
    block("graph", "nodes").unlink()
    (project.work / "runs" / "file-times.json").write_text("{")
    (project.work / "runs" / f"score-{DAY}" / "score.json").write_text("{")
    assert project.run("stage", "score", "--date", DAY) == 2
    assert project.run(*SCORE) == 0
    assert files_of_the_day(project) == published

    zero_the_middle(block("ingest", "transactions"))
    os.truncate(block("score", "*-trees"), 100)
    (project.work / "runs" / f"score-{DAY}" / "graph.json").write_text("")
    assert project.run("score", "--date", NEXT) == 0
    pd.testing.assert_frame_equal(project.scores(NEXT), expected, atol=1e-9, rtol=0)


def test_a_damaged_checkpoint_is_no_checkpoint(tmp_path):
    checkpoint = CheckpointFile(tmp_path / "detector")
    checkpoint.save(b"weights" * 100)
    assert checkpoint.load() == b"weights" * 100
    zero_the_middle(checkpoint.path)
    assert checkpoint.load() is None


def test_files_from_after_the_as_of_fit_nothing_again(project, capsys):
    def build():
        assert (
            project.run("stage", "ingest", "--as-of", DAY)
            == project.run("stage", "graph", "--as-of", DAY)
            == 0
        )
        return capsys.readouterr().out.count("up to date")

    reports = project.read("payments").head(3)[["tx_id"]]
    build()
    for days, skipped in ((1, 1), (-1, 0)):
        late = reports.assign(reported_at=AS_OF + timedelta(days))
        late.to_parquet(project.folder / "data" / "chargebacks" / "late.parquet")
        assert build() == skipped


def test_only_the_top_of_a_burst_has_reasons_and_explain_has_the_rest(trained, project, monkeypatch, capsys):
    monkeypatch.setattr(shard_scores, "BURST_ALERTS", 2)
    monkeypatch.setattr(shard_scores, "EXPLAINED_IN_A_BURST", 2)
    assert project.run(*SCORE) == 0
    alerts = project.scores().query("alert").sort_values("score", ascending=False)
    expected = trained.scores().reasons[alerts.index].map(list)
    assert len(alerts) > 2
    assert list(alerts.reasons.map(list)) == [*expected[:2], *[[]] * (len(alerts) - 2)]
    capsys.readouterr()
    assert project.run("explain", "--date", DAY, "--id", str(alerts.index[-1])) == 0
    assert expected.iloc[-1][0]["text"] in capsys.readouterr().out


def test_a_damaged_decision_is_named(project, capsys):
    (decision,) = project.work.glob("registry/*")
    decision.write_text("{")
    assert project.run(*SCORE) == 2
    assert f"{decision} is damaged" in capsys.readouterr().err
