"""Run stages: find their inputs, skip what is up to date, and publish what is new."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from importlib import import_module
from operator import getitem

from ringwatch import publishing, registry, source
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
        if run.shadow:
            publishing.publish_shadow(run, made["shadow"])
        elif run.kind == "score":
            publishing.publish_days(run, {name: made[name] for name in publishing.STAGES})
        return made


def run_stage(run: Run, name: str, hold: bool = False) -> Output | None:
    """Publishes the days' files that are ready or, with `hold`, none until all are.

    Gives the output of `score` if it has published any.
    """
    with outputs(run, [name]):
        ready = {}
        with suppress(InputError):
            for stage in publishing.STAGES if name in publishing.STAGES else ():
                ready[stage] = _intact_output(run, stage)
        if not ready or (hold and len(ready) < len(publishing.STAGES)):
            return None
        publishing.publish_days(run, ready)
        return ready["score"]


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
    with Workspace(config.workspace).lock("scan"), stage_progress("scan") as progress:
        times = source.file_times(config)
        span = source.span_of(config, times)
        if strays := source.stray_rows(config, times):
            progress.finish(f"{strays}; not taken for the end of the input")
        return span


def _stages(run: Run) -> dict[str, Stage]:
    return stages_of(run.config, "shadow" if run.shadow else run.kind)


def _execute(run: Run, stage: Stage) -> Output:
    workspace = Workspace(run.config.workspace)
    inputs = {name: _intact_output(run, name) for name in stage.needs if name in _stages(run)}
    recipe, state = _recipe(run, stage, inputs), digest(stage.state(run))
    with stage_progress(stage.name) as progress:
        output = workspace.output(run.name, stage.name)
        if output and (output.recipe, output.state) == (recipe, state) and workspace.is_intact(output):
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
            output = workspace.commit(Output(folder, recipe, state, summary))
        remove(checkpoints)
        release_memory()
        progress.finish(summary["headline"])
    return output


def _inputs(run: Run, stage: Stage) -> dict[str, Output]:
    return {name: _current_output(run, name) for name in stage.needs if name in _stages(run)}


def _current_output(run: Run, name: str) -> Output:
    """A stage's output, if it is made from today's settings and today's inputs of its own."""
    stage, output = _stages(run)[name], Workspace(run.config.workspace).output(run.name, name)
    recipe = _recipe(run, stage, _inputs(run, stage))
    if output is None or output.recipe != recipe:
        problem = "has not run" if output is None else "is out of date"
        raise InputError(f"Stage {name} {problem} for {run.name}; run it first, with the same dates.")
    return output


def _intact_output(run: Run, name: str) -> Output:
    output = _current_output(run, name)
    if not Workspace(run.config.workspace).is_intact(output):
        raise InputError(
            f"A file in {output.folder} is damaged; run stage {name} again, with the same dates."
        )
    return output


def _recipe(run: Run, stage: Stage, inputs: dict[str, Output]) -> str:
    config = run.config.model_dump(mode="json")
    settings = {key: reduce(getitem, key.split("."), config) for key in stage.keys}
    keys = {name: output.key for name, output in inputs.items()}
    return digest([RELEASE, run.name, stage.name, settings, keys])
