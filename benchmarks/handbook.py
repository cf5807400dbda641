"""Time the commands on examples/handbook.yaml. `quality.py` grades the same run."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from measuring import measure
from public_sets import handbook


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with one folder for each set")
    with TemporaryDirectory() as folder:
        protocol = handbook(parser.parse_args().data.resolve(), Path(folder), seed=0)
        config, first, last = (
            Path(folder, "handbook.yaml"),
            protocol.first_day.date(),
            protocol.last_day.date(),
        )
        config.write_text(yaml.safe_dump(protocol.config | {"workspace": "work"}))
        measure("train", "ringwatch", "train", "-c", config, "--as-of", str(first))
        measure("score a week", "ringwatch", "score", "-c", config, "--date", str(first), "--to", str(last))
        measure("score a day", "ringwatch", "score", "-c", config, "--date", "2018-08-15")


if __name__ == "__main__":
    main()
