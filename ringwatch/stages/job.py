from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ringwatch.config import Config
from ringwatch.runs import Run
from ringwatch.workspace import Output, Workspace

# What a stage returns. It must fit in JSON; its `headline` is shown to the user.
Summary = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """What a stage is handed: its inputs, a folder for its tables, and one that is thrown away."""

    run: Run
    inputs: dict[str, Output]
    folder: Path
    scratch: Path
    report: Callable[[str], None]

    @property
    def config(self) -> Config:
        return self.run.config

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.config.workspace)

    def table(self, stage: str, name: str) -> Path:
        return self.inputs[stage].folder / name
