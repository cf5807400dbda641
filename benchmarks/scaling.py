"""How the cost of a night grows: with its rows, with data that it cannot reach, and with
one huge merchant.
"""

import argparse
import shutil
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml

from measuring import measure
from ringwatch.simulator import Simulation, simulate

DAY, REACH = date(2026, 3, 31), 91
CONFIG = {
    "workspace": "work",
    "transactions": {"path": "payments", "id": "tx_id", "time": "created_at", "source": "account"}
    | {"target": "counterparty", "amount": "amount", "type": "channel", "features": ["category"]},
    "labels": {"path": "chargebacks", "known_at": "reported_at", "unlisted": "genuine", "delay": "10d"},
    "history": "30d",
    "split": {"train": "30d", "validation": "10d", "test": "0d"},
    "augment": {"use": "never"},
    "detector": {"epochs": 3},
    "alerts": {"precision": 0.5},
}


def create(folder: Path, rows_per_day: int, days: int = REACH) -> Path:
    simulate(folder, Simulation(days, rows_per_day, seed=1, first_day=DAY - timedelta(days - 1)))
    (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    return folder / "config.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows-per-day", type=int, default=5000, help="of the small night")
    rows = parser.parse_args().rows_per_day
    with TemporaryDirectory() as temporary:
        trained = create(Path(temporary, "trained"), 1000)
        measure("train", "ringwatch", "train", "-c", trained, "--as-of", str(DAY), quiet=True)

        def night(name: str, config: Path) -> float:
            """The files' times are known from the night before."""
            shutil.copytree(
                trained.parent / "work", config.parent / "work", ignore=shutil.ignore_patterns("runs")
            )
            measure("scan", "ringwatch", "ready", "-c", config, "--date", str(DAY - timedelta(1)), quiet=True)
            return measure(name, "ringwatch", "score", "-c", config, "--date", str(DAY))

        small = night(f"{rows:,} rows a day", create(Path(temporary, "small"), rows))
        old = night("ten times the days", create(Path(temporary, "old"), rows, 10 * REACH))
        large = night("ten times the rows", create(Path(temporary, "large"), 10 * rows))
        config = create(Path(temporary, "hub"), 10 * rows)
        for file in (config.parent / "payments").iterdir():
            payments = pd.read_parquet(file)
            payments.assign(counterparty=payments.counterparty.mask(payments.tx_id % 2 == 0, -1)).to_parquet(
                file
            )
        hub = night("ten times the rows, half at one merchant", config)
    print(
        f"== times the cost: days {old / small:.2f}, rows {large / small:.2f}, one merchant {hub / large:.2f}"
    )


if __name__ == "__main__":
    main()
