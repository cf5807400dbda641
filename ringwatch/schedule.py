"""What a night has to ask before it starts: is the input complete, and is it time to train?"""

from datetime import date, timedelta

from ringwatch import registry
from ringwatch.clock import day_period
from ringwatch.config import Config
from ringwatch.errors import InputError
from ringwatch.pipeline import current_span
from ringwatch.publishing import read_night
from ringwatch.workspace import Workspace
from ringwatch_jobs.durations import HOUR, format_duration
from ringwatch_jobs.ingest.files import list_files
from ringwatch_jobs.storage import locate


def awaited(config: Config, day: date) -> str | None:
    """What shows that the day is complete, if it has not come yet."""
    if config.nightly.marker:
        marker = locate(str(config.nightly.marker).replace("{day}", str(day)))
        return None if marker.exists() else str(marker)
    try:
        if config.graph or current_span(config).last >= day_period(day, config.zone).end:
            return None
    except InputError as error:
        if not _may_be_half_delivered(config, str(error)):
            raise
        return f"a file that may still be arriving: {str(error).removesuffix('.')}"
    return f"a row from after {day} in {config.payments.path}"


def _may_be_half_delivered(config: Config, problem: str) -> bool:
    """A fault of the configuration shows in the first file already, and does not cut it short."""
    first, *later = list_files(config.payments.path, "transactions.path")
    return any(str(file) in problem for file in later) or (str(first) in problem and "not a whole" in problem)


def why_retrain(config: Config, day: date) -> str | None:
    """Models as of the day itself do not count, so a repeat of the night gets the same answer."""
    workspace, start, nightly = (
        Workspace(config.workspace),
        day_period(day, config.zone).start,
        config.nightly,
    )
    if not registry.can_score(workspace, registry.champion(workspace, start - 1), config):
        return "no earlier champion can score this configuration"
    newest = max(found["as_of"] for found in registry.standing(workspace).values() if found["as_of"] < start)
    # A day is an hour short when the clocks go forward.
    if start - newest + HOUR >= nightly.retrain_every:
        return f"no model was trained in the last {format_duration(nightly.retrain_every)}"
    night = read_night(workspace, day - timedelta(1))
    drift = night.get("score_drift")
    if drift and drift > nightly.retrain_drift and not night.get("alarms"):
        return f"the day before's scores have drifted by {drift:.2f}"
    return None
