"""The only stage that looks at the user's files."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch import source
from ringwatch.config import Config
from ringwatch.health.assessment import assess
from ringwatch.health.verdicts import require_healthy
from ringwatch.label_routes import refuse_label_routes
from ringwatch.stages import tables
from ringwatch.stages.inputs import INPUTS
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.split_checks import require_both_classes
from ringwatch.workspace import Workspace, digest
from ringwatch_jobs.components import load_graphframes
from ringwatch_jobs.durations import DAY
from ringwatch_jobs.ingest.faults import explaining_failures
from ringwatch_jobs.ingest.file_times import scan_times
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.schemas import FRAUD, GENUINE, REJECTS
from ringwatch_jobs.settings import FileTimes
from ringwatch_jobs.storage import Place, entries, publish, remove, write_table


def scan(config: Config, files: list[Place]) -> dict[Place, FileTimes]:
    with explaining_failures():
        return scan_times(_intake(config), config.payments, files)


def ingest(job: Job) -> Summary:
    config, run, files = job.config, job.run, source.fingerprint(job.config)
    intake = _intake(config)
    refuse_label_routes(intake.spark, config)
    if run.kind == "train":
        load_graphframes(intake.spark)  # Without the jar, stop now and not after the long stages.
    times = source.file_times(config) if config.transactions else {}
    whole = source.span_of(config, times) if times else None
    intake.on_calendar = bool(whole and whole.last > 30 * source.YEAR)
    needed = source.files_for(times, run.reach)
    tables.prepare(job, sum(held.rows for held in needed.values()) if times else source.graph_rows(config))
    with explaining_failures():
        scored, nodes, rows, features, relations = INPUTS[config.kind].ingest(job, intake, needed, whole)
    rejects = _publish_rejects(job, intake)
    splits = _count_splits(job, scored)
    health = assess(run, job.folder, whole, source.dropped_by_where(times))
    intake.remarks += filter(
        None, [source.stray_rows(config, times) if times else None, *health.pop("remarks")]
    )
    summary = {"rows": rows, "nodes": nodes, "splits": splits, "span": whole, "fingerprint": files}
    summary |= {"remarks": intake.remarks, "published": rejects, "health": health}
    if run.days:
        headline = f"{splits['score']['rows']:,} rows to {'score' if run.kind == 'score' else 'grade'}"
    elif run.kind == "check":
        headline = f"{nodes:,} rows to check"
    else:
        require_both_classes(run, splits, whole if config.dated else None)
        tolerated = require_healthy(run, health, whole)
        intake.remarks += [f"{alarm.day} looks broken: {alarm.text.removesuffix('.')}" for alarm in tolerated]
        summary["content"] = digest([_content(job), features, relations, splits, whole and whole.first])
        headline = f"{splits['train']['rows']:,} rows to train on, {splits['train']['fraud']:,} of them fraud"
        summary["validation_days"] = _validation_days(job, scored, splits["validation"]["rows"])
    headline = "; ".join([headline, f"{rows:,} read", *intake.remarks])
    return {"headline": headline, **summary, "features": features, "relations": relations}


def _intake(config: Config) -> Intake:
    return Intake(tables.session(config), Workspace(config.workspace).copies, config.max_bad_rows)


def _publish_rejects(job: Job, intake: Intake) -> list[str]:
    path, count = job.workspace.rejects(job.run.name), len(intake.rejects)
    if not count:
        remove(path)
        return []
    write_table(
        intake.rejects.sort_by([(name, "ascending") for name in REJECTS.names]), job.scratch / path.name
    )
    publish(job.scratch / path.name, path)
    intake.remarks.append(f"{count:,} bad row{'s' * (count > 1)} rejected, see {path}")
    return job.workspace.listed(path)


def _content(job: Job) -> dict[str, str]:
    """A hash of each table, whatever the order of its rows. Files from after the as-of change none."""
    hashes = {}
    for table, is_folder, _ in entries(job.folder):
        if is_folder and table != job.scratch:
            rows = tables.read_files(job, [table])
            hashes[table.name] = str(rows.agg(F.sum(F.xxhash64("*").cast("decimal(38, 0)"))).collect()[0][0])
    return hashes


def _count_splits(job: Job, scored: DataFrame) -> dict[str, dict[str, int]]:
    """Rows and labels in each split."""
    label = F.col("label")
    counts = scored.groupBy("split").agg(
        F.count("*").alias("rows"),
        F.count_if(label == FRAUD).alias("fraud"),
        F.count_if(label == GENUINE).alias("genuine"),
    )
    found = {row["split"]: {name: row[name] for name in counts.columns[1:]} for row in counts.collect()}
    splits = {name: found.get(name, dict.fromkeys(counts.columns[1:], 0)) for name in job.run.splits}
    if not job.config.dated and "test" not in found:
        splits.pop("test", None)
    return splits


def _validation_days(job: Job, scored: DataFrame, rows: int) -> float:
    """How many nights' worth of scores the validation rows are. Every node is scored every night."""
    if job.config.kind == "transaction":
        return job.config.split.validation / DAY
    return rows / scored.where(F.col("time") == job.run.splits["validation"].end - 1).count()
