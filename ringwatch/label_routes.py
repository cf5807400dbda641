"""Refuse any route from a label to a feature, through any input that shares the labels' files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from pyspark.sql import SparkSession

from ringwatch.config import Config
from ringwatch.errors import InputError
from ringwatch_jobs.ingest.expressions import Expression
from ringwatch_jobs.lineage import Lineage, folded, trace
from ringwatch_jobs.settings import AttributeTable, EdgeTable, LabelSettings, NodeTable, TransactionSettings
from ringwatch_jobs.storage import Place

InputTable = TransactionSettings | AttributeTable | NodeTable | EdgeTable
# What a row is called and when it happened never come from its label, whatever is computed from them.
IDENTIFYING = ("transactions.id", "transactions.time", "graph.nodes.id", "attributes.id", "attributes.key")


class Use(NamedTuple):
    """What a configuration `key` reads: a column of this `name` or, without one, a condition.

    `unvouched` are the stored columns that it reaches by way of nothing in `labels.allow_features`.
    """

    key: str
    name: str | None
    lineage: Lineage
    unvouched: set[str]

    def __str__(self) -> str:
        return f"{self.name!r} in {self.key}" if self.name else self.key

    def passes_through(self, column: str | None) -> bool:
        names = {*map(folded, self.lineage.derived), *self.lineage.stored}
        return column is not None and folded(column) in names


@dataclass(frozen=True)
class Tracer:
    """Follows the columns and conditions of one section of the configuration back to stored columns."""

    spark: SparkSession
    section: str
    table: InputTable | LabelSettings
    allowed: set[str]
    _parsed: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def column(self, key: str, name: str) -> Use:
        return Use(key, name, self._trace([name], set()), self._trace([name], self.allowed).stored)

    def condition(self, key: str, text: str) -> Use:
        names = self._reads(key, text)
        return Use(key, None, self._trace(names, set()), self._trace(names, self.allowed).stored)

    def _trace(self, names: Iterable[str], skipped: set[str]) -> Lineage:
        def followed(names: Iterable[str]) -> list[str]:
            return [name for name in names if folded(name) not in skipped]

        def reads(name: str) -> list[str]:
            return followed(self._reads(f"{self.section}.derive.{name}", self.table.derive[name]))

        return trace(followed(names), self.table.derive, reads)

    def _reads(self, key: str, text: str) -> tuple[str, ...]:
        if key not in self._parsed:
            expression = Expression.parse(self.spark, key, text)
            if expression.opaque:
                raise InputError(
                    f"{key} uses {expression.opaque} on the files that hold the labels, which could give "
                    "them away; write out the columns' names."
                )
            self._parsed[key] = expression.reads
        return self._parsed[key]


def refuse_label_routes(spark: SparkSession, config: Config) -> None:
    allowed = set(map(folded, config.labels.allow_features))
    inputs = [Tracer(spark, section, table, allowed) for section, table in _input_tables(config)]
    labels = Tracer(spark, "labels", config.labels, allowed) if config.labels.path else inputs[0]
    for tracer in inputs:
        if _share_files(tracer.table.path, labels.table.path):
            _check_table(config, tracer, labels)


def _input_tables(config: Config) -> list[tuple[str, InputTable]]:
    """The first holds the labels if they have no path of their own."""
    if config.graph:
        return [("graph.nodes", config.graph.nodes), ("graph.edges", config.graph.edges)]
    return [("transactions", config.payments), *(("attributes", table) for table in config.attributes)]


def _share_files(one: Place | None, other: Place | None) -> bool:
    assert one and other
    return one.is_relative_to(other) or other.is_relative_to(one)


def _check_table(config: Config, tracer: Tracer, labels: Tracer) -> None:
    uses = list(_feature_uses(config, tracer))
    identifying = [use.lineage.stored for use in uses if use.key in IDENTIFYING]
    harmless = {name for stored in identifying if len(stored) == 1 for name in stored}
    for label, use in product(_label_uses(config, labels, tracer.table), uses):
        is_split = label.key == "split.column"
        if is_split and not use.name:  # A condition may keep only the nodes that have a part.
            continue
        if use.lineage.stored & label.lineage.stored and use.passes_through(label.name):
            raise InputError(f"{use} reads {label.name!r}, which is {label.key}, and would give it away.")
        if not is_split and (shared := (use.unvouched & label.lineage.stored) - harmless):
            raise InputError(
                f"{use} and {label} both come from column {min(shared)!r}, which would give the label "
                "away. If it is known before the label, list it in labels.allow_features."
            )
    table, listing_is_the_label = tracer.table, not (config.labels.column or config.labels.where)
    if isinstance(table, AttributeTable) and listing_is_the_label and not _dated_like_labels(config, table):
        raise InputError(
            f"attributes.path {table.path} lists the frauds, so having a record there would give the label "
            "away. Remove that table, or set its valid_from to labels.known_at."
        )


def _feature_uses(config: Config, tracer: Tracer) -> Iterator[Use]:
    """All that shapes a feature or the graph. `keep` is only copied to the export."""
    for name, key in tracer.table.columns.items():
        yield tracer.column(key, name)
    if tracer.table.where:
        yield tracer.condition(f"{tracer.section}.where", tracer.table.where)
    if tracer.section == "transactions" and config.labels.eligible:
        yield tracer.condition("labels.eligible", config.labels.eligible)


def _label_uses(config: Config, labels: Tracer, table: InputTable | LabelSettings) -> Iterator[Use]:
    """What the table must not read."""
    for name, key in config.label_columns.items():
        if not (key == "labels.known_at" and _dated_like_labels(config, table)):
            yield labels.column(key, name)
    # Being listed is a label too, unless the table drops the same rows.
    if config.labels.where not in (None, table.where):
        yield labels.condition("labels.where", str(config.labels.where))


def _dated_like_labels(config: Config, table: InputTable | LabelSettings) -> bool:
    """Records that hold from when their label became known show nothing before it."""
    known_at = config.labels.known_at
    return isinstance(table, AttributeTable) and known_at is not None and table.valid_from == known_at
