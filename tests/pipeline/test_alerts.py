"""The alert policy, reasons and `explain`."""

import math
import re

import pandas as pd
import pytest

from projects import AS_OF, DAY, TIDY
from ringwatch.config import Config
from ringwatch.reasons import phrases
from ringwatch_jobs.graph.layout import feature_names

CONFIG = Config.model_validate(TIDY | {"history": "30d"})


def test_alerts_and_only_alerts_have_reasons_in_the_users_own_values(trained):
    scores, payments = trained.scores(), trained.read("payments").set_index("tx_id")
    assert scores.alert.any()
    assert (scores.reasons.map(len) > 0).equals(scores.alert)
    for row, reason in scores.reasons.explode().dropna().items():
        if reason["code"].startswith("neighbour"):
            assert payments.created_at[int(reason["value"])] < payments.created_at[row]
        elif reason["code"] in ("channel", "category", "amount"):
            assert reason["value"] in (str(payments[reason["code"]][row]).removesuffix(".0"), None)
        else:
            assert reason["code"] in trained.layout().features


def test_explain_gives_an_alerts_reasons_and_those_of_any_other_row(trained, capsys):
    scores = trained.scores().sort_values("score")
    assert trained.run("explain", "--date", DAY, "--id", str(scores.index[-1])) == 0
    shown = capsys.readouterr().out
    assert all(reason["text"] in shown for reason in scores.reasons.iloc[-1])
    assert trained.run("explain", "--date", DAY, "--id", str(scores.index[-20])) == 0
    heading, score, *reasons = capsys.readouterr().out.split("\n\n")[-1].splitlines()
    assert heading.startswith("Not an alert")
    assert score.endswith(f"{scores.score.iloc[-20]:.3f}")
    assert reasons
    assert trained.run("explain", "--date", DAY, "--id", "nobody") == 2


def test_one_alert_a_day_for_a_card_and_none_for_a_compromised_one(trained, tmp_path):
    project = trained.copy(tmp_path / "project", with_models=False)
    policy = {"budget": 20, "once_per_source": True, "skip_compromised": True}
    project.configure(alerts=policy, augment={"use": "never"}, detector={"epochs": 1})
    assert project.run("train", "--as-of", DAY) == project.run("score", "--date", DAY) == 0
    predictions, scores = pd.read_parquet(project.models()[0] / "predictions.parquet"), project.scores()
    assert predictions[predictions.split == "validation"].alert.sum() == 20 * 6
    reported = project.read("chargebacks").merge(project.read("payments"))
    known = reported.account[
        (reported.reported_at < AS_OF) & (reported.created_at > AS_OF - pd.Timedelta(days=7))
    ]
    high = scores[scores.score >= project.metrics()["threshold"]]
    assert high.source.isin(known).any()
    assert not scores.source[scores.alert].isin(known).any()
    assert scores.source[scores.alert].is_unique


@pytest.mark.parametrize(
    ("column", "value", "sentence"),
    [
        (
            "same target: frauds in 30d",
            4,
            "4 payments to this counterparty were confirmed as fraud in 30 days",
        ),
        ("same target: frauds in 7d", 1, "1 payment to this counterparty was confirmed as fraud in 12 days"),
        ("linked by device: count in 10min", 3, "3 earlier payments with this device in 10 minutes"),
        (
            "same source: amount over median",
            0.5,
            "The amount is 3 times the median of the payments by this account",
        ),
        ("hour of day", 3.5, "It was made at 03:30"),
    ],
)
def test_sentences(column, value, sentence):
    assert phrases.feature(column, value, CONFIG) == sentence


@pytest.mark.parametrize("value", [-1.0, 0.0, 1.0, 1e38, math.nan])
def test_every_feature_of_a_transaction_has_a_sentence(value):
    for column in feature_names(CONFIG.graph_settings)[2:]:
        sentence = phrases.feature(column, value, CONFIG)
        assert not re.search(r"\b(nan|inf)\b|[{}]", sentence), sentence
        # The fallback for a name without a sentence is "Group: name is value".
        assert ": " not in sentence.removesuffix(": none"), sentence
