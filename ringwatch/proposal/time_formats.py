"""Guess how a sample's times are written. Unlike a run, `init` may guess: a person reads its proposal."""

import re
import warnings
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from ringwatch_jobs.ingest import forms
from ringwatch_jobs.ingest.survey import settle, survey
from ringwatch_jobs.settings import CsvSettings

MOST_TRIED, LEAST_SHARE = 500, 0.7
DATES = [
    "%Y-%m-%d",
    *(
        form
        for first in (True, False)
        for form in forms.date_formats(first)
        if " %H" not in form and "%I" not in form
    ),
    *("%y-%m-%d", "%y/%m/%d", "%y.%m.%d", "%Y%m%d", "%y%m%d", "%d%m%Y", "%d%b%Y"),
]
DIGITS_ONLY = ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"]
CLOCK = r"([ ,T:]+)\d\d?:\d\d(:\d\d)?(\.\d+)?( ?[AaPp][Mm])?( ?)([A-Z]{1,5}|[-+]\d\d:?\d\d)?$"
# Tried in turn for abbreviations such as BST and EDT.
ZONES = (
    *("UTC", "Europe/London", "Europe/Paris", "Europe/Athens", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "Asia/Kolkata", "Asia/Tokyo", "Australia/Sydney"),
)


class Times(NamedTuple):
    """`keys` are those that a run needs to read them so. It `is_sure` unless another reading is as good."""

    times: pd.Series
    keys: dict[str, str]
    is_sure: bool = True


def as_texts(values: pd.Series) -> pd.Series:
    return values.astype("string").str.strip().str.removesuffix(".0")


def read_times(values: pd.Series, is_derived: bool = False) -> Times | None:
    texts = as_texts(values)
    distinct = texts.dropna().drop_duplicates()
    tried = distinct.iloc[:: len(distinct) // MOST_TRIED + 1]
    if not tried.str.contains(r"\d\d.*\d\d").any():
        return None
    found = survey(pa.array(distinct, pa.string()), None, str)
    if found.mostly == "numbers" and "date as number" not in found.signs:
        return None
    reading = settle(found, lambda: [found], CsvSettings(), "", is_time=True)
    formats = () if is_derived else reading.formats
    if not reading.time_doubt and _parse(tried, formats).notna().mean() > LEAST_SHARE:
        return Times(_parse(texts, formats), {})
    guesses = {}
    examples = tried.iloc[[0, len(tried) // 2, -1]]  # May alone does not show whether months are cut short.
    for form in dict.fromkeys(form for example in examples for form in _candidates(example)):
        for zone in ZONES if "%Z" in form else ZONES[:1]:
            times = _parse(tried, (form,), zone)
            if times.notna().mean() > LEAST_SHARE:
                # The likeliest reads the most values, and of those gives the shortest span.
                guesses[form, zone] = (times.isna().sum(), times.max() - times.min())
    if not guesses:
        return None
    form, zone = min(guesses, key=guesses.__getitem__)
    rivals = {other for (other, _), merit in guesses.items() if merit == guesses[form, zone]}
    is_sure = all(_parse(tried, (other,), zone).equals(_parse(tried, (form,), zone)) for other in rivals)
    keys = {"time_format": form} | ({"timezone": zone} if zone != "UTC" else {})
    return Times(_parse(texts, (form,), zone), keys, is_sure)


def _candidates(example: str) -> list[str]:
    """The patterns that read this value."""
    clock = ""
    if found := re.search(CLOCK, example):
        lead, seconds, fraction, half, gap, zone = found.groups("")
        clock = lead + ("%I:%M" if half else "%H:%M") + ":%S" * bool(seconds) + ".%f" * bool(fraction)
        clock += re.sub(r"\w+", "%p", half) + gap + ("%Z" if zone.isalpha() else "%z" * bool(zone))
    with warnings.catch_warnings(action="ignore"):
        other = None if "%Z" in clock else guess_datetime_format(example)  # It would drop a zone.
    patterns = dict.fromkeys([*(date + clock for date in DATES), *DIGITS_ONLY, *filter(None, [other])])
    return [form for form in patterns if _reads(example, form)]


def _reads(example: str, form: str) -> bool:
    without_zone = re.sub(r"[A-Z]+$", "UTC", example) if form.endswith("%Z") else example
    return pd.notna(pd.to_datetime(without_zone, format=form, errors="coerce"))


def _parse(texts: pd.Series, formats: tuple[str, ...], zone: str = "UTC") -> pd.Series:
    if formats:
        converted = forms.as_iso(pa.array(texts, pa.string()), formats, zone)
        texts = pd.Series(converted.to_pylist(), texts.index, "string")
    is_iso = texts.str.fullmatch(f"{forms.ISO_DATE}|{forms.ISO_CLOCK}({forms.ZONE})?").fillna(False)
    without_names = texts.where(is_iso).str.replace(r" ?(UTC|GMT|[A-Za-z]+/\S+)", "", regex=True)
    return pd.to_datetime(without_names, errors="coerce", utc=True, format="ISO8601")
