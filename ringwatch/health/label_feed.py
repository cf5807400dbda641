"""Have fraud labels stopped coming? The silence is compared with the feed's own past."""

from typing import NamedTuple

import numpy as np

from ringwatch_jobs.durations import DAY

LOOK_BACK, LEAST_PAST = 70 * DAY, 7 * DAY
# Without `known_at` a label's time is its transaction's, and fraud itself comes in spells.
LEAST_SILENCE, LEAST_SILENCE_WITHOUT_KNOWN_AT = 3 * DAY, 5 * DAY
LEAST_MISSED = 10
# A feed that has stopped may still have a few labels from elsewhere: this share of those that it has missed.
STRAGGLERS = 0.02


class Silence(NamedTuple):
    """It began at `since`. `missed` labels would have come at the usual rate, and `came` did."""

    since: int
    longest_usual: int
    missed: float
    came: int


def silence(arrivals: np.ndarray, now: int, has_known_at: bool) -> Silence | None:
    """`arrivals` are the times at which frauds became known, in order."""
    least = LEAST_SILENCE if has_known_at else LEAST_SILENCE_WITHOUT_KNOWN_AT
    end = int(np.searchsorted(arrivals, now))
    for last in range(int(np.searchsorted(arrivals, now - least, "right")) - 1, -1, -1):
        since, came = int(arrivals[last]), end - 1 - last
        past = arrivals[np.searchsorted(arrivals, since - LOOK_BACK) : last + 1]
        if since - past[0] < LEAST_PAST:
            return None
        missed = len(past) * (now - since) / (since - past[0])
        if came > STRAGGLERS * missed:
            return None
        longest = int(np.diff(past).max())
        if missed >= LEAST_MISSED and now - since > 2 * longest:
            return Silence(since, max(2 * longest, least), missed, came)
    return None
