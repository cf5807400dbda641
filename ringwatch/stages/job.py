from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ringwatch.config import Config
from ringwatch.runs import Run
from ringwatch.workspace import Output, Workspace
from ringwatch_jobs.storage import Place

# What a stage returns. It must fit in JSON; its `headline` is shown to the user.
Summary = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """What a stage is handed: its inputs, a folder for its tables, and one that is thrown away.

    `checkpoints` outlasts a failed attempt, for the next one with the same input and settings.
    """

    run: Run
    inputs: dict[str, Output]
    folder: Place
    scratch: Place
    report: Callable[[str], None]
    checkpoints: Place

    @property
    def config(self) -> Config:
        return self.run.config

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.config.workspace)

    def table(self, stage: str, name: str) -> Place:
        return self.inputs[stage].folder / name

    @property
    def held_out(self) -> list[str]:
        """Validation and, if there is one, test. The report and the gate use the last."""
        return [split for split in self.inputs["ingest"].summary["splits"] if split != "train"]

    @property
    def scored_table(self) -> Place:
        return self.table("ingest", scored_name(self.config))


def scored_name(config: Config) -> str:
    """The ingested table whose rows get a score."""
    return "transactions" if config.kind == "transaction" else "nodes"
