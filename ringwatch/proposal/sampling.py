"""A sample of each table under a path."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch.errors import InputError
from ringwatch_jobs.ingest import forms
from ringwatch_jobs.ingest.files import (
    CSV_SUFFIXES,
    DELIMITER,
    PARQUET_SUFFIXES,
    is_csv,
    list_files,
    own_columns,
    read_footer,
    stored_columns,
)
from ringwatch_jobs.ingest.readable import readable
from ringwatch_jobs.ingest.survey import settle, survey
from ringwatch_jobs.settings import CsvSettings
from ringwatch_jobs.storage import Place, entries

MOST_FILES, MOST_GROUPS, MOST_ROWS, MOST_SIBLINGS = 40, 3, 300_000, 12
LIKE_A_VALUE = re.compile(r"\d{9,}|\d+[-/.]\d+[-/.]\d+|-?\d+[.,]\d\d")


class Sample(NamedTuple):
    """`doubts` are what the values leave open, by column."""

    path: Place
    rows: pd.DataFrame
    doubts: dict[str, str]


def sample_tables(path: Place, copies: Path) -> list[Sample]:
    """A folder is one table, unless what it holds has different columns."""
    files, parts = list(list_files(path, "PATH")), defaultdict(list)
    for file in files:
        parts[path.joinpath(*file.relative_to(path).parts[:1])].append(file)
    if len(parts) <= MOST_SIBLINGS and not any("=" in part.name for part in parts):
        names = [
            {column.name for column in own_columns(read_footer(_readable(own[0], copies)))}
            for own in parts.values()
        ]
        if len(set.intersection(*names)) < 0.75 * max(map(len, names)):
            return [_sample(part, own, copies) for part, own in parts.items()]
    return [_sample(path, files, copies)]


def sample_siblings(path: Place, copies: Path) -> list[Sample]:
    """The tables beside one, where its labels may be. Files that cannot be read are somebody else's."""
    found: list[Sample] = []
    for place, is_folder, _ in entries(path.parent):
        is_table = (
            any(word in place.name.lower() for word in ("label", "fraud", "chargeback"))
            if is_folder
            else place.name.lower().endswith(PARQUET_SUFFIXES + CSV_SUFFIXES)
        )
        if is_table and place != path and len(found) < MOST_SIBLINGS:
            with suppress(InputError):
                found.append(_sample(place, list(list_files(place, "PATH")), copies))
    return found


def _readable(file: Place, copies: Path) -> Place:
    names = [] if is_csv(file) else read_footer(file).schema.names
    return readable(file, CsvSettings(), "transactions", copies, names)


def _sample(path: Place, files: list[Place], copies: Path) -> Sample:
    frames, delimiter, chosen = [], None, [files[at] for at in _spread(len(files), MOST_FILES)]
    for file in chosen:
        parquet = _readable(file, copies)
        columns = stored_columns(file, parquet, path)
        names = [
            column.name
            for column in columns
            if not re.fullmatch(r"(\.\d+)?", column.name)
            and not column.in_folder
            and not pa.types.is_nested(column.type)
        ]
        if is_csv(file) and (value := next(filter(LIKE_A_VALUE.fullmatch, names), None)):
            raise InputError(f"{file} has no header row: {value!r} is a value. Export it with one.")
        if len(set(names)) < len(names):
            raise InputError(f"{file} has two columns called {max(names, key=names.count)!r}; rename one.")
        with parquet.open("rb") as opened:
            source = pq.ParquetFile(opened)
            delimiter = source.metadata.metadata[DELIMITER].decode() if is_csv(file) else delimiter
            table = source.read_row_groups(_spread(source.num_row_groups, MOST_GROUPS), names)
        if len(table):
            frames.append(
                table.take(_spread(len(table), MOST_ROWS // len(chosen))).to_pandas(
                    date_as_object=False, ignore_metadata=True
                )
            )
    if not frames:
        raise InputError(f"{path} holds no rows.")
    rows = pd.concat(frames, ignore_index=True)
    doubts: dict[str, str] = {}
    for name in rows.select_dtypes(object):
        rows[name], doubt = _with_numbers(rows[name], delimiter)
        doubts |= {name: f"has {doubt}"} if doubt else {}
    return Sample(path, rows, doubts)


def _with_numbers(values: pd.Series, delimiter: str | None) -> tuple[pd.Series, str | None]:
    """Text that holds numbers as numbers, and any doubt about them."""
    if pd.api.types.infer_dtype(values) not in ("string", "mixed", "mixed-integer"):
        return values, None
    texts = values.astype("string").mask(values.isin(forms.NO_VALUE))
    found = survey(pa.array(texts, pa.string()), delimiter or ",", lambda _: "in the sample")
    if found.kind == "long" and texts.notna().all():
        return texts.astype("int64"), None
    is_spoiled = found.mostly == "numbers" and not texts.str.fullmatch(forms.CODE).any()
    if found.kind not in ("long", "whole", "double", "money") and not is_spoiled:
        return texts.astype(object).where(texts.notna(), None), None
    reading = settle(found, lambda: [found], CsvSettings(), "transactions", is_time=False)
    numbers = forms.as_numbers(forms.present(pa.array(texts, pa.string())), reading.decimal)
    return pd.Series(numbers.to_numpy(zero_copy_only=False), values.index), reading.number_doubt


def _spread(count: int, most: int) -> list[int]:
    """The first, the last, and evenly between."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
