"""The stages and their order. The CLI, spark-submit and the DAG all read them from here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from ringwatch import registry, source
from ringwatch.config import Config
from ringwatch.model_inputs import node_split
from ringwatch.runs import Run
from ringwatch.workspace import Workspace


@dataclass(frozen=True)
class Stage:
    """`function` takes a `Job`, and is imported only when it runs.

    A repeat is skipped while the outputs that it `needs`, the configuration `keys` that it reads and its
    `state` outside the run are all unchanged.
    """

    name: str
    engine: Literal["spark", "torch"]
    function: str
    needs: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    state: Callable[[Run], Any] = lambda _: None
    augments: bool = False


INGEST = Stage(
    "ingest",
    "spark",
    "ingest:ingest",
    keys=("task", "transactions", "graph", "attributes", "labels", "max_bad_rows", "history", "split"),
    state=lambda run: [
        source.fingerprint(run.config),
        node_split(run.config),
        run.allow_empty and run.config.kind == "account",
    ],
)
GRAPH = Stage("graph", "spark", "spark:graph", ("ingest",), ("neighbours", "limits", "seed"))

TRAINING = (
    INGEST,
    GRAPH,
    Stage("walks", "spark", "spark:walks", ("ingest",), ("walks", "limits", "seed"), augments=True),
    Stage("augment", "torch", "augment:augment", ("walks",), ("augment",), augments=True),
    Stage("rebuild", "spark", "spark:rebuild", ("ingest", "augment"), GRAPH.keys, augments=True),
    Stage("statistics", "spark", "spark:statistics", ("ingest", "augment")),
    Stage(
        "train",
        "torch",
        "train:train",
        ("graph", "augment", "rebuild"),
        ("detector.preset", "detector.epochs", "detector.without", "augment.use"),
    ),
    Stage(
        "evaluate",
        "torch",
        "evaluate:evaluate",
        ("ingest", "graph", "augment", "rebuild", "statistics", "train"),
        ("alerts", "detector.stack"),
    ),
    Stage(
        "promote",
        "torch",
        "promote:promote",
        ("ingest", "graph", "evaluate"),
        state=lambda run: registry.champion(Workspace(run.config.workspace), run.end),
    ),
)
SCORING = (
    INGEST,
    GRAPH,
    Stage(
        "score",
        "torch",
        "score:score",
        ("ingest", "graph"),
        state=lambda run: [run.allow_empty, *registry.models_for_days(run).values()],
    ),
)


def stages_of(config: Config, scoring: bool) -> dict[str, Stage]:
    stages = SCORING if scoring else TRAINING
    return {stage.name: stage for stage in stages if not (stage.augments and config.why_no_edits)}
