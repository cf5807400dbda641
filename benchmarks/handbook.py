"""Train examples/handbook.yaml and grade the exported week as the Fraud Detection Handbook does."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml
from sklearn.metrics import average_precision_score, roc_auc_score

from measuring import measure
from ringwatch.config import load_config

EXAMPLE = Path(__file__).parents[1] / "examples" / "handbook.yaml"
FIRST_DAY, LAST_DAY, COMPROMISED_SINCE = "2018-08-08", "2018-08-14", "2018-07-25"


def graded_rows(data: Path, scores: Path) -> pd.DataFrame:
    """The book leaves out cards with a fraud from 25 July up to eight days before the day scored."""
    rows = pd.read_parquet(data).assign(day=lambda rows: rows.TX_DATETIME.dt.normalize())
    frauds = rows[(rows.TX_FRAUD == 1) & (rows.day >= COMPROMISED_SINCE)]
    first_fraud = rows.CUSTOMER_ID.map(frauds.groupby("CUSTOMER_ID").day.min())
    kept = rows[rows.day.between(FIRST_DAY, LAST_DAY) & ~(first_fraud <= rows.day - pd.Timedelta(days=8))]
    return kept.assign(score=kept.TRANSACTION_ID.map(pd.read_parquet(scores).set_index("id").score))


def main() -> None:
    data = load_config(EXAMPLE).transactions.path
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=data)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        settings = yaml.safe_load(EXAMPLE.read_text()) | {"workspace": "work", "seed": arguments.seed}
        settings["transactions"]["path"] = str(arguments.data.resolve())
        config = Path(folder, "handbook.yaml")
        config.write_text(yaml.safe_dump(settings))
        measure("train", "ringwatch", "train", "-c", config, "--as-of", FIRST_DAY)
        measure("score a week", "ringwatch", "score", "-c", config, "--date", FIRST_DAY, "--to", LAST_DAY)
        rows = graded_rows(arguments.data, Path(folder, "work", "scores"))
        measure("score a day", "ringwatch", "score", "-c", config, "--date", "2018-08-15")
    print(
        f"== {len(rows):,} rows, {rows.TX_FRAUD.sum()} frauds: "
        f"AP {average_precision_score(rows.TX_FRAUD, rows.score):.3f}, "
        f"ROC AUC {roc_auc_score(rows.TX_FRAUD, rows.score):.3f}"
    )


if __name__ == "__main__":
    main()
