"""Bring the blocks of transactions up to date: read only the hours whose files have changed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from ringwatch.stages import reuse, tables
from ringwatch.stages.ingested import ROW_FACTS
from ringwatch.stages.job import Job
from ringwatch_jobs.blocks import Block, BlockTable
from ringwatch_jobs.durations import HOUR
from ringwatch_jobs.frames import broadcast_if_few
from ringwatch_jobs.ingest import storing
from ringwatch_jobs.ingest.facts import attribute_facts, row_facts
from ringwatch_jobs.ingest.identity import refuse_conflicts
from ringwatch_jobs.ingest.intake import Intake
from ringwatch_jobs.ingest.transactions import ONE_VERSION, Transactions
from ringwatch_jobs.schemas import ROWS_PER_HOUR
from ringwatch_jobs.settings import FileTimes, LabelSettings, Period, TransactionSettings
from ringwatch_jobs.storage import Place, entry, read_table, write_table


def store_transactions(
    job: Job,
    intake: Intake,
    settings: TransactionSettings,
    labels: LabelSettings | None,
    files: dict[Place, FileTimes],
) -> DataFrame:
    """Write the table of the run's reach, and its `ROW_FACTS`."""
    config, run, table = job.config, job.run, BlockTable(job.folder / "transactions")
    stamps = {file: entry(file).stamp for file in files}
    source = Transactions(intake, settings, labels, config.row_attributes, run.end, list(files))
    basis, wanted = _basis(job, source, files, stamps), Block.of(run.reach)
    missing = reuse.carry_over(job, ["ingest"], table, wanted, basis, along=ROW_FACTS)
    kept, periods = table.blocks(), [gap.period for gap in missing]
    opened = {file for file, held in files.items() if any(map(held.needed_for, periods))}
    fresh, facts = [], []
    if opened or not kept:
        rows = source.read(periods, opened)
        census = storing.count_hours(rows)
        fresh = [
            block for gap in missing for block in census.cut(gap, config.limits.block_rows, whole_hours=True)
        ]
        if fresh or not kept:
            storing.store_blocks(
                source.complete(rows), census, fresh or [wanted], table, job.scratch / "blocks"
            )
            new = tables.read_files(job, list(map(table.file, fresh or [wanted])))
            facts.append(row_facts(new, len(settings.links), config.delay))
    if fresh and kept and settings.id:
        refuse_conflicts(
            _clashes(job, table, kept, fresh, int(census.counts.sum())), settings.id, ONE_VERSION
        )
    if kept:
        earlier = read_table(job.scratch / ROW_FACTS)
        rows_about = earlier["last"].to_numpy() * ROWS_PER_HOUR
        facts.append(earlier.filter(np.searchsorted(np.ravel(kept), rows_about, "right") % 2 == 1))
    write_table(pa.concat_tables(facts, promote_options="default"), job.folder / ROW_FACTS)
    # No later run has these facts, so each reads those files again and reports on them.
    untidy = (reuse.fact("untidy", _period(files[file])) for file in intake.untidy & files.keys())
    reuse.store_facts(table, reuse.joined(basis, *untidy))
    return tables.read_files(job, [table.folder])


def _clashes(job: Job, table: BlockTable, kept: list[Block], fresh: list[Block], new_rows: int) -> DataFrame:
    """Where ids count up, their range spares reading most of the old ones."""
    ends = [
        end.as_py() for block in fresh for end in pc.min_max(table.read(block, ["row", "id"])["id"]).values()
    ]
    old, new = (
        tables.read_files(job, list(map(table.file, blocks))).select("id") for blocks in (kept, fresh)
    )
    return old.where(old["id"].between(min(ends), max(ends))).join(
        broadcast_if_few(new, new_rows), "id", "left_semi"
    )


def _basis(
    job: Job, source: Transactions, files: dict[Place, FileTimes], stamps: dict[Place, list[int]]
) -> pa.Table:
    config, end = job.config, job.run.end
    settings = config.model_dump(mode="json", include={"task", "transactions", "attributes", "labels"})
    # Records with a `known_at` in the transactions' own files are read only up to the run's end.
    is_cut = config.labels.known_at and not config.labels.path
    return reuse.joined(
        reuse.fact([settings, source.types, source.readings, is_cut and end]),
        *(reuse.fact([str(file), stamps[file]], _period(held)) for file, held in files.items() if held.rows),
        *(attribute_facts(records) for _, records, _ in source.attributes),
        *[reuse.fact("read in part", Period(end - 1, end))] * bool(end % HOUR),
    )


def _period(held: FileTimes) -> Period:
    return reuse.ALWAYS if held.first is None or held.last is None else Period(held.first, held.last + 1)
