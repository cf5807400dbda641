"""The features of accounts against a payment-by-payment reading of their names."""

from statistics import multimode

import numpy as np
import pandas as pd
import pytest

from ringwatch_jobs.durations import DAY, HOUR, SECOND
from ringwatch_jobs.edits import unedited
from ringwatch_jobs.nodes.account_features import feature_names
from ringwatch_jobs.nodes.accounts import build_nodes
from ringwatch_jobs.settings import GraphSettings, TransactionSettings

ACCOUNTS, IDLE, END, HISTORY = range(1, 13), 99, 90 * DAY, 35 * DAY
COLUMNS = TransactionSettings(path="unread", time="at", source="payer", target="payee", shared_ids=True)
SETTINGS = GraphSettings(COLUMNS, ["mcc"], delay=DAY, history=HISTORY, neighbours=2, hops=2)


@pytest.fixture(scope="module")
def payments():
    """From before the history to after the snapshot, with ties, windows' edges, refunds and null amounts."""
    random, size = np.random.default_rng(0), 400
    edges = END - np.array([0, DAY, 7 * DAY, 30 * DAY, HISTORY]).repeat(2)
    times = np.sort([*edges, *random.integers(95 * 4, size=size - len(edges)) * 6 * HOUR])
    source, target = np.transpose([random.choice(ACCOUNTS, 2, replace=False) for _ in times])
    amount, mcc = random.choice([np.nan, -12.5, 0.1, 30, 999.99], size), random.choice([54, 58, 79], size)
    return pd.DataFrame({"time": times, "source": source, "target": target, "amount": amount, "mcc": mcc})


def one_way(rows, other):
    age, parties = (END - rows.time) / DAY, rows[other].nunique()
    return {
        "count": len(rows),
        **{f"count in {days}d": (age <= days).sum() for days in (1, 7, 30)},
        "parties": parties,
        "payments per party": len(rows) / parties,
        "total": rows.amount.sum(),
        "total in 7d": rows.amount[age <= 7].sum(min_count=1),
        "mean amount": rows.amount.mean(),
        "smallest amount": rows.amount.min(),
        "largest amount": rows.amount.max(),
        "spread of amounts": np.arcsinh(rows.amount).std(ddof=0),
        "time since first": age.max() * 86_400,
        "time since last": age.min() * 86_400,
        "spread of times": age.std(ddof=0),
    }


def flows(payment, payments):
    """In a cycle the payee pays a third party, who later pays the payer. Each third party counts once."""
    earlier = payments[payments.time.between(payment.time - HISTORY, payment.time, inclusive="left")]
    received = earlier[earlier.target == payment.source].groupby("source").time.max()
    onward = earlier[earlier.source == payment.target]
    began = onward[onward.time < onward.target.map(received)].groupby("target").time.max()
    return {
        "wait": (payment.time - received.max()) / SECOND,
        "back": payment.target in received,
        "cycles": len(began),
        "cycle": (payment.time - began.max()) / SECOND,
    }


def oracle(account, seen):
    paid, received = seen[seen.source == account], seen[seen.target == account]
    both, out, into = pd.concat([paid, received]), paid.amount.sum(), received.amount.sum()
    return {
        "mcc": np.arcsinh(both.mcc).mean(),
        **{f"paid: {name}": value for name, value in one_way(paid, "target").items()},
        **{f"received: {name}": value for name, value in one_way(received, "source").items()},
        "smallest amount": both.amount.min(),
        "paid over received": (out - into) / (abs(out) + abs(into)),
        "share paid within 1d of a receipt": (paid.wait <= 86_400).mean(),
        "shortest wait after a receipt": paid.wait.min(),
        "payments back": both.back.sum(),
        "three-step cycles": both.cycles.sum(),
        "shortest cycle": both.cycle.min(),
    }, min(multimode(both.mcc))


def test_every_feature_of_an_account_is_what_its_name_says(spark, payments):
    rows = spark.createDataFrame(payments.reset_index(names="row")).selectExpr(
        *("row", "time", "source", "target", "nanvl(amount, null) AS amount", "'' AS type"),
        *("array(float(mcc)) AS numbers", "array(mcc) AS categories"),
    )
    accounts = spark.createDataFrame([(key,) for key in (*ACCOUNTS, IDLE)], "row long").selectExpr(
        "row", "array() AS numbers", "array() AS categories"
    )
    nodes = build_nodes(accounts, unedited(rows), [END], ["pays "], SETTINGS).toPandas().set_index("row")

    seen = payments[payments.time.between(END - HISTORY, END, inclusive="left")]
    seen = seen.join(pd.DataFrame([flows(payment, payments) for payment in seen.itertuples()], seen.index))
    assert seen.back.any() and seen.cycles.any()
    for account in ACCOUNTS:
        numbers, commonest = oracle(account, seen)
        found = dict(zip(feature_names(SETTINGS), np.array(nodes.numbers[account], float), strict=True))
        assert found == pytest.approx(numbers, rel=1e-5, nan_ok=True)
        assert list(nodes.categories[account]) == [commonest]
    assert np.isnan(np.array(nodes.numbers[IDLE], float)).all()
