"""Time the demo, then the same work through spark-submit and the DAG, then a night on larger data."""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import measure
from ringwatch.demo import write_demo
from ringwatch.simulator import Simulation

ROOT = Path(__file__).parents[1]
LAST_DAY = "2026-03-31"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows-per-day", type=int, default=30_000, help="of the larger data")
    rows_per_day = parser.parse_args().rows_per_day
    with TemporaryDirectory() as temporary:
        small, large = Path(temporary, "small"), Path(temporary, "large")
        measure("demo", "ringwatch", "demo", "--dir", small)

        config = write_demo(large, Simulation(rows_per_day=rows_per_day, seed=1))
        shutil.copytree(small / "work", large / "work", ignore=shutil.ignore_patterns("runs", "scores"))
        measure(f"score {rows_per_day:,} rows", "ringwatch", "score", "-c", config, "--date", LAST_DAY)

        shutil.rmtree(small / "work")
        for stage in ("ingest", "graph", "walks"):
            command = ("spark-submit", ROOT / "jobs" / "submit.py", stage, "-c", small / "demo.yaml")
            measure(f"spark-submit {stage}", *command, "--as-of", LAST_DAY, quiet=True)

        shutil.rmtree(small / "work")
        airflow = {
            "AIRFLOW_HOME": str(Path(temporary, "airflow")),
            "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "RINGWATCH_CONFIG": str(small / "demo.yaml"),
        }
        measure("airflow db migrate", "airflow", "db", "migrate", quiet=True, **airflow)
        measure("the DAG", "airflow", "dags", "test", "ringwatch_nightly", LAST_DAY, quiet=True, **airflow)


if __name__ == "__main__":
    main()
