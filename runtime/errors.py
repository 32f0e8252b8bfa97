"""The error that a user can fix."""


class InputError(Exception):
    """Bad input or settings. The message is one line: the file or key, the cause and the fix."""
