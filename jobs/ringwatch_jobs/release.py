"""Which code this is. Caches are keyed on it, as a version number outlives many changes."""

import hashlib
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable


@cache
def source_digest(*packages: str) -> str:
    """A hash of the packages' source files."""
    return hashlib.sha256(b"".join(_content(files(package)) for package in packages)).hexdigest()


def _content(path: Traversable) -> bytes:
    if path.is_dir():
        return b"".join(map(_content, sorted(path.iterdir(), key=lambda child: child.name)))
    return path.read_bytes() if path.name.endswith((".py", ".html")) else b""
