"""The kinds of run, and the periods that the rules of time give each."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from ringwatch.clock import day_period, days_between, from_micros
from ringwatch.config import Config
from ringwatch.errors import InputError
from ringwatch_jobs.durations import DAY, FOREVER, HOUR
from ringwatch_jobs.settings import Period
from ringwatch_models.settings import LAYERS

MONITORED_DAYS = 30
# A day's health is judged against the four weeks before it, and each of those looks back one more.
DAYS_COMPARED = 35


@dataclass(frozen=True)
class Run:
    """`splits` are the periods whose rows are trained on or scored. Nothing from `end` on is read."""

    config: Config
    kind: Literal["train", "score", "monitor", "check"]
    name: str
    splits: dict[str, Period]
    end: int
    days: tuple[date, ...] = ()
    allow_empty: bool = False
    use_champion: bool = False
    shadow: str | None = None

    @property
    def reach(self) -> Period:
        """The transactions to read. An account is scored however long it has been idle."""
        if self.config.kind != "transaction" or self.kind == "check":
            return Period(-FOREVER, self.end)
        first = Period.covering(self.splits.values()).start
        for_features = self.before(Period(first, self.end), (LAYERS + 1) * (self.kind != "monitor"))
        for_health = (first - DAYS_COMPARED * DAY) // HOUR * HOUR
        return Period(min(for_features.start, for_health), self.end)

    @property
    def step(self) -> int:
        """`history`, in whole hours."""
        return -(-self.config.lookback // HOUR) * HOUR

    def before(self, period: Period, steps: int) -> Period:
        """The period, and `history` so many times before it. It starts on the hour, as row numbers do."""
        return Period(period.start // HOUR * HOUR - steps * self.step, period.end)

    @property
    def zone(self) -> str:
        return self.config.zone


def training_run(config: Config, as_of: int) -> Run:
    """Undated labels are split by node, so their splits all lie in the last moment before the as-of."""
    splits, end = {}, as_of - config.delay
    for name in ("test", "validation", "train"):
        length = getattr(config.split, name)
        if not config.dated:
            splits[name] = Period(as_of - 1, as_of)
        elif length:
            splits[name] = Period(end - length, end)
            end -= length
    name = f"{from_micros(as_of):%Y%m%dT%H%M%S.%f}".removesuffix(".000000")
    return Run(config, "train", f"train-{name}", dict(reversed(splits.items())), as_of)


def scoring_run(
    config: Config,
    first: date,
    last: date | None = None,
    allow_empty: bool = False,
    use_champion: bool = False,
    shadow: str | None = None,
) -> Run:
    last = last or first
    if last < first:
        raise InputError(f"--to {last} is before --date {first}.")
    days = tuple(days_between(first, last))
    zone = config.zone
    period = Period(day_period(first, zone).start, day_period(last, zone).end)
    name = f"score-{first}" if first == last else f"score-{first}-to-{last}"
    return Run(config, "score", name, {"score": period}, period.end, days, allow_empty, use_champion, shadow)


def monitoring_run(config: Config, day: date | None, exported: list[date], allow_empty: bool) -> Run:
    """The newest exports up to a day: those that wait for labels, and a month of those that have them."""
    now = datetime.now(ZoneInfo(config.zone))
    last = day or now.date()
    days = tuple(past for past in exported if past <= last)[-(config.delay // DAY + MONITORED_DAYS) :]
    if not days:
        raise InputError(f"{config.workspace} has no export up to {last}; run `ringwatch score` first.")
    end = day_period(last, config.zone).end
    period = Period(day_period(days[0], config.zone).start, end)
    return Run(config, "monitor", f"monitor-{last}", {"score": period}, end, days, allow_empty or not day)
