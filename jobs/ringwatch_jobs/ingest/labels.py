"""Labels as events: each holds from its own time until the next."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.ingest.faults import fault, first_fault, inexact_id, unreadable_time
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.table import Columns, UserTable
from ringwatch_jobs.schemas import FRAUD, GENUINE, UNKNOWN
from ringwatch_jobs.settings import LabelSettings, TransactionSettings

EVENTS = "array<struct<at: long, label: byte>>"
NO_EVENTS = f"CAST(array() AS {EVENTS})"


class Record(NamedTuple):
    """A row's label record: `dated` (at, label) if it has a `known_at` before the end, `undated` if none.

    Kept in one array they would need lambda functions, which switch off Spark's code generation.
    """

    dated: Column
    undated: Column
    fault: Column


def _event(at: Column, label: Column) -> Column:
    return F.struct(at.alias("at"), label.cast("byte").alias("label"))


def label_record(
    columns: Columns, labels: LabelSettings, transactions: TransactionSettings | None, end: int
) -> Record:
    at, label, faults = F.lit(None).cast("long"), F.lit(FRAUD), []
    if labels.known_at and transactions:
        known_at = columns[labels.known_at]
        at = known_at.micros(transactions.timezone, transactions.time_unit, end_of_day=True)
        faults.append(unreadable_time(known_at, at, optional=True))
    if labels.column:
        values = columns[labels.column]
        code = F.lower(F.trim(values.typed().text()))
        label = (
            F.when(code.isin(labels.fraud), FRAUD)
            .when(code.isin(labels.genuine), GENUINE)
            .when(code.isNull() | code.isin(labels.unknown), UNKNOWN)
        )
        exists = at.isNull() | (at < end)
        what = "holds a label in none of labels.fraud, labels.genuine and labels.unknown; add it to one"
        faults.append(fault(label.isNull() & exists, values, what))
    return Record(F.when(at < end, _event(at, label)), F.when(at.isNull(), label), first_fault(*faults))


def inline_labels(
    columns: Columns, labels: LabelSettings, transactions: TransactionSettings, end: int
) -> tuple[dict[str, Column], Column]:
    """`dated` and `undated` from the transactions' own table, where a row without a label is not listed."""
    record = label_record(columns, labels, transactions, end)
    listed = columns[str(labels.column)].typed().text().isNotNull()
    dated = F.when(listed & record.dated.isNotNull(), F.array(record.dated))
    return {"dated": dated, "undated": F.when(listed, record.undated)}, record.fault


def no_records() -> dict[str, Column]:
    return {"dated": F.lit(None).cast(EVENTS), "undated": F.lit(None).cast("byte")}


def read_label_table(
    intake: Intake, labels: LabelSettings, transactions: TransactionSettings, end: int
) -> DataFrame:
    """(id, dated, undated, label_place) from a table of its own. The place is that of the earliest record."""
    id_column = labels.id or transactions.id
    assert id_column
    table = UserTable(intake, labels, "labels", {id_column: "labels.id", **labels.columns})

    def parse(columns: Columns) -> list[Column]:
        dated, undated, bad_record = label_record(columns, labels, transactions, end)
        ids = columns[id_column]
        faults = F.coalesce(bad_record, inexact_id(ids))
        return [ids.id().alias("id"), dated.alias("dated"), undated.alias("undated"), faults.alias("fault")]

    rows = intake.screen(table.select(parse)).where(F.col("dated").isNotNull() | F.col("undated").isNotNull())
    return rows.groupBy("id").agg(
        F.collect_set("dated").alias("dated"),
        F.max("undated").alias("undated"),
        F.min_by(F.struct("file", "line"), "dated.at").alias("label_place"),
    )


def without_early_records(intake: Intake, rows: DataFrame, labels: LabelSettings) -> DataFrame:
    """A placeholder such as 1970-01-01 would make a label known at once. The record is bad, not its row."""
    reason = (
        f"column {labels.known_at!r} is before the transaction's own time; correct it, "
        "or store a day without a time of day as a date"
    )
    earliest, rejected = F.array_min("dated.at"), len(intake.rejects)
    value = F.timestamp_micros(earliest).cast("string")
    too_early = F.when(
        earliest < F.col("time"), F.struct(F.lit(reason).alias("reason"), value.alias("value"))
    )
    record = F.to_json(F.struct("id"))
    intake.screen(rows.select(too_early.alias("fault"), "label_place.*", record.alias("record")))
    if len(intake.rejects) == rejected:
        return rows
    return rows.withColumn("dated", F.filter("dated", lambda event: event["at"] >= F.col("time")))


def with_label_events(rows: DataFrame, labels: LabelSettings, end: int) -> DataFrame:
    """Add the label events before `end`, in order, and the `label` that holds at `end`."""
    matured, none = F.col("time") + F.lit(labels.delay), F.expr(NO_EVENTS)
    undated = F.when(
        F.col("undated").isNotNull() & (matured < end), F.array(_event(matured, F.col("undated")))
    )
    # Sorting puts fraud last among records of one time, so fraud wins a tie.
    rows = rows.withColumn(
        "recorded", F.sort_array(F.concat(F.coalesce("dated", none), F.coalesce(undated, none)))
    )
    events = recorded = F.col("recorded")
    # With `known_at`, neighbours presume this even where training does not. If a row went unlabelled past
    # `delay` only because its chargeback was late, that gap would announce the chargeback.
    if labels.unlisted == "genuine" or labels.known_at:
        listed = F.coalesce(F.array_min("recorded.at") <= matured, F.lit(False))
        presumed = F.array_prepend(recorded, _event(matured, F.lit(GENUINE)))
        events = F.when(listed | (matured >= end), recorded).otherwise(presumed)
    rows = rows.withColumn("events", events)
    latest = F.try_element_at("events.label" if labels.unlisted == "genuine" else "recorded.label", F.lit(-1))
    values, label = F.col("events.label"), F.coalesce(latest, F.lit(UNKNOWN))
    if labels.eligible:  # A declined payment can be found to be fraud, but nothing shows it to be genuine.

        def unless_genuine(value: Column) -> Column:
            return F.when(F.col("eligible") | (value != GENUINE), value).otherwise(
                F.lit(UNKNOWN).cast("byte")
            )

        values, label = F.transform(values, unless_genuine), unless_genuine(label)
    return rows.withColumns({"label_times": F.col("events.at"), "label_values": values, "label": label})
