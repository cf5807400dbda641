"""A damaged model is refused by name, whichever release stored it."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from ringwatch import InputError, registry
from ringwatch.model_files import load_model
from ringwatch.model_folder import store_model
from ringwatch.workspace import Workspace, read_json

FORMATS = Path(__file__).with_name("formats")
DAMAGES = {
    "missing": lambda file: file.unlink(),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:100]),
    "altered": lambda file: file.write_bytes(file.read_bytes().replace(b"1", b"2")),
}


def store_anew(workspace, tmp_path):
    """The files of format 3, as this release stores them."""
    (source,) = (FORMATS / "3" / "models").iterdir()
    shutil.copytree(source, tmp_path / "draft", dirs_exist_ok=True, ignore=lambda *_: ["model.json"])
    card = read_json(source / "model.json")
    return store_model(tmp_path / "draft", card, workspace, card.pop("version")[:13])


def stored(tmp_path, kind):
    workspace = Workspace(tmp_path / "work")
    if kind == "new":
        return workspace, store_anew(workspace, tmp_path)
    shutil.copytree(FORMATS / kind, workspace.root)
    return workspace, next((workspace.root / "models").iterdir()).name


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("kind", ["1", "2", "3", "new"])
def test_each_file_is_checked(tmp_path, kind, damage):
    workspace, version = stored(tmp_path, kind)
    assert load_model(workspace, version).threshold > 0
    for file in sorted(workspace.model(version).glob("*.*s*")):
        sound = file.read_bytes()
        DAMAGES[damage](file)
        if file.exists() and file.read_bytes() == sound:
            continue
        for use in (load_model, registry.promote):
            with pytest.raises(InputError, match=file.name) as error:
                use(workspace, version)
            assert kind != "new" or str(error.value).startswith(f"{file} is ")
        file.write_bytes(sound)


def test_a_changed_threshold_is_damage(tmp_path):
    workspace, version = stored(tmp_path, "new")
    card = workspace.model(version) / "model.json"
    card.write_text(card.read_text().replace('"threshold": 0.', '"threshold": 0.0'))
    with pytest.raises(InputError, match=r"model\.json is damaged"):
        load_model(workspace, version)


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors", "predictions.parquet"])
@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_storing_the_same_model_again_repairs_it(tmp_path, name, damage):
    workspace, version = stored(tmp_path, "new")
    file = workspace.model(version) / name
    sound = file.read_bytes()
    DAMAGES[damage](file)
    assert store_anew(workspace, tmp_path) == version == "20260210-0000-977c7ed5"
    assert file.read_bytes() == sound


def test_two_rollbacks_at_once_leave_a_champion_even_if_files_are_damaged(tmp_path):
    workspace = Workspace(tmp_path)
    for as_of, version in enumerate("ab"):
        registry.record_decision(workspace, {"version": version, "as_of": as_of, "promoted": True})
    with ThreadPoolExecutor() as pool, workspace.lock("registry"):
        attempts = [pool.submit(registry.roll_back, workspace, version) for version in "ab"]
        assert not wait(attempts, timeout=0.3).done
    (refusal,) = filter(None, (attempt.exception() for attempt in attempts))
    assert "the only promoted model" in str(refusal)
    assert registry.champion(workspace, 9)
