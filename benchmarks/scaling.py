"""How the cost of a night grows: with its rows, with data beyond its reach, and with one huge merchant."""

import argparse
import shutil
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from measuring import measure
from ringwatch.simulator import Simulation, simulate

DAY, REACH = date(2026, 3, 31), 92
CONFIG = {
    "workspace": "work",
    "transactions": {"path": "payments", "id": "tx_id", "time": "created_at", "source": "account"}
    | {"target": "counterparty", "amount": "amount", "type": "channel", "features": ["category"]},
    "labels": {"path": "chargebacks", "known_at": "reported_at", "unlisted": "genuine", "delay": "10d"},
    "history": "30d",
    "split": {"train": "30d", "validation": "10d", "test": "0d"},
    "augment": {"use": "never"},
    # Otherwise the trees might ship alone, which is the cheap case. Rings run them anyway.
    "detector": {"epochs": 3, "stack": "never"},
    "alerts": {"budget": 10},
}


def create(folder: Path, rows_per_day: int, days: int = REACH, **settings: dict) -> Path:
    simulate(folder, Simulation(days, rows_per_day, seed=1, first_day=DAY - timedelta(days - 1)))
    (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG | settings))
    return folder / "config.yaml"


def promote_newest(config: Path) -> None:
    """The cost of a night is measured even if the gate would hold the model back."""
    version = max((config.parent / "work" / "models").iterdir()).name
    measure("promote by hand", "ringwatch", "promote", version, "-c", config, quiet=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows-per-day", type=int, default=5000, help="of the small night")
    rows = parser.parse_args().rows_per_day
    with TemporaryDirectory() as temporary:
        trained = create(Path(temporary, "trained"), 1000)
        measure("train", "ringwatch", "train", "-c", trained, "--as-of", str(DAY - timedelta(1)), quiet=True)
        promote_newest(trained)

        def night(name: str, config: Path) -> np.ndarray:
            """Seconds from nothing but the files' times, and seconds after the night before."""
            shutil.copytree(
                trained.parent / "work", config.parent / "work", ignore=shutil.ignore_patterns("runs")
            )
            measure("scan", "ringwatch", "ready", "-c", config, "--date", str(DAY - timedelta(1)), quiet=True)
            seconds = [
                measure(f"{name}, {kind}", "ringwatch", "score", "-c", config, "--date", str(day), quiet=True)
                for kind, day in (("cold", DAY - timedelta(1)), ("warm", DAY))
            ]
            shutil.rmtree(config.parent)
            return np.array(seconds)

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
    for name, ratios in {"days": old / small, "rows": large / small, "one merchant": hub / large}.items():
        print(f"== {name}: {ratios[0]:.2f} times the cost cold, {ratios[1]:.2f} warm")


if __name__ == "__main__":
    main()
