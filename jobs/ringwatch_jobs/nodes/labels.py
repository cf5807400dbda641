"""Labels on nodes: what each snapshot is to predict, what its nodes may read, and how they are split."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs import schemas
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.frames import conform
from ringwatch_jobs.ingest.faults import fault, inexact_id
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.labels import label_record
from ringwatch_jobs.ingest.table import Columns, UserTable
from ringwatch_jobs.nodes.snapshots import Snapshot
from ringwatch_jobs.schemas import FRAUD, GENUINE, UNKNOWN
from ringwatch_jobs.settings import LabelSettings, TransactionSettings

PARTS = ("train", "validation", "test")
# A node's hash picks one of these.
FIFTHS = ("train", "validation", "test", "train", "train")


def read_node_labels(
    intake: Intake,
    table: UserTable,
    id_column: str,
    labels: LabelSettings,
    split_column: str | None,
    transactions: TransactionSettings | None,
    end: int,
) -> DataFrame:
    """(key, id, dated, undated, part) of each id that has a record before `end`."""

    def parse(columns: Columns) -> list[Column]:
        dated, undated, bad_record = label_record(columns, labels, transactions, end)
        ids, part = columns[id_column], F.lit(None).cast("string")
        faults = [bad_record, inexact_id(ids), fault(ids.text().isNull(), ids, "has no id; fill it")]
        if labels.known_at:
            what = "does not say when a fraud became known; fill it, or leave labels.known_at out"
            faults.append(fault(undated == FRAUD, columns[labels.known_at], what))
        if split_column:
            part = F.lower(F.trim(columns[split_column].without_na().text()))
            faults.append(fault(~part.isin(*PARTS), columns[split_column], f"is none of {', '.join(PARTS)}"))
        if labels.column and not labels.path:  # In the nodes' own table, a row without a label is unlisted.
            undated = F.when(columns[labels.column].typed().text().isNotNull(), undated)
        found = {"key": ids.key("party"), "id": ids.id(), "dated": dated, "undated": undated, "part": part}
        return [*(column.alias(name) for name, column in found.items()), F.coalesce(*faults).alias("fault")]

    rows = intake.screen(table.select(parse))
    records = rows.where(F.coalesce(F.col("dated.label"), "undated", F.length("part")).isNotNull())
    records = records.groupBy("key", "id").agg(
        F.collect_set("dated").alias("dated"),
        F.max("undated").alias("undated"),
        F.collect_set("part").alias("parts"),
    )
    if split_column and (twice := records.where(F.size("parts") > 1).select(F.min("id")).collect()[0][0]):
        raise InputError(f"Column {split_column!r} puts id {twice!r} in two parts of the split; keep one.")
    return records.select("key", "id", "dated", "undated", F.get("parts", 0).alias("part"))


def hashed_part(with_test: bool, seed: int) -> Column:
    """A node's part follows from its `key` alone, so no label and no other node ever moves it."""
    fifths = F.lit(["train" if part == "test" and not with_test else part for part in FIFTHS])
    return F.get(fifths, F.pmod(F.xxhash64("key", F.lit(seed)), F.lit(len(FIFTHS))).cast("int"))


def in_snapshots(nodes: DataFrame, snapshots: Sequence[Snapshot], labels: LabelSettings) -> DataFrame:
    """The `NODES` table: each node, joined to its label records, in every snapshot after `since`."""
    moments = nodes.sparkSession.createDataFrame(
        [(index, *snapshot) for index, snapshot in enumerate(snapshots)],
        "snapshot long, end long, split string, until long",
    )
    rows = nodes.join(F.broadcast(moments), F.col("since") < F.col("end"), "inner")
    split, label = F.col("split"), _final_label(labels)
    if labels.known_at:
        was_fraud = _label_before(F.col("end")).eqNullSafe(FRAUD)
        # A fraud that is reported after this snapshot's turn is neither class here.
        label = F.when((label != FRAUD) | (_label_before(F.col("until")) == FRAUD), label).otherwise(UNKNOWN)
        known, split = was_fraud.cast("byte"), F.when((split == "score") | ~was_fraud, split)
    else:
        known = F.when(F.col("part") == "train", label).otherwise(UNKNOWN)
        split = F.coalesce(split, F.when(label != UNKNOWN, F.col("part")))
    placed = {"row": row_in_snapshot("key"), "time": F.col("end") - 1}
    return conform(rows.withColumns(placed | {"split": split, "label": label, "known": known}), schemas.NODES)


def row_in_snapshot(key: str) -> Column:
    """Keys are hashes, so this is unique, and nodes are in the same order in every snapshot."""
    return F.col(key).bitwiseXOR(F.col("snapshot"))


def _label_before(time: Column) -> Column:
    return F.array_max(F.filter("dated", lambda record: record["at"] < time))["label"]


def _final_label(labels: LabelSettings) -> Column:
    unlisted = F.lit(GENUINE if labels.unlisted == "genuine" else UNKNOWN)
    return F.coalesce(F.array_max("dated")["label"], "undated", unlisted)
