"""Apply the checks to what `ingest` has stored."""

from collections import Counter
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.dataset as ds

from ringwatch.clock import day_period, days_between, describe, from_micros
from ringwatch.health.alarms import LABEL_AGE, Alarm, as_json
from ringwatch.health.counts import ROWS, ROWS_BEFORE_WHERE, DayCounter, DayCounts
from ringwatch.health.day_rows import DayReader
from ringwatch.health.days import DayJudge
from ringwatch.health.label_feed import silence
from ringwatch.runs import DAYS_COMPARED, Run
from ringwatch.stages.ingested import census_of
from ringwatch_jobs.blocks import Block, BlockTable
from ringwatch_jobs.durations import DAY, FOREVER, HOUR
from ringwatch_jobs.schemas import FRAUD
from ringwatch_jobs.settings import Period, Span
from ringwatch_jobs.storage import Place, dataset, read_table
from ringwatch_models.reference import NO_CATEGORY


def assess(run: Run, folder: Place, span: Span | None, dropped: Counter[date]) -> dict[str, Any]:
    """The `alarms`, accepted or not, `remarks`, and `counts` to compare with a model's and other nights'."""
    config = run.config
    if not span:
        return {
            "alarms": [],
            "remarks": [],
            "counts": {"frauds": _fraud_nodes(run, folder), "graph": _graph_counts(run, folder)},
        }
    alarms, counted = _judge_days(run, folder, dropped)
    arrivals = _fraud_arrivals(run, folder)
    ripe_rows = census_of(folder).count(Block.of(Period(run.reach.start, run.end - config.delay)))
    counts = {
        "frauds": len(arrivals) if config.kind == "transaction" else _fraud_nodes(run, folder),
        "ripe_rows": ripe_rows,
        "dropped_by_where": {str(day): dropped[day] for day in run.days},
        "rows_by_day": {str(day): rows for day, (rows, _) in counted.items()},
    }
    remarks = [remark for _, remarks in list(counted.values())[-1:] for remark in remarks]
    return {
        "alarms": as_json(alarms + _stale_labels(run, arrivals, span)),
        "remarks": remarks,
        "counts": counts,
    }


def windows(run: Run) -> dict[str, Period]:
    """The periods whose days must be healthy."""
    config = run.config
    if run.kind == "monitor":
        return {}  # It reports what each night found.
    if run.days or config.dated:
        return run.splits
    # With undated labels there is one snapshot, and if it sees all of history no one day matters.
    return {"history": Period(run.end - config.lookback, run.end)} if config.lookback < FOREVER else {}


def _judge_days(
    run: Run, folder: Place, dropped: Counter[date]
) -> tuple[list[Alarm], dict[date, tuple[int, list[str]]]]:
    """Also gives each day's rows and remarks."""
    settings, census = run.config.payments, census_of(folder)
    if not (windows(run) and len(census.hours)):
        return [], {}
    judged = Period.covering(windows(run).values())
    reader = DayReader(run.config, BlockTable(folder / "transactions"), census, dropped)
    counter, judge = (
        DayCounter(settings.amount),
        DayJudge([settings.source, settings.target, *settings.links]),
    )
    alarms, counted = [], {}
    for day, rows in reader.days(_days_to_read(run, judged, census.hours * HOUR)):
        today = counter.count(rows)
        found = judge.alarms(day, today)
        counted[day] = (int(today.counts[ROWS]), _placeholder_remarks(run, today))
        if day_period(day, run.zone).end > judged.start and not _may_be_empty(run, today):
            alarms += found
    return alarms, counted


