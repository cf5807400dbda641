"""Give each transaction one id, and one row number that sorts by time and then id."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ringwatch_jobs.errors import InputError
from ringwatch_jobs.frames import hour_of
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.schemas import ROWS_PER_HOUR

CONTENT = ("time", "source", "target", "links", "amount", "categories")


def drop_agreeing_copies(
    intake: Intake, rows: DataFrame, content: Sequence[str], id_column: str, fix: str
) -> DataFrame:
    # Through JSON, because hashing columns directly cannot tell (null, a) from (a, null).
    version = F.to_json(F.struct(*content))
    repeated = rows.groupBy("id").count().where(F.col("count") > 1)
    if not (copies := repeated.select(F.sum(F.col("count") - 1)).collect()[0][0]):
        return rows
    suspects = (
        rows.join(repeated, "id", "left_semi").select("id", "file", version.alias("version")).checkpoint()
    )
    versions = suspects.groupBy("id").agg(F.count_distinct("version").alias("versions"))
    refuse_conflicts(versions.where(F.col("versions") > 1), id_column, fix)
    intake.untidy.update(intake.file_at(uri) for (uri,) in suspects.select("file").distinct().collect())
    intake.remarks.append(
        f"{copies:,} exact cop{'ies' if copies > 1 else 'y'} of a {id_column!r} counted once"
    )
    return rows.dropDuplicates(["id"])


def refuse_conflicts(conflicts: DataFrame, id_column: str, fix: str) -> None:
    """Fail if there is any `id` in the frame."""
    count, example = conflicts.agg(F.count("*"), F.min("id")).collect()[0]
    if count:
        raise InputError(
            f"Column {id_column!r} has {count:,} id{'s' * (count > 1)} on rows that disagree, such as "
            f"{example!r}. {fix}"
        )


def with_made_ids(rows: DataFrame) -> DataFrame:
    """A hash of the row and a copy number. Labels only order copies that are otherwise alike."""
    hashed = rows.withColumn("hash", F.substring(F.sha2(F.to_json(F.struct(*CONTENT)), 256), 1, 24))
    by_label = (F.col(record).asc_nulls_last() for record in ("dated", "undated"))
    copy = F.row_number().over(Window.partitionBy("hash").orderBy("kept", "eligible", *by_label))
    made = hashed.withColumn("id", F.concat_ws("-", "hash", copy))
    return made.withColumn("own", F.col("own").withField("id", F.col("id")))


def with_row_numbers(rows: DataFrame, *within: str) -> DataFrame:
    """Rows that are already partitioned by columns that no hour straddles need not move again."""
    hours = rows.withColumn("hour", hour_of("time"))
    rank = F.row_number().over(Window.partitionBy(*within, "hour").orderBy("time", "id"))
    return hours.withColumn("row", F.col("hour") * ROWS_PER_HOUR + rank)
