"""An alarm, and a person's word that it is a known change."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any, NamedTuple

from ringwatch.errors import InputAlarm, InputError
from ringwatch.health.comparison import BASELINE_DAYS
from ringwatch.publishing import read_night
from ringwatch.workspace import Workspace, read_json, timestamp, write_json
from ringwatch_jobs.storage import children

LABEL_AGE = "label age"
MOST_PRINTED = 20


class Alarm(NamedTuple):
    """`share_left` is how much is left of what is usual, from 0 to 1."""

    day: str
    check: str
    column: str
    share_left: float
    text: str


def as_json(alarms: Iterable[Alarm]) -> list[dict[str, Any]]:
    return [alarm._asdict() for alarm in alarms]


def from_json(stored: Iterable[dict[str, Any]]) -> list[Alarm]:
    return [Alarm(**alarm) for alarm in stored]


def raise_alarms(alarms: list[dict[str, Any]], scores: Any = None) -> None:
    """To be called once the scores are published."""
    if not alarms:
        return
    first, last = alarms[0]["day"], alarms[-1]["day"]
    lines = [f"  {alarm['day']}: {alarm['text']}" for alarm in alarms[:MOST_PRINTED]]
    if len(alarms) > MOST_PRINTED:
        lines.append(f"  The days' night.json files have {len(alarms) - MOST_PRINTED:,} more.")
    remedy = f"Mend it and score again or, if this is a known change, run `{accept_command(first, last)}`."
    raise InputAlarm(
        "\n".join(["The scores are published, but the input looks broken.", *lines, remedy]), alarms, scores
    )


def accept_command(first: str, last: str) -> str:
    return f"ringwatch accept --date {first}" + (f" --to {last}" if last > first else "")


def acceptances(workspace: Workspace) -> list[dict[str, Any]]:
    """Each is an alarm, and the day `until` which the like of it is accepted."""
    return [accepted for file in children(workspace.accepted) for accepted in read_json(file)]


def not_accepted(workspace: Workspace, alarms: Iterable[Alarm]) -> list[Alarm]:
    """An acceptance does not cover a fault that has become twice as bad."""
    accepted = acceptances(workspace)

    def is_accepted(alarm: Alarm) -> bool:
        return any(
            (known["check"], known["column"]) == (alarm.check, alarm.column)
            and known["day"] <= alarm.day <= known["until"]
            and alarm.share_left >= known["share_left"] / 2
            for known in accepted
        )

    return [alarm for alarm in alarms if not is_accepted(alarm)]


def of_night(workspace: Workspace, day: date) -> list[Alarm]:
    """Those that the day's export was published with, and that nobody has accepted since."""
    return not_accepted(workspace, from_json(read_night(workspace, day).get("alarms", [])))


def accept(workspace: Workspace, first: date, last: date, lasting: bool) -> list[Alarm]:
    """Accept what these days' exports, and the training that was last refused, have raised."""
    stored = [
        alarm for day in workspace.exported_days() for alarm in read_night(workspace, day).get("alarms", [])
    ]
    stored += read_json(workspace.refusal) if workspace.refusal.exists() else []
    raised = [alarm for alarm in dict.fromkeys(from_json(stored)) if str(first) <= alarm.day <= str(last)]
    if not raised:
        days = f"{first} to {last}" if first < last else first
        raise InputError(f"No alarm is open for {days}; give the day that the alarm names.")
    accepted = [alarm._asdict() | {"until": str(_until(alarm, lasting))} for alarm in raised]
    write_json(workspace.accepted / f"{timestamp()}.json", accepted)
    return raised


def _until(alarm: Alarm, lasting: bool) -> date:
    """A lasting change needs no acceptance once it fills the baseline, but a slow label feed stays slow."""
    day = date.fromisoformat(alarm.day)
    if not lasting:
        return day
    return date.max if alarm.check == LABEL_AGE else day + timedelta(BASELINE_DAYS)
