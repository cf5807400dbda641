"""Time the walk kernel and the Spark walk job on the handbook graph, beside Tempest if it is installed.

A step is an edge crossed. Tempest's walks are uniform over all later edges, so they end sooner than ours.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from ringwatch_jobs.session import size_shuffles, start_spark
from ringwatch_jobs.settings import Limits, SparkSettings, WalkSettings
from ringwatch_jobs.walks.adjacency import half_edges
from ringwatch_jobs.walks.index import WalkIndex
from ringwatch_jobs.walks.kernel import advance
from ringwatch_jobs.walks.sampling import sample_walks
from ringwatch_jobs.walks.starts import one_row_per_walk, walk_starts

KERNEL_WALKS, REPEATS = 1_000_000, 5
CORES = os.cpu_count() or 1
Result = TypeVar("Result")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with one folder for each set")
    parser.add_argument("--walks", type=int, nargs="*", default=[10**6, 10**7], help="sizes of the whole job")
    arguments = parser.parse_args()
    edges = read_edges(arguments.data)
    with TemporaryDirectory() as name:
        folder = Path(name)
        edges.to_parquet(folder / "edges", row_group_size=100_000)
        spark = start_spark(SparkSettings(), folder / "spark.log")
        spark.sparkContext.setCheckpointDir(str(folder / "checkpoints"))
        size_shuffles(spark, len(edges))
        frame = spark.read.parquet(str(folder / "edges"))
        time_kernel(frame)
        for count in arguments.walks:
            time_job(frame, count, folder / str(count))
        spark.stop()
    time_tempest(edges, arguments.walks)


def read_edges(data: Path) -> pd.DataFrame:
    rows = pd.read_parquet(data / "handbook" / "transactions.parquet")
    rows = rows.sort_values("TX_DATETIME", kind="stable", ignore_index=True)
    return pd.DataFrame(
        {
            "row": rows.index,
            "source": rows.CUSTOMER_ID,
            "target": rows.TERMINAL_ID + rows.CUSTOMER_ID.max() + 1,
            "time": rows.TX_DATETIME.astype("datetime64[us]").astype(np.int64),
            "label": rows.TX_FRAUD.astype(np.int8),
        }
    )


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The last result, and the median of the seconds."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return result, statistics.median(times)


def report(name: str, walks: int, steps: int, seconds: float, indexing: float | None = None) -> None:
    line = (
        f"== {name}, {walks:,} walks, {steps:,} steps: {seconds:.2f} s, {steps / seconds / 1e6:.1f}M steps/s"
    )
    if indexing:
        line += f"; with {indexing:.2f} s for the index, {steps / (seconds + indexing) / 1e6:.1f}M steps/s"
    print(line, flush=True)


def time_kernel(edges: DataFrame) -> None:
    """From the job's own starts, whose first steps are not counted, to Arrow batches held in memory."""
    settings, halves = WalkSettings(count=KERNEL_WALKS), half_edges(edges).checkpoint()
    walkers, graph = one_row_per_walk(walk_starts(halves, settings, 0), 0).toArrow(), halves.toArrow()
    index, indexing = timed(lambda: WalkIndex.build(graph, settings), REPEATS)

    def walk(threads: int) -> int:
        shares = walkers.sort_by("row").to_batches(-(-len(walkers) // (8 * threads)))
        with ThreadPoolExecutor(threads) as pool:
            parts = list(pool.map(lambda share: list(advance(share, index, settings.length, 0)), shares))
        return sum(len(batch) for part in parts for batch in part)

    for threads in sorted({1, CORES}):
        steps, seconds = timed(lambda threads=threads: walk(threads), REPEATS)
        report(f"kernel on {threads} of {CORES} cores", len(walkers), steps, seconds, indexing)


def time_job(edges: DataFrame, count: int, path: Path) -> None:
    """From edges in Parquet to steps in Parquet, in a session that is already running."""
    partitions = -(-edges.count() // Limits().partition_edges)
    settings = WalkSettings(count=count)
    steps, seconds = timed(lambda: sample_walks(edges, settings, 0, partitions, path))
    report("Spark job", steps.where("step = 0").count(), steps.count(), seconds)


def time_tempest(edges: pd.DataFrame, counts: list[int]) -> None:
    """On every core, from arrays to arrays."""
    try:
        from tempest import Tempest
    except ImportError as error:
        print(f"== Tempest (PyPI: tempest-rw) is left out: {error}")
        return
    columns = (edges.source.to_numpy(np.int32), edges.target.to_numpy(np.int32), edges.time.to_numpy())

    def build() -> Tempest:
        peer = Tempest(is_directed=False, use_gpu=False)
        peer.add_multiple_edges(*columns)
        return peer

    def walk(count: int) -> int:
        """Its lengths count vertices."""
        lengths = peer.get_random_walks_and_times(WalkSettings().length + 1, "Uniform", count)[2]
        return int(lengths.sum()) - np.count_nonzero(lengths)

    peer, indexing = timed(build, REPEATS)
    for count in sorted({KERNEL_WALKS, *counts}):
        steps, seconds = timed(lambda count=count: walk(count), REPEATS if count == KERNEL_WALKS else 1)
        report("Tempest", count, steps, seconds, indexing)


if __name__ == "__main__":
    main()
