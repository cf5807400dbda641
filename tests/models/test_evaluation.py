import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from ringwatch_models.alerts import Cases, caught, choose_threshold, may_alert
from ringwatch_models.calibration import Calibration
from ringwatch_models.errors import DataError
from ringwatch_models.metrics import compare, measure
from ringwatch_models.reference import Histogram
from ringwatch_models.settings import AlertSettings

LABELS = np.array([1, 0, 1, 0, 0, 0])
SCORES = np.array([0.9, 0.8, 0.4, 0.3, 0.2, 0.1])


def noisy(rows, rate, separation, seed=0):
    random = np.random.default_rng(seed)
    labels = (np.arange(rows) < rows * rate).astype(int)
    return labels, random.normal(size=rows) + separation * labels


def test_metrics_of_six_rows():
    found = measure(LABELS, SCORES, SCORES >= 0.8)
    expected = {
        "base_rate": 1 / 3,
        "average_precision": (1 + 2 / 3) / 2,
        "roc_auc": 7 / 8,
        "precision": 1 / 2,
        "recall": 1 / 2,
        "macro_f1": (1 / 2 + 3 / 4) / 2,
        "g_mean": (1 / 2 * 3 / 4) ** 0.5,
        "expected_calibration_error": (0.1 + 0.8 + 0.6 + 0.3 + 0.2 + 0.1) / 6,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_the_interval_agrees_with_a_plain_bootstrap():
    labels, scores = noisy(3000, 0.05, 2)
    draws = np.random.default_rng(1).integers(3000, size=(400, 3000))
    plain = np.quantile(
        [average_precision_score(labels[rows], scores[rows]) for rows in draws], [0.025, 0.975]
    )
    assert measure(labels, 1 / (1 + np.exp(-scores)), scores > 0)[
        "average_precision_interval"
    ] == pytest.approx(plain, abs=0.02)


def test_four_frauds_give_a_wide_interval():
    labels, scores = noisy(2000, 0.002, 3)
    found = measure(labels, 1 / (1 + np.exp(-scores)), scores > 0)
    low, high = found["average_precision_interval"]
    assert found["frauds"] == 4
    assert low < found["average_precision"] < high
    assert high - low > 0.3


def test_comparison_is_paired():
    labels, good = noisy(3000, 0.05, 2)
    assert compare(labels, good, good)["gain_interval"] == [0, 0]
    assert compare(labels, good - 0.2 * labels, good)["gain_interval"][1] < 0


def test_calibration_undoes_balanced_training_and_keeps_the_ranking():
    labels, logits = noisy(50_000, 0.02, 2.5)
    scores = Calibration.fit(logits, labels).probabilities(logits)
    assert scores.mean() == pytest.approx(0.02, rel=0.02)
    assert measure(labels, scores, scores > 0.5)["expected_calibration_error"] < 0.002
    assert (np.diff(scores[np.argsort(logits)]) > 0).all()


def test_a_model_worse_than_chance_is_calibrated_to_the_base_rate_and_not_flipped():
    labels, logits = noisy(5000, 0.1, -1)
    calibration = Calibration.fit(logits, labels)
    assert calibration.slope > 0
    assert calibration.probabilities(logits) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("policy", "threshold"),
    [({}, 0.4), ({"budget": 1}, 0.8), ({"budget": 99}, 0.1), ({"precision": 0.9}, 0.9)],
)
def test_threshold_follows_the_policy(policy, threshold):
    assert choose_threshold(SCORES, LABELS, days=2, policy=AlertSettings(**policy)) == threshold


def test_an_unreachable_precision_is_refused():
    with pytest.raises(DataError, match=r"best precision on validation is 0\.333"):
        choose_threshold(np.zeros(6), LABELS, 1, AlertSettings(precision=0.9))


CASES = Cases(np.array([1, 1, 2, 2, 3, 4]), np.array([10.0, 5, 30, 5, 5, np.nan]), np.arange(6) == 0)


@pytest.mark.parametrize(
    ("policy", "allowed"),
    [
        ({}, [0, 1, 2, 3, 4, 5]),
        ({"once_per_source": True}, [0, 2, 4, 5]),
        ({"skip_compromised": True}, [1, 2, 3, 4, 5]),
        ({"once_per_source": True, "skip_compromised": True}, [1, 2, 4, 5]),
    ],
)
def test_the_policy_decides_which_rows_may_alert(policy, allowed):
    assert np.flatnonzero(may_alert(SCORES, CASES, AlertSettings(**policy))).tolist() == allowed


def test_what_alerts_catch_by_source_and_by_amount():
    assert caught(SCORES >= 0.8, LABELS, CASES) == {
        **{"source_precision": 1, "source_recall": 0.5, "amount_recall": 0.25, "compromised_share": 0.5}
    }


def test_drift_sees_a_shift_or_missing_values_and_not_a_small_sample():
    random = np.random.default_rng(0)
    histogram = Histogram.fit(random.normal(size=20_000))
    nights = (random.normal(size=40), random.normal(1, size=1000), np.where(np.arange(1000) % 2, np.nan, 0))
    small, shifted, missing = (histogram.drift(histogram.count(values)) for values in nights)
    assert small < 0.25 < min(shifted, missing)
