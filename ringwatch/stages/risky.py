"""The rows that may join a ring.

A ring reaches back over `history`, and scoring all of that again would cost many nights. So earlier
transactions are judged by the trees, which read a row's own features and so judge it alike on every night.
"""

from datetime import date

import numpy as np
import pyarrow as pa

from ringwatch.clock import day_period
from ringwatch.stages.job import Job
from ringwatch.stages.stars import Stars
from ringwatch_jobs.schemas import RISKY
from ringwatch_jobs.settings import Period
from ringwatch_models.shard import Array


def risky_rows(
    job: Job, rows: Array, scores: Array, days: list[date], roles: Array | None = None
) -> pa.Table:
    nights = (np.full(len(rows), job.run.days.index(day)) for day in (days[0], days[-1]))
    named = pa.nulls(len(rows)) if roles is None else roles
    return pa.table([rows, *nights, scores, named, np.full(len(rows), roles is None)], schema=RISKY)


def remembered_rows(job: Job, stars: Stars, days: list[date]) -> pa.Table:
    found = [RISKY.empty_table()]
    if job.config.kind == "transaction" and (recall := stars.model.recall):
        period = Period.covering([day_period(day, job.run.zone) for day in days])
        for rows, logits in stars.tree_logits(job.run.before(period, 1)):
            scores = recall.calibration.probabilities(logits)
            found.append(
                risky_rows(job, rows[scores >= recall.threshold], scores[scores >= recall.threshold], days)
            )
    return pa.concat_tables(found)
