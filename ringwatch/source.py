"""What ringwatch remembers about the user's files between commands."""

from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from importlib import import_module
from typing import Any

from ringwatch.clock import EPOCH, describe
from ringwatch.config import Config
from ringwatch.errors import InputError
from ringwatch.health.stray_rows import last_real_day
from ringwatch.workspace import RELEASE, Workspace, digest, read_json, write_json
from ringwatch_jobs.durations import DAY
from ringwatch_jobs.ingest.files import list_files
from ringwatch_jobs.settings import FileTimes, Period, Span
from ringwatch_jobs.storage import Place, locate

BYTES_PER_EDGE = 6
YEAR = 365 * DAY


def fingerprint(config: Config) -> str:
    """Changes when an input file is added, removed or rewritten."""
    return digest(list(_files(config).items()))


def graph_rows(config: Config) -> int:
    """About how many rows a ready-made graph has, from the size of its files."""
    return sum(size for size, *_ in _files(config).values()) // BYTES_PER_EDGE


def file_times(config: Config) -> dict[Place, FileTimes]:
    """The times in each file of transactions. Spark scans those that are new or have changed."""
    stamps = list_files(config.payments.path, "transactions.path")
    stored = _stored(config)
    times = {file: FileTimes(*entry[1]) for file, entry in stored.items() if entry[0] == stamps.get(file)}
    if unseen := [file for file in stamps if file not in times]:
        scan = import_module("ringwatch.stages.ingest").scan
        times |= scan(config, unseen)
        orders = {pair for held in times.values() for pair in held.date_orders.items()}
        if len(orders) > len(dict(orders)):  # Old files took their order from one that has since gone.
            times = scan(config, list(stamps))
    if unseen or len(stored) != len(times):
        files = {str(file): [stamp, times[file]] for file, stamp in stamps.items()}
        write_json(Workspace(config.workspace).file_times, {"settings": _settings(config), "files": files})
    return {file: times[file] for file in stamps}


def files_for(times: dict[Place, FileTimes], period: Period) -> dict[Place, FileTimes]:
    """Where no file has rows of the period, the last one still gives the columns their types."""
    return {file: held for file, held in times.items() if held.needed_for(period)} or dict(
        [*times.items()][-1:]
    )


def span_of(config: Config, times: dict[Place, FileTimes]) -> Span:
    """Its last time is not that of a stray row."""
    settings, rows = config.payments, sum(held.rows for held in times.values())
    firsts = [held.first for held in times.values() if held.first is not None]
    if not rows:
        remedy = "transactions.path or transactions.where" if settings.where else "transactions.path"
        raise InputError(f"{settings.path} holds no rows; correct {remedy}.")
    if not firsts:
        raise InputError(
            f"Column {settings.time!r} of {settings.path} holds no valid time; use a timestamp, "
            "ISO text such as 2026-03-01T10:00:00, or numbers in transactions.time_unit."
        )
    last_day = _last_real_day(times)
    span = Span(
        rows,
        min(firsts),
        max(last for held in times.values() for day, _, last in held.days if day == last_day),
    )
    for file, (_, first, last, *_) in times.items():
        # No run would open such a file, so its rows would be lost without a word.
        if first and last and 0 < first <= last < YEAR and span.last > 30 * YEAR:
            raise InputError(
                f"Column {settings.time!r} of {file} reads as 1970, unlike the other files: it may hold a "
                "spreadsheet's day numbers, or another unit than transactions.time_unit. Save it with dates."
            )
    return span


def stray_rows(config: Config, times: dict[Place, FileTimes]) -> str | None:
    """Names the rows that are dated well after all the others, if there are any."""
    last_day = _last_real_day(times)
    strays = [
        (last, rows, file) for file, held in times.items() for day, rows, last in held.days if day > last_day
    ]
    if not strays:
        return None
    (latest, _, file), count = max(strays, key=lambda stray: stray[0]), sum(rows for _, rows, _ in strays)
    return (
        f"{count:,} stray row{'s' * (count > 1)} dated well after the others, such as "
        f"{describe(latest, config.zone)} in {file}"
    )


def dropped_by_where(times: dict[Place, FileTimes]) -> Counter[date]:
    dropped = Counter[date]()
    for held in times.values():
        for day, rows in held.dropped:
            with suppress(OverflowError):  # Rows that are left out may have any time at all.
                dropped[EPOCH.date() + timedelta(day)] += rows
    return dropped


def _last_real_day(times: dict[Place, FileTimes]) -> int:
    rows_by_day = Counter[int]()
    for held in times.values():
        for day, rows, _ in held.days:
            rows_by_day[day] += rows
    return last_real_day(rows_by_day)


def stored_span(config: Config) -> Span | None:
    """As it was when the files were last scanned."""
    stored = {file: FileTimes(*entry[1]) for file, entry in _stored(config).items()}
    return span_of(config, stored) if stored else None


def _stored(config: Config) -> dict[Place, Any]:
    path = Workspace(config.workspace).file_times
    stored = {}
    with suppress(FileNotFoundError, InputError):  # If it is damaged, the files are scanned again.
        stored = read_json(path)
    current = stored.get("settings") == _settings(config)
    return {locate(file): entry for file, entry in stored["files"].items()} if current else {}


def _settings(config: Config) -> str:
    return digest([RELEASE, config.payments.model_dump(mode="json")])


def _files(config: Config) -> dict[Place, list[int]]:
    return {
        file: stamp
        for key, path in config.input_paths.items()
        for file, stamp in list_files(path, key).items()
    }
