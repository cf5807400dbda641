"""Which files of a folder are read: every live one, or else none."""

import json

import pytest

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.files import list_files, read_footer


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def listed(path):
    return [file.name for file in list_files(path, "transactions.path")]


def stream_log(*names):
    return "\n".join(["v1", *(json.dumps({"path": f"file:///moved/{name}"}) for name in names)])


@pytest.mark.parametrize("path", ["", "t", "t/data", "t/data/day=1", "t/data/day=1/a.parquet"])
@pytest.mark.parametrize(
    ("marker", "kind"),
    [("_delta_log/0.json", "Delta"), (".hoodie/x", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_with_deleted_rows_is_refused_from_above_and_from_inside(tmp_path, marker, kind, path):
    make(tmp_path / "t", {marker: "", "data/day=1/a.parquet": "", "metadata/m0.avro": ""})
    with pytest.raises(InputError, match=f"/t is an? {kind} .*Leave it as it is"):
        listed(tmp_path / path)


def test_markers_and_a_folder_that_is_only_called_metadata(tmp_path):
    make(tmp_path, {"metadata/notes.json": "", "data/day=1_$folder$": "", "data/day=1/a.parquet": ""})
    assert listed(tmp_path) == listed(tmp_path / "data") == ["a.parquet"]


def test_only_the_files_that_a_stream_committed_are_read(tmp_path):
    make(tmp_path, {f"day=1/{name}.parquet": "" for name in ("a b", "c", "failed")})
    logs = {"9.compact": stream_log("a%20b.parquet"), "10": stream_log("c.parquet"), ".11.tmp": "v1\n{"}
    make(tmp_path / "_spark_metadata", logs)
    assert listed(tmp_path) == listed(tmp_path / "day=1") == ["a b.parquet", "c.parquet"]
    make(tmp_path / "_spark_metadata", {"11": "v1\n{"})
    with pytest.raises(InputError, match="_spark_metadata/11 is damaged"):
        listed(tmp_path)


def test_databricks_files_that_were_replaced_or_never_committed(tmp_path):
    commit = json.dumps({"added": ["new.parquet"], "removed": ["old.parquet"]})
    make(tmp_path, {"old.parquet": "", "new.parquet": "", "_started_2": "", "_committed_2": commit})
    assert listed(tmp_path) == ["new.parquet"]
    make(tmp_path, {"_started_3": "", "half.parquet": ""})
    with pytest.raises(InputError, match="_started_3 has no _committed_ file"):
        listed(tmp_path)


def test_a_workbook_is_called_one(tmp_path):
    make(tmp_path, {"March.XLSX": "PK"})
    with pytest.raises(InputError, match="Workbooks are not read; save it as CSV"):
        read_footer(tmp_path / "March.XLSX")
