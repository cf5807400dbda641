"""A night with about 100,000 alerts, beside an ordinary night of 100,000 rows."""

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
    """Add copies of the day's alerts, each paid from a new account, all in the same second."""
    scores = pd.read_parquet(folder / "work" / "scores" / f"date={DAY}" / "scores.parquet")
    payments = pd.read_parquet(folder / "payments")
    alerted = payments[payments.tx_id.isin(scores.id[scores.alert])]
    burst = alerted.sample(rows, replace=True, random_state=0).drop(columns="date", errors="ignore")
    burst["tx_id"] = payments.tx_id.max() + 1 + np.arange(rows)
    burst["account"] = payments.account.max() + 1 + np.arange(rows)
    # Spread over the day, they would make their payees look popular, and most would not alert.
    burst["created_at"] = pd.Timestamp(DAY, tz=payments.created_at.dt.tz) + timedelta(hours=23)
    burst.to_parquet(folder / "payments" / "burst.parquet", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="of the ordinary night")
    parser.add_argument("--burst-rows", type=int, default=125_000, help="about three in four of them alert")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        small, large = Path(temporary, "small"), Path(temporary, "large")
        trained, config = create(small, 1000), create(large, options.rows, DAYS)
        measure("train", "ringwatch", "train", "-c", trained, "--as-of", str(DAY - timedelta(1)), quiet=True)
        promote_newest(trained)
        shutil.copytree(small / "work", large / "work", ignore=shutil.ignore_patterns("runs"))

        def night(name: str, day: date) -> float:
            return measure(name, "ringwatch", "score", "-c", config, "--date", str(day))

        night("the night before", DAY - timedelta(1))
        ordinary = night("an ordinary night", DAY)
        add_burst(large, options.burst_rows)
        burst = night("the same night with a burst", DAY)
    print(f"== The burst takes {burst / ordinary:.2f} times as long")


if __name__ == "__main__":
    main()
