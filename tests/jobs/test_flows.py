import numpy as np
import pandas as pd
import pytest

from ringwatch_jobs.durations import DAY, HOUR
from ringwatch_jobs.edits import unedited
from ringwatch_jobs.nodes.account_flows import payment_flows

A, B, C, D = 1, 2, 3, 2**62


def flows(spark, *payments):
    """Each payment is (hour, source, target, amount)."""
    rows = [(row, hour * HOUR, *rest, True) for row, (hour, *rest) in enumerate(payments)]
    frame = spark.createDataFrame(
        rows, "row long, time long, source long, target long, amount double, asks boolean"
    )
    return payment_flows(unedited(frame), 10 * DAY).toPandas().set_index("row").sort_index()


def test_a_cycle_counts_once_and_only_in_time_order(spark):
    in_order = [(1, A, D, 1.0), (2, D, C, 1.0), (4, C, A, 1.0)]
    backwards = [(3, 11, 12, 1.0), (2, 12, 13, 1.0), (4, 13, 11, 1.0)]
    tied = [(1, 21, 22, 1.0), (1, 22, 23, 1.0), (4, 23, 21, 1.0)]
    found = flows(spark, *in_order, *backwards, *tied)
    assert found["three-step cycles"].tolist() == [0, 0, 1] + [0] * 6
    assert found["time since cycle began"].dropna().tolist() == [3 * 3600]


def test_paying_back_is_not_a_three_step_cycle(spark):
    found = flows(spark, (1, A, B, 1.0), (2, B, B, 1.0), (3, B, A, 1.0), (4, A, B, 1.0), (5, A, None, None))
    assert not found["three-step cycles"].any()
    np.testing.assert_equal(found["time since paid back"].to_numpy(), [np.nan, np.nan, 7200, 3600, np.nan])


def test_pass_through_looks_back_one_day(spark):
    found = flows(
        spark, (0, A, B, 500.0), (30, A, B, 60.0), (31, None, B, 40.0), (33, B, C, 90.0), (33, C, B, 7.0)
    )
    assert found["share passed on in 1d"][3] == pytest.approx(0.9)
    assert found["time since paid in"][3] == 7200
    assert pd.isna(found["time since paid in"][4])
