"""Guess what each column of a sample is for, from its name and its values."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from ringwatch.proposal.time_formats import as_texts, read_times
from ringwatch_jobs.durations import DAY, UNITS
from ringwatch_models.leaks import SUSPECT_AP, separation

WORDS = {
    "time": "time timestamp datetime date created ts t at step dt when datum",
    "label": "fraud isfraud fraudulent label labels chargeback cbk laundering class flag",
    "outcome": "fraud isfraud label labels chargeback cbk dispute disputed reported",
    "id": "id idx key uuid reference ref num number no transaktionscode",
    "source": "source src from sender absender payer orig origin customer user card cc account client",
    "target": (
        "target tar dst dest to receiver recipient payee beneficiary counterparty merchant terminal shop"
    ),
    "seller": "merchant terminal shop",
    "amount": "amount amt value price total sum betrag brutto",
    "not a party": "bank currency country city state location type",
    "link": "device ip email phone address card fingerprint location id",
}
FRAUD_WORDS = {"1", "true", "yes", "y", "t", "fraud"}
MICROS = {"ns": 1e-3, "us": 1, "ms": 1e3} | dict(reversed(UNITS.items()))
FEWEST_PARTIES, MOST_CATEGORIES = 5, 1000
TIME_OF_DAY = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( [AaPp][Mm])?"


class Clock(NamedTuple):
    """`days` count from 1970. `keys` say how to read the column, and `parts` are what it is derived from."""

    column: str
    unit: str | None
    days: pd.Series
    keys: dict[str, str]
    is_sure: bool = True
    parts: tuple[str, ...] = ()
    sql: str | None = None


class Label(NamedTuple):
    """`values` are 1, 0 or -1, and `codes` are the configuration's three lists."""

    column: str
    values: pd.Series
    codes: dict[str, list[str]]


def named(role: str, columns: Iterable[str]) -> list[str]:
    """The columns whose names suggest a role, likeliest first."""
    words, ranks = WORDS[role].split(), {}
    for column in columns:
        own = re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", column).lower())
        if found := [words.index(word) for word in own if word in words]:
            ranks[column] = min(found)
    return sorted(ranks, key=ranks.__getitem__)


def find_clock(rows: pd.DataFrame) -> Clock | None:
    """A real time before a number, and of those the one that is most often there."""
    clocks = []
    for column in dict.fromkeys([*named("time", rows), *rows]):
        values = rows[column].dropna()
        if values.nunique() < 2 or types.is_bool_dtype(values):
            continue
        if types.is_datetime64_any_dtype(values):
            clocks.append(Clock(column, None, _days(rows[column]), {}))
        elif (not types.is_numeric_dtype(values) or named("time", [column])) and (
            found := read_times(rows[column])
        ):
            clocks.append(Clock(column, None, _days(found.times), found.keys, found.is_sure))
        elif types.is_numeric_dtype(values) and named("time", [column]):
            values = values.astype(float)
            # The finest unit in which it ends before 2200 and, if it counts from its own start, spans weeks.
            fits = [unit for unit, size in MICROS.items() if values.max() * size < 84_000 * DAY]
            long = [
                unit
                for unit in fits
                if values.max() * MICROS[unit] > 7000 * DAY
                or (unit in UNITS and np.ptp(values) * MICROS[unit] > 20 * DAY)
            ]
            if unit := next(iter(long or fits[-1:]), None):
                clocks.append(Clock(column, unit, rows[column] * (MICROS[unit] / DAY), {}))
    best = min(
        clocks,
        key=lambda clock: (
            bool(named("outcome", [clock.column])),
            bool(clock.unit),
            round(clock.days.isna().mean(), 1),
        ),
        default=None,
    )
    return _joined_clock(rows, best) or best


def _days(times: pd.Series) -> pd.Series:
    return (pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)


