"""The configuration file. Each package declares its own sections; this module joins them."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, ValidationError, field_validator, model_validator

from ringwatch.config_file import explain_problems, read_yaml
from ringwatch.errors import InputError
from ringwatch_jobs.durations import DAY, FOREVER, HOUR, SECOND, Duration, DurationOrAll
from ringwatch_jobs.settings import (
    AttributeTable,
    GraphSettings,
    LabelSettings,
    Limits,
    Location,
    ReadyMadeGraph,
    Settings,
    SparkSettings,
    TransactionSettings,
    WalkSettings,
)
from ringwatch_jobs.spark_conf import s3_conf
from ringwatch_jobs.storage import Place, S3Path
from ringwatch_models.settings import LAYERS, AlertSettings, DetectorSettings, EditorSettings

MOST_ATTRIBUTE_TABLES = 32
LARGE_DRIFT = 0.25
HISTORY_PAST_DELAY = 30 * DAY
NEIGHBOURS = {"transaction": 4, "account": 256, "graph": 256}


class SplitSettings(Settings):
    train: DurationOrAll = Field(default=180 * DAY, gt=0)
    validation: Duration = Field(default=14 * DAY, gt=0)
    test: Duration = 14 * DAY
    column: str | None = None


class AugmentSettings(EditorSettings):
    use: Literal["auto", "always", "never"] = "auto"


class NightlySettings(Settings):
    marker: Location | None = None
    wait: Duration = Field(default=6 * HOUR, gt=0)
    poll: Duration = Field(default=30 * SECOND, gt=0)
    retrain_every: DurationOrAll = 7 * DAY
    retrain_drift: float = Field(default=LARGE_DRIFT, gt=0)
    wait_for_training: Duration = Field(default=3 * HOUR, gt=0)
    stage_timeout: Duration = Field(default=6 * HOUR, gt=0)
    retries: NonNegativeInt = 2
    allow_empty: bool = False
    keep_runs: DurationOrAll = Field(default=3 * DAY, ge=DAY)

    @field_validator("marker")
    @classmethod
    def one_for_each_day(cls, marker: Place | None) -> Place | None:
        if marker and "{day}" not in str(marker):
            raise ValueError("must hold {day}, which stands for a date such as 2026-03-01")
        return marker


class Config(Settings):
    workspace: Location
    task: Literal["transaction", "account"] = "transaction"
    transactions: TransactionSettings | None = None
    graph: ReadyMadeGraph | None = None
    attributes: list[AttributeTable] = Field(default_factory=list, max_length=MOST_ATTRIBUTE_TABLES)
    labels: LabelSettings
    max_bad_rows: NonNegativeInt = 0
    history: DurationOrAll | None = None
    neighbours: int | None = Field(default=None, ge=1, le=4096)
    split: SplitSettings = SplitSettings()
    walks: WalkSettings = WalkSettings()
    augment: AugmentSettings = AugmentSettings()
    detector: DetectorSettings = DetectorSettings()
    alerts: AlertSettings = AlertSettings()
    promotion: Literal["auto", "manual"] = "auto"
    nightly: NightlySettings = NightlySettings()
    limits: Limits = Limits()
    spark: SparkSettings = SparkSettings()
    seed: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def sections_agree(self) -> "Config":
        if (self.transactions is None) == (self.graph is None):
            raise ValueError("set transactions or graph, and not both")
        self._check_labels()
        self._check_what_needs_transactions()
        if self.dated and self.lookback <= self.delay:
            raise ValueError("history must be longer than labels.delay, or no neighbour has a label yet")
        if self.dated and self.split.column:
            raise ValueError(
                "split.column is for undated labels on accounts or nodes; these are split by time"
            )
        if inside := [path for path in self.input_paths.values() if self.workspace.is_relative_to(path)]:
            raise ValueError(f"workspace is inside {inside[0]}, so outputs would be read as input; move it")
        if inside := [
            path for path in self.input_paths.values() if path.is_relative_to(self.workspace / "runs")
        ]:
            raise ValueError(f"{inside[0]} is in the workspace's runs folder, which is cleaned up; move it")
        return self

    def _check_labels(self) -> None:
        labels = self.labels
        if self.kind == "graph" and labels.known_at:
            raise ValueError("a graph has no times, so labels.known_at has no meaning; remove it")
        if self.dated and labels.delay is None:
            raise ValueError("labels.delay is required")
        if self.kind == "transaction" and labels.path and not self.payments.id:
            raise ValueError("labels.path is joined on the transactions' id; set transactions.id")
        if self.kind == "account" and not (labels.path and labels.id):
            raise ValueError(
                "task: account needs a table of labels on parties; set labels.path and labels.id"
            )

    def _check_what_needs_transactions(self) -> None:
        if self.kind != "transaction" and self.labels.eligible:
            raise ValueError("labels.eligible is for task: transaction")
        if self.kind == "account" and self.payments.keep:
            raise ValueError("transactions.keep is for task: transaction, which exports transactions")
        if self.graph and self.attributes:
            raise ValueError(
                "attributes are joined to transactions; list a node's facts in graph.nodes.features"
            )
        for table in self.row_attributes:
            if table.key not in (self.payments.source, self.payments.target, *self.payments.links):
                raise ValueError(
                    f"attributes.key {table.key!r} must be the transactions' source, target or one of their "
                    "links; if its own table calls it otherwise, name that column in attributes.id"
                )

    @property
    def kind(self) -> Literal["transaction", "account", "graph"]:
        """What a node is."""
        return "graph" if self.graph else self.task

    @property
    def payments(self) -> TransactionSettings:
        """`transactions`, for code that only runs where there are some."""
        assert self.transactions
        return self.transactions

    @property
    def dated(self) -> bool:
        """Whether labels come to exist in time, and so are split by it."""
        return self.kind == "transaction" or self.labels.known_at is not None

    @property
    def delay(self) -> int:
        return (self.labels.delay or 0) if self.dated else 0

    @property
    def lookback(self) -> int:
        """`history`, or its default."""
        if self.history is not None and not self.graph:
            return self.history
        return self.delay + HISTORY_PAST_DELAY if self.dated else FOREVER

    @property
    def most_neighbours(self) -> int:
        """`neighbours`, or its default."""
        return self.neighbours or NEIGHBOURS[self.kind]

    @property
    def zone(self) -> str:
        return self.transactions.timezone if self.transactions else "UTC"

    @property
    def why_no_edits(self) -> str | None:
        if self.graph:
            return "TGEditor was skipped: it needs times, and a ready-made graph has none."
        return "TGEditor was skipped: augment.use is never." if self.augment.use == "never" else None

    @property
    def account_attributes(self) -> list[AttributeTable]:
        """Those that describe the node itself, as of its snapshot."""
        of_parties = (table for table in self.attributes if table.key not in self.payments.links)
        return list(of_parties) if self.kind == "account" else []

    @property
    def row_attributes(self) -> list[AttributeTable]:
        """Those that are joined to each transaction."""
        return [table for table in self.attributes if table not in self.account_attributes]

    @property
    def feature_columns(self) -> list[str]:
        """The columns that are the user's features, in the order in which a node has them."""
        if self.graph:
            return self.graph.nodes.feature_columns
        before, after = (
            [name for table in tables for name in table.features]
            for tables in (self.account_attributes, self.row_attributes)
        )
        return [*before, *self.payments.feature_columns, *after]

    @property
    def label_columns(self) -> dict[str, str]:
        return self.labels.columns | ({self.split.column: "split.column"} if self.split.column else {})

    @property
    def input_paths(self) -> dict[str, Place]:
        if self.graph:
            paths = {"graph.nodes.path": self.graph.nodes.path, "graph.edges.path": self.graph.edges.path}
        else:
            paths = {"transactions.path": self.payments.path}
        paths |= {f"attributes.{at}.path": table.path for at, table in enumerate(self.attributes)}
        return paths | ({"labels.path": self.labels.path} if self.labels.path else {})

    @property
    def spark_settings(self) -> SparkSettings:
        """`spark`, and what it takes to reach S3 if a path is there."""
        if not any(isinstance(path, S3Path) for path in (self.workspace, *self.input_paths.values())):
            return self.spark
        return self.spark.model_copy(update={"conf": s3_conf(self.spark) | self.spark.conf})

    @property
    def graph_settings(self) -> GraphSettings:
        joined = [name for table in self.row_attributes for name in table.feature_names]
        features = [*self.payments.feature_columns, *joined]
        return GraphSettings(self.payments, features, self.delay, self.lookback, self.most_neighbours, LAYERS)


def load_config(path: Path | str) -> Config:
    """Read a YAML file. Its relative paths start at the file."""
    path = Path(path)
    content = read_yaml(path)
    try:
        return Config.model_validate(content, context={"base": path.absolute().parent})
    except ValidationError as error:
        raise InputError(f"{path}: {explain_problems(error, Config)}.") from error
