"""The public data sets: how each is described to ringwatch, and which exported rows are graded.

Each function writes what it needs into a folder. Only the description of the data differs between sets.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml
from sklearn.model_selection import train_test_split

EXAMPLE = Path(__file__).parents[1] / "examples" / "handbook.yaml"
MIDNIGHT = pd.Timestamp("2020-01-01")


class Protocol(NamedTuple):
    """Train as of `first_day` and score up to `last_day`. `truth` has the graded labels by id."""

    config: dict[str, Any]
    truth: pd.Series
    first_day: pd.Timestamp = MIDNIGHT
    last_day: pd.Timestamp = MIDNIGHT
    metric: str = "AP"


def handbook(data: Path, folder: Path, seed: int) -> Protocol:
    """The book leaves out cards with a fraud from 25 July up to eight days before the day scored."""
    config, path = yaml.safe_load(EXAMPLE.read_text()), data / "handbook" / "transactions.parquet"
    config["transactions"]["path"] = str(path)
    first, last = pd.Timestamp("2018-08-08"), pd.Timestamp("2018-08-14")
    rows = pd.read_parquet(path).assign(day=lambda rows: rows.TX_DATETIME.dt.normalize())
    frauds = rows[(rows.TX_FRAUD == 1) & (rows.day >= "2018-07-25")]
    first_fraud = rows.CUSTOMER_ID.map(frauds.groupby("CUSTOMER_ID").day.min())
    kept = rows[rows.day.between(first, last) & ~(first_fraud <= rows.day - pd.Timedelta(days=8))]
    return Protocol(config, kept.set_index("TRANSACTION_ID").TX_FRAUD, first, last)


def s_ffsd(data: Path, folder: Path, seed: int) -> Protocol:
    rows = pd.read_parquet(data / "s-ffsd" / "transactions.parquet")
    rows = rows.assign(time=rows.Time, label=rows.Labels.where(rows.Labels != 2))
    columns = {"source": "Source", "target": "Target", "amount": "Amount", "links": ["Location", "Type"]}
    return _by_time(rows, folder, columns, "min", train_before=46_728, as_of=62_304, delay=1000)


def bitcoin_otc(data: Path, folder: Path, seed: int) -> Protocol:
    rows = pd.read_parquet(data / "bitcoin-otc" / "slade_events.parquet").rename(columns={"ts": "time"})
    columns = {"source": "i", "target": "u", "shared_ids": True}
    return _by_time(rows, folder, columns, "s", train_before=76_632_133, as_of=93_479_115, delay=86_400)


def chase(data: Path, folder: Path, seed: int) -> Protocol:
    rows = pd.read_parquet(data / "tgeditor-chase" / "edges.parquet").rename(columns={"t": "time"})
    train_before, as_of = (int(step) for step in rows.time.quantile([0.6, 0.8]))
    columns = {"source": "src", "target": "tar", "shared_ids": True}
    return _by_time(rows, folder, columns, "d", train_before, as_of, delay=1)


def amlsim(data: Path, folder: Path, seed: int) -> Protocol:
    nodes = pd.read_parquet(data / "amlsim" / "nodes.parquet").set_index("nodeid").isFraud
    train, rest = train_test_split(nodes, train_size=0.4, stratify=nodes, random_state=seed)
    validation, _ = train_test_split(rest, train_size=1 / 3, stratify=rest, random_state=seed)
    config, truth = _by_node(nodes, nodes.index.isin(train.index), nodes.index.isin(validation.index), folder)
    columns = {"source": "sourceNodeId", "target": "targetNodeId", "amount": "value", "shared_ids": True}
    path = str(data / "amlsim" / "transactions.parquet")
    config |= {"task": "account", "transactions": {"path": path, "time": "time", "time_unit": "d", **columns}}
    after_the_last_step = pd.Timestamp(150, unit="D")
    return Protocol(config, truth, after_the_last_step, after_the_last_step)


def tolokers(data: Path, folder: Path, seed: int) -> Protocol:
    nodes, masks = (pd.read_parquet(data / "tolokers" / f"{name}.parquet") for name in ("nodes", "splits"))
    labels = nodes.set_index("node").node_labels
    config, truth = _by_node(labels, masks[f"train_masks_{seed}"], masks[f"val_masks_{seed}"], folder)
    config["graph"] = _graph(data / "tolokers", nodes, path=str(data / "tolokers" / "edges.parquet"))
    return Protocol(config, truth, metric="ROC AUC")


def fdcompcn(data: Path, folder: Path, seed: int) -> Protocol:
    nodes, edges = (pd.read_parquet(data / "fdcompcn" / f"{name}.parquet") for name in ("nodes", "edges"))
    edges[edges.relation != "homo"].to_parquet(folder / "edges.parquet")
    config, truth = _by_node(nodes.set_index("node").label, nodes.train_mask, nodes.valid_mask, folder)
    config["graph"] = _graph(
        data / "fdcompcn", nodes, path=str(folder / "edges.parquet"), relation="relation"
    )
    return Protocol(config, truth, metric="ROC AUC")


def _by_time(
    rows: pd.DataFrame,
    folder: Path,
    columns: dict[str, Any],
    unit: str,
    train_before: int,
    as_of: int,
    delay: int,
) -> Protocol:
    """The clock is shifted so that the as-of is a midnight. Everything from then on is graded."""
    times = MIDNIGHT + pd.to_timedelta(rows.time - as_of, unit.replace("d", "D"))
    rows = rows.assign(id=np.arange(len(rows)), time=times)
    rows.to_parquet(folder / "transactions.parquet")
    config = {
        "transactions": {"path": str(folder / "transactions.parquet"), "id": "id", "time": "time", **columns},
        "labels": {"column": "label", "delay": f"{delay}{unit}"},
        "history": "all",
        "split": {"train": "all", "validation": f"{as_of - delay - train_before}{unit}", "test": "0d"},
    }
    truth = rows[rows.time >= MIDNIGHT].set_index("id").label.dropna()
    return Protocol(config, truth, last_day=rows.time.max().normalize())


def _by_node(
    labels: pd.Series, train: Any, validation: Any, folder: Path
) -> tuple[dict[str, Any], pd.Series]:
    """The graded nodes' labels are not in the file that ringwatch reads."""
    table = pd.DataFrame({"id": labels.index, "label": labels.to_numpy()})
    table["part"] = np.select([train, validation], ["train", "validation"], "test")
    table.assign(label=table.label.where(table.part != "test")).to_parquet(folder / "labels.parquet")
    config = {
        "labels": {"path": str(folder / "labels.parquet"), "id": "id", "column": "label"},
        "split": {"column": "part", "test": "0d"},
    }
    return config, table[table.part == "test"].set_index("id").label


def _graph(folder: Path, nodes: pd.DataFrame, **edges: str) -> dict[str, Any]:
    features = list(nodes.filter(regex=r"^f\d+$"))
    return {
        "nodes": {"path": str(folder / "nodes.parquet"), "id": "node", "features": features},
        "edges": {"source": "src", "target": "dst", "undirected": True, **edges},
    }


SETS: dict[str, Callable[[Path, Path, int], Protocol]] = {
    "handbook": handbook,
    "s-ffsd": s_ffsd,
    "bitcoin-otc": bitcoin_otc,
    "amlsim": amlsim,
    "tolokers": tolokers,
    "fdcompcn": fdcompcn,
    "chase": chase,
}
