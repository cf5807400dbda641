"""False alarms on every night of the public sets, none of which is known to be broken."""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from public_sets import SETS
from ringwatch import load_config, pipeline
from ringwatch.clock import from_micros
from ringwatch.runs import scoring_run

Description = Callable[[Path, Path], dict[str, Any]]


def tide(data: Path, folder: Path) -> dict[str, Any]:
    columns = {"id": "id", "time": "time", "source": "source", "target": "target", "amount": "amount"}
    columns |= {"type": "type", "features": ["currency"], "shared_ids": True}
    return {
        "transactions": {"path": str(data / "tide" / "transactions.parquet"), **columns},
        "labels": {"column": "label", "delay": "7d"},
    }


def eth_phishing(data: Path, folder: Path) -> dict[str, Any]:
    columns = {"id": "id", "time": "time", "source": "source", "target": "target", "amount": "amount"}
    columns |= {"features": ["failed"], "shared_ids": True}
    return {
        "task": "account",
        "transactions": {"path": str(data / "eth-phishing" / "transactions.parquet"), **columns},
        "labels": {"path": str(data / "eth-phishing" / "labels.parquet"), "id": "account", "column": "label"},
    }


def cloudwalk(data: Path, folder: Path) -> dict[str, Any]:
    columns = {
        "id": "transaction_id",
        "time": "transaction_date",
        "source": "user_id",
        "target": "merchant_id",
    }
    columns |= {"amount": "transaction_amount", "links": ["card_number", "device_id"]}
    return {
        "transactions": {"path": str(data / "cloudwalk" / "transactions.parquet"), **columns},
        "labels": {"column": "has_cbk", "delay": "3d"},
    }


def described(name: str) -> Description:
    return lambda data, folder: SETS[name](data, folder, 0).config


DESCRIPTIONS: dict[str, Description] = {
    **{name: described(name) for name in ("handbook", "s-ffsd", "bitcoin-otc", "amlsim", "chase")},
    **{"tide": tide, "eth-phishing": eth_phishing, "cloudwalk": cloudwalk},
}


def count_alarms(name: str, data: Path, folder: Path) -> None:
    description = DESCRIPTIONS[name](data, folder) | {"workspace": "work"}
    if description.get("task") == "account":
        # A snapshot of every account for every night would take hours, and the transactions are the same.
        description["transactions"]["derive"] = {"unlabelled": "cast(null AS int)"}
        description |= {"task": "transaction", "labels": {"column": "unlabelled", "delay": "1d"}, "split": {}}
    (folder / "config.yaml").write_text(yaml.safe_dump(description))
    config = load_config(folder / "config.yaml")
    span = pipeline.current_span(config)
    first, last = (from_micros(time, config.zone).date() for time in (span.first, span.last))
    with pipeline.outputs(scoring_run(config, first, last, allow_empty=True), ["ingest"]) as made:
        health = made["ingest"].summary["health"]
    # The last day of a set is cut off wherever its collection ended.
    nights = {day for day, rows in health["counts"]["rows_by_day"].items() if rows and day != str(last)}
    alarms = [alarm for alarm in health["alarms"] if alarm["day"] in nights]
    for alarm in alarms:
        print(f"   {alarm['day']}: {alarm['text']}")
    print(f"== {name}: {len({alarm['day'] for alarm in alarms})} of {len(nights)} nights", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("sets", nargs="*", default=list(DESCRIPTIONS))
    arguments = parser.parse_args()
    for name in arguments.sets:
        with TemporaryDirectory() as temporary:
            count_alarms(name, arguments.data.resolve(), Path(temporary))


if __name__ == "__main__":
    main()
