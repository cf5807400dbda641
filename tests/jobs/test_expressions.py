"""`where`, `derive` and `keep`, and the rows that are rejected."""

import json
from datetime import datetime

import pyarrow as pa
import pytest

from ingesting import TIMES, ingest, write
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.intake import Intake


def test_derive_then_where_then_keep(spark, tmp_path):
    meta = [{"os": "ios"}, {"os": "web"}, None]
    extra = {"rate": [2, 0, 4], "meta": meta, "my ref.1": ["=1+1", "b", None], "tags": [["x"], [], ["y"]]}
    write(tmp_path / "in" / "live=true" / "a.parquet", **extra)
    write(tmp_path / "in" / "live=false" / "a.parquet", id=[7, 8, 9], **extra)
    derive = {
        "amount": "amount / rate",
        "double": "amount * 2",
        "os": "upper(meta.os)",
        "tagged": "exists(tags, tag -> tag = 'x' AND rate > 0)",
        "unused": "no_such_column",
    }
    keep = ["double", "os", "my ref.1", "tagged"]
    table = ingest(spark, tmp_path / "in", where="live AND rate != 0", derive=derive, keep=keep)
    assert table["amount"].to_pylist() == [5.25, 0]
    assert [[own[name] for name in keep] for own in table["own"].to_pylist()] == [
        [10.5, "IOS", "=1+1", True],
        [0, None, None, False],
    ]


def test_a_lambdas_argument_hides_a_column_only_inside_it(spark, tmp_path):
    derive = {"x": "mcc + size(filter(array(1, 2), mcc -> mcc > 1))"}
    table = ingest(spark, write(tmp_path / "a.parquet"), derive=derive, features=[], keep=["x"])
    assert [own["x"] for own in table["own"].to_pylist()] == [5412, 5412, None]


def test_a_derived_time_and_a_column_of_nulls(spark, tmp_path):
    path = write(tmp_path / "a.parquet", at=None, day=["01/03/2026"] * 3, test=pa.nulls(3))
    derive = {"at": "to_timestamp(day, 'dd/MM/yyyy')"}
    table = ingest(spark, path, derive=derive, where="test IS NOT TRUE")
    assert [own["time"] for own in table["own"].to_pylist()] == [TIMES[0].replace(hour=0)] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("amount / avg(amount)", r"derive\.x uses an aggregate"),
        ("max(amount)", r"an aggregate \(max\)"),
        ("lead(amount) OVER (ORDER BY at)", "a window function"),
        ("(SELECT 1)", "a subquery"),
        ("id IN (SELECT 1)", "a subquery"),
        ("amount * rand(1)", r"non-deterministic function \(rand\)"),
        ("uuid()", "non-deterministic"),
        ("at > now()", r"non-deterministic function \(now\)"),
        ("datediff(current_date, at)", "current_date"),
        ("unix_timestamp()", "non-deterministic"),
        ("reflect('java.lang.System', 'nanoTime')", "non-deterministic"),
        ("explode(array(1, 2))", "several rows"),
        ("1; DROP TABLE x", "not a Spark SQL expression"),
        ("amuont + 1", "no column 'amuont', which transactions.derive.x names. Did you mean 'amount'"),
        ("nonsense(amount)", "cannot be computed.*nonsense"),
        ("1 / amount", "'1 / amount' fails on a row: Division by zero"),
    ],
)
def test_an_expression_that_is_not_row_wise_or_cannot_be_computed(spark, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        ingest(spark, write(tmp_path / "a.parquet"), derive={"x": text}, features=["x"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"where": "amount"}, "transactions.where must give true or false"),
        ({"labels": {"eligible": "rand() < 1"}}, "labels.eligible uses a non-deterministic"),
    ],
)
def test_conditions_are_checked_too(spark, tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        ingest(spark, write(tmp_path / "a.parquet"), **keys)


def test_bad_rows_are_rejected_with_their_reasons_up_to_the_limit(spark, tmp_path):
    path = write(
        tmp_path / "a b.parquet", at=["2026-02-30", "2026-03-01", "2026-03-01"], amount=["1", "x", "3"]
    )
    intake = Intake(spark, tmp_path, max_bad_rows=2)
    assert ingest(spark, path, intake=intake)["amount"].to_pylist() == [3]
    first, second = intake.rejects.sort_by("value").to_pylist()
    assert (first["file"], first["value"], json.loads(first["record"])["id"]) == (str(path), "2026-02-30", 1)
    assert "column 'amount' is not a finite number" in second["reason"]
    with pytest.raises(InputError, match="2 bad rows, and max_bad_rows is 1"):
        ingest(spark, path, intake=Intake(spark, tmp_path, max_bad_rows=1))


def test_a_bad_label_record_is_rejected_and_its_payment_stays(spark, tmp_path):
    records = {
        "id": [1, 2, 99],
        "reported": [datetime(1970, 1, 1), datetime(2026, 3, 2), datetime(2026, 3, 2)],
    }
    labels = {"path": write(tmp_path / "l.parquet", **records), "known_at": "reported", "column": None}
    intake = Intake(spark, tmp_path, max_bad_rows=1)
    table = ingest(spark, write(tmp_path / "a.parquet"), labels | {"unlisted": "genuine"}, intake=intake)
    assert table["label"].to_pylist() == [0, 1, 0]
    assert intake.rejects["record"].to_pylist() == ['{"id":"1"}']
    assert intake.remarks == ["1 labelled id without a transaction among those read, such as '99'"]
