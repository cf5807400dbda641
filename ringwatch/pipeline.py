"""Run stages: find their inputs, skip what is up to date, and publish what is new."""

from functools import reduce
from importlib import import_module, metadata
from operator import getitem
from pathlib import Path
from tempfile import TemporaryDirectory

from ringwatch import registry, source
from ringwatch.config import Config
from ringwatch.console import stage_progress
from ringwatch.errors import InputError
from ringwatch.runs import Run
from ringwatch.stages import Stage, stages_of
from ringwatch.stages.job import Job
from ringwatch.workspace import Output, Workspace, digest
from ringwatch_jobs.settings import Span


def run_all(run: Run) -> dict[str, Output]:
    registry.models_for_days(run)  # A day without a model should fail before Spark starts.
    with Workspace(run.config.workspace).lock(run.name):
        return {name: _execute(run, stage) for name, stage in _stages(run).items()}


def run_stage(run: Run, name: str) -> Output:
    with Workspace(run.config.workspace).lock(run.name):
        return _execute(run, _stages(run)[name])


def current_span(config: Config) -> Span:
    """Starts Spark only if files have arrived or changed since they were last scanned."""
    with Workspace(config.workspace).lock("scan"), stage_progress("scan"):
        return source.span_of(config, source.file_times(config))


def _stages(run: Run) -> dict[str, Stage]:
    return stages_of(run.config, scoring=bool(run.days))


def _execute(run: Run, stage: Stage) -> Output:
    workspace, inputs = Workspace(run.config.workspace), _inputs(run, stage)
    recipe, state = _recipe(run, stage, inputs), digest(stage.state(run))
    with stage_progress(stage.name) as progress:
        output = workspace.output(run.name, stage.name)
        if output and (output.recipe, output.state) == (recipe, state):
            progress.finish(output.summary["headline"], skipped=True)
            return output
        module, function = stage.function.split(":")
        with workspace.attempt(run.name, stage.name) as folder:
            with TemporaryDirectory(dir=folder) as scratch:
                job = Job(run, inputs, folder, Path(scratch), progress.report)
                summary = getattr(import_module(f"ringwatch.stages.{module}"), function)(job)
            workspace.commit(output := Output(folder, recipe, state, summary))
        progress.finish(summary["headline"])
    return output


def _inputs(run: Run, stage: Stage) -> dict[str, Output]:
    """The outputs that a stage needs, each made from today's settings and today's inputs of its own."""
    stages, inputs = _stages(run), {}
    for name in (name for name in stage.needs if name in stages):
        recipe = _recipe(run, stages[name], _inputs(run, stages[name]))
        output = Workspace(run.config.workspace).output(run.name, name)
        if output is None or output.recipe != recipe:
            problem = "has not run" if output is None else "is out of date"
            raise InputError(f"Stage {name} {problem} for {run.name}; run it first, with the same dates.")
        inputs[name] = output
    return inputs


def _recipe(run: Run, stage: Stage, inputs: dict[str, Output]) -> str:
    config = run.config.model_dump(mode="json")
    settings = {key: reduce(getitem, key.split("."), config) for key in stage.keys}
    keys = {name: output.key for name, output in inputs.items()}
    return digest([metadata.version("ringwatch"), run.name, stage.name, settings, keys])
