"""Time the commands on examples/handbook.yaml. `quality.py` grades the same run."""

import argparse
import os
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from measuring import measure
from public_sets import handbook

PEER_ROWS, PEER_BATCH = 400_000, 2048


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with one folder for each set")
    with TemporaryDirectory() as folder:
        protocol = handbook(parser.parse_args().data.resolve(), Path(folder), seed=0)
        config, first = Path(folder, "handbook.yaml"), protocol.first_day.date()
        config.write_text(yaml.safe_dump(protocol.config | {"workspace": "work"}))
        measure("train", "ringwatch", "train", "-c", config, "--as-of", str(first))
        measure("score a day", "ringwatch", "score", "-c", config, "--date", str(first))
        preprocess_with_snap_ml(protocol.config["transactions"]["path"])


def preprocess_with_snap_ml(path: str) -> None:
    """The peer of the graph stage, if it is installed: fan, degree and vertex statistics."""
    if not find_spec("snapml"):
        return
    from snapml import GraphFeaturePreprocessor

    rows = pd.read_parquet(path).head(PEER_ROWS)
    rows = rows.assign(TERMINAL_ID=rows.TERMINAL_ID.astype(int) + 10**6)
    edges = rows[["TRANSACTION_ID", "CUSTOMER_ID", "TERMINAL_ID", "TX_TIME_SECONDS", "TX_AMOUNT"]].to_numpy(
        float
    )
    peer, window = GraphFeaturePreprocessor(), 37 * 86_400
    peer.set_params(
        {"num_threads": os.cpu_count(), "time_window": window, "vertex_stats": True, "vertex_stats_cols": [4]}
        | {"fan": True, "fan_tw": window, "degree": True, "degree_tw": window}
        | dict.fromkeys(("scatter-gather", "temp-cycle", "lc-cycle"), False)
    )
    started = time.perf_counter()
    for start in range(0, len(edges), PEER_BATCH):
        peer.transform(np.ascontiguousarray(edges[start : start + PEER_BATCH]))
    print(f"== Snap ML: {len(edges) / (time.perf_counter() - started):,.0f} rows/s")


if __name__ == "__main__":
    main()
