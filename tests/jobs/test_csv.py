"""A CSV file becomes a table of text, with no value changed, or an error that gives the line."""

import csv
import gzip

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.files import LINE
from ringwatch_jobs.ingest.readable import readable
from ringwatch_jobs.settings import CsvSettings

HEADER = "id,at,card,amount\n"
PLAIN = HEADER + "1,2026-03-13 10:00:00,007,1234.50\n2,2026-03-01 23:30:00,20-11-43,-3\n"
CELLS = {
    "id": ["1", "2"],
    "at": ["2026-03-13 10:00:00", "2026-03-01 23:30:00"],
    "card": ["007", "20-11-43"],
    "amount": ["1234.50", "-3"],
}


def copy_of(file, **options):
    return readable(file, CsvSettings(**options), "transactions", file.parent / "_copies")


def read(tmp_path, content, name="a.csv", **options):
    """The cells by column, and the line of each row."""
    (file := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    cells = pq.read_table(copy_of(file, **options)).to_pydict()
    return cells, cells.pop(LINE)


SAVED = {
    "plain": (PLAIN, [2, 3]),
    "by Windows": ("\ufeff" + PLAIN.replace("\n", "\r\n"), [2, 3]),
    "by an old Mac": (PLAIN.replace("\n", "\r"), [2, 3]),
    "tabs": (PLAIN.replace(",", "\t"), [2, 3]),
    "padded": (PLAIN.replace(",", " | "), [2, 3]),
    "a title": ("Payments of March, all\n\n" + PLAIN, [4, 5]),
    "a title in cells": ("Payments;;;\n;;;\n" + PLAIN.replace(",", ";") + ";;;\n", [4, 5]),
    "blank lines": (PLAIN.replace("\n", "\n  \n"), [3, 5]),
    "a comma after the header": (PLAIN.replace("amount", "amount,"), [2, 3]),
    "a comma after each line": (PLAIN.replace("\n", ",\n"), [2, 3]),
    "notes with no name": (PLAIN.replace("\n", ",\n").replace("-3,", "-3,ask Jo"), [2, 3]),
    "all quoted": ('"' + PLAIN.strip().replace(",", '","').replace("\n", '"\n"') + '"', [2, 3]),
}


@pytest.mark.parametrize("case", SAVED)
def test_files_as_they_are_saved(tmp_path, case):
    text, lines = SAVED[case]
    assert read(tmp_path, text) == (CELLS, lines)


def test_gzip_and_a_named_encoding(tmp_path):
    assert read(tmp_path, gzip.compress(PLAIN.encode("utf-16")), "a.csv.gz", encoding="utf-16")[0] == CELLS


def test_quoting_is_standard_wherever_it_starts(tmp_path):
    shops = ["'t Hoekje", *["a"] * 30_000, "Dunkin'", '"Nook, Inc"', '"a"', '5" nails']
    cells, _ = read(tmp_path, "id,shop\n" + "".join(f"1,{shop}\n" for shop in shops))
    assert cells["shop"] == [*shops[:-3], "Nook, Inc", "a", '5" nails']


def test_a_repeated_name_is_numbered(tmp_path):
    assert read(tmp_path, "bank,account,account\n1,2,3\n")[0] == {
        "bank": ["1"],
        "account": ["2"],
        "account.1": ["3"],
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "a.csv has no header"),
        (PLAIN.removeprefix(HEADER), "a.csv has no header"),
        (PLAIN.replace("007", "caf\xe9").encode("latin-1"), "csv.encoding"),
        (PLAIN + "3,2026-03-01\n", "Line 4 of .*a.csv has 2 fields"),
        (PLAIN + "id,at,card,amount,fee\n" + "3,2026-03-01,7,5,1\n" * 99, "Line 4 of .*a.csv has 5 fields"),
        (PLAIN + '3,2026-03-01,"7,5\n4,2026-03-01,7,5\n', "quoting on line 4 of .*a.csv"),
    ],
)
def test_broken_files_are_named(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, content)


@settings(max_examples=25)
@given(st.lists(st.text(" ,;\"\n#é'x", max_size=8), min_size=2, max_size=8), st.sampled_from(",;\t|"))
def test_text_survives_any_quoting(tmp_path, notes, delimiter):
    rows = [(str(at), f"n{note}.", str(at / 4)) for at, note in enumerate(notes)]
    with (tmp_path / "written").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "note", "amount"), *rows])
    cells, _ = read(tmp_path, (tmp_path / "written").read_bytes())
    assert list(zip(*cells.values(), strict=True)) == rows


def test_a_copy_is_made_again_if_the_file_changes_or_the_copy_is_damaged(tmp_path):
    read(tmp_path, PLAIN.replace("007", "8"))
    assert read(tmp_path, PLAIN)[0] == CELLS
    copy = copy_of(tmp_path / "a.csv")
    copy.write_bytes(copy.read_bytes()[:-20])
    assert pq.read_table(copy_of(tmp_path / "a.csv"))["card"].to_pylist() == CELLS["card"]
