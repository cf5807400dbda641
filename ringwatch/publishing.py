"""Copy a run's scores, rings and pages to where users read them.

The files of a day always come from one run. The old ones go before the first new one comes, and `night.json`,
which has the checksums of the others, comes last. So a process that is killed here leaves files missing,
but never mixed.
"""

from datetime import date
from typing import Any

import pyarrow as pa

from ringwatch.errors import InputError
from ringwatch.runs import Run
from ringwatch.workspace import Output, Workspace, read_json, timestamp, write_json
from ringwatch_jobs.checksums import checksum
from ringwatch_jobs.storage import Place, copy, publish, read_table, remove

STAGES = ("score", "rings", "page")


def draft(folder: Place, day: date, name: str) -> Place:
    """Where a stage leaves a day's file, in its own folder."""
    return folder / f"{day}-{name}"


def publish_days(run: Run, made: dict[str, Output]) -> None:
    """`made` has the output of `score`, and those of `rings` and `page` if they have run since."""
    workspace = Workspace(run.config.workspace)
    with workspace.lock("export"), workspace.attempt(run.name, "publish") as scratch:
        # Every copy is made first, so that a full disk changes nothing.
        plans = [_plan(workspace, day, made, scratch) for day in run.days]
        for outdated, moves in plans:
            for place in outdated:
                remove(place)
            for source, place in moves.items():
                publish(source, place)


def publish_shadow(run: Run, made: Output) -> None:
    workspace = Workspace(run.config.workspace)
    with workspace.lock("export"), workspace.attempt(run.name, "publish") as scratch:
        for day in run.days:
            place = workspace.scores(day, run.shadow)
            if checksum(place) != checksum(new := draft(made.folder, day, place.name)):
                copy(new, scratch / new.name)
                publish(scratch / new.name, place)


def read_night(workspace: Workspace, day: date) -> dict[str, Any]:
    """Empty if it is missing, as it is before format 3, or damaged: that must not stop a later night."""
    try:
        return read_json(workspace.night(day))
    except (FileNotFoundError, InputError):
        return {}


def damaged_files(workspace: Workspace, day: date) -> list[Place]:
    """The day's files that are missing, or are not what was published."""
    night = read_night(workspace, day)
    if not night and workspace.night(day).exists():
        return [workspace.night(day)]
    stored = night.get("checksums", {})
    places = _places(workspace, day).values()
    return [place for place in places if place.name in stored and checksum(place) != stored[place.name]]


def read_published(place: Place, columns: list[str] | None = None) -> pa.Table:
    try:
        return read_table(place, columns)
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{place} is damaged; restore it, or score its day again.") from error


def _places(workspace: Workspace, day: date) -> dict[str, Place]:
    return {"score": workspace.scores(day), "rings": workspace.rings(day), "page": workspace.page(day)}


def _plan(
    workspace: Workspace, day: date, made: dict[str, Output], scratch: Place
) -> tuple[list[Place], dict[Place, Place]]:
    """The day's files to remove, and then the copies in `scratch` to move into place."""
    places, night, export = _places(workspace, day), workspace.night(day), workspace.scores(day)
    drafts = {places[stage]: draft(made[stage].folder, day, places[stage].name) for stage in made}
    checksums = {place.name: checksum(file) for place, file in drafts.items()}
    differing = [place for place in drafts if checksum(place) != checksums[place.name]]
    facts, old_facts = read_json(draft(made["score"].folder, day, night.name)), read_night(workspace, day)
    old_checksums = old_facts.pop("checksums", {})
    if not differing and facts == old_facts and checksums.items() <= old_checksums.items():
        return [], {}

    copies = {place: drafts[place] for place in differing}
    if export in differing and _is_worth_keeping(export, old_checksums.get(export.name)):
        copies = {workspace.superseded(day) / f"{timestamp()}.parquet": export} | copies
    moves = {}
    for place, source in copies.items():
        copy(source, copied := draft(scratch, day, place.name))
        moves[copied] = place
    write_json(copied := draft(scratch, day, night.name), facts | {"checksums": checksums})
    moves[copied] = night
    beside = [places["page"], places["rings"]]
    return [night, *(place for place in beside if place in differing or place not in drafts)], moves


def _is_worth_keeping(export: Place, published_checksum: str | None) -> bool:
    """A damaged export is no record of what was published, and `monitor` could not grade it."""
    if published_checksum:
        return checksum(export) == published_checksum
    try:
        read_published(export)
    except InputError:
        return False
    return True
