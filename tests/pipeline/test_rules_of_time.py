"""A score, and a model, depend on nothing from their future and on no accident of storage."""

import shutil
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import torch

from projects import AS_OF, DAY
from ringwatch.cli import INPUT_ALARM

ON_CPU = pytest.mark.skipif(torch.cuda.is_available(), reason="the same model is promised on a CPU only")


def rewrite_future(project, cut, random):
    """Change every payment and label from `cut` on, then shuffle the rows over a random number of files."""
    payments, chargebacks = project.read("payments"), project.read("chargebacks")
    past = payments[payments.created_at < cut]
    future = payments[payments.created_at >= cut].sample(frac=0.7, random_state=random)
    invented = past.sample(len(future), replace=True, random_state=random).assign(
        tx_id=-1 - np.arange(len(future)),
        amount=random.lognormal(8, 3, len(future)),
        created_at=[cut, *future.created_at[1:]],
    )
    payments = pd.concat([past, future.assign(amount=future.amount * 7), invented])
    accused = payments.sample(frac=0.3, random_state=random)
    waits = pd.to_timedelta(random.integers(3, size=len(accused)), "h")
    reports = pd.DataFrame(
        {"tx_id": accused.tx_id, "reported_at": accused.created_at.clip(lower=cut) + waits.to_numpy()}
    )
    chargebacks = pd.concat([chargebacks[chargebacks.reported_at < cut], reports])
    for name, table in (("payments", payments), ("chargebacks", chargebacks)):
        project.write(name, table.sample(frac=1, random_state=random), files=int(random.integers(1, 8)))


def assert_same_scores(found, expected):
    assert len(expected)
    np.testing.assert_allclose(found.score[expected.index], expected.score, atol=1e-6, rtol=0)


@pytest.mark.parametrize("seed", range(4))
def test_a_score_does_not_depend_on_later_rows_or_labels_or_on_row_order(trained, project, seed):
    random, expected = np.random.default_rng(seed), trained.scores()
    # Cut at a row's own time: it must not see the invented row, or the reports, that tie with it.
    cut = expected.time.iloc[random.integers(20, len(expected) - 20)]
    kept = project.read("payments").query("created_at == @cut")
    rewrite_future(project, cut, random)
    payments = project.read("payments")
    project.write("payments", pd.concat([kept, payments[~payments.tx_id.isin(kept.tx_id)]]), files=3)
    assert project.run("score", "--date", DAY) == 0
    assert_same_scores(project.scores(), expected[expected.time <= cut])


def test_a_score_does_depend_on_labels_that_are_known(trained, project):
    project.write("chargebacks", project.read("chargebacks").head(1))
    assert project.run("score", "--date", DAY) == INPUT_ALARM
    assert (project.scores().score - trained.scores().score).abs().max() > 0.01


def test_a_score_does_not_depend_on_rows_beyond_its_reach(trained, project):
    payments = project.read("payments")
    project.write("payments", payments[payments.created_at >= AS_OF - timedelta(3 * 8)])
    assert project.run("score", "--date", DAY) == 0
    assert_same_scores(project.scores(), trained.scores())


def test_a_score_does_not_depend_on_blocks_partitions_or_the_days_scored_with_it(
    trained, project, monkeypatch
):
    assert project.run("score", "--date", "2026-02-13") == 0
    last_alone = project.scores("2026-02-13")
    project.configure(limits={"block_rows": 400})
    shutil.rmtree(project.work / "runs")
    monkeypatch.setattr("ringwatch_jobs.session.ROWS_PER_PARTITION", 800)
    assert project.run("score", "--date", DAY, "--to", "2026-02-13") == 0
    assert len(list(project.work.glob("runs/score-*-to-*/graph/*/nodes/*"))) > 2
    assert_same_scores(project.scores(), trained.scores())
    assert_same_scores(project.scores("2026-02-13"), last_alone)


@ON_CPU
def test_a_model_does_not_depend_on_its_future_on_row_order_or_on_partitions(trained, tmp_path, monkeypatch):
    project = trained.copy(tmp_path / "project", with_models=False)
    rewrite_future(project, AS_OF, np.random.default_rng(0))
    monkeypatch.setattr("ringwatch_jobs.session.ROWS_PER_PARTITION", 2000)
    project.configure(limits={"block_rows": 200})
    assert project.run("train", "--as-of", DAY) == 0
    (ours,), (theirs,) = project.models(), trained.models()
    assert (ours / "weights.safetensors").read_bytes() == (theirs / "weights.safetensors").read_bytes()
    assert ours.name == theirs.name
