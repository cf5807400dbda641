"""A node is an account, as of a date."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ringwatch.clock import day_period, describe
from ringwatch.errors import InputError
from ringwatch.stages import tables
from ringwatch.stages.inputs import snapshots
from ringwatch.stages.inputs.interface import Ingested
from ringwatch.stages.inputs.stored_rows import store_transactions
from ringwatch.stages.job import Job
from ringwatch_jobs.edits import apply_edits, unedited
from ringwatch_jobs.ingest.attributes import join_attributes, read_attributes
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.nodes import accounts
from ringwatch_jobs.nodes.account_features import feature_names
from ringwatch_jobs.nodes.neighbours import kinds_of_edge
from ringwatch_jobs.settings import FileTimes, Period, Span
from ringwatch_jobs.storage import Place
from ringwatch_jobs.walks import adjacency


def ingest(job: Job, intake: Intake, files: dict[Place, FileTimes], span: Span | None) -> Ingested:
    config, run, settings = job.config, job.run, job.config.payments
    # Labels name parties by id alone, so sources and targets share one space of keys.
    one_space = settings.model_copy(update={"shared_ids": True})
    rows = store_transactions(job, intake, one_space, None, files)
    parties, records = (
        accounts.find_parties(rows, settings).checkpoint(),
        snapshots.label_records(job, intake),
    )
    intake.count_unmatched(records, parties, "key", "without a transaction", not run.days)
    count, last = rows.agg(F.count("*"), F.max("time")).collect()[0]
    if run.days:
        parties = accounts.with_labelled_ids(parties, records)
        _check_for_recent_rows(job, intake, last)
    listed = snapshots.labelled_nodes(job, accounts.as_nodes(parties), records, span)
    for table in config.account_attributes:
        facts = read_attributes(intake, table, settings, "party", run.end)
        listed = join_attributes(listed, F.col("key"), F.col("time") + 1, facts, len(table.features))
    attributes = [name for table in config.account_attributes for name in table.feature_names]
    listed = tables.write(job, "nodes", listed)
    return Ingested(
        listed,
        listed.count(),
        count,
        [*attributes, *feature_names(config.graph_settings)],
        accounts.relation_names(kinds_of_edge(rows, "type", settings.type), settings),
    )


def write_nodes(job: Job, relations: list[str], edits: DataFrame | None) -> DataFrame:
    rows, listed = tables.read(job, "ingest", "transactions"), tables.read(job, "ingest", "nodes")
    rows = unedited(rows) if edits is None else apply_edits(rows, edits)
    return snapshots.write_nodes(
        job, accounts.build_nodes(listed, rows, _ends(job), relations, job.config.graph_settings)
    )


def party_edges(job: Job) -> DataFrame:
    rows, listed = tables.read(job, "ingest", "transactions"), tables.read(job, "ingest", "nodes")
    end = job.run.splits["train"].end
    window = Period(min(_ends(job)) - job.config.lookback, end)
    return adjacency.party_edges(accounts.labelled_by_parties(rows, listed), window)


def _check_for_recent_rows(job: Job, intake: Intake, last: int | None) -> None:
    """A quiet day still has a snapshot. One that sees no transaction at all means that input is missing."""
    run = job.run
    if last is None or last >= day_period(run.days[-1], run.zone).start:
        return
    remark = f"the last transaction is from {describe(last, run.zone)}"
    if last < run.end - job.config.lookback and not run.allow_empty:
        raise InputError(
            f"{job.config.payments.path} has nothing within history of {run.days[-1]}; {remark}. "
            "Wait for the input, or pass --allow-empty."
        )
    intake.remarks.append(remark)


def _ends(job: Job) -> list[int]:
    span = Span(*job.inputs["ingest"].summary["span"])
    return [snapshot.end for snapshot in snapshots.snapshots(job.run, span)]
