"""What the values of a column settle across its files, and what has to be asked."""

import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ringwatch_jobs.ingest.files import Stored
from ringwatch_jobs.ingest.forms import as_iso
from ringwatch_jobs.ingest.readings import FIRST_ROWS, Readings
from ringwatch_jobs.settings import Table, TransactionSettings


def reading(tmp_path, *files, is_time=True, suffix=".csv", **csv):
    """That of the first file. Each file is a list of the values of one column."""
    (folder := tmp_path / "in").mkdir(exist_ok=True)
    for at, values in enumerate(files):
        if suffix == ".csv":
            (folder / f"{at}.csv").write_text("id;x\n" + "".join(f"1;{value}\n" for value in values))
        else:
            pq.write_table(pa.table({"x": values}), folder / f"{at}{suffix}")
    times = {"x": None} if is_time else {}
    readings = Readings(Table(path=folder, csv=csv), "labels", tmp_path / "copies", ["x"], ["x"], times)
    return readings.of(folder / f"0{suffix}", "x", Stored("x", pa.string()))


SETTLED = {
    "a day past the 12th": ([["02/03/2026", "13/03/2026"]], {}, "2026-03-02"),
    "in another file": ([["02/03/2026"], ["03/13/2026"]], {}, "2026-02-03"),
    "by the key": ([["02/03/2026"]], {"day_first": True}, "2026-03-02"),
    "no difference": ([["03/03/2026"]], {}, "2026-03-03"),
    "a short year after a whole month": ([["01/03/26"], ["31/03/26"]], {}, "2026-03-01"),
    "a short year after the month first": ([["3/13/26"]], {}, "2026-03-13"),
    "a short year and the key": ([["02/03/26"]], {"day_first": False}, "2026-02-03"),
}


@pytest.mark.parametrize("case", SETTLED)
def test_dates_that_are_settled(tmp_path, case):
    files, keys, expected = SETTLED[case]
    found = reading(tmp_path, *files, **keys)
    assert found.time_doubt is None
    assert as_iso(pa.array(files[0]), found.formats)[0].as_py() == expected


OPEN = {
    "day or month": (
        [["02/03/2026"], ["04/03/2026"]],
        {},
        "could have the day or the month first.*labels.csv",
    ),
    "files disagree": ([["13/03/2026"], ["03/14/2026"]], {}, "both '13/03/2026' .* and '03/14/2026'"),
    "year first": ([["26-03-01 01:14", "26-03-31 01:14"]], {}, "two-digit years.*time_format"),
    "year first despite the key": ([["26-03-01", "26-03-31"]], {"day_first": True}, "two-digit years"),
    "one day with a short year": ([["13/03/26"]], {}, "two-digit years"),
    "digits": ([["20260301"], ["20260302"]], {}, "numbers that spell dates.*time_format"),
    "digits and a placeholder": ([["20260301", "20260302", "0"]], {}, "numbers that spell dates"),
    "digits with a clock": ([["20260301101500"]], {}, "numbers that spell dates"),
    "a spreadsheet's days": ([["46082.5", "46083"]], {}, "numbers that spell dates"),
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("case", OPEN)
def test_times_that_are_asked_about(tmp_path, case, suffix):
    files, keys, words = OPEN[case]
    doubt = reading(tmp_path, *files, suffix=suffix, **keys).time_doubt
    assert re.search(words, doubt)


def test_numbers_that_count_time_are_not_asked_about(tmp_path):
    assert reading(tmp_path, [40_000, 40_001], [50_000], suffix=".parquet").time_doubt is None
    one_long_file = list(range(40_000, 100_000, 5))
    assert reading(tmp_path, one_long_file, [], suffix=".parquet").time_doubt is None
    assert reading(tmp_path / "in", [1772327681]).time_doubt is None


def test_a_decimal_mark_comes_from_the_key_or_any_file_and_is_never_stale(tmp_path):
    def found(*files, **keys):
        return reading(tmp_path, ["1.234"], *files, is_time=False, **keys)

    assert re.search(r"'1.234' on line 2 of .*labels.csv.decimal", found().number_doubt)
    assert found(decimal=",").decimal == ","
    assert found(["0,5"]).decimal == ","
    assert found(["0.25"]).decimal == "."


def test_parquet_is_read_on_if_its_first_rows_leave_a_question(tmp_path):
    assert (
        reading(tmp_path, ["1,234"] * FIRST_ROWS + ["0.5"], is_time=False, suffix=".parquet").decimal == "."
    )


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("dd/MM/yyyy", "not a strptime pattern"),
        ("%d/%m/%Y %H:%m", "%m is the month"),
        ("%d/%m/%Y %I:%M", "go together"),
        ("%Y-%m-%q", "%q is not a code"),
    ],
)
def test_a_time_format_that_would_misread_is_refused(tmp_path, pattern, words):
    with pytest.raises(ValueError, match=words):
        TransactionSettings(path=tmp_path, time="at", time_format=pattern, source="a", target="b")
