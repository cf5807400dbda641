"""Two planted gangs, which both also pay a popular merchant from a public device. Their ids are hostile."""

import shutil
from datetime import timedelta

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from projects import AS_OF, DAY, TIDY, Project
from ringwatch.model_folder import store_model
from ringwatch.workspace import Workspace, read_json
from ringwatch_jobs.rings import ties

NEXT, GANGS = (
    "2026-02-11",
    [["<script>alert(1)</script>", "=1+1", '"><img src=x onerror=alert(1)>'], ["p", "q", "r"]],
)


@pytest.fixture(scope="module")
def planted(trained, tmp_path_factory):
    """In training every payment of one category is fraud, so the gangs' are risky and the crowd's are not."""
    past = (
        trained.read("payments")
        .query("created_at < @AS_OF")
        .astype({"account": str, "counterparty": str, "device": "string"})
    )
    frauds = past.sample(200, random_state=0)
    past.loc[frauds.index, "category"] = "mule"
    rows = [(f"crowd{at}", "shop", "public", "fuel", AS_OF) for at in range(40)]
    for a, b, c in GANGS:
        hops = {1: (a, b, None), 2: (b, c, None), 3: (c, a, None), 4: (a, "shop", "public"), 25: (a, b, None)}
        rows += [(*hop, "mule", AS_OF + timedelta(hours=hour)) for hour, hop in hops.items()]
    planted = pd.DataFrame(rows, columns=["account", "counterparty", "device", "category", "created_at"])
    project = Project.of(
        tmp_path_factory.mktemp("planted"),
        TIDY | {"history": "8d", "split": {"train": "all", "validation": "9d", "test": "0d"}},
        payments=pd.concat(
            [past, planted.assign(tx_id=10_000 + planted.index, channel="transfer", amount=50.0)]
        ),
        chargebacks=frauds[["tx_id"]].assign(reported_at=frauds.created_at + timedelta(1)),
    )
    project.configure(
        labels={"allow_features": ["category"]},
        augment={"use": "never"},
        detector={"epochs": 1, "stack": "trees"},
    )
    assert project.run("train", "--as-of", DAY) == 0
    # Where classes are this far apart, a chosen threshold lies right at the lowest fraud.
    draft = shutil.copytree(project.models()[0], project.folder / "draft")
    card = read_json(draft / "model.json")
    for name in ("model.json", "report.html"):
        (draft / name).unlink()
    del card["version"], card["checksums"]
    card |= {"threshold": 0.3, "recall": card["recall"] | {"threshold": 0.3}}
    assert project.run("promote", store_model(draft, card, Workspace(project.work), "lowered")) == 0
    assert project.run("score", "--date", DAY) == 3  # The planted nights are small enough for an alarm.
    return project


def test_a_popular_merchant_and_a_public_device_weld_nothing(planted):
    rings = planted.rings()
    assert rings.groupby("ring_id").id.agg(list).to_dict() == {
        "ring-10040": [10040, 10041, 10042, 10043],
        "ring-10045": [10045, 10046, 10047, 10048],
    }
    assert rings.set_index("id").score.equals(planted.scores().score[rings.id])
    assert "cycle: p → q → r → p" in rings.set_index("id").ties[10046]


def test_sifting_keys_by_the_last_day_changes_no_ring(planted, tmp_path, monkeypatch):
    monkeypatch.setattr(ties, "MANY_TOUCHES", 0)
    project = planted.copy(tmp_path / "project")
    assert project.run("score", "--date", DAY, "--to", NEXT) == 3
    pd.testing.assert_frame_equal(project.rings(), planted.rings())


def test_a_ring_keeps_its_id_as_it_grows_without_the_night_before(planted, tmp_path):
    project = planted.copy(tmp_path / "project")
    assert project.run("score", "--date", NEXT) == 3
    alone = project.rings(NEXT)
    assert alone[alone.role == "alert"].set_index("id").ring_id.to_dict() == {
        10044: "ring-10040",
        10049: "ring-10045",
    }
    assert project.configure(limits={"block_rows": 700}).run("score", "--date", DAY, "--to", NEXT) == 3
    pd.testing.assert_frame_equal(project.rings(NEXT), alone)
    pd.testing.assert_frame_equal(project.rings(), planted.rings())


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_both_pages_open_offline_and_show_values_as_text(planted, trained):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, events = browser.new_context(offline=True).new_page(), []
        for event in ("dialog", "pageerror", "console", "requestfailed"):
            page.on(event, lambda happened: events.append(happened))

        page.goto((planted.work / "nights" / f"date={DAY}" / "report.html").as_uri())
        assert page.locator("#alerts tr").count() == 1 + planted.scores().alert.sum()
        assert all(name in page.locator("#alerts").inner_text() for name in GANGS[0])
        assert page.locator("svg").count() == 2
        assert page.locator("script, img").count() == 0

        page.goto((trained.models()[0] / "report.html").as_uri())
        assert page.locator(".verdict").inner_text().startswith("Promoted")
        assert (
            f"{trained.metrics()['test']['average_precision']:.3f}" in page.locator(".verdict").inner_text()
        )
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        assert events == []
