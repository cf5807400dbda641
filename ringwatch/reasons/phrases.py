"""A feature and its value as a sentence."""

import calendar
import math
import re

from ringwatch.config import Config
from ringwatch.reasons.themes import KNOWN_FRAUD
from ringwatch_jobs.durations import FOREVER, SECOND, parse_duration

# {rows} is a grouping's payments and {within} a window. The other fields are ways to write the value.
SENTENCES = {
    "count": "{number} earlier {rows} {within}",
    "parties": "{number} different parties in the {rows} {within}",
    "mean amount": "The {rows} averaged {number} {within}",
    "amount over mean": "The amount is {ratio} the mean of the {rows} {within}",
    "mean over long-run mean": "The {rows} {within} were {ratio} their usual size",
    "frauds": "{number} {rows} were confirmed as fraud {within}",
    "fraud rate": "{share} of the labelled {rows} were fraud {within}",
    "time since previous": "The last of the {rows} was {age} earlier",
    "time since first": "The {rows} go back {age}",
    "amount in standard deviations": "The amount is {number} standard deviations from that of the {rows}",
    "time since fraud": "One of the {rows}, {age} earlier, was confirmed as fraud",
    "time since genuine": "The newest of the {rows} that is known to be genuine was {age} earlier",
    "frauds in a row": "The last {number} labelled {rows} were fraud",
    "time since first fraud in a row": "The {rows} have been confirmed as fraud since {age} earlier",
    "genuine since fraud": "{number} {rows} were genuine since the last confirmed fraud",
    "amount over previous": "The amount is {ratio} that of the last of the {rows}",
    "amount over median": "The amount is {ratio} the median of the {rows}",
    "largest in 7d over median": "The largest of the week's {rows} was {ratio} their median",
    "time since third previous": "The last 3 {rows} took {age}",
    "time since tenth previous": "The last 10 {rows} took {age}",
    "ineligible": "{number} recent {rows} were declined or otherwise not eligible",
    "fraud rate in 3 labels": "{share} of the last 3 labelled {rows} were fraud",
    "fraud rate in 10 labels": "{share} of the last 10 labelled {rows} were fraud",
    "parties with fraud": "{number} different parties had confirmed fraud among the {rows}",
    "mean fraud amount": "Confirmed frauds among the {rows} averaged {number}",
    "amount over genuine mean": "The amount is {ratio} the mean of the genuine {rows}",
    "amount over genuine maximum": "The amount is {ratio} the largest of the genuine {rows}",
    "amount in genuine deviations": (
        "The amount is {unlogged} standard deviations from that of the genuine {rows}"
    ),
}
OWN_SENTENCES = {
    "amount": "The amount is {number}",
    "hour of day": "It was made at {clock}",
    "day of week": "It was made on a {weekday}",
    "time since paid in": "The payer was itself paid {age} earlier",
    "share passed on in 1d": "It passes on {share} of what the payer received that day",
    "time since paid back": "The payee paid the payer {age} earlier",
    "three-step cycles": "Money came round in {number} three-step cycles",
    "time since cycle began": "It closes a cycle that began {age} earlier",
    "share paid within 1d of a receipt": "{share} of its payments came within a day of a receipt",
    "shortest wait after a receipt": "It once paid {age} after a receipt",
    "paid over received": "It paid {ratio} what it received",
    "shortest cycle": "Money came back to it within {age}",
}
UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def own_feature(name: str, value: str | None) -> str:
    return f"{name} is {'missing' if value is None else value}"


def feature(column: str, value: float, config: Config) -> str:
    subject, _, name = column.partition(": ")
    rows = _payments(subject, config) if config.kind == "transaction" else None
    base, window = (name, "") if name in SENTENCES else name.rpartition(" in ")[::2]
    if math.isnan(value):
        return (
            f"Too few {rows} are known to give '{name}'" if rows else f"{column[0].upper()}{column[1:]}: none"
        )
    if rows and base in SENTENCES:
        span = FOREVER if window in ("", "all") else parse_duration(window)
        if "fraud" in base:  # A window for labels begins where labels begin to exist.
            span = min(span + config.delay, config.lookback)
        within = "so far" if span == FOREVER else f"in {_duration(span / SECOND)}"
        sentence = SENTENCES[base].format(rows=rows, within=within, **_ways(value))
        return re.sub(r"^1 ((?:earlier |recent )?)payments(.*?)( were |$)", _singular, sentence)
    if column in OWN_SENTENCES:
        return OWN_SENTENCES[column].format(**_ways(value))
    way = (
        "unlogged"
        if name.startswith("typical ")
        else "age"
        if "time since" in name
        else "share"
        if "rate" in name
        else "number"
    )
    return f"{column[0].upper()}{column[1:]} is {_ways(value)[way]}"


def neighbour(row_id: str, relation: str, config: Config) -> str:
    if config.kind != "transaction":
        return f"Neighbour {row_id}, by '{relation.strip()}'"
    rows = _payments(relation.removesuffix(KNOWN_FRAUD), config) or "payments"
    return (
        f"Earlier {rows.replace('payments', f'payment {row_id}', 1)}"
        + ", confirmed as fraud" * relation.endswith(KNOWN_FRAUD)
    )


def number(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00") if abs(value) >= 1 or not value else f"{value:.2g}"


def _payments(grouping: str, config: Config) -> str | None:
    source, target = config.payments.source, config.payments.target
    ways = {
        "same source": f"by this {source}",
        "same target": f"to this {target}",
        "same pair": f"from this {source} to this {target}",
        "paid into source": f"into this {source}",
        "paid out of target": f"out of this {target}",
        **{f"linked by {link}": f"with this {link}" for link in config.payments.links},
    }
    return f"payments {ways[grouping]}" if grouping in ways else None


def _singular(match: re.Match[str]) -> str:
    return f"1 {match[1]}payment{match[2]}{match[3].replace('were', 'was')}"


def _duration(seconds: float) -> str:
    """In the largest unit that it has exactly one of, or at least two."""
    fits = (unit for unit, size in UNITS.items() if seconds == size or seconds >= 2 * size)
    count = round(seconds / UNITS[unit := next(fits, "second")])
    return f"{count:g} {unit}{'s' * (count != 1)}"


def _ways(value: float) -> dict[str, str]:
    return {
        "number": number(value),
        "share": f"{value:.0%}",
        "age": _duration(value),
        # Ratios are stored as (a - b) / (|a| + |b|).
        "ratio": f"{(1 + value) / (1 - value):.2g} times"
        if -1 < value < 0.98
        else "far above"
        if value > 0
        else "far below",
        "unlogged": number(math.sinh(max(min(value, 90), -90))),
        "clock": "{:02}:{:02}".format(*divmod(round(value * 60) % 1440, 60)),
        "weekday": calendar.day_name[int(value) % 7],
    }
