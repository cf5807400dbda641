class InputError(Exception):
    """A fault in the user's files or set-up. The message names the cause and the fix."""
