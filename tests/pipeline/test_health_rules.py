"""The rules of input health, on made-up days and without Spark."""

from datetime import date, timedelta

import numpy as np
import pytest

from ringwatch.errors import InputError
from ringwatch.health.alarms import Alarm, accept, as_json, not_accepted
from ringwatch.health.counts import MISSING, DayCounter, DayRows
from ringwatch.health.days import DayJudge
from ringwatch.health.label_feed import silence
from ringwatch.health.stray_rows import last_real_day
from ringwatch.workspace import Workspace, write_json
from ringwatch_jobs.durations import DAY

FIRST = date(2026, 1, 5)


def ordinary(random, rows):
    return {
        "hour": random.integers(0, 24, rows),
        "card": random.integers(1, 2000, rows),
        "shop": random.integers(1, 200, rows),
        "device": np.where(random.random(rows) < 0.3, MISSING, random.integers(1, 3000, rows)),
        "amount": random.lognormal(3, 1, rows),
    }


def judge(days):
    """Each day's alarms."""
    counter, judged, found = DayCounter("amount"), DayJudge(["card", "shop", "device"]), []
    for offset, day in enumerate(days):
        values = {name: day[name] for name in ("card", "shop", "device")}
        rows = DayRows(
            hours=day["hour"],
            parties={name: day[name] for name in ("card", "shop")},
            rows=np.arange(len(day["hour"])),
            values=values,
            amounts=day["amount"],
            copies=day.get("copies", 0),
            dropped_by_where=day.get("dropped", 0),
            spell=lambda name, row, day=day: str(day[name][row]),
        )
        found.append(judged.alarms(FIRST + timedelta(offset), counter.count(rows)))
    return found


def weeks(count=5, rows=1000):
    random = np.random.default_rng(0)
    return [
        ordinary(random, random.poisson(rows * (0.3 if day % 7 > 4 else 1))) for day in range(7 * count + 1)
    ]


def only(day, kept):
    return {name: column[kept] for name, column in day.items()}


FAULTS = {
    "rows": lambda day: only(day, slice(0, None, 100)),
    "where": lambda day: only(day, slice(0, 11)) | {"dropped": len(day["hour"]) - 11},
    "hours": lambda day: only(day, (day["hour"] < 9) | (day["hour"] >= 13)),
    "copies": lambda day: only(day, np.tile(np.arange(len(day["hour"])), 2)) | {"copies": len(day["hour"])},
    "nulls": lambda day: day | {"shop": day["shop"] * 0},
    "placeholder": lambda day: day | {"shop": np.where(day["card"] % 5 < 2, -1, day["shop"])},
    "constant": lambda day: day | {"card": day["card"] * 0 + 7},
    "unseen": lambda day: day | {"card": day["card"] + 10**6},
    "amounts": lambda day: day | {"amount": day["amount"] * 100},
}


@pytest.mark.parametrize("check", FAULTS)
def test_each_fault_is_named_on_its_day_alone(check):
    *before, last = weeks()
    *quiet, broken, after = judge([*before, FAULTS[check](last), before[1]])
    assert check in [alarm.check for alarm in broken]
    assert not any([*quiet, after])


@pytest.mark.parametrize("rows", [3, 30, 300])
def test_sparse_days_and_quiet_weekends_raise_no_alarm(rows):
    assert sum(map(bool, judge(weeks(60, rows)))) <= 2


@pytest.mark.parametrize("rows", [100, 1000, 100_000])
@pytest.mark.parametrize("device", [MISSING, 5])
def test_a_burst_of_new_cards_with_tiny_amounts_in_one_hour_is_no_fault(rows, device):
    *before, last = weeks()
    burst = {"hour": 3, "card": 10**6 + np.arange(rows), "shop": 999, "device": device, "amount": 0.5}
    last = {name: np.append(column, np.broadcast_to(burst[name], rows)) for name, column in last.items()}
    assert judge([*before, last])[-1] == []


def test_a_fault_that_stays_keeps_alarming_until_it_is_the_new_normal():
    days = weeks(11)
    found = [bool(alarms) for alarms in judge(days[:35] + [FAULTS["amounts"](day) for day in days[35:]])]
    assert all(found[35:49])
    assert not any(found[65:])


def test_an_acceptance_covers_its_check_and_days_until_the_fault_is_twice_as_bad(tmp_path):
    workspace, alarm = Workspace(tmp_path), Alarm("2026-02-10", "rows", "", 0.5, "Few rows.")
    day, later = date(2026, 2, 10), alarm._replace(day="2026-02-20")
    others = [alarm._replace(share_left=0.2), alarm._replace(check="hours"), later._replace(day="2026-04-01")]
    with pytest.raises(InputError, match="No alarm is open for 2026-02-10"):
        accept(workspace, day, day, lasting=False)
    write_json(workspace.refusal, as_json([alarm]))
    accept(workspace, day, day, lasting=False)
    assert not_accepted(workspace, [alarm, later, *others]) == [later, *others]
    accept(workspace, day, day, lasting=True)
    assert not_accepted(workspace, [alarm, later, *others]) == others


def arrivals(a_day, days=90, seed=0):
    return np.sort(np.random.default_rng(seed).integers(0, days * DAY, round(a_day * days)))


def test_a_label_feed_is_stale_by_its_own_pace():
    busy = arrivals(20)
    assert [bool(silence(busy, (90 + late) * DAY, True)) for late in (0, 2, 3, 7, 60)] == [0, 0, 1, 1, 1]
    assert silence(np.append(busy, 96 * DAY), 97 * DAY, True).came == 1
    weekly = busy // (7 * DAY) * 7 * DAY
    assert [bool(silence(weekly, (84 + late) * DAY, True)) for late in (8, 15)] == [0, 1]
    rare = arrivals(0.2, days=2000)
    assert sum(bool(silence(rare, day * DAY, True)) for day in range(2000)) <= 20


@pytest.mark.parametrize(
    ("later", "last"),
    [
        ({}, 29),
        ({30: 1}, 30),
        ({41: 1}, 29),
        ({41: 1000}, 41),
        ({27_000: 2000}, 29),
        ({41: 2, 900: 1, 27_000: 2000}, 29),
    ],
)
def test_a_few_rows_after_a_gap_are_stray(later, last):
    assert last_real_day(dict.fromkeys(range(30), 1000) | later) == last


def test_sparse_and_short_inputs_keep_their_last_row():
    assert last_real_day(dict.fromkeys([*range(0, 100, 10), 105], 1)) == 105
    assert last_real_day({0: 1, 20_000: 50, 20_001: 50}) == 20_001
