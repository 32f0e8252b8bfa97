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
from .journal import Journal
from .settings import RecordSettings
from .sidecar import Sidecar
from .topics import Topic, encode

SUFFIX = ".mcap"
RESTARTED = "the recorder runs again"

log = logging.getLogger(__name__)


def claim_journal(
    subject: str, settings: RecordSettings, file: Optional[Path], patient: bool
) -> Optional[Callable[..., Journal]]:
    """What the child calls to open the journal, or None if there is nowhere to record. It creates `file`."""
    run_id = uuid.uuid4().hex
    if file is None:
        if settings.folder is None:
            return None
        settings = msgspec.structs.replace(settings, folder=os.path.abspath(settings.folder))
        return partial(Journal, subject, settings, None, patient, run_id)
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
    return partial(Journal, subject, settings, file.absolute(), patient, run_id)


class Recorder:
    """In its `with` block any thread may write. With no file and no folder it does nothing."""

    def __init__(
        self,
        subject: str,
        topics: Sequence[Topic],
        settings: RecordSettings,
        file: Optional[Path] = None,
        patient: bool = False,
    ) -> None:
        """A `patient` one waits for the disk rather than drop anything, and is for offline work."""
        self._job, self._topics = (subject, settings, file, patient), list(topics)
        self._lock = threading.Lock()
        self._sidecar: Optional[Sidecar] = None
        self._standing: Dict[Topic, tuple] = {}  # the last of each, for a restarted recorder

    def __enter__(self) -> "Recorder":
        if open_journal := claim_journal(*self._job):
            self._sidecar = Sidecar(partial(_Copyist, open_journal, self._topics), patient=self._job[-1])
            self._sidecar.catch_up()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            sidecar, self._sidecar = self._sidecar, None
        if sidecar:
            sidecar.close()

    def write(self, topic: Topic, time_s: float, message: Any) -> None:
        if self._sidecar:
            item = self._topics.index(topic), time_s, encode(message)
            self._send(item)
            if topic.latched:
                self._standing[topic] = item

    def keep(self) -> None:
        """Something has happened: the quota is to delete these seconds last."""
        self._send(None)

    def _send(self, item: Any) -> None:
        with self._lock:
            if self._sidecar and self._sidecar.successor:
                self._sidecar = self._sidecar.hand_on()
                for standing in list(self._standing.values()):
                    self._sidecar.send(standing)
                log.warning("%s", RESTARTED)
            if self._sidecar:
                self._sidecar.send(item)


class _Copyist:
    def __init__(
        self, open_journal: Callable[..., Journal], topics: Sequence[Topic], restarts: int = 0
    ) -> None:
        self._journal, self._topics = open_journal(restarts), topics
        self.close, self.note_loss = self._journal.close, self._journal.note_loss

    def take(self, item: Optional[Tuple[int, float, bytes]]) -> None:
        if item is None:
            self._journal.keep()
            return
        if self._journal.ripeness >= 1:
            self._journal.next_part()
        self._journal.add(self._topics[item[0]], *item[1:])
