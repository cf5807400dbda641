"""Standard CSV, rewritten as Parquet in which every column is text and every row has its line."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from io import TextIOWrapper
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.files import DELIMITER, LINE
from ringwatch_jobs.storage import Place

MOST_COLUMNS, FIRST_LINES, CELLS_IN_A_BATCH = 5000, 50, 1_000_000
EMPTY = pa.array(["", "NULL", r"\N"])
# A time of day, which no column is named after.
CLOCK = re.compile(r"\d:\d\d:\d\d|\d[ T]\d\d?:\d\d")

Row = tuple[int, list[str]]

csv.field_size_limit(2**31 - 1)  # Long values are limited later, in the columns that are read.


def convert_csv(file: Place, encoding: str, section: str, target: Place) -> None:
    try:
        with pa.input_stream(file.open("rb"), "gzip" if file.suffix.lower() == ".gz" else None) as stream:
            lines = TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding)
            first = list(islice(lines, FIRST_LINES))
            delimiter = max(",;\t|", key=lambda delimiter: _evenness(first, delimiter))
            header, rows = _split_header(file, _rows(file, chain(first, lines), delimiter))
            _write(_named(header), _of_one_width(file, header, rows), delimiter, target)
    except UnicodeError as error:
        raise InputError(
            f"{file} is not {encoding} text ({error}); save it as UTF-8, or set {section}.csv.encoding."
        ) from error
    except OSError as error:
        raise InputError(f"{file} could not be read to its end ({error}).") from error


def _evenness(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many of the rows this delimiter splits into the same number of fields, and that number."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


def _rows(file: Place, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """The rows that are not blank, each with the line on which it starts."""
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"The quoting on line {line} of {file} is not standard CSV ({error}). "
            'Close each quoted field, and write a quote inside one as "".'
        ) from error


def _split_header(file: Place, rows: Iterator[Row]) -> tuple[list[str], Iterator[Row]]:
    """The header is the first row that is mostly filled. Above it may be a title."""
    first = list(islice(rows, FIRST_LINES))
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in first]
    at = next((at for at, count in enumerate(filled) if count > max(filled) / 2), None)
    if at is None or any(map(CLOCK.search, first[at][1])):
        raise InputError(f"{file} has no header row. Export it with the names of its columns.")
    header = [name.strip() for name in first[at][1]]
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{file} has {len(header):,} columns; keep at most {MOST_COLUMNS:,}.")
    return header, chain(first[at + 1 :], rows)


def _of_one_width(file: Place, header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """The header may end in empty fields that all the rows lack, or the other way round."""
    named, most, width = len(_named(header)), len(header), None
    for line, cells in rows:
        width = width or max(len(cells), named)
        if len(cells) != width or (width > most and "".join(cells[most:]).strip()):
            raise InputError(
                f"Line {line} of {file} has {len(cells)} fields, and the header has {named}; mend it."
            )
        yield line, cells


def _named(header: list[str]) -> list[str]:
    return header[: max(at for at, name in enumerate(header) if name) + 1]


def _write(header: list[str], rows: Iterator[Row], delimiter: str, target: Place) -> None:
    names, seen = [], Counter[str]()
    for name in header:  # As pandas does it: Account, Account.1.
        names.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    fields = [*((name, pa.string()) for name in names), (LINE, pa.int64())]
    schema = pa.schema(fields, {DELIMITER: delimiter})
    with target.open("wb") as sink, pq.ParquetWriter(sink, schema) as writer:
        while batch := list(islice(rows, CELLS_IN_A_BATCH // len(names))):
            lines, cells = zip(*batch, strict=True)
            table = pa.array(cells, pa.list_(pa.string()))
            texts = (pc.utf8_trim(pc.list_element(table, at), " \t\xa0") for at in range(len(names)))
            columns = [pc.if_else(pc.is_in(text, EMPTY), None, text) for text in texts]
            writer.write_batch(pa.record_batch([*columns, pa.array(lines)], schema=schema))
