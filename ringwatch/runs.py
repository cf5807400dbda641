"""The two kinds of run, and the periods that the rules of time give each."""

from dataclasses import dataclass
from datetime import date, timedelta

from ringwatch.clock import day_period, from_micros
from ringwatch.config import Config
from ringwatch.errors import InputError
from ringwatch_jobs.settings import Period


@dataclass(frozen=True)
class Run:
    """`splits` are the periods whose rows are trained on or scored. Nothing from `end` on is read."""

    config: Config
    name: str
    splits: dict[str, Period]
    end: int
    days: tuple[date, ...] = ()
    allow_empty: bool = False
    use_champion: bool = False

    @property
    def reach(self) -> Period:
        graph = self.config.graph
        return Period(
            Period.covering(self.splits.values()).start - (graph.hops + 1) * graph.history, self.end
        )

    @property
    def held_out(self) -> str:
        """The split that the report and the gate use."""
        return "test" if "test" in self.splits else "validation"

    @property
    def zone(self) -> str:
        return self.config.transactions.timezone


def training_run(config: Config, as_of: int) -> Run:
    splits, end = {}, as_of - config.labels.delay
    for name in ("test", "validation", "train"):
        if length := getattr(config.split, name):
            splits[name] = Period(end - length, end)
            end -= length
    name = f"{from_micros(as_of):%Y%m%dT%H%M%S.%f}".removesuffix(".000000")
    return Run(config, f"train-{name}", dict(reversed(splits.items())), as_of)


def scoring_run(
    config: Config,
    first: date,
    last: date | None = None,
    allow_empty: bool = False,
    use_champion: bool = False,
) -> Run:
    last = last or first
    if last < first:
        raise InputError(f"--to {last} is before --date {first}.")
    days = tuple(first + timedelta(offset) for offset in range((last - first).days + 1))
    zone = config.transactions.timezone
    period = Period(day_period(first, zone).start, day_period(last, zone).end)
    name = f"score-{first}" if first == last else f"score-{first}-to-{last}"
    return Run(config, name, {"score": period}, period.end, days, allow_empty, use_champion)
