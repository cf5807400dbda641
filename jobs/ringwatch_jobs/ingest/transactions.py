"""Read the user's transactions and labels into the `TRANSACTIONS` table."""

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from ringwatch_jobs import schemas
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.frames import conform, during
from ringwatch_jobs.ingest import identity
from ringwatch_jobs.ingest.faults import fault, inexact_id, own_id, refuse_faults, unreadable_time
from ringwatch_jobs.ingest.labels import (
    inline_labels,
    known_too_early,
    read_label_table,
    with_label_events,
    without_labels,
)
from ringwatch_jobs.ingest.table import Columns, UserTable
from ringwatch_jobs.ingest.values import as_features
from ringwatch_jobs.settings import LabelSettings, Period, Span, TransactionSettings


def measure_span(spark: SparkSession, settings: TransactionSettings) -> Span:
    """Reads the time of every row, and refuses a row that cannot be placed in time."""

    def parse(columns: Columns) -> list[Column]:
        time = columns[settings.time].micros(settings.timezone, settings.time_unit)
        return [time.alias("time"), unreadable_time(columns[settings.time], time).alias("fault")]

    times = UserTable(spark, settings.path, "transactions.path", settings.columns).select(parse)
    rows, timed, first, last = times.agg(
        F.count("*"), F.count("time"), F.min("time"), F.max("time")
    ).collect()[0]
    if timed < rows:
        refuse_faults(times)
    if not rows:
        raise InputError(f"{settings.path} holds no rows; correct transactions.path.")
    return Span(rows, first, last)


def read_transactions(
    spark: SparkSession, settings: TransactionSettings, labels: LabelSettings | None, period: Period
) -> DataFrame:
    """The period's rows, with the label events that exist at its end, if labels are on transactions."""
    label_columns = labels.columns if labels and not labels.path else {}
    table = UserTable(spark, settings.path, "transactions.path", settings.columns | label_columns)

    def parse(columns: Columns) -> list[Column]:
        parsed, faults = _model_inputs(columns, settings), _faults(columns, settings)
        parsed["own"], unshowable = _own_values(columns, settings, table, parsed)
        if labels and not labels.path:
            records, bad_record = inline_labels(columns, labels, settings, period.end)
            parsed |= records
            faults.append(bad_record)
        parsed["fault"] = F.coalesce(*faults, *unshowable)
        return [column.alias(name) for name, column in parsed.items()]

    rows = table.select(parse).where(during(period))
    if labels and labels.path:
        rows = rows.join(read_label_table(spark, labels, settings, period.end), "id", "left")
        rows = rows.withColumn(
            "file", F.when(F.col("fault").isNull(), F.col("label_file")).otherwise(F.col("file"))
        )
    if labels and labels.known_at:
        rows = rows.withColumn("fault", F.coalesce("fault", known_too_early(labels)))
    refuse_faults(rows)
    rows = with_label_events(rows, labels, period.end) if labels else without_labels(rows)
    if settings.id:
        content = (*identity.CONTENT, "label_times", "label_values")
        fix = "Keep one version of each, or leave transactions.id out to keep every row."
        rows = identity.drop_agreeing_copies(rows, content, settings.id, fix)
    else:
        rows = identity.with_made_ids(rows)
    return conform(identity.with_row_numbers(rows), schemas.TRANSACTIONS)


def _model_inputs(columns: Columns, settings: TransactionSettings) -> dict[str, Column]:
    return {
        "id": columns[settings.id].text() if settings.id else F.lit(None).cast("string"),
        "time": columns[settings.time].micros(settings.timezone, settings.time_unit),
        "source": columns[settings.source].key("party" if settings.shared_ids else "source"),
        "target": columns[settings.target].key("party" if settings.shared_ids else "target"),
        "links": F.array(*(columns[name].key("link") for name in settings.links)).cast("array<long>"),
        "amount": columns[settings.amount].number() if settings.amount else F.lit(None).cast("double"),
        "type": columns[settings.type].text() if settings.type else F.lit(None).cast("string"),
        **as_features([columns[name] for name in settings.feature_columns]),
    }


def _faults(columns: Columns, settings: TransactionSettings) -> list[Column]:
    id_like = filter(None, (settings.id, settings.source, settings.target, *settings.links))
    faults = [inexact_id(columns[name]) for name in id_like]
    if settings.id:
        ids = columns[settings.id]
        faults.append(fault(ids.text().isNull(), ids, "has no id; fill it, or leave transactions.id out"))
    if settings.amount:
        amounts = columns[settings.amount]
        unreadable = amounts.number().isNull() & amounts.text().isNotNull()
        faults.append(fault(unreadable, amounts, "is not a finite number; store amounts as numbers"))
    return faults


def _own_values(
    columns: Columns, settings: TransactionSettings, table: UserTable, parsed: dict[str, Column]
) -> tuple[Column, list[Column]]:
    """What the export shows: the user's own column or, where files disagree on its type, a common one."""
    common = {"time": F.timestamp_micros(parsed["time"]), "amount": parsed["amount"]}
    own, faults = {"id": parsed["id"]}, []
    for role in ("id", "time", "source", "target", "amount"):
        if (name := getattr(settings, role)) is None:
            continue
        is_party = role in ("source", "target")
        values = columns[name]
        types = (
            table.types(settings.source, settings.target)
            if is_party and settings.shared_ids
            else table.types(name)
        )
        if is_party or role == "id":
            own[role], unshowable = own_id(values, types)
            faults.append(unshowable)
        else:
            own[role] = values.column if len(types) == 1 else common[role]
    return F.struct(*(column.alias(role) for role, column in own.items())), faults
