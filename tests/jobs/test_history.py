"""The history kernel against a row-by-row reading of rules 1 and 2."""

from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ringwatch_jobs.batches import whole_keys
from ringwatch_jobs.durations import DAY, HOUR, SECOND
from ringwatch_jobs.graph.grouped import by_key
from ringwatch_jobs.graph.history import describe_history
from ringwatch_jobs.graph.layout import history_features
from ringwatch_jobs.graph.newest import LEAST_DEVIATION, NEWEST
from ringwatch_jobs.schemas import NO_KEY


class Clock(NamedTuple):
    """Rows come at whole ticks, so that ties and window edges are common."""

    tick: int
    history: int
    delay: int
    windows: list[int]


MINUTE, NEIGHBOURS = 60 * SECOND, 2
MINUTES = Clock(5 * MINUTE, 3 * HOUR, 15 * MINUTE, [HOUR, 3 * HOUR])
HOURS = Clock(HOUR, 40 * HOUR, 3 * HOUR, [HOUR, DAY, 40 * HOUR])
DAYS = Clock(DAY, 50 * DAY, 3 * DAY, [HOUR, DAY, 7 * DAY, 30 * DAY, 50 * DAY])
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("key", "party", "time", "row"), pa.int64()),
        "amount": pa.float64(),
        **dict.fromkeys(("asks", "real", "linkable", "eligible"), pa.bool_()),
        "seen_as": pa.int8(),
        "label_times": pa.list_(pa.int64()),
        "label_values": pa.list_(pa.int8()),
    }
)


@st.composite
def tables(draw, clock=HOURS):
    random, rows = np.random.default_rng(draw(st.integers(0, 2**32))), []
    for key, tick in sorted(random.integers([3, 70], size=(draw(st.integers(1, 250)), 2)).tolist()):
        real = random.random() < 0.9
        events = np.sort(random.integers(tick, tick + 12, random.integers(4) * real)) * clock.tick
        seen_as = random.integers(-1, 2) if real and not len(events) else -1
        values = (
            *(
                key,
                random.choice([NO_KEY, 7, 8, 2**62, 2**62 + 1]),
                tick * clock.tick,
                len(rows),
                random.choice([None, 0, -12.5, 0.1, 30, 999.99]),
            ),
            *(random.random() < 0.9, real, random.random() < 0.9, random.random() < 0.7),
            *(seen_as, events, random.integers(-1, 2, len(events)).tolist()),
        )
        rows.append(dict(zip(SCHEMA.names, values, strict=True)))
    return rows


def label_at(row, time, delay):
    return [
        row["seen_as"] if row["time"] + delay < time else -1,
        *(label for at, label in zip(row["label_times"], row["label_values"], strict=True) if at < time),
    ][-1]


def mean(values):
    return np.mean(values) if len(values) else np.nan


def compare(first, second):
    return (first - second) / (abs(first) + abs(second)) if first or second else np.nan


def amounts(found):
    return [row["amount"] for row in found if row["amount"] is not None]


def parties(found):
    return len({row["party"] for row in found} - {NO_KEY})


def within(found, now, span):
    return [row for row in found if row["time"] >= now - span]


def of_newest_rows(rows, now, own):
    median = np.median(amounts(rows)) if amounts(rows) else np.nan
    previous = amounts(rows[-1:]) or [np.nan]
    ages = [(now - rows[-nth]["time"]) / SECOND if len(rows) >= nth else np.nan for nth in (3, 10)]
    recent, today, week = (within(rows, now, span) for span in (10 * MINUTE, DAY, 7 * DAY))
    ineligible = [sum(not row["eligible"] for row in found) for found in (today, rows)]
    largest = max(amounts(week), default=np.nan)
    ratios = [compare(own, previous[0]), compare(own, median), compare(largest, median)]
    return [*ratios, *ages, len(recent), *ineligible]


def of_newest_labels(rows, own):
    labels = [row["label"] for row in rows]
    frauds, genuine = ([row for row in rows if row["label"] == label] for label in (1, 0))
    usual = mean(amounts(genuine))
    deviation = mean((np.array(amounts(genuine)) - usual) ** 2) ** 0.5 + LEAST_DEVIATION * abs(usual)
    return [
        *(mean(labels[-3:]), mean(labels[-10:]), parties(frauds), mean(amounts(frauds))),
        *(compare(own, usual), compare(own, max(amounts(genuine), default=np.nan))),
        np.arcsinh((own - usual) / deviation) if deviation else np.nan,
    ]


