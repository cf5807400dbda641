"""The stages and their order. The CLI, spark-submit and the DAG all read them from here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from ringwatch import registry, source
from ringwatch.config import Config
from ringwatch.health.alarms import acceptances
from ringwatch.model_inputs import node_split
from ringwatch.runs import Run
from ringwatch.workspace import Workspace, timestamp


@dataclass(frozen=True)
class Stage:
    """`function` takes a `Job`, and is imported only when it runs.

    A repeat is skipped while the outputs that it `needs`, the configuration `keys` that it reads and its
    `state` outside the run are all unchanged.
    """

    name: str
    engine: Literal["spark", "torch", "python"]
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
        run.days,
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
        ("promotion",),
        state=lambda run: registry.champion(Workspace(run.config.workspace), run.end),
    ),
)
SCORE = Stage(
    "score",
    "torch",
    "score:score",
    ("ingest", "graph"),
    state=lambda run: [
        run.allow_empty,
        run.shadow,
        *registry.models_for_days(run).values(),
        acceptances(Workspace(run.config.workspace)),
    ],
)
STAGES = {
    "train": TRAINING,
    "score": (
        *(INGEST, GRAPH, SCORE),
        Stage("rings", "spark", "rings:rings", ("ingest", "score")),
        Stage("page", "python", "page:page", ("score", "rings")),
    ),
    "shadow": (INGEST, GRAPH, replace(SCORE, name="shadow", function="score:shadow")),
    # Exports can change at any time, so this one is never up to date.
    "monitor": (
        INGEST,
        Stage("monitor", "python", "monitor:monitor", ("ingest",), state=lambda _: timestamp()),
    ),
    "check": (INGEST, Stage("profile", "spark", "profile:profile", ("ingest",))),
}


def stages_of(config: Config, kind: str) -> dict[str, Stage]:
    return {stage.name: stage for stage in STAGES[kind] if not (stage.augments and config.why_no_edits)}
