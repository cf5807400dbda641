"""Input that was there for an earlier night or for the model, and is gone."""

from datetime import date, timedelta
from typing import Any

from ringwatch import registry
from ringwatch.health.alarms import Alarm
from ringwatch.health.comparison import BASELINE_DAYS
from ringwatch.publishing import read_night
from ringwatch.runs import Run
from ringwatch.workspace import Workspace
from ringwatch_jobs.durations import DAY

LEAST_EXPECTED = 30
MOST_LEFT = 0.7
# The rate of fraud swings far more than a graph's size does.
MOST_LEFT_OF_FRAUD_RATE = 0.05


def lost_history(run: Run, day: date, rows_by_day: dict[str, int]) -> list[Alarm]:
    """Earlier days that have lost rows since they were scored. The day's features are made of them."""
    workspace, then, now = Workspace(run.config.workspace), 0, 0
    for back in range(1, min(run.config.lookback // DAY, BASELINE_DAYS) + 1):
        earlier = day - timedelta(back)
        if earlier not in run.days and (rows := read_night(workspace, earlier).get("transactions")):
            then, now = then + rows, now + rows_by_day.get(str(earlier), 0)
    if then < LEAST_EXPECTED or now > MOST_LEFT * then:
        return []
    text = f"The days before have {now:,} rows, but had {then:,} when they were scored."
    return [Alarm(str(day), "history", "", round(now / then, 4), text)]


def lost_since_training(run: Run, day: date, version: str, counts: dict[str, Any]) -> list[Alarm]:
    """`counts` are those of this run's ingest. A model has the same of its own."""
    metrics = registry.model_metrics(Workspace(run.config.workspace), version)
    alarms = []

    def compare(check: str, column: str, what: str, found: int, expected: float, most_left: float) -> None:
        if expected >= LEAST_EXPECTED and found <= most_left * expected:
            text = f"There are {found:,} {what}, where model {version} would expect about {expected:,.0f}."
            alarms.append(Alarm(str(day), check, column, round(found / expected, 4), text))

    if run.days and "rows" in metrics:
        frauds, rows = (sum(split[name] for split in metrics["rows"].values()) for name in ("fraud", "rows"))
        if run.config.kind == "transaction":
            expected, most_left = frauds / rows * counts["ripe_rows"], MOST_LEFT_OF_FRAUD_RATE
        else:
            expected, most_left = frauds, MOST_LEFT
        compare("labels", "", "known frauds", counts["frauds"], expected, most_left)
    if (now := counts.get("graph")) and (then := metrics.get("graph_counts")):
        for name in ("nodes", "edges"):
            compare(name, "", name, now[name], then[name], MOST_LEFT)
        for name, filled in now["filled"].items():
            expected = then["filled"].get(name, 0) * min(now["nodes"] / then["nodes"], 1)
            compare("nulls", name, f"nodes with a value in {name!r}", filled, expected, MOST_LEFT)
    return alarms
