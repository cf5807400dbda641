"""What label events, eligibility, attributes, `where`, `derive` and `keep` add to ingest and graph."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from measuring import measure
from ringwatch.demo import write_demo
from ringwatch.simulator import Simulation

DAYS, RANGE = 50, ("--date", "2026-01-01", "--to", "2026-02-19")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    simulation = Simulation(DAYS, parser.parse_args().rows // DAYS)
    with TemporaryDirectory() as folder:
        config = write_demo(Path(folder), simulation)
        real = yaml.safe_load(config.read_text()) | {"max_bad_rows": 100, "history": "12d"}
        # The fewest groupings, no shards and the same files make the baseline as short as it can be.
        real["transactions"] |= {"shared_ids": False, "links": []}
        plain = real | {"workspace": "plain", "attributes": [], "max_bad_rows": 0}
        plain["transactions"] = real["transactions"] | {
            "where": None,
            "derive": {},
            "keep": [],
            "amount": "amount",
        }
        plain["labels"] = real["labels"] | {"eligible": None, "column": None}
        seconds = []
        for name, settings in (("plain", plain), ("real tables", real)):
            config.write_text(yaml.safe_dump(settings))
            stages = (("ringwatch", "stage", stage, "-c", config, *RANGE) for stage in ("ingest", "graph"))
            seconds.append(sum(measure(f"{name}, {command[2]}", *command) for command in stages))
    print(f"== real tables add {seconds[1] / seconds[0] - 1:.0%}")


if __name__ == "__main__":
    main()
