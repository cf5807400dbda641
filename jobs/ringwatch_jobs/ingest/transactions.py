"""Read the user's transactions into the `TRANSACTIONS` table."""

from functools import partial, reduce
from operator import or_

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ringwatch_jobs.ingest import identity
from ringwatch_jobs.ingest import labels as labelling
from ringwatch_jobs.ingest.attributes import join_attributes, row_attributes
from ringwatch_jobs.ingest.faults import fault, first_fault, inexact_id, own_id, unreadable_time
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.listed import with_matured_labels
from ringwatch_jobs.ingest.table import Columns, UserTable, kept
from ringwatch_jobs.ingest.values import Values, as_category, as_features
from ringwatch_jobs.schemas import UNKNOWN
from ringwatch_jobs.settings import AttributeTable, LabelSettings, Period, TransactionSettings
from ringwatch_jobs.storage import Place

ELIGIBLE = "labels.eligible"
ONE_VERSION = "Keep one version of each, or leave transactions.id out to keep every row."


class Transactions:
    """The user's files, as a run sees them that ends at `end`. `labels` are those on transactions."""

    def __init__(
        self,
        intake: Intake,
        settings: TransactionSettings,
        labels: LabelSettings | None,
        attributes: list[AttributeTable],
        end: int,
        files: list[Place] | None = None,
    ) -> None:
        self._intake, self._settings, self._labels, self._end = intake, settings, labels, end
        self._inline = labels if labels and not labels.path else None
        label_columns = self._inline.columns if self._inline else {}
        conditions = {ELIGIBLE: labels.eligible} if labels and labels.eligible else {}
        wanted = dict.fromkeys(settings.keep, "transactions.keep") | settings.columns | label_columns
        times = self._inline.times if self._inline else {}
        self._table = UserTable(intake, settings, "transactions", wanted, files, conditions, times)
        self.types = {name: sorted(map(str, self._table.types(name))) for name in wanted}
        self.readings = self._table.readings()
        self.attributes = row_attributes(intake, attributes, settings, end)

    def read(self, periods: list[Period], only: set[Place]) -> DataFrame:
        """The sound rows of these periods, each once, from some of the files or else from all."""
        intake, settings, labels = self._intake, self._settings, self._labels

        def is_wanted(columns: Columns) -> Column:
            time = columns[settings.time].micros(settings.timezone, settings.time_unit)
            is_inside = reduce(or_, (period.holds(time) for period in periods), F.lit(False))
            return (is_inside & (time < self._end)) | time.isNull()

        rows = intake.screen(self._table.select(self._parse, only, is_wanted))
        if self._inline and self._inline.known_at:
            rows = labelling.without_early_records(
                intake, rows.withColumn("label_place", F.struct("file", "line")), self._inline
            )
        if not settings.id:
            return identity.with_made_ids(rows)
        content = [*identity.CONTENT, "kept", "eligible"]
        if labels:
            rows = labelling.with_label_events(rows, labels, self._end)
            content += ["label_times", "label_values"]
        return identity.drop_agreeing_copies(intake, rows, content, settings.id, ONE_VERSION)

    def complete(self, rows: DataFrame) -> DataFrame:
        """Give what was `read` every column but `row`."""
        for key, records, width in self.attributes:
            rows = join_attributes(rows, key, F.col("time"), records, width)
        if self._labels:
            return with_matured_labels(rows, self._labels)
        return rows.withColumns(dict.fromkeys(("label", "seen_as"), F.lit(UNKNOWN)))

    def _parse(self, columns: Columns) -> list[Column]:
        settings, table = self._settings, self._table
        parsed = _model_inputs(columns, settings)
        faults = [unreadable_time(columns[settings.time], parsed["time"]), *_faults(columns, settings)]
        own, unshowable = _own_values(columns, settings, table, parsed)
        copied = kept(columns, table, settings.keep)
        parsed["own"] = F.struct(*(column.alias(name) for name, column in (own | copied).items()))
        parsed["kept"] = F.array(*(columns[name].text() for name in settings.keep)).cast("array<string>")
        parsed["eligible"] = columns[ELIGIBLE].column.eqNullSafe(True) if ELIGIBLE in columns else F.lit(True)
        records = labelling.no_records()
        if self._inline:
            records, bad_record = labelling.inline_labels(columns, self._inline, settings, self._end)
            faults.append(bad_record)
        parsed |= records | {"fault": first_fault(*faults, *unshowable)}
        return [column.alias(name) for name, column in parsed.items()]


def _model_inputs(columns: Columns, settings: TransactionSettings) -> dict[str, Column]:
    source, target, *links = (
        columns[name].without_na() for name in (settings.source, settings.target, *settings.links)
    )
    return {
        "id": columns[settings.id].id() if settings.id else F.lit(None).cast("string"),
        "time": columns[settings.time].micros(settings.timezone, settings.time_unit),
        "source": source.key("party" if settings.shared_ids else "source"),
        "target": target.key("party" if settings.shared_ids else "target"),
        "links": F.array(*(link.key("link") for link in links)).cast("array<long>"),
        "link_texts": F.array(*(link.id() for link in links)).cast("array<string>"),
        "amount": columns[settings.amount].number() if settings.amount else F.lit(None).cast("double"),
        "type": as_category(columns[settings.type]).text() if settings.type else F.lit(None).cast("string"),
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
        unreadable = amounts.number().isNull() & amounts.without_na().text().isNotNull()
        what = "is not a finite number; correct it, or set transactions.csv.decimal or transactions.missing"
        faults.append(fault(unreadable, amounts, what))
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
        if role in common:
            read = partial(Values.typed, money=True)
            values = read(columns[name])
            is_unread = values.reading.formats or (
                values.stored == pa.string() and columns[name].reading.kind
            )
            is_own = len(table.types(name, read=read)) == 1 and not is_unread
            own[role] = values.column if is_own else common[role]
        else:
            alike = (settings.source, settings.target) if role != "id" and settings.shared_ids else (name,)
            own[role], unshowable = own_id(columns[name].as_id(), table.types(*alike, read=Values.as_id))
            faults.append(unshowable)
    return own, faults
