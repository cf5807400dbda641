"""No column or condition that shapes a feature may come from the label."""

import pytest

from ringwatch import Config, InputError
from ringwatch.label_routes import refuse_label_routes

PAYMENTS = {"path": "payments", "id": "id", "time": "at", "source": "card", "target": "shop"}
CUSTOMERS = {"path": "customers", "key": "card", "static": True, "features": ["tier"]}
FROM_STATUS = {"fraud": "status = 'chargeback'"}


def payments(labels=None, attributes=(), **keys):
    labels = {"column": "fraud", "delay": "1d"} | (labels or {})
    return {"transactions": PAYMENTS | keys, "labels": labels, "attributes": list(attributes)}


def feature(text, **labels):
    return payments(labels, derive={"x": text}, features=["x"])


def accounts(labels, attribute=None, **keys):
    attributes = [] if attribute is None else [CUSTOMERS | attribute]
    return payments({"path": "customers", "id": "card"} | labels, attributes, **keys) | {"task": "account"}


def graph(labels=None, edges=None, **nodes):
    tables = {
        "nodes": {"path": "nodes", "id": "node"} | nodes,
        "edges": {"path": "edges", "source": "src", "target": "dst"} | (edges or {}),
    }
    return {"graph": tables, "labels": {"column": "fraud"} | (labels or {}), "split": {"column": "part"}}


LISTED = {"column": None, "unlisted": "genuine"}
DATED = {"static": False, "valid_from": "reported"}
ROUTES = [
    (payments(features=["fraud"]), "'fraud' in transactions.features reads 'fraud', which is labels.column"),
    (payments(links=["FRAUD"]), "transactions.links"),
    (payments({"allow_features": ["fraud"]}, type="fraud"), "transactions.type"),
    *(
        (payments(derive={"a": "Fraud + 1", "b": "a * 2"}, **{role: "b"}), f"transactions.{role}")
        for role in ("amount", "source", "target", "time", "id")
    ),
    (payments(where="fraud IS NOT NULL"), "transactions.where reads 'fraud'"),
    (payments({"column": "status", "eligible": "status = 'settled'"}), "labels.eligible reads 'status'"),
    (payments({"eligible": "ok"}, derive={"ok": "NOT fraud"}), "labels.eligible"),
    (feature("reported IS NULL", known_at="reported"), "labels.known_at"),
    (feature("fraud", allow_features=["x"]), "labels.column"),
    (feature("`fraud`.reason"), "labels.column"),
    (feature("fraud + size(filter(array(1), fraud -> fraud > 0))"), "labels.column"),
    (feature("exists(array(1), one -> one = fraud)"), "labels.column"),
    (feature("IDENTIFIER('fr' || 'aud')"), "IDENTIFIER"),
    (feature("IDENTIFIER('fraud')"), "IDENTIFIER|labels.column"),
    (feature("hash(*)"), r"uses \*"),
    (feature("to_json(struct(* EXCEPT (id)))"), r"uses \*"),
    (feature("exists(flags, FRAUD -> fraud = 1)"), "labels.column"),
    (payments(derive={"Status": "1"} | FROM_STATUS, type="STATUS"), "'status'"),
    (payments(derive=FROM_STATUS, features=["status"]), "both come from column 'status'"),
    (payments({"eligible": "status != 'declined'"}, derive=FROM_STATUS), "labels.eligible and 'fraud'"),
    (payments(derive={"x": "fraud", "fraud": "fraud = 'Y'"}, features=["x"]), "labels.column"),
    (payments({"path": "payments"}, features=["fraud"]), "transactions.features"),
    (payments({"path": "payments/day=1", "derive": FROM_STATUS}, type="status"), "'status'"),
    (payments(LISTED | {"path": "payments", "where": "status = 'lost'"}, type="status"), "labels.where"),
    (payments(attributes=[CUSTOMERS | {"path": "payments", "features": ["fraud"]}]), "attributes.features"),
    (accounts({}, {"derive": {"tier": "if(fraud, 0, tier)"}}), "attributes.features"),
    (accounts({}, {"where": "NOT fraud"}), "attributes.where"),
    (accounts(LISTED, {}), "lists the frauds"),
    (accounts({"path": "payments"}, features=["fraud"]), "transactions.features"),
    (graph(derive={"x": "fraud"}, features=["x"]), "graph.nodes.features"),
    (graph(where="fraud OR f0 > 0"), "graph.nodes.where"),
    (graph({"path": "nodes", "id": "node"}, features=["fraud"]), "graph.nodes.features"),
    (graph({"path": "edges", "id": "src"}, {"relation": "fraud"}), "graph.edges.relation"),
    (graph(derive={"x": "part = 'test'"}, features=["x"]), "split.column"),
]
HARMLESS = [
    payments(derive={"outcome": "fraud", "unused": "hash(*)"}, keep=["outcome", "fraud"]),
    feature("concat('fraud', fraud_checks) -- fraud"),
    feature("exists(flags, fraud -> fraud = 1)"),
    payments({"known_at": "known"}, derive={"known": "at + make_dt_interval(days_to_report)"}),
    payments({"allow_features": ["amount"]}, derive={"fraud": "refund = amount"}, amount="amount"),
    payments({"path": "chargebacks"}, derive={"x": "hash(*)"}, features=["fraud", "x"]),
    payments({"path": "payments", "where": "NOT is_test"}, where="NOT is_test"),
    payments(
        {"eligible": "ok", "allow_features": ["ok"]}, derive=FROM_STATUS | {"ok": "status != 'declined'"}
    ),
    accounts({}, {}),
    accounts(LISTED | {"known_at": "reported"}, DATED),
    graph(derive={"part": "if(year < 2020, 'train', 'validation')"}, features=["year"]),
    graph(where="part IS NOT NULL"),
]


@pytest.mark.parametrize(("config", "message"), ROUTES)
def test_a_route_is_refused(spark, config, message):
    with pytest.raises(InputError, match=message):
        refuse_label_routes(spark, Config.model_validate(config | {"workspace": "work"}))


@pytest.mark.parametrize("config", HARMLESS)
def test_what_is_no_route_passes(spark, config):
    assert refuse_label_routes(spark, Config.model_validate(config | {"workspace": "work"})) is None
