"""The graph stage on 10 million payments, beside Snap ML's `GraphFeaturePreprocessor` if it is installed."""

import argparse
import os
import time
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.dataset as ds

from measuring import measure
from scaling import DAY, create

DAYS, PEER_ROWS, PEER_BATCH = 40, 400_000, 2048


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with one folder for each set")
    handbook = pd.read_parquet(parser.parse_args().data / "handbook" / "transactions.parquet").head(PEER_ROWS)
    with TemporaryDirectory() as folder:
        config, payments = create(Path(folder), 10_000_000 // DAYS, DAYS), Path(folder, "payments")
        days = ("-c", config, "--date", str(DAY - timedelta(DAYS - 1)), "--to", str(DAY))
        measure("ingest", "ringwatch", "stage", "ingest", *days)
        seconds = measure("graph", "ringwatch", "stage", "graph", *days)
        print(f"== graph: {ds.dataset(payments).count_rows() / seconds:,.0f} rows/s")
        simulated = ds.dataset(payments).head(PEER_ROWS).to_pandas()
    if find_spec("snapml"):
        handbook["TERMINAL_ID"] = handbook.TERMINAL_ID.astype(int) + 10**6
        snap_ml(
            "handbook",
            handbook[["TRANSACTION_ID", "CUSTOMER_ID", "TERMINAL_ID", "TX_TIME_SECONDS", "TX_AMOUNT"]],
        )
        simulated["second"] = (simulated.created_at - simulated.created_at.min()).dt.total_seconds()
        snap_ml("these payments", simulated[["tx_id", "account", "counterparty", "second", "amount"]])


def snap_ml(name: str, rows: pd.DataFrame) -> None:
    """Fan, degree and vertex statistics."""
    from snapml import GraphFeaturePreprocessor

    peer, window, edges = GraphFeaturePreprocessor(), 30 * 86_400, rows.to_numpy(float)
    peer.set_params(
        {"num_threads": os.cpu_count(), "time_window": window, "vertex_stats": True, "vertex_stats_cols": [4]}
        | {"fan": True, "fan_tw": window, "degree": True, "degree_tw": window}
        | dict.fromkeys(("scatter-gather", "temp-cycle", "lc-cycle"), False)
    )
    started = time.perf_counter()
    for start in range(0, len(edges), PEER_BATCH):
        peer.transform(np.ascontiguousarray(edges[start : start + PEER_BATCH]))
    print(f"== Snap ML on {name}: {len(edges) / (time.perf_counter() - started):,.0f} rows/s")


if __name__ == "__main__":
    main()
