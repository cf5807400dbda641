"""Time the demo, then the same work through Python, spark-submit and the DAG."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import measure

ROOT = Path(__file__).parents[1]
LAST_DAY = "2026-03-31"


def main() -> None:
    with TemporaryDirectory() as temporary:
        small = Path(temporary, "small")
        measure("demo", "ringwatch", "demo", "--dir", small)
        script = "import ringwatch, sys; ringwatch.score(ringwatch.load_config(sys.argv[1]), sys.argv[2])"
        shutil.rmtree(small / "work" / "runs")
        measure("score from Python", sys.executable, "-c", script, small / "demo.yaml", LAST_DAY)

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
