from collections.abc import Sequence
from typing import TYPE_CHECKING

from ringwatch_jobs.errors import InputError
from ringwatch_models.errors import DataError

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["USER_FAULTS", "DataError", "InputAlarm", "InputError", "UnhealthyTrainingInput"]

# Faults in the user's input or configuration: one message and exit status 2.
USER_FAULTS = (InputError, DataError)


class UnhealthyTrainingInput(InputError):
    """Training has refused its input. The champion can still score."""


class InputAlarm(Exception):
    """The scores are published, but the input looks broken: exit status 3.

    `alarms` are as in `night.json`. `scores` are what `ringwatch.score` would have returned.
    """

    def __init__(self, message: str, alarms: Sequence[dict] = (), scores: "pa.Table | None" = None) -> None:
        super().__init__(message)
        self.alarms, self.scores = alarms, scores
