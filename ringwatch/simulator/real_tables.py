"""Turn a day of tidy tables into those that a payments team really has."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ringwatch.simulator.world import DAY, GENUINE, STOLEN_CARD, Array, Random, World

CURRENCIES, RATES = ["EUR", "GBP", "USD"], np.array([1.0, 1.17, 0.92])
TIERS = ["basic", "verified", "premium"]
UTC = pa.timestamp("s", "UTC")
LATE_SHARE, TEST_SHARE, REVERSED_SHARE, DISPUTED_SHARE = 0.01, 0.005, 0.03, 0.0005


def real_tables(
    world: World, tidy: dict[str, pa.Table], kinds: Array, day: date, random: Random
) -> dict[str, pa.Table]:
    """By path. `kinds` is each payment's kind of fraud. Late rows are filed under the next day."""
    payments, count = tidy["payments"], len(kinds)
    # Thieves try a card with small sums, and many tries are declined.
    testing = (kinds == STOLEN_CARD) & (payments["amount"].to_numpy() < 15)
    declined = random.random(count) < np.where(testing, 0.7, 0.03)
    is_test = (kinds == GENUINE) & (random.random(count) < TEST_SHARE)
    currency = random.choice(len(CURRENCIES), count, p=[0.8, 0.12, 0.08])
    added = {
        "amount": (payments["amount"].to_numpy() / RATES[currency]).round(2),
        "currency": pa.array(CURRENCIES).take(currency),
        "fx_rate": RATES[currency],
        "status": pa.array(["ok", "declined"]).take(declined.astype(np.int8)),
        "is_test": is_test,
        "reference": pc.binary_join_element_wise("R", payments["tx_id"].cast(pa.string()), "-"),
    }
    payments = pa.table(dict(zip(payments.column_names, payments.columns, strict=True)) | added)
    late, settled = random.random(count) < LATE_SHARE, ~declined & ~is_test
    reports = tidy["chargebacks"].filter(settled[kinds != GENUINE])
    return {
        f"payments/date={day}/part.parquet": payments.filter(~late),
        f"payments/date={day + timedelta(1)}/late.parquet": payments.filter(late),
        f"chargebacks/{day}.parquet": _label_events(
            reports, payments.filter(settled & (kinds == GENUINE)), random
        ),
        f"customers/{day}.parquet": _customer_changes(world, day, random),
        f"truth/{day}.parquet": tidy["truth"],
    }


def first_customers(world: World, day: date, random: Random) -> pa.Table:
    return _customers(np.arange(world.accounts), _seconds(day) - DAY, random)


def _label_events(reports: pa.Table, genuine: pa.Table, random: Random) -> pa.Table:
    """A report, then a chargeback, and now and then a reversal. A false claim is always reversed."""
    claims = genuine.filter(random.random(len(genuine)) < DISPUTED_SHARE)
    ids = np.concatenate([reports["tx_id"].to_numpy(), claims["tx_id"].to_numpy()])
    reported = np.concatenate(
        [
            reports["reported_at"].cast(pa.int64()).to_numpy(),
            claims["created_at"].cast(pa.int64()).to_numpy() + DAY,
        ]
    )
    charged = reported + random.integers(1, 3 * DAY, len(ids))
    undone = (random.random(len(ids)) < REVERSED_SHARE) | (np.arange(len(ids)) >= len(reports))
    events = {
        "report": (ids, reported),
        "chargeback": (ids, charged),
        "reversal": (ids[undone], charged[undone] + random.integers(DAY, 5 * DAY, undone.sum())),
    }
    return pa.concat_tables(
        pa.table({"tx_id": of, "event": pa.repeat(event, len(of)), "reported_at": pa.array(at, UTC)})
        for event, (of, at) in events.items()
    )


def _customer_changes(world: World, day: date, random: Random) -> pa.Table:
    changed = np.flatnonzero(random.random(world.accounts) < 0.01)
    return _customers(changed, _seconds(day) + random.integers(DAY, size=len(changed)), random)


def _customers(accounts: Array, updated_at: Array | int, random: Random) -> pa.Table:
    return pa.table(
        {
            "account": accounts,
            "updated_at": pa.array(np.broadcast_to(updated_at, len(accounts)), UTC),
            "kyc_tier": pa.array(TIERS).take(random.integers(len(TIERS), size=len(accounts))),
            "daily_limit": random.choice([500.0, 2000.0, 10_000.0], len(accounts)),
        }
    )


def _seconds(day: date) -> int:
    return int(np.datetime64(day, "s").astype(np.int64))
