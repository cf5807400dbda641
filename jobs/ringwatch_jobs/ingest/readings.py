"""Survey a table's files, each once, and settle how to read their columns. This does not import Spark."""

import json
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ringwatch_jobs.ingest.files import (
    DELIMITER,
    LINE,
    Stored,
    is_csv,
    list_files,
    named,
    place_in,
    read_footer,
    stored_columns,
)
from ringwatch_jobs.ingest.readable import cached, readable
from ringwatch_jobs.ingest.survey import Reading, Survey, is_open, settle, survey
from ringwatch_jobs.settings import LabelSettings, Table
from ringwatch_jobs.storage import Place

FIRST_ROWS = 1000
TEXT = (pa.string(), pa.large_string(), pa.string_view())


class Readings:
    """`names` are the columns that are read. Of them, `numbers` may hold numbers, and `times` map to formats.

    Only surveys are remembered, which depend on one file. So no new file can leave a stale one behind.
    """

    def __init__(
        self,
        settings: Table | LabelSettings,
        section: str,
        copies: Place,
        names: Collection[str],
        numbers: Collection[str],
        times: Mapping[str, str | None],
    ) -> None:
        assert settings.path
        self._settings, self._section, self._copies, self._root = settings, section, copies, settings.path
        self._names, self._numbers, self._times = names, numbers, times
        self._surveys: Callable[[Place], dict[str, Survey]] = cache(self._survey_file)
        self._in_all_files = cache(self._survey_column)
        self.columns = cache(partial(stored_columns, root=settings.path))

    def of(self, file: Place, name: str, stored: Stored) -> Reading:
        if time_format := self._times.get(name):
            return Reading(
                "string" if is_csv(file) and not stored.in_folder else None, formats=(time_format,)
            )
        if not (own := self._surveys(file).get(name)):
            return Reading()
        others = partial(self._in_all_files, name)
        return settle(own, others, self._settings.csv, self._section, name in self._times)

    def _survey_column(self, name: str) -> list[Survey]:
        surveys = map(self._surveys, list_files(self._root, f"{self._section}.path"))
        return [found[name] for found in surveys if name in found]

    def _survey_file(self, file: Place) -> dict[str, Survey]:
        names = self._names
        if not is_csv(file):
            # Parquet may be large, so it is read on only if its first rows leave a question.
            names = [name for name in names if name in self._numbers or name in self._times]
            first = self._survey_rows(file, names, FIRST_ROWS)
            if not any(is_open(found, name in self._times) for name, found in first.items()):
                return first

        def write(target: Place) -> None:
            target.write_bytes(json.dumps(self._survey_rows(file, names, None)).encode())

        def read(stored: Place) -> dict[str, Survey]:
            return {name: Survey(*found) for name, found in json.loads(stored.read_bytes()).items()}

        recipe = [sorted(names), sorted(self._times), self._settings.missing, self._settings.csv.encoding]
        return read(cached(file, recipe, self._copies, "", write))

    def _survey_rows(self, file: Place, names: Collection[str], most: int | None) -> dict[str, Survey]:
        parquet = readable(file, self._settings.csv, self._section, self._copies) if is_csv(file) else file
        stored, surveys = self.columns(file, parquet), {}
        delimiter = read_footer(parquet).metadata[DELIMITER].decode() if is_csv(file) else None
        for name in names:
            for column in named(stored, name)[:1]:
                is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
                if column.type in TEXT or (is_number and name in self._times):
                    texts = _texts(parquet, column, most)
                    missing = pa.array(self._settings.missing_in(name), pa.string())
                    texts = pc.if_else(pc.is_in(pc.utf8_lower(texts), missing), None, texts)
                    place = partial(_place, file, parquet)
                    surveys[name] = survey(texts, None if column.in_folder else delimiter, place)
        return surveys


def _texts(parquet: Place, column: Stored, most: int | None) -> pa.Array:
    if column.in_folder:
        return pa.array([column.folder_value], pa.string())
    with parquet.open("rb") as opened:
        source = pq.ParquetFile(opened, pre_buffer=False, buffer_size=1 << 16)
        first = next(source.iter_batches(most, columns=[column.name]), None) if most else None
        values = first[0] if first else source.read([column.name])[0]
    texts = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def _place(file: Place, parquet: Place, index: int) -> str:
    if not is_csv(file):
        return place_in(file, index + 1)
    with parquet.open("rb") as opened:
        lines = pq.ParquetFile(opened).read([LINE])[0]
    return place_in(file, lines[index].as_py() if len(lines) else None)
