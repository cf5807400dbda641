"""What `init` proposes for files as people save them. Nothing here starts Spark."""

import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

import ringwatch
from ringwatch.cli import main

pytestmark = pytest.mark.filterwarnings("error")

ROW = np.arange(120)
TIMES = pd.Series(pd.Timestamp("2026-05-01 01:14:41") + pd.to_timedelta(ROW * 691, "min"))
PAYMENTS = pd.DataFrame(
    {
        "tx_id": ROW + 1000,
        "created_at": TIMES,
        "customer": ROW % 11,
        "merchant": [f"m{row % 7}" for row in ROW],
        "amount": ROW * 37 % 101 * 20.25,
        "is_fraud": (ROW % 13 == 0).astype(int),
    }
)
NOBODY = 65534


def status(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def propose(tmp_path, rows, **options):
    rows.to_csv(tmp_path / "payments.csv", index=False, **options)
    assert status("init", tmp_path / "payments.csv", "-o", tmp_path / "a.yaml") == 0
    return ringwatch.load_config(tmp_path / "a.yaml")


@pytest.mark.parametrize(
    ("written", "time_format", "zone"),
    [
        ("%Y-%m-%d %H:%M:%S UTC", None, "UTC"),
        ("%d/%m/%y %H:%M", None, "UTC"),
        ("%m/%d/%Y, %I:%M %p", None, "UTC"),
        ("%y-%m-%d %H:%M", "%y-%m-%d %H:%M", "UTC"),
        ("%Y%m%d", "%Y%m%d", "UTC"),
        ("%Y%m%d%H%M%S", "%Y%m%d%H%M%S", "UTC"),
        ("%Y-%m-%d %H:%M:%S BST", "%Y-%m-%d %H:%M:%S %Z", "Europe/London"),
        ("%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S %Y", "UTC"),
    ],
)
def test_a_time_format_is_proposed_where_a_run_would_ask(tmp_path, written, time_format, zone):
    found = propose(tmp_path, PAYMENTS, date_format=written).payments
    assert (found.time, found.time_format, found.timezone) == ("created_at", time_format, zone)


def test_a_format_that_the_values_leave_open_is_left_to_a_person(tmp_path):
    one_day = PAYMENTS.assign(created_at=TIMES[0] + pd.to_timedelta(ROW, "min"))
    assert propose(tmp_path, one_day, date_format="%d/%m/%Y %H:%M").payments.time_format is None
    assert "# time_format: '%d/%m/%Y %H:%M'" in (tmp_path / "a.yaml").read_text()


def test_a_date_and_a_time_of_day_are_joined(tmp_path):
    rows = PAYMENTS.drop(columns="created_at").assign(Time=TIMES.dt.time, Date=TIMES.dt.strftime("%d.%m.%Y"))
    found = propose(tmp_path, rows).payments
    assert found.derive == {found.time: "concat(`Date`, ' ', `Time`)"}
    assert (found.time_format, found.features) == ("%d.%m.%Y %H:%M:%S", [])


@pytest.mark.parametrize("form", ["${:,.2f}", "{:.2f} €", "({:.2f})", "{:.1E}"])
def test_an_amount_is_found_however_it_is_written(tmp_path, form):
    amounts = PAYMENTS.amount.map(form.format).str.replace("E+0", "E")
    assert propose(tmp_path, PAYMENTS.assign(amount=amounts)).payments.amount == "amount"


@pytest.mark.parametrize("account", ["40000000000000000{:02}", "80{:02}E1680"])
def test_two_columns_of_one_name_are_the_parties_and_not_their_banks(tmp_path, account):
    rows = PAYMENTS.assign(a=ROW % 6, b=ROW % 9, customer=PAYMENTS.customer.map(account.format))
    header = ["id", "time", "Account", "Account", "amount", "is_fraud", "From Bank", "To Bank"]
    found = propose(tmp_path, rows, header=header).payments
    assert (found.source, found.target) == ("Account", "Account.1")


def test_a_file_of_a_few_rows(tmp_path):
    found = propose(tmp_path, PAYMENTS[:6].assign(customer=[1, 1, 2, 2, 3, 3])).payments
    assert (found.source, found.target) == ("customer", "merchant")


@pytest.mark.parametrize("written", ["%Y-%m-%d %H:%M", "%d.%m.%Y", "%s"])
def test_a_row_of_values_is_not_taken_for_the_header(tmp_path, capsys, written):
    PAYMENTS.to_csv(tmp_path / "a.csv", header=False, index=False, date_format=written)
    assert status("init", tmp_path / "a.csv", "-o", tmp_path / "a.yaml") == 2
    assert "has no header row" in capsys.readouterr().err


@contextmanager
def without_privileges():
    """Root may list any folder."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_folder_that_cannot_be_listed_is_not_taken_for_an_empty_one(capsys):
    with TemporaryDirectory() as name:  # Unlike `tmp_path`, it is not inside a private folder.
        (folder := Path(name)).chmod(0o777)
        for day in ("open", "closed"):
            (folder / "in" / day).mkdir(parents=True)
            PAYMENTS.to_parquet(folder / "in" / day / "a.parquet")
        assert status("init", folder / "in", "-o", folder / "a.yaml") == 0
        (folder / "in" / "closed").chmod(0)
        with without_privileges():
            assert status("check", "-c", folder / "a.yaml") == 2
    error = " ".join(capsys.readouterr().err.split())
    assert "Cannot list" in error
    assert "in/closed" in error
