"""Run stages: find their inputs, skip what is up to date, and publish what is new."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from operator import getitem

from ringwatch import registry, source
from ringwatch.config import Config
from ringwatch.console import stage_progress
from ringwatch.errors import InputError
from ringwatch.housekeeping import clean_up
from ringwatch.runs import Run
from ringwatch.stages import Stage, stages_of
from ringwatch.stages.job import Job
from ringwatch.workspace import RELEASE, Output, Workspace, digest
from ringwatch_jobs.settings import Span
from ringwatch_jobs.storage import release_memory, remove


def run_all(run: Run) -> dict[str, Output]:
    if run.kind == "score":
        registry.models_for_days(run)  # A day without a model should fail before Spark starts.
    with outputs(run, _stages(run)) as made:
        return made


def run_stage(run: Run, name: str) -> Output:
    with outputs(run, [name]) as made:
        return made[name]


@contextmanager
def outputs(run: Run, names: Iterable[str]) -> Iterator[dict[str, Output]]:
    """Bring these stages up to date. No other process changes the run's tables until the block ends."""
    workspace = Workspace(run.config.workspace)
    if "ingest" in names:
        workspace.require_known_format()
        clean_up(workspace, run.config.nightly.keep_runs, run.name)
    with workspace.lock(run.name):
        yield {name: _execute(run, _stages(run)[name]) for name in names}


def current_span(config: Config) -> Span:
    """Starts Spark only if files have arrived or changed since they were last scanned."""
    with Workspace(config.workspace).lock("scan"), stage_progress("scan"):
        return source.span_of(config, source.file_times(config))


def _stages(run: Run) -> dict[str, Stage]:
    return stages_of(run.config, "shadow" if run.shadow else run.kind)


def _execute(run: Run, stage: Stage) -> Output:
    workspace, inputs = Workspace(run.config.workspace), _inputs(run, stage)
    recipe, state = _recipe(run, stage, inputs), digest(stage.state(run))
    with stage_progress(stage.name) as progress:
        output = workspace.output(run.name, stage.name)
        if output and (output.recipe, output.state) == (recipe, state):
            progress.finish(output.summary["headline"], skipped=True)
            return output
        module, function = stage.function.split(":")
        checkpoints = workspace.runs / run.name / f"{stage.name}-checkpoints"
        with workspace.attempt(run.name, stage.name) as folder:
            job = Job(
                run,
                inputs,
                folder,
                folder / "_scratch",
                progress.report,
                checkpoints / digest([recipe, state]),
            )
            job.scratch.mkdir()
            summary = getattr(import_module(f"ringwatch.stages.{module}"), function)(job)
            remove(job.scratch)
            workspace.commit(output := Output(folder, recipe, state, summary))
        remove(checkpoints)
        release_memory()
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
    return digest([RELEASE, run.name, stage.name, settings, keys])
