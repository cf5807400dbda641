"""Days on which the clocks change: which rows they hold, and what time those rows say it is."""

from datetime import date, datetime

import pandas as pd
import pytest

from ingesting import ingest, write
from ringwatch.clock import day_period
from ringwatch_jobs.graph.nodes import _own_features

ODD_DAYS = [
    ("America/New_York", date(2026, 3, 8), [0, 1, *range(3, 24)]),
    ("America/New_York", date(2026, 11, 1), [0, 1, *range(1, 24)]),
    ("America/Santiago", date(2026, 9, 6), list(range(1, 24))),  # It has no midnight.
    ("America/Santiago", date(2026, 4, 4), [*range(24), 23]),
]


@pytest.mark.parametrize(("zone", "day", "hours"), ODD_DAYS)
def test_a_day_holds_each_of_its_hours_and_rows_show_the_local_clock(zone, day, hours):
    times = pd.date_range(day - pd.Timedelta(days=1), periods=72, freq="h", tz="UTC", unit="us").asi8
    times = times[day_period(day, zone).holds(times)]
    _, hour_of_day, day_of_week = _own_features(times, times, zone).T
    assert hour_of_day.tolist() == hours
    assert set(day_of_week) == {day.weekday()}


@pytest.mark.parametrize("stored_as", [str, datetime.fromisoformat])
@pytest.mark.parametrize(
    ("day", "in_utc"),
    [
        # 02:30 never happens in March, and is read as 03:30. In November 01:30 is read as the first of two.
        ("2026-03-08", ["06:30", "07:30", "08:30"]),
        ("2026-11-01", ["05:30", "07:30", "09:30"]),
    ],
)
def test_local_times_take_the_offset_of_their_own_moment(spark, tmp_path, stored_as, day, in_utc):
    local = [stored_as(f"{day} {clock}:00") for clock in ("01:30", "02:30", "04:30")]
    rows = ingest(spark, write(tmp_path / "payments.parquet", at=local), timezone="America/New_York")
    found = pd.to_datetime(rows["time"].to_numpy(), unit="us")
    assert list(found) == [pd.Timestamp(f"{day} {clock}") for clock in in_utc]
