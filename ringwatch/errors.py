from ringwatch_jobs.errors import InputError
from ringwatch_models.errors import DataError

__all__ = ["USER_FAULTS", "DataError", "InputError"]

# Faults in the user's input or configuration: one message and exit status 2.
USER_FAULTS = (InputError, DataError)