def _joined_clock(rows: pd.DataFrame, clock: Clock | None) -> Clock | None:
    """A date or a year, month and day, and a time of day, in columns of their own."""
    by_name = {column.lower(): column for column in rows}
    if clock and not clock.unit:
        if (clock.days.dropna() % 1).any():
            return None
        parts, is_typed = [clock.column], types.is_datetime64_any_dtype(rows[clock.column])
        sql = f"to_date(`{clock.column}`)" if is_typed else f"`{clock.column}`"
        texts = rows[clock.column].dt.strftime("%Y-%m-%d") if is_typed else as_texts(rows[clock.column])
    elif {"year", "month", "day"} <= by_name.keys():
        parts = [by_name[part] for part in ("year", "month", "day")]
        sql = "make_date(`{}`, `{}`, `{}`)".format(*parts)
        texts = pd.to_datetime(rows[parts], errors="coerce").dt.strftime("%Y-%m-%d")
    else:
        return None
    for column in dict.fromkeys([*named("time", rows), *rows]):
        if as_texts(rows[column].head(100)).dropna().str.fullmatch(TIME_OF_DAY).mean() > 0.9:
            parts, sql = [*parts, column], f"concat({sql}, ' ', `{column}`)"
            texts = texts + " " + as_texts(rows[column])
            break
    if len(parts) == 1 or not (found := read_times(texts, is_derived=True)):
        return None
    return Clock("_".join(parts[-2:]), None, _days(found.times), found.keys, found.is_sure, tuple(parts), sql)


def find_label(rows: pd.DataFrame) -> Label | None:
    candidates = [column for column in named("label", rows) if 1 <= rows[column].nunique() <= 3]
    if not candidates:
        return None
    column = min(candidates, key=lambda column: abs(rows[column].nunique() - 2))
    texts = rows[column].astype(object).dropna().astype(str).str.strip().str.lower().str.removesuffix(".0")
    commonest = list(texts.value_counts().index)
    fraud = next((code for code in commonest if code in FRAUD_WORDS), commonest[-1])
    rest = sorted((code for code in commonest if code != fraud), key=lambda code: code not in ("0", "false"))
    values = texts.map({fraud: 1} | dict.fromkeys(rest[:1], 0)).reindex(rows.index).fillna(-1).astype(int)
    return Label(column, values, {"fraud": [fraud], "genuine": rest[:1], "unknown": rest[1:]})


def find_id(rows: pd.DataFrame) -> str | None:
    """A few rows may be copies of others."""
    parties = [*named("source", rows), *named("target", rows)]
    unique = (column for column in named("id", rows) if column not in parties and rows[column].notna().all())
    return next((column for column in unique if rows[column].nunique() > 0.95 * len(rows)), None)


def find_parties(rows: pd.DataFrame) -> tuple[str, str] | None:
    keys = [column for column in rows if is_key(rows[column]) and not named("amount", [column])]
    if len(likely := [column for column in keys if not named("not a party", [column])]) > 1:
        keys = likely
    for column in named("source", keys):
        if f"{column}.1" in keys:  # The file has two columns of one name.
            return column, f"{column}.1"
    target = next(iter(named("target", keys)), None)
    source = next((column for column in named("source", keys) if column != target), None)
    spare = iter(column for column in keys if column not in (source, target))
    source, target = source or next(spare, None), target or next(spare, None)
    return (source, target) if source and target else None


def is_key(values: pd.Series) -> bool:
    whole = not types.is_float_dtype(values) or (values.dropna() % 1 == 0).all()
    is_varied = values.nunique() >= np.clip(len(values) // 3, 2, FEWEST_PARTIES)
    return whole and is_varied and not types.is_datetime64_any_dtype(values)


def share_ids(rows: pd.DataFrame, source: str, target: str) -> bool:
    payers, payees = (set(rows[column].dropna()) for column in (source, target))
    return not named("seller", [target]) and len(payers & payees) > 0.1 * min(len(payers), len(payees))


def why_left_out(values: pd.Series, clock: Clock, labels: pd.Series | None) -> str | None:
    """For a column that has no other role."""
    if values.nunique() < 2:
        return "it never changes"
    numbers = values.astype(float) if types.is_numeric_dtype(values) else pd.Series(np.nan, values.index)
    if labels is not None and (labels == 0).any():
        known = labels >= 0
        columns = numbers[known].to_numpy(), pd.factorize(values[known])[0], labels[known].to_numpy()
        if (strength := separation(*columns, np.ones(known.sum()))) >= SUSPECT_AP:
            return f"it gives the label away: alone it has AP {strength:.2f}"
    if named("outcome", [str(values.name)]):
        return "by its name it is only known after the label"
    if types.is_datetime64_any_dtype(values) or (
        numbers.notna().any() and abs(numbers.corr(clock.days, "spearman")) > 0.99
    ):
        return "it is a time, or counts along with one"
    if values.nunique() > 0.95 * values.count() and is_key(values) and not named("link", [str(values.name)]):
        return "nearly every row has a value of its own"
    return None


def is_link(values: pd.Series) -> bool:
    is_text = not types.is_numeric_dtype(values)
    return is_key(values) and bool(
        named("link", [str(values.name)]) or (is_text and values.nunique() > MOST_CATEGORIES)
    )
