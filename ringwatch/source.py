"""What ringwatch remembers about the user's files between commands."""

from ringwatch.config import Config
from ringwatch.workspace import Workspace, digest, read_json, write_json
from ringwatch_jobs.ingest.files import list_files
from ringwatch_jobs.settings import Span


def fingerprint(config: Config) -> str:
    """Changes when an input file is added, removed or rewritten."""
    files = [file for key, path in config.input_paths.items() for file in list_files(path, key)]
    return digest(
        [(file, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    )


def stored_span(config: Config, files: str | None = None) -> Span | None:
    """The span last measured under these settings; with `files`, only if that is still the fingerprint."""
    path = Workspace(config.workspace).span
    stored = read_json(path) if path.exists() else {}
    current = stored.get("settings") == digest(config.transactions.model_dump()) and files in (
        None,
        stored["files"],
    )
    return Span(*stored["span"]) if current else None


def store_span(config: Config, files: str, span: Span) -> None:
    record = {"settings": digest(config.transactions.model_dump()), "files": files, "span": span}
    write_json(Workspace(config.workspace).span, record)
