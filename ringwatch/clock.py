"""Between the user's days and times, and microseconds since 1970."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from ringwatch.errors import InputError
from ringwatch_jobs.settings import Period

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def to_micros(moment: datetime, zone: str) -> int:
    """A time without a zone is read in `zone`."""
    return (moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)) - EPOCH) // MICROSECOND


def from_micros(micros: int, zone: str = "UTC") -> datetime:
    return (EPOCH + micros * MICROSECOND).astimezone(ZoneInfo(zone))


def describe(micros: int, zone: str) -> str:
    return f"{from_micros(micros, zone):%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")


def today() -> date:
    return datetime.now(UTC).date()


def days_between(first: date, last: date) -> list[date]:
    """Both included."""
    return [first + timedelta(offset) for offset in range((last - first).days + 1)]


def day_period(day: date, zone: str) -> Period:
    start, end = (datetime.combine(day + timedelta(days), time()) for days in (0, 1))
    return Period(to_micros(start, zone), to_micros(end, zone))


def parse_time(text: str, zone: str) -> int:
    try:
        return to_micros(datetime.fromisoformat(text), zone)
    except ValueError as error:
        raise InputError(f"--as-of {text!r} is not an ISO date or time, such as 2026-03-01.") from error
