"""Labels and attributes as of a time, against a record-by-record reading. Whole days make ties common."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from ingesting import MARCH, START, ingest
from ringwatch_jobs.durations import DAY
from ringwatch_jobs.errors import InputError

ROWS, DELAY, END = 300, 4, 25
CODES = {"report": 1, "chargeback": 1, "reversal": 0, "query": -1}


def moments(days):
    return [MARCH + timedelta(int(day)) for day in days]


def payments(random, folder):
    rows = pd.DataFrame(
        {"id": np.arange(ROWS), "day": random.integers(END, size=ROWS), "amount": 1.0, "mcc": 1}
    )
    rows = rows.assign(
        at=moments(rows.day),
        card=random.choice([*range(12), None], ROWS),
        shop=random.integers(12, size=ROWS),
        device=random.choice(["0", "1", "2", None], ROWS),
        status=random.choice(["ok", "ok", "ok", "declined", None], ROWS),
        fraud=0,
    )
    rows.to_parquet(folder / "payments.parquet")
    return rows


@pytest.mark.parametrize("seed", range(3))
def test_labels_as_of(spark, tmp_path, seed):
    random = np.random.default_rng(seed)
    rows, ids = payments(random, tmp_path), random.integers(ROWS, size=2 * ROWS)
    records = pd.DataFrame({"id": ids, "day": rows.day[ids].to_numpy() + random.integers(9, size=len(ids))})
    records = records.assign(reported=moments(records.day), event=random.choice(list(CODES), len(ids)))
    records.to_parquet(tmp_path / "events.parquet")
    labels = {
        **{
            "path": tmp_path / "events.parquet",
            "column": "event",
            "known_at": "reported",
            "delay": f"{DELAY}d",
        },
        **{"fraud": ["report", "chargeback"], "genuine": ["reversal"], "unknown": ["query"]},
        **{"unlisted": "genuine", "eligible": "status = 'ok'"},
    }
    found = ingest(spark, tmp_path / "payments.parquet", labels, end=START + END * DAY).to_pylist()
    assert sorted(row["own"]["id"] for row in found) == list(range(ROWS))

    def expected(payment, own_records, day):
        known = [(at, CODES[event]) for at, event in own_records if at < day]
        label = max(known)[1] if known else 0 if payment.day + DELAY < day else -1
        return -1 if label == 0 and payment.status != "ok" else label

    for row in found:
        payment = rows.iloc[row["own"]["id"]]
        own_records = records[records.id == payment.id][["day", "event"]].to_numpy().tolist()
        assert row["label"] == expected(payment, own_records, END)
        for day in range(END + 1):
            events = zip(row["label_times"], row["label_values"], strict=True)
            before = [-1, *(label for at, label in events if at < START + day * DAY)]
            assert before[-1] == expected(payment, own_records, day)


@pytest.mark.parametrize("seed", range(3))
def test_attributes_as_of(spark, tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = payments(random, tmp_path)
    records = pd.DataFrame({"who": random.integers(10, size=60), "day": random.integers(END + 5, size=60)})
    records = records.drop_duplicates().assign(
        since=lambda table: moments(table.day),
        value=lambda table: np.where(random.random(len(table)) < 0.2, np.nan, np.arange(len(table))),
    )
    pd.concat([records, records.head(5)]).to_parquet(tmp_path / "facts.parquet")
    records.drop_duplicates("who").to_parquet(tmp_path / "static.parquet")
    table = {"path": tmp_path / "facts.parquet", "id": "who", "features": ["value"]}
    attributes = [table | {"key": key, "valid_from": "since"} for key in ("card", "device")]
    attributes.append(table | {"path": tmp_path / "static.parquet", "key": "shop", "static": True})

    def as_of(key, day):
        earlier = records[(records.who == (-1 if pd.isna(key) else int(key))) & (records.day < day)]
        return earlier.value[earlier.day.idxmax()] if len(earlier) else np.nan

    found = ingest(spark, tmp_path / "payments.parquet", attributes=attributes).to_pylist()
    static = records.drop_duplicates("who").set_index("who").value
    assert len(found) == ROWS
    for row in found:
        payment = rows.iloc[row["own"]["id"]]
        expected = [
            as_of(payment.card, payment.day),
            as_of(payment.device, payment.day),
            static.get(payment.shop, np.nan),
        ]
        np.testing.assert_array_equal(np.array(row["numbers"][1:], float), expected)
    assert len({row["categories"][1] for row in found if row["numbers"][1] is None}) == 1


def test_a_bare_date_holds_from_its_end_and_two_versions_of_one_time_are_refused(spark, tmp_path):
    rows = payments(np.random.default_rng(0), tmp_path).assign(
        at=lambda rows: rows["at"] + timedelta(hours=12)
    )
    rows.to_parquet(tmp_path / "payments.parquet")
    facts = pd.DataFrame({"shop": range(12), "since": date(2026, 3, 3), "closed": 1})
    table = {"path": tmp_path / "facts.parquet", "key": "shop", "valid_from": "since", "features": ["closed"]}
    facts.to_parquet(table["path"])
    found = ingest(spark, tmp_path / "payments.parquet", attributes=[table]).to_pylist()
    assert {row["own"]["id"] for row in found if row["numbers"][1]} == set(rows.id[rows.day > 2])
    pd.concat([facts, facts.tail(1).assign(closed=0)]).to_parquet(table["path"])
    with pytest.raises(InputError, match=r"disagree, such as '11 from 2026-03-03.*facts\.parquet"):
        ingest(spark, tmp_path / "payments.parquet", attributes=[table])
