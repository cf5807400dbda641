"""Files as people really save them give the clean file's table, or an error that names the cause."""

import re
import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ingesting import CLEAN, MARCH, NAIVE, START, TIMES, ingest, write
from ringwatch_jobs.durations import DAY, FOREVER, HOUR
from ringwatch_jobs.errors import InputError


def inputs(table):
    return table.drop_columns(["own", "texts"]).to_pylist()


@pytest.fixture(scope="module")
def clean(shared_spark, tmp_path_factory):
    return inputs(ingest(shared_spark, write(tmp_path_factory.mktemp("clean") / "a.parquet")))


def test_the_clean_file(spark, tmp_path):
    table = ingest(spark, write(tmp_path / "a.parquet"))
    first, second, third = table.to_pylist()
    assert table["time"].to_pylist() == [START + 10 * HOUR, START + 11 * HOUR, START + 47 * HOUR // 2]
    assert first["source"] == second["source"] != third["source"]
    assert second["links"] == [None]
    assert first["own"] == {"id": 1, "time": TIMES[0], "source": 17, "target": "a", "amount": 10.5}
    assert (first["label_times"], first["label_values"]) == ([first["time"] + 7 * DAY], [1])
    assert table["label"].to_pylist() == [1, 0, -1]


SAME = {
    "nanoseconds": ({"at": pa.array(NAIVE, pa.timestamp("ns"))}, {}),
    "another zone": ({"at": pa.array(TIMES, pa.timestamp("ns", "Asia/Tokyo"))}, {}),
    "local clock": ({"at": [time + timedelta(hours=9) for time in NAIVE]}, {"timezone": "Asia/Tokyo"}),
    "int96": ({"options": {"use_deprecated_int96_timestamps": True}}, {"timezone": "Asia/Tokyo"}),
    "iso text": ({"at": ["2026-03-01 10:00", "2026-03-01T12:00:00+01:00", " 2026-03-01T23:30:00.000Z"]}, {}),
    "epoch ms": ({"at": [time.timestamp() * 1000 for time in TIMES]}, {"time_unit": "ms"}),
    "epoch ns": ({"at": [int(time.timestamp()) * 10**9 for time in TIMES]}, {"time_unit": "ns"}),
    "pandas types": (
        {
            "card": [17.0, 17.0, 18.0],
            "mcc": [5411.0, 5411.0, float("nan")],
            "fraud": [1.0, 0.0, float("nan")],
        },
        {},
    ),
    "warehouse types": (
        {
            "id": pa.array([1, 2, 3], pa.uint64()),
            "card": [Decimal("17.00"), Decimal("17.00"), Decimal("18.00")],
            "amount": [Decimal("10.50"), Decimal("-3.00"), Decimal("0.00")],
            "shop": pa.array(["a", "b", "a"]).dictionary_encode(),
            "device": pa.array(["d", "", " "], pa.large_string()),
            "fraud": [True, False, None],
        },
        {},
    ),
    "all text": (
        {"mcc": ["5411", "5411", None], "amount": ["10.5", "-3", "0"], "fraud": ["TRUE", " 0", ""]},
        {},
    ),
    "odd names": (
        {"shop": None, "the `shop`.name [x]": CLEAN["shop"], "CARD": [0, 0, 0]},
        {"target": "the `shop`.name [x]"},
    ),
    "unreadable extras": (
        {"guid": pa.array([uuid.uuid4().bytes] * 3, pa.uuid()), "half": pa.nulls(3, pa.float16())},
        {},
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_other_spellings_give_the_same_table(spark, tmp_path, clean, case):
    changes, keys = SAME[case]
    assert inputs(ingest(spark, write(tmp_path / "a.parquet", **changes), **keys)) == clean


def test_types_may_drift_between_files(spark, tmp_path, clean):
    folder = tmp_path / "pay[1] 100% #é"
    write(folder / "monday.parquet", slice(1))
    drift = {"id": [1.0, 2.0, 3.0], "card": ["17", "17", "18"], "at": pa.array(NAIVE, pa.timestamp("ns"))}
    write(folder / "later" / "tuesday.parquet", slice(1, 2), device=pa.nulls(3, pa.float64()), **drift)
    write(folder / "wednesday", slice(2, 3), device=pa.nulls(3), mcc=pa.nulls(3))
    write(tmp_path / "pay1 100% #é" / "decoy.parquet", id=[7, 8, 9])
    for companion in ("_SUCCESS", "README.md", "x.parquet.tmp"):
        (folder / companion).touch()
    table = ingest(spark, folder)
    assert inputs(table) == clean
    assert table["own"][1].as_py() == {"id": 2, "time": TIMES[1], "source": "17", "target": "b", "amount": -3}


def test_a_column_may_be_a_partition_folder(spark, tmp_path, clean):
    for row, shop in enumerate(CLEAN["shop"]):
        write(tmp_path / "in" / f"shop={shop}" / f"{row}.parquet", slice(row, row + 1), shop=None)
    assert inputs(ingest(spark, tmp_path / "in")) == clean


def test_leading_zeros_and_large_ids_stay_apart(spark, tmp_path):
    big = [2**53, 2**53 + 1, 2**53 + 2]
    table = ingest(spark, write(tmp_path / "a.parquet", id=big, card=["007", "7", None]))
    assert [own["id"] for own in table["own"].to_pylist()] == big
    assert len(set(table["source"].to_pylist())) == 3


def test_copies_of_a_row_are_one_with_an_id_and_two_without(spark, tmp_path, clean):
    write(tmp_path / "in" / "a.parquet")
    write(tmp_path / "in" / "b.parquet", slice(1))
    assert inputs(ingest(spark, tmp_path / "in")) == clean
    made = [own["id"] for own in ingest(spark, tmp_path / "in", id=None)["own"].to_pylist()]
    assert len(set(made)) == 4
    assert made[0] == made[1][:-1] + "1"


BAD = {
    "missing column": (
        {"shop": None, "Shops": CLEAN["shop"]},
        "no column 'shop', which transactions.target names. Did you mean 'Shops'",
    ),
    "impossible date": (
        {"at": ["2026-02-30", "2026-03-01", "yesterday"]},
        "In 2 rows, column 'at' is not a valid time",
    ),
    "missing time": ({"at": [*TIMES[:2], None]}, "In 1 row, column 'at' has no time.*in row 3 of"),
    "wrong unit": ({"at": [time.timestamp() * 1000 for time in TIMES]}, "time_unit"),
    "missing id": ({"id": [1, 2, None]}, "column 'id' has no id"),
    "rounded id": ({"card": [1.0, 2.0, 2.0**60]}, "column 'card' is a float too large"),
    "no amount": ({"amount": ["1.5", "two", "3"]}, "column 'amount' is not a finite number.*'two' in row 2"),
    "unknown label": ({"fraud": [0, 1, 2]}, "column 'fraud' holds a label in none of.*'2'"),
    "long value": ({"shop": ["a", "b" * 10_001, "a"]}, "'shop' has a value of more than 10,000 bytes"),
    "rounded text": ({"card": ["17", "9.0072E+15", "18"]}, "'card' .* a spreadsheet has rounded"),
    "nested column": ({"mcc": [[1], [2], [3]]}, "Column 'mcc' of .* has type list"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_is_refused_with_its_file(spark, tmp_path, case):
    changes, message = BAD[case]
    with pytest.raises(InputError, match=message) as refusal:
        ingest(spark, write(tmp_path / "my file.parquet", **changes))
    assert str(tmp_path / "my file.parquet") in str(refusal.value)


def test_copies_that_disagree_are_refused(spark, tmp_path):
    with pytest.raises(InputError, match="1 id on rows that disagree, such as '2'"):
        ingest(spark, write(tmp_path / "a.parquet", id=[2, 2, 3]))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("empty.parquet", lambda whole: b""),
        ("cut.parquet", lambda whole: whole[:-20]),
        ("garbled.parquet", lambda whole: whole[:4] + b"\xff" * 300 + whole[304:]),
        ("export.csv", lambda whole: b"id,at\n"),
        ("_hidden.parquet", lambda whole: whole),
    ],
)
def test_a_file_that_cannot_be_read_is_never_skipped(spark, tmp_path, name, damage):
    good = write(tmp_path / "in" / "good.parquet")
    good.with_name(name).write_bytes(damage(good.read_bytes()))
    with pytest.raises(InputError, match=re.escape(name)):
        ingest(spark, tmp_path / "in")


def events(spark, tmp_path, records, end=FOREVER, **keys):
    """Each row's events as (days since 1 March, label)."""
    pq.write_table(pa.table(records), tmp_path / "labels.parquet")
    labels = {
        "path": tmp_path / "labels.parquet",
        "known_at": "reported",
        "column": None,
        "unlisted": "genuine",
    }
    rows = ingest(spark, write(tmp_path / "a.parquet", at=[MARCH] * 3), labels | keys, end).to_pylist()
    return [
        [
            ((at - START) / DAY, label)
            for at, label in zip(row["label_times"], row["label_values"], strict=True)
        ]
        for row in rows
    ]


def test_a_row_is_genuine_after_the_delay_until_its_chargeback(spark, tmp_path):
    records = {"id": ["1", "2", "99"], "reported": [MARCH + timedelta(days) for days in (19, 2, 2)]}
    assert events(spark, tmp_path, records) == [[(7, 0), (19, 1)], [(2, 1)], [(7, 0)]]
    assert events(spark, tmp_path, records, end=START + 9 * DAY) == [[(7, 0)], [(2, 1)], [(7, 0)]]
    assert events(spark, tmp_path, records, end=START + 7 * DAY) == [[], [(2, 1)], []]


def test_a_bare_date_is_the_end_of_its_day_and_fraud_wins_a_tie(spark, tmp_path):
    records = {
        "id": [1, 1, 1, 2],
        "reported": [date(2026, 3, 1), date(2026, 3, 1), date(2026, 3, 4), None],
        "kind": ["won", "lost", "lost", "won"],
    }
    found = events(
        spark, tmp_path, records, column="kind", fraud=["won"], genuine=["lost"], unlisted="unknown"
    )
    assert found == [[(1 - 1 / DAY, 0), (1 - 1 / DAY, 1), ((4 * DAY - 1) / DAY, 0)], [(7, 1)], [(7, 0)]]


def test_a_label_known_before_its_transaction_is_refused(spark, tmp_path):
    with pytest.raises(InputError, match=r"'reported' is before the transaction.*1970.*labels\.parquet"):
        events(spark, tmp_path, {"id": [1], "reported": [datetime(1970, 1, 1)]})


def test_a_late_chargeback_does_not_show_as_a_gap_in_the_labels(spark, tmp_path):
    reported = [MARCH + timedelta(19), None, None]
    path = write(tmp_path / "a.parquet", at=[MARCH] * 3, fraud=[1, 0, None], reported=reported)
    table = ingest(spark, path, {"known_at": "reported"}, end=START + 9 * DAY)
    assert table["label_values"].to_pylist() == [[0], [0], [0]]
    assert table["label"].to_pylist() == [-1, 0, -1]


def test_csv_and_parquet_ingest_alike_and_a_fault_names_the_line(spark, tmp_path):
    clean = write(tmp_path / "clean.parquet")
    rows, folder = pq.read_table(clean).to_pandas(), tmp_path / "csv"
    folder.mkdir()
    rows[:2].to_csv(folder / "a.csv", index=False)
    rows[2:][rows.columns[::-1]].to_csv(folder / "b.csv", sep=";", decimal=",")
    assert ingest(spark, folder).drop_columns("own") == ingest(spark, clean).drop_columns("own")
    rows.assign(at=["2026-11-30", "2026-11-31", "2026-12-01"]).to_csv(folder / "a.csv")
    with pytest.raises(InputError, match=r"In 1 row, column 'at'.*'2026-11-31' on line 3 of .*csv/a.csv"):
        ingest(spark, folder)
