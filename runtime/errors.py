"""The exception for bad input, which a command shows as one line and exit status 2."""

from .common.redaction import redact


class InputError(Exception):
    """Bad input or settings. The message is one line: the file or key, the cause and the fix.

    It often repeats what the user gave, so the secrets of any URL or pipeline in it are hidden.
    """

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))
