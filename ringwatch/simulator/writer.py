"""Write a simulation one day at a time, so that memory follows a day's rows and not the total."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ringwatch.simulator.fraud import CompromisedMerchants, MuleRings, StolenCards
from ringwatch.simulator.real_tables import first_customers, real_tables
from ringwatch.simulator.world import GENUINE, NO_DEVICE, TRANSFER, Array, Payments, Random, World

CHANNELS = ["in store", "online", "transfer"]
KINDS = ["genuine", "stolen card", "compromised merchant", "mule ring"]
CATEGORIES = [
    *("fuel", "grocery", "dining", "clothing", "transport", "pharmacy"),
    *("electronics", "travel", "games", "home", "jewellery", "gift cards"),
]
MEDIAN_DAYS_TO_REPORT = 2.5


@dataclass(frozen=True)
class Simulation:
    days: int = 90
    rows_per_day: int = 1000
    seed: int = 0
    first_day: date = date(2026, 1, 1)
    real_tables: bool = False


def simulate(folder: Path, simulation: Simulation) -> int:
    """Write `payments`, `chargebacks` and `truth` (each fraud's kind and case); returns the row count.

    Chargebacks that would be reported after the last day are written too. With `real_tables` the same
    payments come with declines, currencies, test traffic, late files, label events and `customers`.
    """
    planning = np.random.default_rng([simulation.seed, 0])
    world = World(simulation.rows_per_day, planning)
    schemes = [
        scheme(world, planning, simulation.days) for scheme in (StolenCards, CompromisedMerchants, MuleRings)
    ]
    written = 0
    for offset in range(simulation.days):
        random = np.random.default_rng([simulation.seed, 1, offset])
        day = simulation.first_day + timedelta(offset)
        frauds = (scheme.payments(random, offset) for scheme in schemes)
        payments = Payments.join(world.ordinary_day(random, simulation.rows_per_day), *frauds)
        # Ids follow time, with ties in random order, so that they say nothing about the label.
        order = np.argsort(payments.second + random.random(len(payments.second)))
        payments, ids = Payments(*(column[order] for column in payments)), written + np.arange(len(order))
        tidy = _tables(world, payments, ids, day, random)
        files = {f"{name}/{day}.parquet": table for name, table in tidy.items()}
        if simulation.real_tables:
            files = real_tables(world, tidy, payments.kind, day, random)
            if not offset:
                files["customers/first.parquet"] = first_customers(world, day, random)
        for name, table in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(table, folder / name)
        if simulation.real_tables:
            (folder / "payments" / f"date={day}" / "_SUCCESS").touch()
        written += len(ids)
    return written


def _tables(world: World, payments: Payments, ids: Array, day: date, random: Random) -> dict[str, pa.Table]:
    times = np.datetime64(day, "s") + payments.second
    is_transfer, fraud = payments.channel == TRANSFER, payments.kind != GENUINE
    category = world.category[np.where(is_transfer, 0, payments.counterparty - world.accounts)]
    wait = random.lognormal(np.log(MEDIAN_DAYS_TO_REPORT * 86_400), 0.8, fraud.sum()).astype(np.int64)
    utc = pa.timestamp("s", "UTC")
    columns = {
        "payments": {
            "tx_id": ids,
            "created_at": pa.array(times, utc),
            "account": payments.account,
            "counterparty": payments.counterparty,
            "channel": pa.array(CHANNELS).take(payments.channel),
            "category": pa.array(CATEGORIES).take(pa.array(category, mask=is_transfer)),
            "device": pa.array(payments.device, mask=payments.device == NO_DEVICE),
            "amount": np.maximum(payments.amount.round(2), 0.01),
        },
        "chargebacks": {"tx_id": ids[fraud], "reported_at": pa.array(times[fraud] + wait, utc)},
        "truth": {
            "tx_id": ids[fraud],
            "kind": pa.array(KINDS).take(payments.kind[fraud]),
            "case": payments.case[fraud],
        },
    }
    return {name: pa.table(table) for name, table in columns.items()}
