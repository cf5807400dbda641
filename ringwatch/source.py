"""What ringwatch remembers about the user's files between commands."""

from pathlib import Path

from ringwatch.config import Config
from ringwatch.workspace import Workspace, digest, read_json, write_json
from ringwatch_jobs.ingest.files import list_files
from ringwatch_jobs.settings import Span

BYTES_PER_EDGE = 6


def fingerprint(config: Config) -> str:
    """Changes when an input file is added, removed or rewritten."""
    return digest(
        [(file, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in _files(config)]
    )


def graph_rows(config: Config) -> int:
    """About how many rows a ready-made graph has, from the size of its files."""
    return sum(file.stat().st_size for file in _files(config)) // BYTES_PER_EDGE


def stored_span(config: Config, files: str | None = None) -> Span | None:
    """The span last measured under these settings; with `files`, only if that is still the fingerprint."""
    path = Workspace(config.workspace).span
    stored = read_json(path) if path.exists() else {}
    current = stored.get("settings") == digest(config.payments.model_dump()) and files in (
        None,
        stored["files"],
    )
    return Span(*stored["span"]) if current else None


def store_span(config: Config, files: str, span: Span) -> None:
    record = {"settings": digest(config.payments.model_dump()), "files": files, "span": span}
    write_json(Workspace(config.workspace).span, record)


def _files(config: Config) -> list[Path]:
    return [file for key, path in config.input_paths.items() for file in list_files(path, key)]
