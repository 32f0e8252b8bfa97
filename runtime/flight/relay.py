"""In the air nobody reads the log, so its errors go to the ground station too."""

import logging
from typing import Callable, ContextManager

from ..common.console import log_handler_attached

_LONGEST = 120  # three lines of a ground station


class _Relay(logging.Handler):
    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__(logging.ERROR)
        self._say = say

    def emit(self, record: logging.LogRecord) -> None:
        self._say(record.getMessage().partition("; ")[0][:_LONGEST])  # the fix can wait for the landing


def errors_relayed(say: Callable[[str], None]) -> ContextManager[None]:
    return log_handler_attached(_Relay(say))
