from typing import NamedTuple, Protocol

from pyspark.sql import DataFrame

from ringwatch.stages.job import Job
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.settings import Span
from ringwatch_jobs.storage import Place


class Ingested(NamedTuple):
    """What will be scored, with its `time`, `split` and `label`, and how many rows Spark has to move."""

    scored: DataFrame
    rows: int
    features: list[str]
    relations: list[str]


class Input(Protocol):
    def ingest(self, job: Job, intake: Intake, files: list[Place], span: Span | None) -> Ingested:
        """Read the user's files into the stage's tables. `files` are the transactions that the run needs."""

    def nodes(self, job: Job, relations: list[str], edits: DataFrame | None) -> DataFrame:
        """With `split`, features and neighbours. Given edits, only training needs them."""

    def party_edges(self, job: Job) -> DataFrame:
        """The graph that TGEditor edits and the statistics describe."""
