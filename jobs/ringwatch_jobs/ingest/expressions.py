"""The user's Spark SQL in `where`, `derive` and `labels.eligible`. It may look at its own row only."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from ringwatch_jobs.errors import InputError

# Spark calls the clock deterministic, as it stands still within one query.
CLOCKS = {"CurrentDate", "CurrentTimestamp", "CurrentTime", "LocalTimestamp", "Now"}
BARE_CLOCKS = {"current_date", "current_timestamp", "current_time"}
KINDS = {
    "SubqueryExpression": "a subquery",
    "WindowExpression": "a window function",
    "aggregate.AggregateFunction": "an aggregate",
    "Generator": "a function that makes several rows",
    "Nondeterministic": "a non-deterministic function",
}
# Nodes that read columns without naming them.
OPAQUE = {"Star": "*", "UnresolvedIdentifier": "IDENTIFIER()"}


@dataclass(frozen=True)
class Expression:
    """`key` is its place in the configuration, and `reads` are the columns that it names.

    `opaque` is a construct with which it may read others, if it has one.
    """

    key: str
    text: str
    reads: tuple[str, ...]
    opaque: str | None
    _checked: list[StructType] = field(default_factory=list)

    @classmethod
    def parse(cls, spark: SparkSession, key: str, text: str) -> "Expression":
        try:
            tree = spark._jsparkSession.sessionState().sqlParser().parseExpression(text)
        except AnalysisException as error:
            raise InputError(f"{key} is not a Spark SQL expression: {_first_line(error)}") from error
        opaque = None
        for node in _nodes(tree):
            _refuse_unless_row_wise(spark, key, node)
            opaque = next((shown for part, shown in OPAQUE.items() if part in node.nodeName()), opaque)
        reads = tuple(_columns(tree, set()))
        if clocks := BARE_CLOCKS & {name.lower() for name in reads}:
            raise _not_row_wise(key, "a non-deterministic function", clocks.pop())
        return cls(key, text, reads, opaque)

    def on(self, frame: DataFrame, condition: bool = False) -> Column:
        """Checked against the columns of a frame, where its functions and types can be known."""
        column = F.expr(self.text)
        if frame.schema not in self._checked:  # A partition column makes a frame for each of its values.
            self._check(frame, column, condition)
            self._checked.append(frame.schema)
        return column.cast("boolean") if condition else column

    def _check(self, frame: DataFrame, column: Column, condition: bool) -> None:
        try:
            selected = frame.select(column)
            plan = selected._jdf.queryExecution().analyzed()
        except AnalysisException as error:
            if (error.getCondition() or "").startswith("MISSING_GROUP_BY"):
                raise _not_row_wise(self.key, "an aggregate", self.text) from error
            raise InputError(f"{self.key} cannot be computed: {_first_line(error)}") from error
        for step in (plan, *(child for child in _items(plan.children()) if child.nodeName() == "Generate")):
            for expression in _items(step.expressions()):
                for node in _nodes(expression):
                    _refuse_unless_row_wise(frame.sparkSession, self.key, node)
        types = [dtype for _, dtype in selected.dtypes]
        if len(types) != 1 or (condition and types[0] not in ("boolean", "string", "void")):
            wanted = "true or false" if condition else "one value"
            raise InputError(f"{self.key} must give {wanted}, and gives {', '.join(types)}.")


def _refuse_unless_row_wise(spark: SparkSession, key: str, node: Any) -> None:
    for base, kind in KINDS.items():
        parent = getattr(spark._jvm, f"org.apache.spark.sql.catalyst.expressions.{base}")
        if parent._java_lang_class.isInstance(node):
            raise _not_row_wise(key, kind, node.prettyName())
    if node.nodeName() in CLOCKS:
        raise _not_row_wise(key, "a non-deterministic function", node.prettyName())


def _not_row_wise(key: str, kind: str, name: str) -> InputError:
    return InputError(
        f"{key} uses {kind} ({name}). An expression may depend on its own row only; otherwise a score "
        "could see the future, or change on a re-run."
    )


def _columns(tree: Any, arguments: set[str]) -> Iterator[str]:
    """A lambda's argument hides a column of the same name, but only inside that lambda."""
    kind = tree.nodeName()
    if kind == "LambdaFunction":
        arguments = arguments | {argument.nameParts().head() for argument in _items(tree.arguments())}
    elif kind in ("UnresolvedAttribute", "UnresolvedNamedLambdaVariable"):
        name = tree.nameParts().head()
        if name not in arguments:
            yield name
    for child in _items(tree.children()):
        yield from _columns(child, arguments)


def _nodes(tree: Any) -> Iterator[Any]:
    yield tree
    for child in _items(tree.children()):
        yield from _nodes(child)


def _items(sequence: Any) -> list[Any]:
    return [sequence.apply(at) for at in range(sequence.size())]


def _first_line(error: AnalysisException) -> str:
    return str(error).strip().splitlines()[0].partition(" SQLSTATE")[0]
