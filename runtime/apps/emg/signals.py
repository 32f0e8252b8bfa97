"""Turns every signal that would end or freeze the process into a request to stop."""

import contextlib
import signal
import threading
from typing import Any, Iterator

# Ctrl-Z is among them, as a frozen process could not brake.
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


class StopRequest:
    """True once a signal has come. Not an Event, whose lock a signal handler could deadlock on."""

    def __init__(self) -> None:
        self._asked = False

    def ask(self, *_: Any) -> None:
        self._asked = True

    def __bool__(self) -> bool:
        return self._asked


@contextlib.contextmanager
def stop_on_signals() -> Iterator[StopRequest]:
    """Nothing is raised, so a second Ctrl-C cannot cut short the braking or the saving."""
    request = StopRequest()
    ours = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, request.ask) for number in ours}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
