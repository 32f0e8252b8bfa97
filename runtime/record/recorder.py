"""The recorder, for any subject: topics in, a crash-safe MCAP recording out, within a quota."""

import logging
import os
import threading
import uuid
from functools import partial
from pathlib import Path
from typing import Any, Callable, Dict, Optional, Sequence, Tuple

import msgspec

from ..errors import InputError
from .process import WorkerProcess
from .settings import RecordSettings
from .topics import Topic, encode
from .writer import LogWriter

SUFFIX = ".mcap"
RESTARTED = "the recorder runs again"

log = logging.getLogger(__name__)


def writer_factory(
    subject: str, settings: RecordSettings, file: Optional[Path], blocking: bool
) -> Optional[Callable[..., LogWriter]]:
    """Creates `file`. Returns what the child calls to open the log writer, or None if it has nowhere."""
    run_id = uuid.uuid4().hex
    if file is None:
        if settings.folder is None:
            return None
        settings = msgspec.structs.replace(settings, folder=os.path.abspath(settings.folder))
        return partial(LogWriter, subject, settings, None, blocking, run_id)
    if file.suffix.lower() != SUFFIX:
        raise InputError(f"{file}: not the name of a recording; give a name that ends in {SUFFIX}")
    try:
        file.touch(exist_ok=False)
    except FileExistsError:
        raise InputError(
            f"{file}: exists, and a recording is never written over; give another name"
        ) from None
    except OSError as error:
        raise InputError(f"{file}: {(error.strerror or 'unwritable').lower()}; record elsewhere") from None
    return partial(LogWriter, subject, settings, file.absolute(), blocking, run_id)


class Recorder:
    """Records messages that any thread writes in its block. With no file and no folder it does nothing."""

    def __init__(
        self,
        subject: str,
        topics: Sequence[Topic],
        settings: RecordSettings,
        file: Optional[Path] = None,
        blocking: bool = False,
    ) -> None:
        """A `blocking` one waits for the disk rather than drop anything, and is for offline work."""
        self._options, self._topics = (subject, settings, file, blocking), list(topics)
        self._lock = threading.Lock()
        self._process: Optional[WorkerProcess] = None
        self._latched: Dict[Topic, tuple] = {}  # the last of each, for a restarted recorder

    def __enter__(self) -> "Recorder":
        if open_writer := writer_factory(*self._options):
            self._process = WorkerProcess(
                partial(_MessageWorker, open_writer, self._topics), blocking=self._options[-1]
            )
            self._process.catch_up()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process:
            process.close()

    def write(self, topic: Topic, time_s: float, message: Any) -> None:
        if self._process:
            item = self._topics.index(topic), time_s, encode(message)
            self._send(item)
            if topic.latched:
                self._latched[topic] = item

    def keep(self) -> None:
        """Marks these seconds as kept, so that the quota deletes them last."""
        self._send(None)

    def _send(self, item: Any) -> None:
        with self._lock:
            if self._process and self._process.successor:
                self._process = self._process.switch_to_successor()
                for latched in list(self._latched.values()):
                    self._process.send(latched)
                log.warning("%s", RESTARTED)
            if self._process:
                self._process.send(item)


class _MessageWorker:
    """In the child: passes each message to the log writer."""

    def __init__(
        self, open_writer: Callable[..., LogWriter], topics: Sequence[Topic], restarts: int = 0
    ) -> None:
        self._writer, self._topics = open_writer(restarts), topics
        self.close, self.note_loss = self._writer.close, self._writer.note_loss

    def handle(self, item: Optional[Tuple[int, float, bytes]]) -> None:
        if item is None:
            self._writer.keep()
            return
        if self._writer.fullness >= 1:
            self._writer.next_part()
        self._writer.add(self._topics[item[0]], *item[1:])
