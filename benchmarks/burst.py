"""A night in which 100,000 rows alert, beside an ordinary night of as many rows."""

import argparse
import shutil
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from measuring import measure
from scaling import DAY, create, promote_newest

DAYS = 35


def add_burst(folder: Path, rows: int) -> None:
    """Add copies of the day's highest alerts, each paid from a new account at a time of its own."""
    scores = pd.read_parquet(folder / "work" / "scores" / f"date={DAY}" / "scores.parquet")
    payments, random = pd.read_parquet(folder / "payments"), np.random.default_rng(0)
    alerted = payments[payments.tx_id.isin(scores.nlargest(10, "score").id)]
    burst = alerted.sample(rows, replace=True, random_state=0).drop(columns="date", errors="ignore")
    burst["tx_id"] = payments.tx_id.max() + 1 + np.arange(rows)
    burst["account"] = payments.account.max() + 1 + np.arange(rows) // 20
    start = pd.Timestamp(DAY, tz=payments.created_at.dt.tz)
    burst["created_at"] = start + pd.to_timedelta(random.integers(0, 86_400, rows), "s")
    burst.to_parquet(folder / "payments" / "burst.parquet", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    with TemporaryDirectory() as temporary:
        small, large = Path(temporary, "small"), Path(temporary, "large")
        create(small, 1000)
        create(large, rows, DAYS)
        train = ["train", "--as-of", str(DAY - timedelta(1))]
        measure("train", "ringwatch", *train, "-c", small / "config.yaml", quiet=True)
        promote_newest(small / "config.yaml")
        shutil.copytree(small / "work", large / "work", ignore=shutil.ignore_patterns("runs"))

        def night(name: str, folder: Path, day: date = DAY) -> float:
            return measure(name, "ringwatch", "score", "-c", folder / "config.yaml", "--date", str(day))

        night("the night before", large, DAY - timedelta(1))
        ordinary = night("an ordinary night", large)
        night("a small night", small)
        for name, folder in {"a small night": small, "that ordinary night": large}.items():
            add_burst(folder, rows)
            seconds = night(f"a burst on top of {name}", folder)
            print(f"== {seconds / ordinary:.2f} times the ordinary night")


if __name__ == "__main__":
    main()
