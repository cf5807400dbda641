"""Train and score from Python. The command line calls the same functions."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from ringwatch import pipeline, source
from ringwatch.clock import day_period, describe, parse_time, today
from ringwatch.config import Config, load_config
from ringwatch.console import console
from ringwatch.errors import InputError
from ringwatch.health.alarms import raise_alarms
from ringwatch.runs import Run, scoring_run, training_run
from ringwatch.workspace import Workspace, read_json
from ringwatch_jobs.storage import Place, dataset

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Trained(NamedTuple):
    version: str
    folder: Place
    metrics: dict[str, Any]


def train(
    config: Config | Path | str,
    as_of: str | date | datetime | None = None,
    spark: "SparkSession | None" = None,
) -> Trained:
    """Train, evaluate and put to the gate. Nothing from `as_of` on is read; by default, everything is."""
    config = _loaded(config)
    with _using(spark, config):
        run = run_as_of(config, str(as_of or ""))
        console.print(f"Training as of {describe(run.end, run.zone)}")
        version = pipeline.run_all(run)["evaluate"].summary["version"]
    folder = Workspace(config.workspace).model(version)
    return Trained(version, folder, read_json(folder / "metrics.json"))


def score(
    config: Config | Path | str,
    day: str | date,
    to: str | date | None = None,
    spark: "SparkSession | None" = None,
    allow_empty: bool = False,
    use_champion: bool = False,
    model: str | None = None,
) -> pa.Table:
    """Export a day's scores, rings and page, or those of a range; gives the scores.

    With `model`, a shadow export. If the input looks broken, it publishes and then raises `InputAlarm`.
    """
    config = _loaded(config)
    first, last = (date.fromisoformat(str(end)) for end in (day, to or day))
    run = scoring_run(config, first, last, allow_empty, use_champion, model)
    with _using(spark, config):
        made = pipeline.run_all(run)
    exports = (Workspace(config.workspace).scores(day, model) for day in run.days)
    scores = pa.concat_tables(
        (dataset(export).to_table() for export in exports), promote_options="permissive"
    )
    raise_alarms(made["shadow" if model else "score"].summary["alarms"], scores)
    return scores


def _loaded(config: Config | Path | str) -> Config:
    return config if isinstance(config, Config) else load_config(config)


def run_as_of(config: Config, as_of: str | None, rescan: bool = True) -> Run:
    """Without `rescan`, the default as-of is the one that ingest found, even if files have arrived since."""
    if as_of:
        return training_run(config, parse_time(as_of, config.zone))
    if config.graph:
        return training_run(config, day_period(today(), config.zone).start)
    span = pipeline.current_span(config) if rescan else source.stored_span(config)
    if span is None:
        raise InputError("Stage ingest has not run with this configuration; run it first.")
    return training_run(config, span.last + 1)


@contextmanager
def _using(spark: "SparkSession | None", config: Config) -> Iterator[None]:
    """A session that the user already has is borrowed, whether or not it was passed."""
    from pyspark.sql import SparkSession

    from ringwatch_jobs.session import borrowed

    if spark := spark or SparkSession.getActiveSession():
        with borrowed(spark, config.spark_settings):
            yield
    else:
        yield
