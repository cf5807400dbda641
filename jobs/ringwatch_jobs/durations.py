"""Inside ringwatch, times are microseconds since 1970 UTC and durations are microseconds."""

import re
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
UNITS = {"d": DAY, "h": HOUR, "min": 60 * SECOND, "s": SECOND}
# Longer than the span of any data, and short enough to subtract a few times from a 64-bit time.
FOREVER = 10_000 * 365 * DAY


def parse_duration(text: object) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|min|h|d)", str(text))
    if not match:
        raise ValueError(f"{text!r} is not a duration; write a number and s, min, h or d, such as 30d")
    return min(round(float(match[1]) * UNITS[match[2]]), FOREVER)


def format_duration(micros: int) -> str:
    if micros == FOREVER:
        return "all"
    whole = (f"{micros // size}{unit}" for unit, size in UNITS.items() if micros % size == 0)
    return next(whole, f"{micros / SECOND:f}s")


_AS_TEXT = PlainSerializer(format_duration)
Duration = Annotated[int, BeforeValidator(parse_duration), _AS_TEXT]
DurationOrAll = Annotated[
    int, BeforeValidator(lambda text: FOREVER if text == "all" else parse_duration(text)), _AS_TEXT
]
