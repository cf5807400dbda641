"""Files on a local disk or on S3. Importing this module does not import Spark.

Credentials, region and endpoint come from the usual AWS environment variables, and are never stored.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote
from uuid import uuid4

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow import fs

from ringwatch_jobs.errors import InputError

S3_SCHEMES = ("s3://", "s3a://")
S3_VARIABLES = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL"),
)


class S3Path(PurePosixPath):
    """A bucket and a key, with those methods of `Path` that mean the same on both."""

    def __str__(self) -> str:
        return f"s3://{self.key}"

    @property
    def key(self) -> str:
        return "/".join(self.parts)

    def exists(self) -> bool:
        return _look(self.key).type != fs.FileType.NotFound

    def is_file(self) -> bool:
        return _look(self.key).is_file

    def open(self, mode: str) -> Any:
        return _s3().open_input_file(self.key) if mode == "rb" else _s3().open_output_stream(self.key, None)

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def write_bytes(self, content: bytes) -> None:
        with self.open("wb") as file:
            file.write(content)

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """S3 has no folders to make."""


Place = Path | S3Path


class Entry(NamedTuple):
    """`stamp` changes when a file is rewritten. It starts with the size and the nanosecond of that."""

    place: Place
    is_folder: bool
    stamp: list[int]


@cache
def _s3() -> fs.S3FileSystem:
    return fs.S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"), region=s3_region())


def _look(wanted: str | fs.FileSelector) -> Any:
    try:
        return _s3().get_file_info(wanted)
    except OSError as error:
        raise InputError(
            f"S3 refused or did not answer; check the path and the AWS_ environment variables. {error}"
        ) from error


def s3_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def with_access(place: Place, work: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For a Spark task. As Spark does for its own connector, the driver lends it its access to S3."""
    lent = S3_VARIABLES if isinstance(place, S3Path) else ()
    return partial(_in_environment, {name: os.environ[name] for name in lent if name in os.environ}, work)


def _in_environment(variables: dict[str, str], work: Callable[[Any], Any], item: Any) -> Any:
    os.environ.update(variables)
    return work(item)


def locate(text: str) -> Place:
    return S3Path(text.partition("://")[2]) if text.startswith(S3_SCHEMES) else Path(text)


def spark_uri(place: Place) -> str:
    return f"s3a://{place.key}" if isinstance(place, S3Path) else f"file:{place}"


def from_spark_uri(uri: str) -> Place:
    return locate(unquote(uri).removeprefix("file:").removeprefix("//"))


def entry(place: Place) -> Entry:
    if isinstance(place, S3Path):
        return _s3_entry(_look(place.key))
    stat = place.stat()
    return Entry(place, place.is_dir(), [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])


def entries(folder: Place) -> list[Entry]:
    """In order of name; none if there is no such folder."""
    if isinstance(folder, S3Path):
        return sorted(map(_s3_entry, _look(fs.FileSelector(folder.key, allow_not_found=True))))
    try:
        places = sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    found = []
    for place in places:
        try:
            found.append(entry(place))
        except FileNotFoundError:  # A broken link is listed, so that reading it fails; a deleted file is not.
            found += [Entry(place, False, [0, 0])] * place.is_symlink()
    return found


def children(folder: Place) -> list[Place]:
    """Without the hidden ones, and the markers that start with an underscore."""
    return [found.place for found in entries(folder) if not found.place.name.startswith((".", "_"))]


def _s3_entry(info: fs.FileInfo) -> Entry:
    return Entry(S3Path(info.path), not info.is_file, [info.size or 0, info.mtime_ns or 0])


def remove(place: Place) -> None:
    """A file or a folder, if it is there."""
    with suppress(FileNotFoundError):
        if isinstance(place, S3Path):
            (_s3().delete_file if place.is_file() else _s3().delete_dir)(place.key)
        elif place.is_dir():
            shutil.rmtree(place, ignore_errors=True)
        else:
            place.unlink()


def copy(source: Place, target: Place) -> None:
    with source.open("rb") as reading, target.open("wb") as writing:
        shutil.copyfileobj(reading, writing)


def share(source: Place, target: Place) -> None:
    """A second name for a file that never changes, or a copy where there are no hard links."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(source, S3Path):
        _s3().copy_file(source.key, _on(target)[0])
        return
    try:
        os.link(source, target)
    except OSError:
        copy(source, target)


def publish(draft: Place, place: Place) -> None:
    """Move a finished file or folder into place in one step, once it is on the disk.

    On S3 only a file moves in one step, so a folder's readers must wait for its `model.json`.
    """
    if isinstance(place, S3Path):
        files = (
            [draft]
            if draft.is_file()
            else sorted(children(draft), key=lambda file: file.name == "model.json")
        )
        for file in files:
            _s3().move(_on(file)[0], place.joinpath(*file.relative_to(draft).parts).key)
        return
    assert isinstance(draft, Path)
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb") as written:
            os.fsync(written.fileno())
    place.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(place)


def dataset(place: Place) -> ds.Dataset:
    path, system = _on(place)
    return ds.dataset(path, filesystem=system)


def read_table(place: Place, columns: list[str] | None = None) -> pa.Table:
    return dataset(place).to_table(columns)


def release_memory() -> None:
    """Arrow and the C library both keep what has been freed, until they are asked for it."""
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()


def batches_of(data: ds.Dataset, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
    """In little memory: a dataset's own scanner holds whole columns of several files."""
    for path in data.files:
        with data.filesystem.open_input_file(path) as file:
            yield from pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20).iter_batches(
                rows, columns=columns
            )


@contextmanager
def writing(place: Place) -> Iterator[pa.NativeFile]:
    """The file appears when it is whole: Spark may run a task twice at once, and kill one of the two."""
    if isinstance(place, S3Path):
        # Arrow cannot abort an upload: a stream that an exception closes is stored as far as it got.
        yield (content := pa.BufferOutputStream())
        place.write_bytes(content.getvalue())
        return
    draft = place.with_name(f".{uuid4().hex}")
    try:
        with pa.OSFile(str(draft), "wb") as file:
            yield file
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)


def write_table(table: pa.Table, place: Place, **options: Any) -> None:
    with writing(place) as file:
        pq.write_table(table, file, **options)


def write_batches(place: Place, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """An Arrow file, from which any one batch can be read alone."""
    with writing(place) as file, pa.ipc.new_file(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def open_batches(place: Place) -> pa.RecordBatchFileReader:
    return pa.ipc.open_file(place.open("rb") if isinstance(place, S3Path) else pa.memory_map(str(place)))


def _on(place: Place) -> tuple[str, fs.FileSystem]:
    return (place.key, _s3()) if isinstance(place, S3Path) else (str(place), fs.LocalFileSystem())
