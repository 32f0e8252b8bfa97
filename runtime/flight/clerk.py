"""Does the flight interface's writing, so that a slow disk or terminal never holds up the link."""

import logging
import queue
import threading
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Callable, Iterator, Optional

from .vehicle import Say

log = logging.getLogger(__name__)

Job = Optional[Callable[[], object]]  # None ends the thread

_MAX_WAITING = 256
_FINISHING_S = 2.0


class Clerk:
    """Outside its `beside` block, it does each job at once."""

    def __init__(self) -> None:
        self._jobs: Optional[queue.Queue[Job]] = None

    @contextmanager
    def beside(self) -> Iterator[None]:
        jobs: queue.Queue[Job] = queue.Queue(_MAX_WAITING)
        self._jobs = jobs
        thread = threading.Thread(target=_work, args=(jobs,), name="clerk", daemon=True)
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


def log_said(say: Say) -> None:
    log.log(logging.WARNING if say.urgent else logging.INFO, "%s", say.text, extra={"said": True})


def _work(jobs: "queue.Queue[Job]") -> None:
    for job in iter(jobs.get, None):
        try:
            job()
        except Exception:
            log.exception("something could not be written")
