class DataError(Exception):
    """The data cannot support a model. The message names the cause and the fix."""
