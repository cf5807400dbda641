"""The `ringwatch` command: its options and help. The work is in `commands`, which is imported on use."""

import errno
import logging
import os
import signal
import sys
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from ringwatch.errors import USER_FAULTS, InputAlarm

INPUT_ALARM = 3
NOT_YET = 75  # EX_TEMPFAIL

app = typer.Typer(
    help="Graph fraud detection as a nightly batch pipeline.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _day(name: str, meaning: str) -> Any:
    return typer.Option(name, formats=["%Y-%m-%d"], help=meaning)


ConfigFile = Annotated[Path, typer.Option("--config", "-c", help="The configuration file.")]
AsOf = Annotated[
    str | None,
    typer.Option(help="ISO date or time; nothing from then on is read. Default: just after the last row."),
]
Day = Annotated[datetime, _day("--date", "The day.")]
FirstDay = Annotated[
    datetime | None, _day("--date", "The day to score. For a ready-made graph, today by default.")
]
LastDay = Annotated[datetime | None, _day("--to", "The last day of a range.")]
AllowEmpty = Annotated[bool, typer.Option("--allow-empty", help="Accept a day that has no transactions.")]
UseChampion = Annotated[
    bool,
    typer.Option("--use-champion", help="Score again with the day's champion, not with its first model."),
]


def _call(name: str, config_file: Path, *arguments: Any) -> Any:
    from ringwatch.config import load_config

    days: list[date | Any] = [value.date() if isinstance(value, datetime) else value for value in arguments]
    return getattr(import_module("ringwatch.commands"), name)(load_config(config_file), *days)


@app.command()
def demo(
    folder: Annotated[Path, typer.Option("--dir", help="Where data and results go.")] = Path("demo"),
) -> None:
    """Simulate payments, train on them and score the last day."""
    from ringwatch.demo import write_demo

    run(write_demo(folder))


@app.command()
def init(
    path: Annotated[str, typer.Argument(help="Transactions: a Parquet or CSV file, or a folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "ringwatch.yaml"
    ),
) -> None:
    """Propose a configuration from a sample of the data."""
    from ringwatch.proposal.writing import write_proposal

    write_proposal(path, output)


@app.command()
def check(config_file: ConfigFile, as_of: AsOf = None) -> None:
    """Check the configuration and the data, and train nothing."""
    _call("check", config_file, as_of)


@app.command()
def run(config_file: ConfigFile) -> None:
    """Train as of the last day's start, then score that day."""
    _call("run", config_file)


@app.command()
def train(config_file: ConfigFile, as_of: AsOf = None) -> None:
    """Train and evaluate a model, and put it to the gate."""
    _call("train", config_file, as_of)


@app.command()
def score(
    config_file: ConfigFile,
    first: FirstDay = None,
    last: LastDay = None,
    allow_empty: AllowEmpty = False,
    use_champion: UseChampion = False,
    model: Annotated[str | None, typer.Option(help="Write only a shadow export, by this version.")] = None,
) -> None:
    """Export the scores, rings and page of a day or a range."""
    _call("score", config_file, first, last, allow_empty, use_champion, model)


@app.command()
def accept(
    config_file: ConfigFile,
    day: Day,
    last: LastDay = None,
    lasting: Annotated[bool, typer.Option("--lasting", help="Accept the like on later days too.")] = False,
) -> None:
    """Accept a day's alarms as a known change of the input."""
    _call("accept", config_file, day, last, lasting)


@app.command()
def explain(
    config_file: ConfigFile, day: Day, row: Annotated[str, typer.Option("--id", help="As in the export.")]
) -> None:
    """Give the reasons for any exported score."""
    _call("explain", config_file, day, row)


@app.command()
def monitor(
    config_file: ConfigFile,
    day: Annotated[
        datetime | None, _day("--date", "Use what was known by this day's end. Default: now.")
    ] = None,
    allow_empty: AllowEmpty = False,
) -> None:
    """Show past exports' rows, drift and real accuracy."""
    _call("monitor", config_file, day, allow_empty)


@app.command()
def models(config_file: ConfigFile) -> None:
    """List the models and the decision on each."""
    _call("models", config_file)


@app.command()
def promote(
    config_file: ConfigFile,
    version: Annotated[str | None, typer.Argument(help="Default: the newest that waits.")] = None,
) -> None:
    """Promote a model by hand."""
    _call("promote", config_file, version)


@app.command()
def rollback(
    config_file: ConfigFile,
    version: Annotated[str | None, typer.Argument(help="Default: the champion.")] = None,
) -> None:
    """Withdraw a model, so that the one before it scores."""
    _call("rollback", config_file, version)


@app.command()
def ready(config_file: ConfigFile, day: Day) -> None:
    """Exit with 0 if the day's input is complete, else with 75."""
    if not _call("ready", config_file, day):
        raise typer.Exit(NOT_YET)


@app.command()
def stage(
    name: Annotated[str, typer.Argument(help="Such as ingest, graph, train or score.")],
    config_file: ConfigFile,
    as_of: AsOf = None,
    first: FirstDay = None,
    last: LastDay = None,
    allow_empty: AllowEmpty = False,
    use_champion: UseChampion = False,
    hold: Annotated[
        bool,
        typer.Option(
            "--hold", help="Publish only once scores, rings and page are all ready; never exit with 3."
        ),
    ] = False,
) -> None:
    """Run one stage of training or, with --date, of scoring."""
    _call("stage", config_file, name, as_of, first, last, allow_empty, use_champion, hold)


def _interrupt(*_: object) -> None:
    logging.disable()  # Py4J would log the call that is cut off.
    print("\nInterrupted. What was published is whole; run this again to go on.", file=sys.stderr)
    raise KeyboardInterrupt


def main(arguments: list[str] | None = None) -> None:
    # Idle OpenMP threads spin for so long that one other busy process can slow training fifty-fold.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    signal.signal(signal.SIGINT, _interrupt)
    try:
        app(arguments, prog_name="ringwatch")
    except InputAlarm as alarm:
        print(f"Alarm: {alarm}", file=sys.stderr)
        sys.exit(INPUT_ALARM)
    except USER_FAULTS as fault:
        print(f"Error: {fault}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        # Spark and Arrow pass the system's words on, but not its number.
        if os.strerror(errno.ENOSPC) not in str(error):
            raise
        sys.exit("Error: a disk is full. Nothing published was touched; make room and run this again.")
