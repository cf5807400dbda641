"""Which changes of the configuration stop a model from scoring."""

import shutil
from pathlib import Path

import pytest
import yaml

from ringwatch import Config, registry
from ringwatch.model_inputs import changed_inputs, model_inputs
from ringwatch.workspace import Workspace

DERIVE = {"rate": "fx / 100", "my eur": "amount * rate", "eur": "`my eur`", "ok": "lower(status) = 'note'"}
CUSTOMERS = {"path": "c", "key": "card", "static": True, "features": ["tier"], "derive": {"tier": "kyc"}}
PAYMENTS = {
    "transactions": {"path": "p", "id": "id", "time": "at", "source": "card", "target": "shop"}
    | {"amount": "eur", "derive": DERIVE},
    "attributes": [CUSTOMERS],
    "labels": {"path": "l", "column": "event", "delay": "1d", "eligible": "ok"},
}
NODES = {"path": "n", "id": "node", "features": ["f0"], "derive": {"fraud": "flag = 1"}}
EDGES = {"path": "e", "source": "src", "target": "dst"}
GRAPH = {"graph": {"nodes": NODES, "edges": EDGES}, "labels": {"column": "fraud"}}


def config_of(base, **changes):
    merged = {key: base[key] | value if isinstance(value, dict) else value for key, value in changes.items()}
    return Config.model_validate({"workspace": "work"} | base | merged)


def deriving(first=None, **last):
    return {"transactions": {"derive": (first or {}) | DERIVE | last}}


@pytest.mark.parametrize(
    ("base", "changes", "keys"),
    [
        (PAYMENTS, {"labels": {"column": "other"}}, ["labels.column"]),
        (PAYMENTS, {"labels": {"known_at": "reported"}}, ["labels.known_at"]),
        (PAYMENTS, {"labels": {"unlisted": "genuine"}}, ["labels.unlisted"]),
        (PAYMENTS, {"labels": {"fraud": [0], "genuine": [1]}}, ["labels.fraud", "labels.genuine"]),
        (PAYMENTS, {"labels": {"genuine": ["no"], "unknown": [0]}}, ["labels.genuine", "labels.unknown"]),
        (PAYMENTS, {"labels": {"derive": {"event": "1 - event"}}}, ["labels.derive"]),
        (PAYMENTS, {"labels": {"fraud": [True, "lost", 1], "unknown": ["open"]}}, []),
        (PAYMENTS, deriving(rate="fx"), ["transactions.derive"]),
        (PAYMENTS, deriving({"fx": "1"}), ["transactions.derive"]),
        (PAYMENTS, deriving(ok="true"), ["transactions.derive"]),
        (PAYMENTS, deriving(card="upper(card)"), ["transactions.derive"]),
        (PAYMENTS, deriving(fx="1"), []),
        (PAYMENTS, {"transactions": {"time_format": "%d/%m/%y", "missing": {"shop": [-1]}}}, []),
        (PAYMENTS, deriving({"FX": "1", "note": "1", "lower": "2"}), []),
        (PAYMENTS, {"transactions": {"derive": DERIVE | {"ref": "eur"}, "keep": ["ref"]}}, []),
        (PAYMENTS, {"transactions": {"derive": DERIVE | {"live": "true"}, "where": "live"}}, []),
        (PAYMENTS, {"attributes": [CUSTOMERS | {"derive": {"tier": "kyc", "spare": "1"}}]}, []),
        (PAYMENTS, {"attributes": [CUSTOMERS | {"derive": {"tier": "kyc + 1"}}]}, ["attributes"]),
        (PAYMENTS, {"attributes": []}, ["attributes"]),
        (GRAPH, {"graph": {"nodes": NODES | {"derive": NODES["derive"] | {"x": "1"}, "keep": ["x"]}}}, []),
        (GRAPH, {"graph": {"nodes": NODES | {"derive": {"fraud": "flag = 0"}}}}, ["graph.nodes.derive"]),
        (GRAPH, {"graph": {"edges": EDGES | {"derive": {"spare": "1"}}}}, []),
        (GRAPH, {"graph": {"edges": EDGES | {"derive": {"src": "dst"}}}}, ["graph.edges.derive"]),
    ],
)
def test_changes(base, changes, keys):
    card = {"inputs": model_inputs(config_of(base))}
    assert [change.split()[0] for change in changed_inputs(card, config_of(base, **changes))] == keys


@pytest.mark.parametrize(("then", "now"), [(PAYMENTS, GRAPH), (GRAPH, PAYMENTS)])
def test_another_kind_of_input(then, now):
    assert changed_inputs({"inputs": model_inputs(config_of(then))}, config_of(now))[0].startswith("task was")


def test_an_earlier_release_kept_the_labels_in_the_models_configuration(tmp_path):
    shutil.copytree(Path(__file__).with_name("formats") / "3", tmp_path, dirs_exist_ok=True)
    (folder,) = (tmp_path / "models").iterdir()

    def changed_labels():
        card = registry.model_card(Workspace(tmp_path), folder.name)
        return [change for change in changed_inputs(card, config_of(PAYMENTS)) if "labels.column" in change]

    assert changed_labels() == []
    (folder / "config.yaml").write_text(yaml.safe_dump({"labels": {"column": "outcome"}}))
    assert changed_labels() == ["labels.column was 'outcome' and is now 'event'"]
