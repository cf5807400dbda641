"""Long benchmarks: many cases at once, with their results in a file of JSON lines."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any


def read_results(results: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in results.read_text().splitlines()] if results.exists() else []


def run_in_parallel(work: Callable[..., None], cases: list[tuple], jobs: int) -> None:
    threads = str(max(len(os.sched_getaffinity(0)) // jobs, 1))
    os.environ.update(OMP_NUM_THREADS=threads, NUMBA_NUM_THREADS=threads, SPARK_LOCAL_IP="127.0.0.1")
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        for run in [pool.submit(work, *case) for case in cases]:
            run.result()
