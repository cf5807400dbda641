"""What a user may set for the Spark jobs. Importing this module does not import Spark."""

import codecs
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, NamedTuple
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ringwatch_jobs.durations import DAY, Duration
from ringwatch_jobs.storage import Place, S3Path, locate

MOST_COLUMNS, MOST_LINKS, LONGEST_VALUE = 2000, 32, 10_000

# `date` is the name of the folder that holds a day's export.
EXPORTED = ("id", "time", "source", "target", "amount", "score", "alert", "model_version", "reasons", "date")
LIKE_A_FORMAT = "write one such as '%d/%m/%y %H:%M'"


def _resolve(text: object, info: ValidationInfo) -> Place:
    if not isinstance(text, str | PurePath):
        raise ValueError("must be a path")
    place = locate(str(text))
    if place.parts and ":" in place.parts[0]:
        raise ValueError("must be a local path, or s3://bucket/key with its credentials in the environment")
    if isinstance(place, S3Path):
        return place
    return ((info.context or {}).get("base", Path()) / place.expanduser()).resolve()


def _code(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError("must be one value")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip().lower()


def _time_format(pattern: str) -> str:
    spelled = pattern.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S").replace("%e", "%d")
    codes = set(re.findall(r"%-?(.?)", spelled))
    if unknown := codes - set("aAbBdfHIjmMpSyYzZ%"):
        raise ValueError(f"%{min(unknown)} is not a code of strptime that is read; {LIKE_A_FORMAT}")
    if not (codes & set("yY") and codes & set("bBjm")):
        raise ValueError(f"{pattern!r} is not a strptime pattern with a year and a month; {LIKE_A_FORMAT}")
    if ("I" in codes) != ("p" in codes):
        raise ValueError("%I, the hour from 1 to 12, and %p, AM or PM, go together")
    if ("M" in codes and not codes & set("HI")) or len(re.findall(r"%-?[mbB]", spelled)) > 1:
        raise ValueError(f"%m is the month and %M the minute; {LIKE_A_FORMAT}")
    return spelled


def _refuse_ids_as_features(ids: set[str | None], features: list[str]) -> None:
    if named := ids & set(features):
        raise ValueError(f"{named.pop()!r} is an id, and ids are never features; take it out of features")


def _exportable(names: list[str]) -> list[str]:
    if taken := [name for name in names if name.lower() in EXPORTED]:
        raise ValueError(f"the export has its own {taken[0]!r}; copy yours to another name with derive")
    return list(dict.fromkeys(names))


Names = Annotated[list[str], Field(max_length=MOST_COLUMNS)]
Kept = Annotated[Names, AfterValidator(_exportable)]
Location = Annotated[Place, PlainValidator(_resolve), PlainSerializer(str)]
Codes = list[Annotated[str, BeforeValidator(_code)]]
TimeFormat = Annotated[str, AfterValidator(_time_format)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class CsvSettings(Settings):
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None

    @field_validator("encoding")
    @classmethod
    def known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError as error:
            raise ValueError(f"{encoding!r} is not an encoding; use a name such as cp1252") from error


class Rows(Settings):
    """What any input may have: row-wise Spark SQL, placeholders, and answers to what its text leaves open."""

    where: str | None = None
    derive: dict[str, str] = Field(default={}, max_length=MOST_COLUMNS)
    missing: dict[str, Codes] = Field(default={}, max_length=MOST_COLUMNS)
    csv: CsvSettings = CsvSettings()

    def missing_in(self, column: str) -> list[str]:
        alike = (codes for name, codes in self.missing.items() if name.casefold() == column.casefold())
        return [code for codes in alike for code in codes]

    @property
    def times(self) -> dict[str, str | None]:
        """Each column that holds times, and its `time_format`."""
        return {}

    @property
    def columns(self) -> dict[str, str]:
        """Each column that is read, and the key that names it."""
        return {}


class Table(Rows):
    path: Location


class TransactionSettings(Table):
    id: str | None = None
    time: str
    time_format: TimeFormat | None = None
    time_unit: Literal["ns", "us", "ms", "s", "min", "h", "d"] = "s"
    timezone: str = "UTC"
    source: str
    target: str
    shared_ids: bool = False
    amount: str | None = None
    type: str | None = None
    links: list[str] = Field(default=[], max_length=MOST_LINKS)
    features: Names = []
    keep: Kept = []

    @field_validator("timezone")
    @classmethod
    def known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones():
            raise ValueError(f"{zone!r} is not a time zone; use a name such as Europe/Paris")
        return zone

    @model_validator(mode="after")
    def no_ids_as_features(self) -> "TransactionSettings":
        _refuse_ids_as_features({self.id, self.source, self.target}, self.feature_columns)
        return self

    @property
    def times(self) -> dict[str, str | None]:
        return {self.time: self.time_format}

    @property
    def feature_columns(self) -> list[str]:
        return list(dict.fromkeys([self.type, *self.features] if self.type else self.features))

    @property
    def columns(self) -> dict[str, str]:
        single = {key: getattr(self, key) for key in ("id", "time", "source", "target", "amount", "type")}
        named = [(name, key) for key in ("features", "links") for name in getattr(self, key)]
        named += [(name, key) for key, name in single.items() if name is not None]
        return {name: f"transactions.{key}" for name, key in named}


class AttributeTable(Table):
    key: str
    id: str | None = None
    valid_from: str | None = None
    time_format: TimeFormat | None = None
    static: bool = False
    features: Names = Field(min_length=1)

    @model_validator(mode="after")
    def placed_in_time(self) -> "AttributeTable":
        _refuse_ids_as_features({self.id or self.key}, self.features)
        if self.static == (self.valid_from is not None):
            raise ValueError(
                "set valid_from, or else static: true if these facts never change. "
                "Today's snapshot of a table that does change would leak the future"
            )
        if self.time_format and not self.valid_from:
            raise ValueError("time_format is the format of valid_from; set that too, or neither")
        return self

    @property
    def times(self) -> dict[str, str | None]:
        return {self.valid_from: self.time_format} if self.valid_from else {}

    @property
    def feature_names(self) -> list[str]:
        return [f"{name} of {self.key}" for name in self.features]

    @property
    def columns(self) -> dict[str, str]:
        named = {self.id or self.key: "attributes.id" if self.id else "attributes.key"}
        named |= {self.valid_from: "attributes.valid_from"} if self.valid_from else {}
        return dict.fromkeys(self.features, "attributes.features") | named


class NodeTable(Table):
    id: str
    features: Names = []
    keep: Kept = []

    @model_validator(mode="after")
    def no_id_as_feature(self) -> "NodeTable":
        _refuse_ids_as_features({self.id}, self.features)
        return self

    @property
    def feature_columns(self) -> list[str]:
        return list(dict.fromkeys(self.features))

    @property
    def columns(self) -> dict[str, str]:
        return dict.fromkeys(self.features, "graph.nodes.features") | {self.id: "graph.nodes.id"}


class EdgeTable(Table):
    source: str
    target: str
    relation: str | None = None
    undirected: bool = False

    @property
    def columns(self) -> dict[str, str]:
        named = {getattr(self, key): f"graph.edges.{key}" for key in ("source", "target", "relation")}
        return {name: key for name, key in named.items() if name is not None}


class ReadyMadeGraph(Settings):
    nodes: NodeTable
    edges: EdgeTable


class LabelSettings(Rows):
    column: str | None = None
    path: Location | None = None
    id: str | None = None
    unlisted: Literal["unknown", "genuine"] = "unknown"
    eligible: str | None = None
    known_at: str | None = None
    time_format: TimeFormat | None = None
    delay: Duration | None = None
    fraud: Codes = ["1", "true"]
    genuine: Codes = ["0", "false"]
    unknown: Codes = []
    allow_features: list[str] = []

    @model_validator(mode="after")
    def has_two_classes(self) -> "LabelSettings":
        if self.column is None and self.path is None:
            raise ValueError("set labels.column, labels.path or both")
        if self.path is None and (self.where or self.derive or self.missing):
            raise ValueError(
                "without labels.path, put where, derive and missing on the table that holds the labels"
            )
        if self.time_format and not self.known_at:
            raise ValueError("labels.time_format is the format of labels.known_at; set that too, or neither")
        if self.column is None and self.unlisted == "unknown":
            raise ValueError(
                "without labels.column every listed row is fraud and no row is genuine; "
                "set labels.unlisted: genuine"
            )
        fraud, genuine, unknown = map(set, (self.fraud, self.genuine, self.unknown))
        if twice := fraud & genuine | (fraud | genuine) & unknown:
            raise ValueError(f"{twice.pop()!r} is in more than one of labels.fraud, genuine and unknown")
        return self

    @property
    def times(self) -> dict[str, str | None]:
        return {self.known_at: self.time_format} if self.known_at else {}

    @property
    def columns(self) -> dict[str, str]:
        """Each column that holds a label or its time, and the key that names it."""
        named = {self.column: "labels.column", self.known_at: "labels.known_at"}
        return {name: key for name, key in named.items() if name is not None}


class WalkSettings(Settings):
    count: PositiveInt = 20_000
    length: int = Field(16, ge=2, le=256)
    alpha: float = Field(0.5, ge=0, le=1)
    window: Duration = Field(default=DAY)
    bias: float = Field(4.0, ge=0, le=1000)
    horizon: int = Field(32, ge=2)


class Limits(Settings):
    shard_rows: PositiveInt = 2_000_000
    block_rows: PositiveInt = 250_000
    training_rows: PositiveInt = 1_000_000
    partition_edges: PositiveInt = 2_000_000


class SparkSettings(Settings):
    master: str = "local[*]"
    conf: dict[str, str | bool] = {}
    score_on_executors: bool = False


@dataclass(frozen=True)
class GraphSettings:
    """`features` names the user's features of a transaction, attributes included."""

    transactions: TransactionSettings
    features: list[str]
    delay: int
    history: int
    neighbours: int
    hops: int


@dataclass(frozen=True)
class Period:
    """Times from `start` up to, but not including, `end`."""

    start: int
    end: int

    def holds(self, times: Any) -> Any:
        """Of an array, or of a Spark or Arrow column."""
        return (times >= self.start) & (times < self.end)

    @classmethod
    def covering(cls, periods: Collection["Period"]) -> "Period":
        return cls(min(period.start for period in periods), max(period.end for period in periods))


class Span(NamedTuple):
    """How many transactions there are, and the times of the first and the last."""

    rows: int
    first: int
    last: int


class FileTimes(NamedTuple):
    """The same for one file, in which no time may be readable.

    `days` has the day, rows and last time of each day with rows, and `dropped` the day and rows that `where`
    left out. A day is the number of days since 1970, in the transactions' time zone. `date_orders` maps
    each column of dates such as 02/03/2026 to the order in which it was read, which other files may settle.
    """

    rows: int
    first: int | None
    last: int | None
    days: Sequence[Sequence[int]] = ()
    dropped: Sequence[Sequence[int]] = ()
    date_orders: Mapping[str, str] = {}

    def needed_for(self, period: Period) -> bool:
        if self.first is None or self.last is None:
            return self.rows > 0
        return self.first < period.end and self.last >= period.start
