from typing import NamedTuple, Protocol

from pyspark.sql import DataFrame

from ringwatch.stages.job import Job
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.settings import FileTimes, Span
from ringwatch_jobs.storage import Place


class Ingested(NamedTuple):
    """What will be scored, with its `time`, `split` and `label`. Spark has to move so many `rows`."""

    scored: DataFrame
    nodes: int
    rows: int
    features: list[str]
    relations: list[str]


class Input(Protocol):
    def ingest(self, job: Job, intake: Intake, files: dict[Place, FileTimes], span: Span | None) -> Ingested:
        """Read the user's files into the stage's tables. `files` are the transactions that the run needs."""

    def write_nodes(self, job: Job, relations: list[str], edits: DataFrame | None) -> DataFrame | None:
        """Write the `DESCRIBED` table `nodes`. Given edits, only training needs them.

        Gives their `row`, `time`, `split`, `label` and `known`, unless the run needs no shards.
        """

    def party_edges(self, job: Job) -> DataFrame:
        """The graph that TGEditor edits and the statistics describe."""
