"""One run's reading of the user's tables: the rows that it rejected, and what else it has to report."""

from dataclasses import dataclass, field

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.ingest.files import place_in
from ringwatch_jobs.schemas import REJECTS
from ringwatch_jobs.storage import Place, from_spark_uri


@dataclass
class Intake:
    """`copies` is the folder for Parquet copies of files, and `originals` says what each is a copy of.

    The `untidy` files have rejected or repeated rows, which every run must report.
    `on_calendar` says that the transactions have real dates, and do not count from their own start.
    """

    spark: SparkSession
    copies: Place
    max_bad_rows: int = 0
    on_calendar: bool = False
    rejects: pa.Table = field(default_factory=REJECTS.empty_table)
    remarks: list[str] = field(default_factory=list)
    originals: dict[Place, Place] = field(default_factory=dict)
    untidy: set[Place] = field(default_factory=set)

    def file_at(self, uri: str) -> Place:
        """The user's file that Spark read as this."""
        return self.originals.get(place := from_spark_uri(uri), place)

    def screen(self, frame: DataFrame) -> DataFrame:
        """The sound rows of a frame with `fault`, `file`, `line` and `record`. The rest are rejects."""
        bad = frame.where(F.col("fault").isNotNull())
        example = F.min(F.struct("file", "line", "fault.value")).alias("example")
        kinds = bad.groupBy("fault.reason").agg(F.count("*"), example).collect()
        if not kinds:
            return frame
        total = len(self.rejects) + sum(count for _, count, _ in kinds)
        if total > self.max_bad_rows:
            reason, count, (file, line, value) = min(kinds, key=lambda kind: (-kind[1], kind[0]))
            shown = "an empty value" if value is None else repr(value[:80])
            shown += " " + place_in(self.file_at(file), line)
            limit = f" That makes {total:,} bad rows, and max_bad_rows is {self.max_bad_rows:,}."
            raise InputError(
                f"In {count:,} row{'s' * (count > 1)}, {reason}. Example: {shown}."
                + limit * bool(self.max_bad_rows)
            )
        found = bad.select("file", "fault.reason", "fault.value", "record", "line").toArrow()
        files = list(map(self.file_at, found["file"].to_pylist()))
        self.untidy.update(files)
        found = found.set_column(0, "file", [list(map(str, files))])
        self.rejects = pa.concat_tables([self.rejects, found.cast(REJECTS)])
        return frame.where(F.col("fault").isNull())

    def count_unmatched(
        self, records: DataFrame, rows: DataFrame, key: str, absent: str, training: bool
    ) -> None:
        """Report the labelled `id`s whose `key` is not among the rows. To train, one at least must be."""
        # The rows may be many and the records few, so the rows are sifted first.
        matched = rows.select(key).join(records, key, "left_semi").distinct()
        found = records.join(matched.withColumn("found", F.lit(True)), key, "left")
        missing = F.when(F.col("found").isNull(), F.coalesce("id", F.lit("")))
        listed, unmatched, example = found.agg(F.count("*"), F.count(missing), F.min(missing)).collect()[0]
        if training and listed and unmatched == listed:
            raise InputError(f"Every id in labels.path is {absent}, such as {example!r}; correct labels.id.")
        if unmatched:
            self.remarks.append(
                f"{unmatched:,} labelled id{'s' * (unmatched > 1)} {absent}, such as {example!r}"
            )
