"""The flight interface's logging: a queue that never blocks the link, and errors relayed to the pilot."""

import logging
import queue
import threading
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Callable, ContextManager, Iterator, Optional

from ..common.console import log_handler_attached
from .vehicle import Say

log = logging.getLogger(__name__)

Job = Optional[Callable[[], object]]  # None ends the thread

_MAX_WAITING = 256
_FINISHING_S = 2.0
_MAX_RELAYED_CHARS = 120  # three lines of a ground station


class LogQueue:
    """Does writing on a thread of its own within `in_background`, and otherwise at once.

    `logging`'s QueueListener cannot write the crash note, and stopping it would wait on a stalled disk.
    """

    def __init__(self) -> None:
        self._jobs: Optional[queue.Queue[Job]] = None

    @contextmanager
    def in_background(self) -> Iterator[None]:
        jobs: queue.Queue[Job] = queue.Queue(_MAX_WAITING)
        self._jobs = jobs
        thread = threading.Thread(target=_work, args=(jobs,), name="log queue", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._jobs = None
            with suppress(queue.Full):
                jobs.put_nowait(None)
            thread.join(_FINISHING_S)

    def do(self, job: Callable[..., object], *arguments: Any) -> None:
        if (jobs := self._jobs) is None:
            job(*arguments)
        else:
            with suppress(queue.Full):
                jobs.put_nowait(partial(job, *arguments))


def log_status_text(say: Say) -> None:
    log.log(logging.WARNING if say.urgent else logging.INFO, "%s", say.text, extra={"said": True})


def _work(jobs: "queue.Queue[Job]") -> None:
    for job in iter(jobs.get, None):
        try:
            job()
        except Exception:
            log.exception("something could not be written")


class _Relay(logging.Handler):
    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__(logging.ERROR)
        self._say = say

    def emit(self, record: logging.LogRecord) -> None:
        self._say(record.getMessage().partition("; ")[0][:_MAX_RELAYED_CHARS])  # without the remedy


def relay_errors(say: Callable[[str], None]) -> ContextManager[None]:
    """Sends the log's errors to the ground station too, since nobody reads the log in flight."""
    return log_handler_attached(_Relay(say))
