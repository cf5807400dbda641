"""Tell whether files still hold what was written to them."""

import hashlib
from functools import lru_cache

from ringwatch_jobs.storage import Entry, Place, S3Path, entries, entry

# Reading larger tables again would cost a good part of what reusing them saves.
MOST_BYTES_READ = 16 << 20


def checksum(file: Place) -> str | None:
    """The SHA-256 of the content, or None if there is no such file."""
    if not file.is_file():
        return None
    with file.open("rb") as opened:
        found = hashlib.sha256()
        while chunk := opened.read(1 << 20):
            found.update(chunk)
    return found.hexdigest()


def fingerprints(folder: Place) -> dict[str, str]:
    """Of every file under a folder, by its path from there."""
    found: dict[str, str] = {}
    for listed in entries(folder):
        name = listed.place.name
        if listed.is_folder:
            found |= {f"{name}/{path}": value for path, value in fingerprints(listed.place).items()}
        else:
            found[name] = _fingerprint(listed)
    return found


def fingerprint(file: Place) -> str:
    return _fingerprint(entry(file)) if file.exists() else ""


def _fingerprint(file: Entry) -> str:
    """The checksum of a small local file; else the size and the time of the last change."""
    size, modified = file.stamp[:2]
    if isinstance(file.place, S3Path) or size > MOST_BYTES_READ:
        return f"{size} bytes at {modified}"
    return _checksum_once(file.place, *file.stamp) or ""


@lru_cache(maxsize=100_000)
def _checksum_once(file: Place, *stamp: int) -> str | None:
    """A run asks several times. Any write changes the `stamp`."""
    return checksum(file)
