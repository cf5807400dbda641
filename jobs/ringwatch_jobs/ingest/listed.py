"""A stored transaction's labels, in two parts: what it matures to, and the records that each run lists anew.

A late chargeback then changes a small table, and the transactions can be kept from night to night.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.frames import broadcast_if_few
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.labels import (
    NO_EVENTS,
    no_records,
    read_label_table,
    with_label_events,
    without_early_records,
)
from ringwatch_jobs.schemas import UNKNOWN
from ringwatch_jobs.settings import LabelSettings, Period, TransactionSettings


def with_matured_labels(rows: DataFrame, labels: LabelSettings) -> DataFrame:
    """Add `label` and `seen_as`, which do not depend on when a row is read."""
    own = rows.withColumns({"own_dated": F.col("dated"), "dated": F.expr(NO_EVENTS)})
    seen_as = F.coalesce(F.get("label_values", 0), F.lit(UNKNOWN))
    matured = with_label_events(own, labels, 2 * FOREVER)
    return matured.withColumns({"seen_as": seen_as, "dated": F.col("own_dated")})


def listed_rows(
    intake: Intake,
    rows: DataFrame,
    labels: LabelSettings,
    settings: TransactionSettings,
    period: Period,
    training: bool,
) -> DataFrame:
    """The `LISTED` of the period's transactions, with their `time` and what was `recorded`.

    Needs a checkpoint directory.
    """
    rows = rows.select("row", "time", "eligible", "id", "dated")
    if labels.path:
        records = read_label_table(intake, labels, settings, period.end)
        # Older records are about older transactions, which this run does not read.
        is_recent = F.col("undated").isNotNull() | (F.array_max("dated.at") >= period.start)
        records = records.checkpoint()
        rows = rows.drop("dated").join(broadcast_if_few(records, records.count()), "id", "inner").checkpoint()
        absent = "without a transaction among those read"
        intake.count_unmatched(records.where(is_recent), rows, "id", absent, training)
        rows = without_early_records(intake, rows, labels) if labels.known_at else rows
    else:
        is_listed = F.col("dated").isNotNull() & F.lit(bool(labels.known_at))
        rows = rows.where(is_listed).withColumn("undated", no_records()["undated"])
    return with_label_events(rows, labels, period.end)


def labelled(rows: DataFrame, listed: DataFrame, delay: int, end: int) -> DataFrame:
    """Transactions with the label events before `end`, and the `label` that holds at `end`."""
    matured = F.col("time") + delay
    has_event = (matured < end) & (F.col("seen_as") != UNKNOWN)

    def unlisted(value: Column) -> Column:
        return F.slice(F.array(value), 1, has_event.cast("int"))

    joined = rows.join(listed.withColumnRenamed("label", "listed"), "row", "left")
    label = F.coalesce("listed", F.when(matured < end, F.col("label")), F.lit(UNKNOWN).cast("byte"))
    columns = {
        "label": label,
        "label_times": F.coalesce("label_times", unlisted(matured)),
        "label_values": F.coalesce("label_values", unlisted(F.col("seen_as"))),
    }
    return joined.withColumns(columns).drop("listed", "seen_as", "dated", "id")
