"""The `ringwatch` command."""

import os
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from ringwatch import pipeline, source
from ringwatch.clock import day_period, describe, from_micros, parse_time, today
from ringwatch.config import Config, load_config
from ringwatch.console import console, show_model
from ringwatch.errors import USER_FAULTS, InputError
from ringwatch.runs import Run, scoring_run, training_run
from ringwatch.stages import SCORING, TRAINING, stages_of
from ringwatch.workspace import Workspace, read_json

app = typer.Typer(
    help="Graph fraud detection as a nightly batch pipeline.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

STAGE_NAMES = list(dict.fromkeys(stage.name for stage in (*TRAINING, *SCORING)))
ConfigFile = Annotated[Path, typer.Option("--config", "-c", help="The configuration file.")]
AsOf = Annotated[
    str | None,
    typer.Option(help="ISO date or time; nothing from then on is read. Default: just after the last row."),
]
LastDay = Annotated[
    datetime | None, typer.Option("--to", formats=["%Y-%m-%d"], help="The last day of a range.")
]
AllowEmpty = Annotated[bool, typer.Option("--allow-empty", help="Export a day that has no transactions.")]
UseChampion = Annotated[
    bool,
    typer.Option("--use-champion", help="Score again with the day's champion, not with its first model."),
]
FIRST_DAY = typer.Option(
    "--date", formats=["%Y-%m-%d"], help="The day to score. For a ready-made graph, today by default."
)


@app.command()
def demo(
    folder: Annotated[Path, typer.Option("--dir", help="Where data and results go.")] = Path("demo"),
) -> None:
    """Simulate payments, train on them and score the last day."""
    from ringwatch.demo import write_demo

    run(write_demo(folder))


@app.command()
def run(config_file: ConfigFile) -> None:
    """Train as of the last day's start, then score that day."""
    config = load_config(config_file)
    day = today() if config.graph else from_micros(pipeline.current_span(config).last, config.zone).date()
    _train(training_run(config, day_period(day, config.zone).start))
    _score(scoring_run(config, day))


@app.command()
def train(config_file: ConfigFile, as_of: AsOf = None) -> None:
    """Train and evaluate a model, and promote it unless the champion is better."""
    _train(_training_run(load_config(config_file), as_of, rescan=True))


@app.command()
def score(
    config_file: ConfigFile,
    first: Annotated[datetime | None, FIRST_DAY] = None,
    last: LastDay = None,
    allow_empty: AllowEmpty = False,
    use_champion: UseChampion = False,
) -> None:
    """Score a day, or a range of days in one pass, and export the scores."""
    config = load_config(config_file)
    if not (first or config.graph):
        raise InputError("Give the day to score with --date.")
    _score(
        scoring_run(
            config,
            first.date() if first else today(),
            last.date() if last else None,
            allow_empty,
            use_champion,
        )
    )


@app.command()
def stage(
    name: Annotated[str, typer.Argument(help=", ".join(STAGE_NAMES))],
    config_file: ConfigFile,
    as_of: AsOf = None,
    first: Annotated[datetime | None, FIRST_DAY] = None,
    last: LastDay = None,
    allow_empty: AllowEmpty = False,
    use_champion: UseChampion = False,
) -> None:
    """Run one stage of training or, with --date, of scoring."""
    config = load_config(config_file)
    if name not in STAGE_NAMES:
        raise InputError(f"There is no stage {name!r}; choose from {', '.join(STAGE_NAMES)}.")
    if (first and as_of) or (last and not first):
        raise InputError("Give --as-of for a stage of training, or --date (and --to) for one of scoring.")
    if name not in [stage.name for stage in (SCORING if first else TRAINING)]:
        raise InputError(
            f"Stage {name} takes --as-of, not --date." if first else f"Stage {name} needs --date."
        )
    if name not in stages_of(config, scoring=bool(first)):
        console.print(f"Stage {name} has nothing to do. {config.why_no_edits}")
    elif first:
        days = (first.date(), last.date() if last else None)
        pipeline.run_stage(scoring_run(config, *days, allow_empty, use_champion), name)
    else:
        pipeline.run_stage(_training_run(config, as_of, rescan=name == "ingest"), name)


def _training_run(config: Config, as_of: str | None, rescan: bool) -> Run:
    """Stages after ingest keep the default as-of that it found, even if files have arrived since."""
    if as_of:
        return training_run(config, parse_time(as_of, config.zone))
    if config.graph:
        return training_run(config, day_period(today(), config.zone).start)
    span = pipeline.current_span(config) if rescan else source.stored_span(config)
    if span is None:
        raise InputError("Stage ingest has not run with this configuration; run it first.")
    return training_run(config, span.last + 1)


def _train(training: Run) -> None:
    console.print(f"Training as of {describe(training.end, training.zone)}")
    version = pipeline.run_all(training)["evaluate"].summary["version"]
    folder = Workspace(training.config.workspace).model(version)
    show_model(read_json(folder / "metrics.json"), str(folder))


def _score(scoring: Run) -> None:
    console.print("Scoring " + " to ".join(map(str, sorted({scoring.days[0], scoring.days[-1]}))))
    pipeline.run_all(scoring)
    console.print()
    for day in scoring.days:
        console.print(f"Scores {Workspace(scoring.config.workspace).scores(day)}")


def main(arguments: list[str] | None = None) -> None:
    # Idle OpenMP threads spin for so long that one other busy process can slow training fifty-fold.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    try:
        app(arguments, prog_name="ringwatch")
    except USER_FAULTS as fault:
        print(f"Error: {fault}", file=sys.stderr)
        sys.exit(2)
