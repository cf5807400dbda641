"""Facts about a party or a link value, joined as they stood before each row's time."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ringwatch_jobs.durations import FOREVER
from ringwatch_jobs.ingest.faults import fault, inexact_id, unreadable_time
from ringwatch_jobs.ingest.identity import drop_agreeing_copies
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.table import Columns, UserTable
from ringwatch_jobs.ingest.values import as_features
from ringwatch_jobs.settings import AttributeTable, TransactionSettings


class RowAttributes(NamedTuple):
    key: Column
    records: DataFrame
    width: int


def read_attributes(
    intake: Intake, table: AttributeTable, transactions: TransactionSettings, kind: str, end: int
) -> DataFrame:
    """(key, since, facts) of the records that exist before `end`. `kind` is that of the key."""

    def parse(columns: Columns) -> list[Column]:
        ids, since = columns[table.id or table.key], F.lit(-FOREVER)
        named, faults = ids.id(), [fault(ids.text().isNull(), ids, "has no id; fill it"), inexact_id(ids)]
        if table.valid_from:
            valid_from = columns[table.valid_from]
            since = valid_from.micros(transactions.timezone, transactions.time_unit, end_of_day=True)
            named = F.concat_ws(" from ", named, F.timestamp_micros(since))
            faults.append(unreadable_time(valid_from, since))
        parsed = as_features([columns[name] for name in table.features])
        parsed |= {"id": named, "key": ids.key(kind), "since": since, "fault": F.coalesce(*faults)}
        return [column.alias(name) for name, column in parsed.items()]

    rows = UserTable(intake, table, "attributes", table.columns).select(parse)
    rows = intake.screen(rows.where(F.col("since").isNull() | (F.col("since") < end)))
    fix = f"Keep one version of each in {table.path}."
    rows = drop_agreeing_copies(intake, rows, ["categories"], table.id or table.key, fix)
    return rows.select("key", "since", F.struct("numbers", "categories", "texts").alias("facts"))


def join_attributes(rows: DataFrame, key: Column, time: Column, records: DataFrame, width: int) -> DataFrame:
    """Append to the rows' features the `width` facts of the key's last record before `time`.

    Rows and records are sorted together, so a key with many of both costs their sum and not their product.
    """
    # Rows without a key are spread out, where they meet no record.
    placed = rows.withColumns({"owner": F.coalesce(key, F.xxhash64(time)), "moment": time})
    both = placed.unionByName(records.toDF("owner", "moment", "facts"), allowMissingColumns=True)
    is_record = F.col("facts").isNotNull()
    so_far = (
        Window.partitionBy("owner").orderBy("moment", is_record).rowsBetween(Window.unboundedPreceding, 0)
    )
    joined = both.withColumn("latest", F.last("facts", ignorenulls=True).over(so_far)).where(~is_record)
    # A key without a record has the values of a record of nulls.
    missing = {
        "numbers": F.lit(None).cast("float"),
        "categories": F.xxhash64(F.lit(None)),
        "texts": F.lit(None).cast("string"),
    }
    appended = {
        name: F.concat(name, F.coalesce(f"latest.{name}", F.array_repeat(value, width)))
        for name, value in missing.items()
    }
    return joined.withColumns(appended).select(*rows.columns)


def row_attributes(
    intake: Intake, tables: list[AttributeTable], settings: TransactionSettings, end: int
) -> list[RowAttributes]:
    """The records of the tables that describe a transaction's source, target or link values."""
    found = []
    for table in tables:
        if table.key in (settings.source, settings.target):
            end_name = "source" if table.key == settings.source else "target"
            key, kind = F.col(end_name), "party" if settings.shared_ids else end_name
        else:
            key, kind = F.col("links")[settings.links.index(table.key)], "link"
        records = read_attributes(intake, table, settings, kind, end)
        found.append(RowAttributes(key, records, len(table.features)))
    return found
