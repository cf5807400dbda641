"""What each command does once its configuration is read."""

from dataclasses import replace
from datetime import date

from ringwatch import api, display, pipeline, registry, schedule
from ringwatch.clock import day_period, from_micros, today
from ringwatch.config import Config
from ringwatch.console import console
from ringwatch.errors import InputAlarm, InputError, UnhealthyTrainingInput
from ringwatch.health import alarms
from ringwatch.health.verdicts import require_healthy
from ringwatch.runs import monitoring_run, scoring_run
from ringwatch.stages import STAGES, stages_of
from ringwatch.stages.split_checks import require_both_classes
from ringwatch.workspace import Workspace, read_json
from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.settings import Span


def run(config: Config) -> None:
    day = today() if config.graph else from_micros(pipeline.current_span(config).last, config.zone).date()
    try:
        train(config, str(day))
    except UnhealthyTrainingInput as refusal:
        workspace = Workspace(config.workspace)
        if not registry.can_score(
            workspace, registry.champion(workspace, day_period(day, config.zone).start), config
        ):
            raise
        console.print(f"{refusal}\nThe champion scores the day.")
        score(config, day)
        raise InputAlarm(f"The scores are published, but no new model was trained. {refusal}") from refusal
    score(config, day)


def train(config: Config, as_of: str | None) -> None:
    trained = api.train(config, as_of)
    display.show_model(trained.metrics, trained.folder)


def score(
    config: Config,
    first: date | None,
    last: date | None = None,
    allow_empty: bool = False,
    use_champion: bool = False,
    model: str | None = None,
) -> None:
    if not (first or config.graph):
        raise InputError("Give the day to score with --date.")
    scoring = scoring_run(config, first or today(), last, allow_empty, use_champion, model)
    console.print("Scoring " + " to ".join(map(str, sorted({scoring.days[0], scoring.days[-1]}))))
    made = pipeline.run_all(scoring)
    display.show_exports(scoring)
    alarms.raise_alarms(made["shadow" if model else "score"].summary["alarms"])


def accept(config: Config, first: date, last: date | None, lasting: bool) -> None:
    for alarm in alarms.accept(Workspace(config.workspace), first, last or first, lasting):
        console.print(f"Accepted for {alarm.day}{' and from then on' * lasting}: {alarm.text}")


def check(config: Config, as_of: str | None) -> None:
    training = api.run_as_of(config, as_of)
    outputs = pipeline.run_all(replace(training, kind="check", name=training.name.replace("train", "check")))
    ingested, found = outputs["ingest"].summary, outputs["profile"].summary
    display.show_profile(config, ingested, found)
    span = Span(*ingested["span"]) if ingested["span"] else None
    require_both_classes(training, ingested["splits"], span if config.dated else None)
    if refusal := found["refusal"]:
        raise InputError(refusal)
    require_healthy(training, ingested["health"], span)
    console.print("\nNothing stands in the way of training.")


def explain(config: Config, day: date, wanted: str) -> None:
    from ringwatch.stages.explain import explain_row

    if not Workspace(config.workspace).scores(day).exists():
        raise InputError(f"{day} has no export; run `ringwatch score --date {day}` first.")
    scoring = scoring_run(config, day, allow_empty=True)
    with pipeline.outputs(scoring, ["ingest", "graph"]) as made:
        display.show_explanation(explain_row(scoring, made, wanted))


def monitor(config: Config, day: date | None, allow_empty: bool) -> None:
    workspace = Workspace(config.workspace)
    made = pipeline.run_all(monitoring_run(config, day, workspace.exported_days(), allow_empty))
    path = workspace.root / made["monitor"].summary["published"][0]
    display.show_monitoring(read_json(path), path)


def models(config: Config) -> None:
    display.show_models(Workspace(config.workspace))


def promote(config: Config, version: str | None) -> None:
    workspace = Workspace(config.workspace)
    version = registry.promote(workspace, version)
    console.print(f"Promoted {version}. The newest champion is {registry.champion(workspace, FOREVER)}.")


def rollback(config: Config, version: str | None) -> None:
    workspace = Workspace(config.workspace)
    console.print(
        f"Withdrew {registry.roll_back(workspace, version)}. The newest champion is "
        f"{registry.champion(workspace, FOREVER)}. To redo a day that is exported, "
        "score it with --use-champion."
    )


def ready(config: Config, day: date) -> bool:
    missing = schedule.awaited(config, day)
    console.print(f"Waiting for {missing}." if missing else f"The input of {day} is complete.")
    return not missing


def stage(
    config: Config,
    name: str,
    as_of: str | None,
    first: date | None,
    last: date | None,
    allow_empty: bool,
    use_champion: bool,
    hold: bool,
) -> None:
    of_training, of_scoring = ([stage.name for stage in STAGES[kind]] for kind in ("train", "score"))
    if name not in (names := list(dict.fromkeys([*of_training, *of_scoring, "monitor"]))):
        raise InputError(f"There is no stage {name!r}; choose from {', '.join(names)}.")
    if (first and as_of) or (last and not first):
        raise InputError("Give --as-of for a stage of training, or --date (and --to) for one of scoring.")
    if name == "monitor":
        monitor(config, first, allow_empty)
    elif name not in (of_scoring if first else of_training):
        raise InputError(
            f"Stage {name} takes --as-of, not --date." if first else f"Stage {name} needs --date."
        )
    elif first:
        published = pipeline.run_stage(
            scoring_run(config, first, last, allow_empty, use_champion), name, hold
        )
        if published and not hold:
            alarms.raise_alarms(published.summary["alarms"])
    elif name in stages_of(config, "train"):
        pipeline.run_stage(api.run_as_of(config, as_of, rescan=name == "ingest"), name)
    else:
        console.print(f"Stage {name} has nothing to do. {config.why_no_edits}")
