"""Read the user's transactions and labels into the `TRANSACTIONS` table."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs import schemas
from ringwatch_jobs.errors import InputError
from ringwatch_jobs.frames import conform, during
from ringwatch_jobs.ingest import identity
from ringwatch_jobs.ingest import labels as labelling
from ringwatch_jobs.ingest.attributes import with_attributes
from ringwatch_jobs.ingest.faults import fault, first_fault, inexact_id, own_id, unreadable_time
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.table import Columns, UserTable, kept
from ringwatch_jobs.ingest.values import as_features
from ringwatch_jobs.settings import AttributeTable, LabelSettings, Period, TransactionSettings
from ringwatch_jobs.storage import Place

ELIGIBLE = "labels.eligible"


def read_transactions(
    intake: Intake,
    settings: TransactionSettings,
    labels: LabelSettings | None,
    attributes: list[AttributeTable],
    period: Period,
    files: list[Place] | None = None,
    training: bool = False,
) -> DataFrame:
    """The period's rows, with the label events that exist at its end, if labels are on transactions."""
    rows = _parse(intake, settings, labels, period.end, files)
    rows = intake.screen(rows.where(during(period) | F.col("time").isNull()))
    if labels and labels.path:
        records = labelling.read_label_table(intake, labels, settings, period.end)
        # Older records are about older transactions, which this run does not read.
        recent = records.where(F.col("undated").isNotNull() | (F.array_max("dated.at") >= period.start))
        intake.count_unmatched(recent, rows, "id", "without a transaction among those read", training)
        rows = rows.join(records, "id", "left")
    if labels and labels.known_at:
        rows = labelling.without_early_records(intake, rows, labels)
    rows = labelling.with_label_events(rows, labels, period.end) if labels else labelling.without_labels(rows)
    if settings.id:
        content = (*identity.CONTENT, "kept", "eligible", "label_times", "label_values")
        fix = "Keep one version of each, or leave transactions.id out to keep every row."
        rows = identity.drop_agreeing_copies(intake, rows, content, settings.id, fix)
    else:
        rows = identity.with_made_ids(rows)
    rows = with_attributes(intake, rows, attributes, settings, period.end)
    return conform(identity.with_row_numbers(rows), schemas.TRANSACTIONS)


def _parse(
    intake: Intake,
    settings: TransactionSettings,
    labels: LabelSettings | None,
    end: int,
    files: list[Place] | None,
) -> DataFrame:
    label_columns = labels.columns if labels and not labels.path else {}
    conditions = {ELIGIBLE: labels.eligible} if labels and labels.eligible else {}
    wanted = dict.fromkeys(settings.keep, "transactions.keep") | settings.columns | label_columns
    table = UserTable(intake, settings, "transactions", wanted, files, conditions)
    for name, key in label_columns.items():
        if readers := table.readers_of(name) & {*settings.columns, "transactions.where"}:
            raise InputError(
                f"{min(readers)!r} is computed from {name!r}, which is {key}, and would give it away."
            )

    def parse(columns: Columns) -> list[Column]:
        parsed = _model_inputs(columns, settings)
        faults = [unreadable_time(columns[settings.time], parsed["time"]), *_faults(columns, settings)]
        own, unshowable = _own_values(columns, settings, table, parsed)
        copied = kept(columns, table, settings.keep)
        parsed["own"] = F.struct(*(column.alias(name) for name, column in (own | copied).items()))
        parsed["kept"] = F.array(*(columns[name].text() for name in settings.keep)).cast("array<string>")
        parsed["eligible"] = columns[ELIGIBLE].column.eqNullSafe(True) if conditions else F.lit(True)
        if labels and not labels.path:
            records, bad_record = labelling.inline_labels(columns, labels, settings, end)
            parsed |= records
            faults.append(bad_record)
        parsed["fault"] = first_fault(*faults, *unshowable)
        return [column.alias(name) for name, column in parsed.items()]

    rows = table.select(parse)
    return rows.withColumn("label_file", F.col("file")) if label_columns else rows


def _model_inputs(columns: Columns, settings: TransactionSettings) -> dict[str, Column]:
    return {
        "id": columns[settings.id].text() if settings.id else F.lit(None).cast("string"),
        "time": columns[settings.time].micros(settings.timezone, settings.time_unit),
        "source": columns[settings.source].key("party" if settings.shared_ids else "source"),
        "target": columns[settings.target].key("party" if settings.shared_ids else "target"),
        "links": F.array(*(columns[name].key("link") for name in settings.links)).cast("array<long>"),
        "link_texts": F.array(*(columns[name].text() for name in settings.links)).cast("array<string>"),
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
) -> tuple[dict[str, Column], list[Column]]:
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
    return own, faults
