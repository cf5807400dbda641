"""Simulate 100 million payments. It needs about 3 GB of disk."""

import sys
from tempfile import TemporaryDirectory

from measuring import measure

SCRIPT = """
import pathlib, sys
from ringwatch.simulator import Simulation, simulate
print(f"{simulate(pathlib.Path(sys.argv[1]), Simulation(days=101, rows_per_day=1_000_000)):,} rows")
"""

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        measure("simulate", sys.executable, "-c", SCRIPT, folder)