def _days_to_read(run: Run, judged: Period, times: np.ndarray) -> list[date]:
    """The period's whole days and those that they are compared with, but not years without a row."""
    times = times[times >= judged.start - DAYS_COMPARED * DAY]
    last = from_micros(min(judged.end + DAY - 1, run.end), run.zone).date() - timedelta(1)
    days: set[date] = set()
    for time in times[np.unique(times // DAY, return_index=True)[1]].tolist():
        first = from_micros(time + HOUR - 1, run.zone).date()
        days.update(days_between(first, min(first + timedelta(DAYS_COMPARED), last)))
    return sorted(days)


def _may_be_empty(run: Run, today: DayCounts) -> bool:
    """A night of transactions without rows fails unless that is allowed.

    Accounts that see all their history are often scored on some day after the last transaction.
    """
    is_allowed = run.config.kind == "transaction" or run.allow_empty or run.config.lookback >= FOREVER
    return bool(run.days) and is_allowed and not today.counts[ROWS_BEFORE_WHERE]


def _placeholder_remarks(run: Run, today: DayCounts) -> list[str]:
    """A placeholder that is there every day raises no alarm, but it ties strangers together."""
    settings = run.config.payments
    return [
        f"{name!r} is {value!r} in {rows / today.counts[ROWS]:.0%} of rows; if that stands for no value, "
        "list it in transactions.missing"
        for name, (value, rows) in today.placeholders.items()
        if name in (settings.source, settings.target, *settings.links)
    ]


def _fraud_arrivals(run: Run, folder: Place) -> np.ndarray:
    """The times before the run's end at which frauds became known, in order."""
    config = run.config
    if not config.dated:
        return np.empty(0, np.int64)
    if config.kind == "account":
        records = pc.list_flatten(read_table(folder / "labels", ["dated"])["dated"])
        times, labels = pc.struct_field(records, "at"), pc.struct_field(records, "label")
        return np.sort(times.filter(pc.equal(labels, FRAUD)).to_numpy())
    listed = read_table(folder / "listed")
    times, labels = pc.list_flatten(listed["label_times"]), pc.list_flatten(listed["label_values"])
    matured = dataset(folder / "transactions").to_table(["row", "time"], filter=ds.field("seen_as") == FRAUD)
    unlisted = ~np.isin(matured["row"].to_numpy(), listed["row"].to_numpy())
    arrivals = np.append(
        times.filter(pc.equal(labels, FRAUD)).to_numpy(), matured["time"].to_numpy()[unlisted] + config.delay
    )
    return np.sort(arrivals[arrivals < run.end])


def _stale_labels(run: Run, arrivals: np.ndarray, span: Span) -> list[Alarm]:
    """Labels are not expected to go on after the last transaction."""
    last_day = from_micros(run.end - 1, run.zone).date()
    alarms = []
    for day in run.days if run.kind == "score" else [last_day]:
        now = min(day_period(day, run.zone).end, run.end, span.last + 1)
        if found := silence(arrivals, now, bool(run.config.labels.known_at)):
            labels = run.config.labels
            source = labels.path or f"column {labels.column!r}"
            text = (
                f"The label feed looks stale: {found.came or 'no'} fraud labels have come from {source} "
                f"in the {(now - found.since) / DAY:.0f} days since {describe(found.since, run.zone)}, "
                f"where about {found.missed:,.0f} are usual."
            )
            share_left = round(found.tolerated / (now - found.since), 4)
            alarms.append(Alarm(str(day), LABEL_AGE, "", share_left, text))
    return alarms


def _fraud_nodes(run: Run, folder: Place) -> int:
    """In the last snapshot."""
    is_last = ds.field("time") == run.end - 1
    return dataset(folder / "nodes").count_rows(filter=is_last & (ds.field("label") == FRAUD))


def _graph_counts(run: Run, folder: Place) -> dict[str, Any]:
    assert run.config.graph
    names, nodes = run.config.graph.nodes.feature_columns, 0
    filled = np.zeros(len(names), np.int64)
    for batch in dataset(folder / "nodes").to_batches(["categories"], filter=ds.field("time") == run.end - 1):
        hashes = pc.list_flatten(batch["categories"]).to_numpy().reshape(len(batch), len(names))
        nodes, filled = nodes + len(batch), filled + (hashes != NO_CATEGORY).sum(0)
    edges = dataset(folder / "edges").count_rows()
    return {"nodes": nodes, "edges": edges, "filled": dict(zip(names, filled.tolist(), strict=True))}
