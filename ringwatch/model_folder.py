"""Store a model's files with their checksums, and refuse those that have changed since."""

import json
from collections.abc import Iterable
from typing import Any

from ringwatch.errors import InputError
from ringwatch.workspace import FORMAT_VERSION, Workspace, digest, write_json
from ringwatch_jobs.checksums import checksum
from ringwatch_jobs.storage import Place, children, publish

CARD = "model.json"
# The files that a version is a hash of, in order of name, each with the format that brought it.
HASHED_FILES = {
    "encoder.json": 1,
    "metrics.json": 1,
    "network.json": 1,
    "reference.json": 3,
    "trees.json": 2,
    "weights.safetensors": 1,
}
UNHASHED_KEYS = ("version", "input_fingerprint", "input_remarks", "checksums")

Card = dict[str, Any]


def store_model(draft: Place, card: Card, workspace: Workspace, prefix: str) -> str:
    """Publish the draft, unless a sound copy is there already; gives its version.

    It is named by content, so that the same model has the same version wherever and whenever it is trained.
    """
    checksums = {file.name: _checksum(file) for file in children(draft)}
    version = f"{prefix}-{_content_hash(card, checksums)}"
    write_json(draft / CARD, {"version": version, **card, "checksums": checksums})
    folder = workspace.model(version)
    if not folder.exists():
        publish(draft, folder)
        return version
    try:
        check_every_file(folder)
    except InputError:
        for name in (*checksums, CARD):
            publish(draft / name, folder / name)
    return version


def read_card(folder: Place) -> Card:
    """The card as it was stored, once it and every file that scoring reads are known to be sound."""
    card = _read_json(folder / CARD)
    if not (isinstance(card, dict) and isinstance(card.get("format_version"), int)):
        raise damaged(folder / CARD)
    if card["format_version"] > FORMAT_VERSION:
        raise InputError(f"Model {folder.name} was written by a newer ringwatch; upgrade to read it.")
    if card.get("version") != folder.name:
        raise damaged(folder / CARD)
    names = _hashed_files(card)
    if "checksums" not in card:
        _check_by_version(folder, card, names)
    elif set(names) <= set(card["checksums"]) and folder.name.endswith(
        _content_hash(card, card["checksums"])
    ):
        check_files(folder, card, names)
    else:
        raise damaged(folder / CARD)
    return card


def check_files(folder: Place, card: Card, names: Iterable[str]) -> None:
    """Releases up to 0.4.0 stored no checksums, so their files only have to be there."""
    for name in names:
        found = _checksum(folder / name)
        if found != card.get("checksums", {}).get(name, found):
            raise damaged(folder / name)


def check_every_file(folder: Place) -> None:
    card = read_card(folder)
    check_files(folder, card, card.get("checksums", ()))


def stored_files(folder: Place) -> list[Place]:
    return [folder / name for name in (*read_card(folder)["checksums"], CARD)]


def _read_json(file: Place) -> Any:
    try:
        return json.loads(_read(file))
    except ValueError as error:
        raise damaged(file) from error


def damaged(file: Place, problem: str = "is damaged") -> InputError:
    return InputError(
        f"{file} {problem}. Restore the model's folder from a backup, or repair it by training again with "
        "the same input, settings and --as-of."
    )


def _check_by_version(folder: Place, card: Card, names: list[str]) -> None:
    """Without checksums the version still shows that some file has changed, though not always which."""
    if folder.name.endswith(_content_hash(card, {name: _checksum(folder / name) for name in names})):
        return
    texts = [name for name in names if name.endswith(".json")]
    for name in texts:
        _read_json(folder / name)
    raise damaged(folder / "weights.safetensors", f"is damaged, or else one of {', '.join([CARD, *texts])}")


def _hashed_files(card: Card) -> list[str]:
    return [name for name, since in HASHED_FILES.items() if card["format_version"] >= since]


def _content_hash(card: Card, checksums: dict[str, str]) -> str:
    hashed = {key: value for key, value in card.items() if key not in UNHASHED_KEYS}
    return digest([hashed, [checksums[name] for name in _hashed_files(card)]])[:8]


def _checksum(file: Place) -> str:
    if not (found := checksum(file)):
        raise damaged(file, "is missing")
    return found


def _read(file: Place) -> bytes:
    if not file.is_file():
        raise damaged(file, "is missing")
    return file.read_bytes()
