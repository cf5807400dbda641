"""Where things live, and how they are published whole or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from ringwatch.errors import InputError

FORMAT_VERSION = 2


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def timestamp() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text(json.dumps(value, indent=2) + "\n")
    publish(draft, path)


def publish(draft: Path, path: Path) -> None:
    """Move a finished file or folder into place in one step, once it is on the disk."""
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb") as written:
            os.fsync(written.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)


@dataclass(frozen=True)
class Output:
    """A stage's published result.

    `recipe` digests its settings and its inputs' keys; `state` digests what it read outside the run.
    `summary` is what the stage returned, and lists under `published` what it wrote outside its folder.
    """

    folder: Path
    recipe: str
    state: str
    summary: dict[str, Any]

    @property
    def key(self) -> str:
        return digest([self.recipe, self.state])


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def spark_log(self) -> Path:
        return self.root / "logs" / f"spark-{date.today()}.log"

    @property
    def file_times(self) -> Path:
        return self.root / "runs" / "file-times.json"

    def rejects(self, run: str) -> Path:
        return self.root / "rejects" / f"{run}.parquet"

    @property
    def registry(self) -> Path:
        return self.root / "registry"

    def model(self, version: str) -> Path:
        return self.root / "models" / version

    def scores(self, day: date) -> Path:
        return self.root / "scores" / f"date={day}" / "scores.parquet"

    def superseded_scores(self, day: date) -> Path:
        return self.root / "superseded" / f"date={day}" / f"{timestamp()}.parquet"

    def lock(self, run: str) -> FileLock:
        """Two processes that start the same run take turns."""
        folder = self.root / "runs" / run
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"Cannot write to {self.root}: {error.strerror}; correct workspace.") from error
        return FileLock(folder / "lock")

    def output(self, run: str, stage: str) -> Output | None:
        manifest = self.root / "runs" / run / f"{stage}.json"
        if not manifest.exists():
            return None
        stored = read_json(manifest)
        output = Output(**stored | {"folder": manifest.parent / stage / stored["folder"]})
        parts = [output.folder, *(self.root / path for path in output.summary.get("published", []))]
        return output if all(part.exists() for part in parts) else None

    @contextmanager
    def attempt(self, run: str, stage: str) -> Iterator[Path]:
        """A new folder for a stage to fill. Afterwards only the folder that its manifest names is kept."""
        attempts = self.root / "runs" / run / stage
        folder = attempts / uuid.uuid4().hex[:12]
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            current = self.output(run, stage)
            for old in attempts.iterdir():
                if not current or old != current.folder:
                    shutil.rmtree(old, ignore_errors=True)

    def commit(self, output: Output) -> None:
        write_json(output.folder.parent.with_suffix(".json"), asdict(output) | {"folder": output.folder.name})
