"""Time the commands on examples/handbook.yaml. `quality.py` grades the same run."""

import argparse
import shutil
from datetime import timedelta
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
        config, first = Path(folder, "handbook.yaml"), protocol.first_day.date()
        config.write_text(yaml.safe_dump(protocol.config | {"workspace": "work"}))
        measure("train", "ringwatch", "train", "-c", config, "--as-of", str(first))
        for name, day in (("the first night", first), ("the next night", first + timedelta(1))):
            measure(name, "ringwatch", "score", "-c", config, "--date", str(day))
        shutil.rmtree(Path(folder, "work", "runs"))
        measure("that night from nothing", "ringwatch", "score", "-c", config, "--date", str(day))


if __name__ == "__main__":
    main()
