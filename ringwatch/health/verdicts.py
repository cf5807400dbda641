"""What follows from the alarms: a night that says so, and a training that does not start."""

from contextlib import suppress
from datetime import date
from typing import Any

from ringwatch import registry
from ringwatch.clock import day_period, from_micros
from ringwatch.errors import InputError, UnhealthyTrainingInput
from ringwatch.health.alarms import Alarm, accept_command, as_json, from_json, not_accepted
from ringwatch.health.assessment import windows
from ringwatch.health.days import SENTENCES
from ringwatch.health.losses import lost_history, lost_since_training
from ringwatch.publishing import read_night
from ringwatch.runs import Run
from ringwatch.workspace import Workspace, write_json
from ringwatch_jobs.durations import DAY
from ringwatch_jobs.settings import Period, Span

# One odd day among so many teaches a model little, and might be a false alarm.
DAYS_FOR_EACH_TOLERATED = 100


def alarms_of_nights(run: Run, health: dict[str, Any], versions: dict[date, str]) -> list[Alarm]:
    """`health` is ingest's assessment, and `versions` has each day's model."""
    counts, first, last = health["counts"], run.days[0], run.days[-1]
    alarms = from_json(health["alarms"]) + lost_since_training(run, last, versions[last], counts)
    if "rows_by_day" in counts:
        alarms += lost_history(run, first, counts["rows_by_day"])
    return not_accepted(Workspace(run.config.workspace), sorted(alarms, key=lambda alarm: alarm.day))


def require_healthy(run: Run, health: dict[str, Any], span: Span | None) -> list[Alarm]:
    """Refuse to train on broken days or a stale label feed. Gives the alarms that are tolerated."""
    workspace, alarms = Workspace(run.config.workspace), from_json(health["alarms"])
    champion = registry.champion(workspace, run.end - 1)
    with suppress(InputError):  # A damaged champion must not stand in the way of its successor.
        if run.config.graph and champion and registry.can_score(workspace, champion, run.config):
            alarms += lost_since_training(run, from_micros(run.end).date(), champion, health["counts"])
    alarms = [alarm for alarm in not_accepted(workspace, alarms) if not _was_allowed_empty(run, alarm)]
    of_days = [alarm for alarm in alarms if alarm.check in SENTENCES and not run.config.graph]
    refused = [alarm for alarm in alarms if alarm not in of_days]
    for window in windows(run).values():
        within = [alarm for alarm in of_days if _overlaps(run, alarm, window)]
        days = (window.end - max(window.start, span.first if span else 0)) // DAY
        if len({alarm.day for alarm in within}) > days // DAYS_FOR_EACH_TOLERATED:
            refused += within
    if not refused:
        return alarms
    write_json(workspace.refusal, as_json(alarms))
    days_named = sorted({alarm.day for alarm in refused})
    others = f" {len(days_named)} days have alarms; {workspace.refusal} lists them." * (len(days_named) > 1)
    accept = accept_command(days_named[0], days_named[-1])
    raise UnhealthyTrainingInput(
        f"Not training on input that looks broken. {refused[0].day}: {refused[0].text}{others} "
        f"Mend the input or, if this is a known change, run `{accept}`."
    )


def _was_allowed_empty(run: Run, alarm: Alarm) -> bool:
    if alarm.check != "rows" or alarm.share_left:
        return False
    night = read_night(Workspace(run.config.workspace), date.fromisoformat(alarm.day))
    return run.config.nightly.allow_empty or night.get("rows") == 0


def _overlaps(run: Run, alarm: Alarm, window: Period) -> bool:
    day = day_period(date.fromisoformat(alarm.day), run.zone)
    return day.start < window.end and window.start < day.end
