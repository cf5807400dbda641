import csv
import gzip
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingesting import ingest, write
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.files import group_files
from ringwatch_jobs.ingest.readable import readable
from ringwatch_jobs.settings import CsvSettings

PLAIN = "id,at,card,amount\n1,2026-03-13 10:00:00,007,1234.5\n2,2026-03-01 23:30:00,9007199254740993,-3\n"
ROWS = {
    "id": [1, 2],
    "at": [datetime(2026, 3, 13, 10), datetime(2026, 3, 1, 23, 30)],
    "card": ["007", "9007199254740993"],
    "amount": [1234.5, -3],
}
EUROPEAN = "id;at;card;amount\n1;13.03.2026 10:00;007;1.234,50\n2;01.03.2026 23:30;9007199254740993;-3\n"
AMERICAN = 'id,at,card,amount\n1,3/13/26 10:00 AM,007,"1,234.50"\n2,3/1/26 11:30 PM,9007199254740993,-3\n'


def read(tmp_path, content, name="a.csv", wanted=ROWS, **options):
    (file := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    copy = readable(file, CsvSettings(**options), "transactions", tmp_path / "_copies")
    (stored,) = group_files(tmp_path, {file: copy}, dict.fromkeys(wanted, "transactions.features"))
    return dict(
        zip(
            wanted,
            pq.read_table(copy, columns=[column.name for column in stored]).to_pydict().values(),
            strict=True,
        )
    )


@pytest.mark.parametrize(
    "text",
    [
        *(PLAIN, EUROPEAN, AMERICAN, "\ufeff" + PLAIN.replace("\n", "\r\n"), PLAIN.replace(",", "\t")),
        *(
            "Payments of March\n\n" + PLAIN,
            "Payments;;;\n;;;\n" + EUROPEAN + ";;;\n",
            PLAIN.replace("\n", "\n  \n"),
        ),
        PLAIN.replace("id,at,card", "ID, At ,Card"),
        PLAIN.replace("2026-03-13", "13 Mar 2026").replace("2026-03-01", "1 Mar 2026"),
    ],
)
def test_files_as_they_are_saved(tmp_path, text):
    assert read(tmp_path, text) == ROWS


def test_gzip_and_a_named_encoding(tmp_path):
    assert read(tmp_path, gzip.compress(PLAIN.encode("utf-16")), "a.csv.gz", encoding="utf-16") == ROWS


@pytest.mark.parametrize(
    ("text", "words", "options", "expected"),
    [
        (
            EUROPEAN.replace("13.03", "12.03"),
            "'at' of .* 2 values such as '01.03.2026 23:30'.*day_first",
            {"day_first": True},
            ("at", datetime(2026, 3, 12, 10)),
        ),
        (
            EUROPEAN.replace("1.234,50", "1.234"),
            "'amount' of .* '1.234'.*decimal",
            {"decimal": ","},
            ("amount", 1234),
        ),
        (
            AMERICAN.replace("1,234.50", "1,234"),
            "'amount' of .* '1,234'.*decimal",
            {"decimal": "."},
            ("amount", 1234),
        ),
    ],
)
def test_what_is_ambiguous_is_asked_and_not_guessed(tmp_path, text, words, options, expected):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)
    assert read(tmp_path, text, **options)[expected[0]][0] == expected[1]
    assert read(tmp_path, text, wanted=["id"]) == {"id": [1, 2]}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "a.csv"),
        (PLAIN.replace("007", "caf\xe9").encode("latin-1"), "csv.encoding"),
        (PLAIN.replace("amount", "card"), "two columns called 'card'"),
        (PLAIN.replace("9007199254740993", "9.0072E+15"), "spreadsheet has rounded"),
        (PLAIN + "3,2026-03-01\n", "a.csv.*Line: 4"),
        (PLAIN + "3,2026-03-01,7,5,extra\n" * 3, "a.csv"),
    ],
)
def test_broken_files_are_named(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, content)


@settings(max_examples=25)
@given(st.lists(st.text(" ,;\"\n#é'x", max_size=8), min_size=2, max_size=8), st.sampled_from(",;\t|"))
def test_text_survives_any_quoting(tmp_path, notes, delimiter):
    rows = [(at, f"n{note}.", at / 4) for at, note in enumerate(notes)]
    with (tmp_path / "written").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "note", "amount"), *rows])
    assert (
        list(
            zip(
                *read(
                    tmp_path, (tmp_path / "written").read_bytes(), wanted=["id", "note", "amount"]
                ).values(),
                strict=True,
            )
        )
        == rows
    )


def test_csv_and_parquet_ingest_alike_and_a_fault_names_the_csv(spark, tmp_path):
    clean = write(tmp_path / "clean.parquet")
    rows, folder = pq.read_table(clean).to_pandas(), tmp_path / "csv"
    folder.mkdir()
    rows[:2].to_csv(folder / "a.csv", index=False)
    rows[2:][rows.columns[::-1]].to_csv(folder / "b.csv", sep=";", decimal=",")
    assert ingest(spark, folder).drop_columns("own") == ingest(spark, clean).drop_columns("own")
    rows.assign(at=["2026-11-30", "2026-11-31", "2026-12-01"]).to_csv(folder / "a.csv")
    with pytest.raises(InputError, match=r"In 1 row, column 'at'.*'2026-11-31' in .*csv/a.csv"):
        ingest(spark, folder)


def test_encodings_that_spark_lacks_and_overlong_values(spark, tmp_path):
    expected = ingest(spark, write(tmp_path / "clean.parquet"))["amount"]
    split = {"use_dictionary": False, "use_byte_stream_split": ["amount"]}
    assert ingest(spark, write(tmp_path / "split.parquet", options=split))["amount"] == expected
    assert (
        ingest(spark, write(tmp_path / "half.parquet", amount=expected.cast(pa.float16())))["amount"]
        == expected
    )
    with pytest.raises(InputError, match="'shop' has a value of more than 10,000 bytes"):
        ingest(spark, write(tmp_path / "long.parquet", shop=["a", "b" * 10_001, "a"]))