def brute_force(rows, me, clock):
    now, own = me["time"], np.nan if me["amount"] is None else me["amount"]
    earlier = [row for row in rows if row["key"] == me["key"] and now - clock.history <= row["time"] < now]
    real = [row | {"label": label_at(row, now, clock.delay)} for row in earlier if row["real"]]
    frauds, genuine = ([row for row in real if row["label"] == label] for label in (1, 0))

    def age(found, index):
        return (now - found[index]["time"]) / SECOND if found else np.nan

    features = []
    for span in clock.windows:
        inside = within(real, now, span)
        average = mean(amounts(inside))
        bad, good = (len(within(found, now, span + clock.delay)) for found in (frauds, genuine))
        features += [len(inside), average, compare(own, average), compare(average, mean(amounts(real)))]
        features += [bad, mean([1] * bad + [0] * good), parties(inside)]
    logs = np.arcsinh(amounts(real))
    deviations = (np.arcsinh(own) - mean(logs)) / (mean((logs - mean(logs)) ** 2) ** 0.5 + LEAST_DEVIATION)
    run = [row for row in frauds if not genuine or row["row"] > genuine[-1]["row"]]
    features += [
        age(real, -1),
        age(real, 0),
        deviations,
        age(frauds, -1),
        age(genuine, -1),
        len(run),
        age(run, 0),
        sum(row["row"] > frauds[-1]["row"] for row in genuine) if frauds else np.nan,
        *of_newest_rows(real[-NEWEST:], now, own),
        *of_newest_labels([row for row in real if row["label"] >= 0][-NEWEST:], own),
    ]
    linkable = [row for row in earlier if row["linkable"]]
    return features, *([row["row"] for row in found[::-1][:NEIGHBOURS]] for found in (linkable, frauds))


def describe(rows, clock=HOURS):
    members = pa.RecordBatch.from_pylist(rows, SCHEMA)
    pairs = by_key(members.sort_by("time"), members.filter(members["asks"]).sort_by("time"))
    found = {}
    for together, asked in pairs:
        features, (newest, frauds) = describe_history(together, asked, clock.history, clock.delay, NEIGHBOURS)
        for row, *described in zip(asked["row"].to_pylist(), features, newest, frauds, strict=True):
            found[row] = (described[0].tobytes(), *(rows.as_py() for rows in described[1:]))
    return found


@pytest.mark.parametrize("clock", [MINUTES, HOURS, DAYS], ids=["minutes", "hours", "days"])
@given(data=st.data())
@settings(max_examples=25)
def test_matches_brute_force(clock, data):
    rows = data.draw(tables(clock))
    found = describe(rows, clock)
    assert sorted(found) == [row["row"] for row in rows if row["asks"]]
    for number, ours in found.items():
        features, newest, frauds = brute_force(rows, rows[number], clock)
        assert len(features) == len(history_features(clock.history))
        np.testing.assert_allclose(np.frombuffer(ours[0], np.float32), features, rtol=2e-3, atol=1e-6)
        assert ours[1:] == (newest, frauds)


@given(tables(), st.integers(0, 70))
def test_later_rows_later_labels_and_other_keys_change_no_bit(rows, hour):
    cut = hour * HOUR
    known = []
    for row in rows:
        if row["key"] == 1 and row["time"] <= cut:
            events = int((row["label_times"] < cut).sum())
            known.append(row | {name: row[name][:events] for name in ("label_times", "label_values")})
        elif row["key"] == 0:
            row["amount"] = 1e300
    assume(known)
    assert describe(known).items() <= describe(rows).items()


@given(tables())
@settings(max_examples=10)
def test_a_huge_key_is_asked_in_parts_with_the_same_result(rows):
    whole = describe(rows)
    with patch("ringwatch_jobs.graph.grouped.ROWS_THAT_FIT_THE_CACHE", 3):
        assert describe(rows) == whole


@given(st.lists(st.integers(0, 5)), st.integers(1, 7))
def test_batches_are_cut_between_keys(keys, size):
    table = pa.table({"key": pa.array(sorted(keys), pa.int64())})
    batches = [batch["key"].to_pylist() for batch in whole_keys(table.to_batches(size), "key")]
    assert [key for batch in batches for key in batch] == sorted(keys)
    assert sum(len(set(batch)) for batch in batches) == len(set(keys))
