"""Train on 50 million payments stage by stage, then score two nights of a million. It needs 45 GB of disk."""

import argparse
import shutil
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import measure
from ringwatch.stages import STAGES
from scaling import DAY, create, promote_newest

# The trainer reads its shards in every epoch, so the windows and the sample are what keep it short.
SETTINGS = {
    "split": {"train": "3d", "validation": "3h", "test": "0d"},
    "limits": {"training_rows": 100_000},
    "augment": {"use": "auto"},
}
ROWS_PER_ALERT = 1000


def simulated(folder: Path, rows_per_day: int) -> Path:
    return create(
        folder, rows_per_day, days=52, alerts={"budget": rows_per_day // ROWS_PER_ALERT}, **SETTINGS
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows-per-day", type=int, default=1_000_000)
    parser.add_argument("--training-rows-per-day", type=int, help="train on a smaller simulation")
    parser.add_argument("--dir", type=Path, help="keep the data and the workspace here")
    options, first = parser.parse_args(), DAY - timedelta(1)
    with TemporaryDirectory() as temporary:
        trained = config = simulated(options.dir or Path(temporary), options.rows_per_day)
        if options.training_rows_per_day:
            trained = simulated(Path(temporary, "smaller"), options.training_rows_per_day)
        for stage in STAGES["train"]:
            measure(stage.name, "ringwatch", "stage", stage.name, "-c", trained, "--as-of", str(first))
        promote_newest(trained)
        shutil.rmtree(trained.parent / "work" / "runs")
        if trained != config:
            shutil.move(trained.parent / "work", config.parent)
        measure("a night from nothing", "ringwatch", "score", "-c", config, "--date", str(first))
        measure("the next night", "ringwatch", "score", "-c", config, "--date", str(DAY))


if __name__ == "__main__":
    main()
