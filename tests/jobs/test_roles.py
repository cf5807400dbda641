"""Each column is read as its role needs: ids as they are written, and times and numbers by one reading."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from ingesting import START, ingest, write
from ringwatch_jobs.durations import DAY
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.faults import first_fault
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.table import UserTable
from ringwatch_jobs.ingest.values import Values
from ringwatch_jobs.settings import NodeTable, TransactionSettings


def save(file, delimiter=";", **columns):
    file.parent.mkdir(exist_ok=True)
    rows = [columns, *zip(*columns.values(), strict=True)]
    file.write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return file


def read(spark, path, names, how, times=None, **keys):
    """Many columns in one job, each by `how`, in the order of the files and their lines."""
    settings = NodeTable(path=path, id="id", **keys)
    intake = Intake(spark, path.parent / "_copies")
    table = UserTable(intake, settings, "t", dict.fromkeys(names, "t.features"), times=times)
    frame = table.select(
        lambda columns: [*(how(columns[name]).alias(name) for name in names), first_fault().alias("fault")]
    )
    rows = sorted(frame.collect(), key=lambda row: (intake.file_at(row.file), row.line))
    return {name: [row[name] for row in rows] for name in names}


def in_london(values):
    """As text in UTC."""
    return F.timestamp_micros(values.micros("Europe/London", "s")).cast("string")


def test_numbers_as_people_write_them(spark, tmp_path):
    columns = {
        "dollars": ["$1,234.50", "-$3.25", "$-3.25"],
        "euros": ["1.234,50 €", "-3,25\xa0€", "\u22123,25 €"],
        "codes": ["USD 1234.5", "3.25- USD", "-3.25 USD"],
        "brackets": ["1,234.50", "(3.25)", "($3.25)"],
        "swiss": ["CHF 1'234.50", "-3.25", "-3.250"],
        "french": ["1\u202f234,5", "-3,25", "-3,250"],
        "per_cent": ["1234.5%", "-3.25 %", "\u20133.25%"],
        "exponents": ["1.2345E3", "-3.25", "-325e-2"],
    }
    path = save(tmp_path / "a.csv", **columns)
    expected = {name: [1234.5, -3.25, -3.25] for name in columns}
    assert read(spark, path, columns, Values.number) == expected
    assert read(spark, write(tmp_path / "a.parquet", **columns), columns, Values.feature_number) == expected


def test_times_that_the_values_settle_and_those_with_a_format(spark, tmp_path):
    columns = {
        "dots": ["13.05.2026 13:00", "01.06.2026 00:30"],
        "short": ["5/13/26 1:00 PM", "6/1/26 12:30 AM"],
        "browser": ["5/13/2026, 1:00:00\u202fPM", "6/1/2026, 12:30:00\u202fAM"],
        "words": ["13 May 2026 13:00", "1 Jun 2026 00:30"],
        "utc": ["2026-05-13 12:00:00 UTC", "2026-05-31 23:30:00 +0000"],
        "year_first": ["26-05-13 13:00", "26-06-01 00:30"],
        "digits": ["202605131300", "202606010030"],
        "zone": ["2026-05-13 13:00 BST", "2026-05-31 23:30 GMT"],
    }
    formats = {"year_first": "%y-%m-%d %H:%M", "digits": "%Y%m%d%H%M", "zone": "%Y-%m-%d %H:%M %Z"}
    found = read(
        spark, save(tmp_path / "a.csv", **columns), columns, in_london, dict.fromkeys(columns) | formats
    )
    assert found == {name: ["2026-05-13 12:00:00", "2026-05-31 23:30:00"] for name in columns}


def test_an_abbreviation_is_no_zone_unless_it_is_the_configured_one(spark, tmp_path):
    path = save(tmp_path / "a.csv", bare=["2026-05-13 13:00 BST"], other=["2026-05-13 13:00 EST"])
    times = {"bare": None, "other": "%Y-%m-%d %H:%M %Z"}
    assert read(spark, path, times, in_london, times) == {"bare": [None], "other": [None]}


def test_sql_sees_the_time_that_the_format_gives(spark, tmp_path):
    path = save(tmp_path / "a.csv", at=["2026-05-13 13:00 BST", "2026-05-13 14:00 BST"], card=[1, 2])
    keys = {"time": "at", "source": "card", "target": "card", "timezone": "Europe/London"}
    settings = TransactionSettings(path=path, time_format="%Y-%m-%d %H:%M %Z", where="hour(at) = 12", **keys)
    table = UserTable(Intake(spark, tmp_path / "_copies"), settings, "t", {"card": "t.source"})
    rows = table.select(lambda columns: [columns["card"].column, first_fault().alias("fault")]).collect()
    assert [row.line for row in rows] == [2]


def test_int96_times_are_instants_or_the_local_clock_as_their_writer_meant(spark, tmp_path):
    old = {"use_deprecated_int96_timestamps": True}
    noon = datetime(2026, 5, 13, 12)
    write(tmp_path / "in" / "1.parquet", slice(1), old, at=[noon.replace(tzinfo=UTC)] * 3)
    write(tmp_path / "in" / "2.parquet", slice(1), old, at=[noon.replace(hour=13)] * 3)
    assert read(spark, tmp_path / "in", ["at"], in_london) == {"at": [str(noon)] * 2}

    silent = write(tmp_path / "silent.parquet", slice(1), old | {"store_schema": False}, at=[noon] * 3)
    with pytest.raises(InputError, match=r"INT96 times.*cast\(at AS timestamp_ntz\)"):
        read(spark, silent, ["at"], in_london)
    derive = {"utc": "cast(at AS timestamp)", "at": "cast(at AS timestamp_ntz)"}
    assert read(spark, silent, derive, in_london, derive=derive) == {
        "utc": [str(noon)],
        "at": [str(noon.replace(hour=11))],
    }


def test_parquet_that_spark_cannot_read_by_itself(spark, tmp_path):
    amounts = [78.01, -3.0, 0.0]
    wide = pa.array([Decimal(str(amount)) for amount in amounts], pa.decimal256(76, 38))
    write(tmp_path / "in" / "1.parquet", amount=wide)
    write(tmp_path / "in" / "2.parquet", options={"compression": "brotli"}, amount=amounts)
    split = {"use_dictionary": False, "use_byte_stream_split": ["amount"], "row_group_size": 1}
    write(tmp_path / "in" / "3.parquet", options=split, amount=amounts)
    write(tmp_path / "in" / "4.parquet", amount=pa.array([1.5, 2, 3], pa.float16()))
    assert read(spark, tmp_path / "in", ["amount"], Values.number) == {"amount": [*amounts * 3, 1.5, 2, 3]}

    path = write(tmp_path / "a.parquet", slice(1), day=[date(2026, 5, 13)] * 3, clock=[time(13, 0, 41)] * 3)
    derive = {"at": "concat(day, ' ', clock)"}
    assert read(spark, path, derive, in_london, derive=derive) == {"at": ["2026-05-13 12:00:41"]}


def test_a_file_takes_the_reading_that_the_others_show(spark, tmp_path):
    save(tmp_path / "in" / "1.csv", at=["02/03/2026"], amount=["1.234"])
    save(tmp_path / "in" / "2.csv", at=["13/03/2026"], amount=["0,5"])
    found = read(spark, tmp_path / "in", ["at", "amount"], lambda values: values.typed().column)
    assert found == {"at": [date(2026, 3, 2), date(2026, 3, 13)], "amount": [1234, 0.5]}


def test_a_value_that_does_not_fit_the_key_is_not_read_in_another_way(spark, tmp_path):
    path = save(tmp_path / "a.csv", at=["03/13/2026", "01/02/2026"], amount=["1,5", "2"])
    keys = {"csv": {"day_first": True, "decimal": "."}}
    assert read(spark, path, ["at"], in_london, {"at": None}, **keys) == {"at": [None, "2026-02-01 00:00:00"]}
    assert read(spark, path, ["amount"], Values.number, **keys) == {"amount": [None, 2]}


def test_ids_links_and_kept_columns_are_never_spelled_anew(spark, tmp_path):
    columns = {
        "id": [1, 2, 3, 4],
        "at": [f"2026-03-01 1{hour}:00" for hour in range(4)],
        "card": ["1001.1", "1001.10", "123 456 789", "123456789"],
        "shop": ["Caf\xe9", "Cafe\u0301", "Cafe", "NA"],
        "amount": ["$1.50", "$2.00", "$3.00", "$4.00"],
        "device": ["20-11-43", "20-11-43", "NA", "NA"],
        "mcc": ["5411.0"] * 4,
        "code": ["13.03.2026", "23-05-80", "1,50", "TRUE"],
        "fraud": [0] * 4,
    }
    table = ingest(spark, save(tmp_path / "a.csv", **columns), keep=["code"])
    own = table["own"].to_pylist()
    for shown, name in {"id": "id", "source": "card", "target": "shop", "code": "code"}.items():
        assert [row[shown] for row in own] == columns[name]
    assert [row["amount"] for row in own] == [1.5, 2, 3, 4]
    assert len(set(table["source"].to_pylist())) == 4
    composed, decomposed, plain, nobody = table["target"].to_pylist()
    assert (composed == decomposed != plain) and nobody is None
    first, second, *unlinked = table["links"].to_pylist()
    assert first == second != [None] and unlinked == [[None], [None]]


def test_an_integer_is_one_id_however_it_was_saved(spark, tmp_path):
    save(tmp_path / "in" / "1.csv", id=["17", "100000", "007"])
    save(tmp_path / "in" / "2.csv", id=["17.0", "1e+05"])
    write(tmp_path / "in" / "3.parquet", slice(2), id=[17.0, 1e5, 0])
    assert read(spark, tmp_path / "in", ["id"], Values.id)["id"] == [
        "17",
        "100000",
        "007",
        *["17", "100000"] * 2,
    ]


def test_sql_sees_types_but_not_where_the_spelling_matters(spark, tmp_path):
    columns = {
        "id": ["1.10", "1.1", "1.2"],
        "day": ["13.03.2026"] * 3,
        "open": ["01/02/2026"] * 3,
        "price": ["$1,000.50", "$7.00", "$0.50"],
        "rate": ["0,5", "2", "1"],
        "test": ["FALSE", "FALSE", "TRUE"],
    }
    derive = {
        "eur": "price * rate",
        "sign": "left(price, 1)",
        "month": "month(day)",
        "parsed": "to_date(open, 'dd/MM/yyyy')",
    }
    where = "NOT test AND id != '1.1' AND price > 1"
    path = save(tmp_path / "a.csv", **columns)
    found = read(spark, path, derive, lambda values: values.column, derive=derive, where=where)
    assert found == {"eur": [500.25], "sign": ["$"], "month": [3], "parsed": [date(2026, 2, 1)]}


def test_placeholders_can_be_declared_missing(spark, tmp_path):
    columns = {"device": [-1, 7, 0], "limit": [-1.0, 2.5, 0.0], "email": [" Unknown", "a@b", "-1"]}
    write(tmp_path / "in" / "1.parquet", **columns)
    save(tmp_path / "in" / "2.csv", **columns)
    missing = {"device": [-1], "limit": [-1], "email": ["unknown"]}
    assert read(spark, tmp_path / "in", columns, Values.text, missing=missing) == {
        "device": [None, "7", "0"] * 2,
        "limit": [None, "2.5", "0", None, "2.5", "0.0"],
        "email": [None, "a@b", "-1"] * 2,
    }
    with pytest.raises(InputError, match=r"'devise', which transactions\.missing .*mean 'device'"):
        ingest(spark, write(tmp_path / "a.parquet"), missing={"devise": [-1]})


def test_labels_and_attributes_take_a_time_format_and_ask_for_one(spark, tmp_path):
    path = write(tmp_path / "a.parquet")
    reports = save(tmp_path / "reports.csv", id=["1.0", "2.0"], on=["20260303.0", "NA"])
    cards = save(
        tmp_path / "cards.csv", card=[17, 17], since=[20260101, 20260601], limit=["$1,100.00", "$9.00"]
    )
    labels = {"path": reports, "column": None, "known_at": "on", "unlisted": "genuine"}
    table = {"path": cards, "key": "card", "valid_from": "since", "features": ["limit"]}
    with pytest.raises(InputError, match=r"'since' has numbers that spell dates.*line 2 of .*time_format"):
        ingest(spark, path, attributes=[table])
    spelled = {"time_format": "%Y%m%d"}
    rows = ingest(spark, path, labels | spelled, attributes=[table | spelled])
    assert [numbers[1] for numbers in rows["numbers"].to_pylist()] == [1100, 1100, None]
    assert rows["label_times"][0].as_py() == [START + 3 * DAY - 1]
    assert rows["label"].to_pylist() == [1, 1, 0]


def test_beside_real_dates_a_number_that_would_be_in_1970_is_no_time(spark, tmp_path):
    cards = save(tmp_path / "cards.csv", card=[17, 17], since=[2026, 2027], limit=[1, 2])
    table = {"path": cards, "key": "card", "valid_from": "since", "features": ["limit"]}
    intake = Intake(spark, tmp_path / "_copies", on_calendar=True)
    with pytest.raises(InputError, match=r"'since' is not a valid time.*'2026' on line 2"):
        ingest(spark, write(tmp_path / "a.parquet"), attributes=[table], intake=intake)
