"""Folders in which not every Parquet file holds live rows. Importing this does not import Spark."""

import json
from contextlib import suppress
from urllib.parse import unquote

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.storage import Place, entries

MARKERS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi"}
STREAM_LOG = "_spark_metadata"


def refuse_table(folder: Place, names: set[str]) -> None:
    """`names` are what the folder holds."""
    kind = next((kind for marker, kind in MARKERS.items() if marker in names), None)
    if "metadata" in names and any(".metadata.json" in name for name in _names(folder / "metadata")):
        kind = "an Iceberg"
    if kind:
        raise InputError(
            f"{folder} is {kind} table, whose files include deleted rows. Leave it as it is, and export "
            "its rows to plain Parquet in another folder."
        )


def streamed_above(path: Place) -> set[str] | None:
    """Refuse a path inside a table. Inside a stream's output, give the names of the committed files."""
    for folder in (folder for folder in path.parents if folder.parts):
        names = set()
        with suppress(OSError, InputError):  # The user may have access to the path alone.
            names = {name for name in (*MARKERS, "metadata", STREAM_LOG) if (folder / name).exists()}
        refuse_table(folder, names if path.is_relative_to(folder / "data") else names - {"metadata"})
        if STREAM_LOG in names:
            return streamed(folder)
    return None


def streamed(folder: Place) -> set[str]:
    """The names of the files that Spark's streaming sink has committed."""
    logs = {name: name.removesuffix(".compact") for name in _names(folder / STREAM_LOG)}
    batches = {name: int(number) for name, number in logs.items() if number.isdigit()}
    start = max((batch for name, batch in batches.items() if name.endswith(".compact")), default=0)
    wanted = (folder / STREAM_LOG / name for name, batch in batches.items() if batch >= start)
    records = [record for log in wanted for record in _records(log, skip=1)]
    if not (names := {unquote(record["path"].rpartition("/")[2]) for record in records}):
        raise InputError(f"{folder / STREAM_LOG} lists no committed file; wait for the stream's first batch.")
    return names


def overwritten(folder: Place, names: set[str]) -> set[str]:
    """The names of the files that Databricks has replaced. An unfinished write is refused."""
    for name in sorted(names):
        if name.startswith("_started_") and name.replace("_started_", "_committed_") not in names:
            raise InputError(
                f"{folder / name} has no _committed_ file, so that write is unfinished or has failed. "
                "Wait for it, or clear the failed write with VACUUM."
            )
    commits = (folder / name for name in names if name.startswith("_committed_"))
    return {name for commit in commits for record in _records(commit) for name in record.get("removed", [])}


def _names(folder: Place) -> list[str]:
    return [found.place.name for found in entries(folder)]


def _records(log: Place, skip: int = 0) -> list[dict]:
    try:
        return [json.loads(line) for line in log.read_bytes().splitlines()[skip:]]
    except ValueError as error:
        raise InputError(f"{log} is damaged, so the folder's live files are not known ({error}).") from error
