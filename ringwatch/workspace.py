"""Where things live, and how they are published whole or not at all."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from ringwatch.errors import InputError
from ringwatch.lease import lease
from ringwatch_jobs.checksums import fingerprint, fingerprints
from ringwatch_jobs.release import source_digest
from ringwatch_jobs.storage import Place, S3Path, children, entries, publish, remove

FORMAT_VERSION = 3
RELEASE = source_digest("ringwatch", "ringwatch_jobs", "ringwatch_models")
DONE = "_done"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def timestamp() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"


def read_json(path: Place) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged; restore it from a backup, or move it away.") from error


def write_json(path: Place, value: Any) -> None:
    write_whole(path, (json.dumps(value, indent=2) + "\n").encode())


def write_whole(path: Place, content: bytes, drafts: Place | None = None) -> None:
    """A process that is killed leaves its draft in `drafts`, or else hidden beside the path."""
    draft = (drafts or path.parent) / f".{uuid.uuid4().hex}"
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(content)
        publish(draft, path)
    finally:
        remove(draft)


@dataclass(frozen=True)
class Output:
    """A stage's finished result.

    `recipe` digests its settings and its inputs' keys; `state` digests what it read outside the run.
    `summary` is what the stage returned, and lists under `published` what it wrote outside its folder.
    `files` has the fingerprint of each file that it wrote.
    """

    folder: Place
    recipe: str
    state: str
    summary: dict[str, Any]
    files: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """What later stages depend on. With a digest of its `content`, a change that it ignored is none."""
        return digest([self.recipe, self.summary.get("content", self.state)])


@dataclass(frozen=True)
class Workspace:
    root: Place

    @property
    def logs(self) -> Path:
        return (
            self.root / "logs"
            if isinstance(self.root, Path)
            else Path.home() / ".cache" / "ringwatch" / "logs"
        )

    @property
    def runs(self) -> Place:
        return self.root / "runs"

    @property
    def file_times(self) -> Place:
        return self.runs / "file-times.json"

    @property
    def copies(self) -> Place:
        return self.runs / "copies"

    def rejects(self, run: str) -> Place:
        return self.root / "rejects" / f"{run}.parquet"

    @property
    def registry(self) -> Place:
        return self.root / "registry"

    @property
    def accepted(self) -> Place:
        return self.root / "accepted"

    @property
    def refusal(self) -> Place:
        """The alarms of the training that was last refused."""
        return self.runs / "refused-training.json"

    def model(self, version: str) -> Place:
        return self.root / "models" / version

    def scores(self, day: date, shadow: str | None = None) -> Place:
        folder = self.root / "shadow" / f"model={shadow}" if shadow else self.root / "scores"
        return folder / f"date={day}" / "scores.parquet"

    def superseded(self, day: date) -> Place:
        return self.root / "superseded" / f"date={day}"

    def rings(self, day: date) -> Place:
        return self.root / "rings" / f"date={day}" / "rings.parquet"

    def night(self, day: date) -> Place:
        return self.root / "nights" / f"date={day}" / "night.json"

    def page(self, day: date) -> Place:
        return self.night(day).with_name("report.html")

    def monitoring(self, day: date) -> Place:
        return self.root / "monitor" / f"{day}.json"

    def exported_days(self) -> list[date]:
        days = (
            date.fromisoformat(folder.name[5:])
            for folder in children(self.root / "scores")
            if folder.name.startswith("date=")
        )
        return [day for day in days if self.scores(day).exists()]

    def require_known_format(self, stamping: bool = False) -> None:
        """Releases before format 3 left no stamp."""
        stamp = self.root / "workspace.json"
        found = read_json(stamp)["format_version"] if stamp.exists() else 0
        if found > FORMAT_VERSION:
            raise InputError(
                f"{self.root} has format version {found}, from a newer ringwatch; upgrade to use it."
            )
        if stamping and found < FORMAT_VERSION:
            write_json(stamp, {"format_version": FORMAT_VERSION})

    def lock(self, name: str) -> AbstractContextManager:
        """Two processes that want the same name take turns."""
        folder = self.runs / "locks"
        try:
            self.require_known_format(stamping=True)
            folder.mkdir(parents=True, exist_ok=True)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"Cannot write to {self.root}: {error.strerror}; correct workspace.") from error
        return lease(folder / name) if isinstance(folder, S3Path) else FileLock(folder / name)

    def output(self, run: str, stage: str) -> Output | None:
        """None if its manifest is missing or damaged, so that it is made again."""
        manifest = self.runs / run / f"{stage}.json"
        try:
            stored = read_json(manifest)
            return Output(**stored | {"folder": manifest.parent / stage / stored["folder"]})
        except (FileNotFoundError, InputError, KeyError, TypeError):
            return None

    def is_intact(self, output: Output) -> bool:
        """Whether every file that the stage wrote is still there, and as it was written."""
        return output.files.items() <= self._fingerprints(output).items()

    def outputs(self, stages: Sequence[str]) -> list[Output]:
        """Of these stages, in every run."""
        runs = (found.place.name for found in entries(self.runs) if found.is_folder)
        return [output for run in runs for stage in stages if (output := self.output(run, stage))]

    def listed(self, *places: Place) -> list[str]:
        """For a summary's `published`."""
        return ["/".join(place.relative_to(self.root).parts) for place in places]

    @contextmanager
    def attempt(self, run: str, stage: str) -> Iterator[Place]:
        """A new folder for a stage to fill.

        Before and after, only the folder that its manifest names is kept.
        """
        self._drop_attempts(run, stage)
        folder = self.runs / run / stage / uuid.uuid4().hex[:12]
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            self._drop_attempts(run, stage)

    def commit(self, output: Output) -> Output:
        (output.folder / DONE).write_bytes(b"")  # On S3 an empty folder does not exist.
        output = replace(output, files=self._fingerprints(output))
        write_json(output.folder.parent.with_suffix(".json"), asdict(output) | {"folder": output.folder.name})
        return output

    def _fingerprints(self, output: Output) -> dict[str, str]:
        published = output.summary.get("published", [])
        return fingerprints(output.folder) | {f"/{path}": fingerprint(self.root / path) for path in published}

    def _drop_attempts(self, run: str, stage: str) -> None:
        current = self.output(run, stage)
        for old, *_ in entries(self.runs / run / stage):
            if not current or old != current.folder:
                remove(old)


@dataclass(frozen=True)
class CheckpointFile:
    path: Place

    def load(self) -> bytes | None:
        """None if it is damaged, so that training starts again."""
        stored = self.path.read_bytes() if self.path.exists() else b""
        checksum, state = stored[:32], stored[32:]
        return state if hashlib.sha256(state).digest() == checksum else None

    def save(self, state: bytes) -> None:
        write_whole(self.path, hashlib.sha256(state).digest() + state)
