"""Have fraud labels stopped coming? The silence is compared with the feed's own past."""

from typing import NamedTuple

import numpy as np

from ringwatch_jobs.durations import DAY

LOOK_BACK, LEAST_PAST = 70 * DAY, 7 * DAY
LEAST_MISSED = 30
# A feed that has stopped may still get a few labels from elsewhere: this share of those that it has missed.
STRAGGLERS = 0.01


class Patience(NamedTuple):
    """A silence must last so long, and so many times the longest before it."""

    length: int
    times_longest: int


WITH_KNOWN_AT = Patience(3 * DAY, 2)
# Without `known_at` a label has the time of its transaction, and fraud itself comes in spells.
WITHOUT_KNOWN_AT = Patience(5 * DAY, 3)


class Silence(NamedTuple):
    """It began at `since`, and is longer than is `tolerated`.

    `missed` labels would have come at the usual rate, and `came` did.
    """

    since: int
    tolerated: int
    missed: float
    came: int


def silence(arrivals: np.ndarray, now: int, has_known_at: bool) -> Silence | None:
    """`arrivals` are the times at which frauds became known, in order."""
    patience = WITH_KNOWN_AT if has_known_at else WITHOUT_KNOWN_AT
    end = int(np.searchsorted(arrivals, now))
    for last in range(int(np.searchsorted(arrivals, now - patience.length, "right")) - 1, -1, -1):
        since, came = int(arrivals[last]), end - 1 - last
        past = arrivals[np.searchsorted(arrivals, since - LOOK_BACK) : last + 1]
        if since - past[0] < LEAST_PAST:
            return None
        missed = len(past) * (now - since) / (since - past[0])
        if came > STRAGGLERS * missed:
            return None
        tolerated = max(patience.times_longest * int(np.diff(past).max()), patience.length)
        if missed >= LEAST_MISSED and now - since >= tolerated:
            return Silence(since, tolerated, missed, came)
    return None
