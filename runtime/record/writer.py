"""The log writer: messages in, MCAP parts out. Only its own thread touches the disk, so no caller waits."""

import logging
import math
import os
import threading
import time
import uuid
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from pathlib import Path
from typing import Dict, List, Optional, Set

from .folder import part_name, part_number, parts_in
from .part import PartBuffer, PartFile, QueuedMessage
from .retention import Retention
from .settings import RecordSettings
from .topics import LOSS, Topic, encode

SYNC_S = 0.4
PART_S = 60.0
BULK_BYTES = 2_000_000  # of pictures in a write: more would keep the rest waiting on a slow card
MAX_UNSAVED_BYTES = 64_000_000  # a minute of a stalled disk; past this, messages are dropped
STALLED_S = 5.0
_KEPT_AROUND_S = 10.0
_MAX_QUEUED_BYTES = 1_000_000  # of messages that are not yet compressed

log = logging.getLogger(__name__)


class LogWriter:
    """Writes into `file`, which exists and is empty, or else into the settings' folder. Any thread may add.

    A `blocking` one waits for the disk rather than drop anything. After `restarts` of the recorder it goes on
    with the run `run_id`, in a new part or in a file beside `file`.
    """

    def __init__(
        self,
        subject: str,
        settings: RecordSettings,
        file: Optional[Path],
        blocking: bool,
        run_id: str = "",
        restarts: int = 0,
    ) -> None:
        self.path = file  # the file, or the run's folder once there is one
        self.problem: Optional[str] = None
        self.dropped = self.saved_bytes = 0
        self._retention = (
            None if file else Retention(Path(settings.folder or ""), settings.quota_mb * 1_000_000)
        )
        self._metadata = {"subject": subject, "id": run_id or uuid.uuid4().hex}
        self._blocking, self._restarts = blocking, restarts
        with suppress(PackageNotFoundError):
            self._metadata["release"] = version("jink")
        self._parts = [PartBuffer(self._resume() if restarts else 0, self._metadata)]  # the last one grows
        self._files: Dict[int, PartFile] = {}
        self._listed: Dict[int, Path] = {}  # each part's path, as the manifest has it
        self._losses: Set[str] = set()  # yet to be written
        if restarts:
            self._losses.add("the recorder died, and was started again")
        self._messages: List[QueuedMessage] = []
        self._pictures: List[QueuedMessage] = []
        self._message_bytes = self._picture_bytes = 0  # of those two queues
        self._stalled_s = math.inf  # when the write in progress will have taken too long
        self._latched: Dict[Topic, bytes] = {}
        self._latched_bytes = 0  # that the part began with
        self._began_s, self._latest_s, self._kept_until_s = math.inf, -math.inf, -math.inf
        self._changed, self._closing = threading.Condition(), False
        self._disk_thread = threading.Thread(target=self._run_disk_thread, name="disk", daemon=True)
        self._disk_thread.start()

    def add(self, topic: Topic, time_s: float, data: bytes, sequence: int = 0) -> None:
        with self._changed:
            if self._blocking:
                self._changed.wait_for(self._is_drained)
            elif time.monotonic() > self._stalled_s:
                self._set_problem("the disk does not answer")
            if topic.latched:
                self._latched[topic] = data
            if self._unsaved_bytes() > MAX_UNSAVED_BYTES:
                self.dropped += 1
                self._losses.add("the disk was full, or too slow")
                return
            if self._losses:
                self._queue_losses(time_s)
            self._messages.append(QueuedMessage(topic, time_s, data, sequence))
            self._message_bytes += len(data)
            self._began_s, self._latest_s = min(self._began_s, time_s), max(self._latest_s, time_s)
            if self._message_bytes > _MAX_QUEUED_BYTES:
                self._compress_queued()
                self._wake_if_due()

    def note_loss(self, cause: str) -> None:
        """Records that something is missing here, with the next message or at the end."""
        with self._changed:
            self._losses.add(cause)

    def add_picture(self, topic: Topic, time_s: float, data: bytes, sequence: int) -> None:
        """Queues a picture. Ask `accepts_pictures` first.

        It is not compressed here, as the encoder's thread has too low a priority to hold the lock for long.
        """
        with self._changed:
            self._pictures.append(QueuedMessage(topic, time_s, data, sequence))
            self._picture_bytes += len(data)
            self._wake_if_due()

    def accepts_pictures(self, wait: bool) -> bool:
        """Whether there is room: pictures yield first when the disk is slow, full or near its quota."""
        with self._changed:
            if wait:
                self._changed.wait_for(self._is_drained)
            if self.problem or self._unsaved_bytes() > 4 * BULK_BYTES:
                return False
            return not self._retention or (not self._retention.disk_nearly_full and self._quota_share() < 0.5)

    def keep(self) -> None:
        """Marks the parts around the latest message as kept, so that the quota deletes them last."""
        with self._changed:
            self._kept_until_s = self._latest_s + _KEPT_AROUND_S
            for part in self._parts[-2 if self._latest_s < self._began_s + _KEPT_AROUND_S else -1 :]:
                part.kept = True

    @property
    def fullness(self) -> float:
        """How full the part is, by its time or its size. From 1 on, it is time for the next."""
        if self.problem:
            return 0.0
        return max(
            (self._latest_s - self._began_s) / PART_S, 8 * self._quota_share() if self._retention else 0.0
        )

    def next_part(self) -> None:
        """Begins a part. A single file goes on, but it too can be read from here if its start is damaged."""
        with self._changed:
            self._compress_queued()
            if self._retention:
                self._parts[-1].finish()
                self._parts.append(PartBuffer(self._parts[-1].number + 1, self._metadata))
                self._parts[-1].kept = self._latest_s < self._kept_until_s
            self.repeat_latched()
            self._began_s, self._latched_bytes = self._latest_s, sum(map(len, self._latched.values()))
            self._wake_if_due()

    def repeat_latched(self) -> None:
        """Repeats the last message of each latched topic, after which a reader needs none from before."""
        with self._changed:
            self._messages += [QueuedMessage(it, self._latest_s, data) for it, data in self._latched.items()]

    def close(self) -> None:
        with self._changed:
            self._queue_losses(self._latest_s)
            self._compress_queued()
            self._parts[-1].finish()
            self._closing = True
            self._changed.notify_all()
        self._disk_thread.join()
        for file in self._files.values():
            file.close()

    def _resume(self) -> int:
        """Finds the run that a dead recorder left. Returns the next part's number."""
        if not self._retention:
            return self._restarts
        with suppress(OSError, IndexError):
            if run := self._retention.run_of(self._metadata["id"]):
                number, self.path = part_number(parts_in(run)[-1]) + 1, run
                return number
        return 0

    def _queue_losses(self, time_s: float) -> None:
        while self._losses:
            self._messages.append(QueuedMessage(LOSS, time_s, encode({"cause": self._losses.pop()})))

    def _compress_queued(self) -> None:
        """Gives each picture a chunk, the bulky messages one and the rest one, so that readers can skip."""
        chunks = [[picture] for picture in self._pictures]
        chunks += [[each for each in self._messages if each.topic.bulky == bulky] for bulky in (True, False)]
        self._messages, self._pictures, self._message_bytes, self._picture_bytes = [], [], 0, 0
        for messages in filter(None, chunks):
            self._parts[-1].add_chunk(messages)

    def _quota_share(self) -> float:
        assert self._retention
        size = self._parts[-1].size + self._picture_bytes - self._latched_bytes
        return size / self._retention.quota_bytes

    def _unsaved_bytes(self) -> int:
        return self._picture_bytes + sum([len(part.unsaved) for part in self._parts])

    def _is_drained(self) -> bool:
        return self.problem is not None or self._unsaved_bytes() <= BULK_BYTES

    def _wake_if_due(self) -> None:
        if not self._is_drained():
            self._changed.notify_all()

    def _run_disk_thread(self) -> None:
        closing = False
        while not closing:
            closing = self._closing
            try:
                self._save_all()
            except Exception as error:  # this thread outlives anything, and tries again
                self._set_problem((getattr(error, "strerror", None) or repr(error)).lower())
            with self._changed:
                self._stalled_s = math.inf
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._closing or not self._is_drained(), SYNC_S)

    def _save_all(self) -> None:
        with self._changed:
            self._compress_queued()
            work = [(part, bytes(part.unsaved), part.finished) for part in self._parts]
            self._stalled_s = time.monotonic() + STALLED_S
        for each, following in zip(work, [*work[1:], None]):
            self._save(*each, following and following[0])
        with self._changed:
            for _ in work[2:]:  # an alarm may yet keep the one before
                number = self._parts.pop(0).number
                del self._files[number], self._listed[number]
            if self.problem:
                log.warning("recording again; %d messages are lost so far", self.dropped)
            self.problem, self._stalled_s = None, math.inf

    def _set_problem(self, problem: str) -> None:
        if problem != self.problem:
            where = self.path or (self._retention and self._retention.folder)
            log.error("not recording: %s; check %s, or record elsewhere", problem, where)
        self.problem = problem

    def _save(self, part: PartBuffer, data: bytes, last: bool, following: Optional[PartBuffer]) -> None:
        if self._retention and data:
            if not self._files:
                self.path = self.path or self._retention.new_run()
                self._retention.repair_latest()
            self._retention.make_room(len(data))
        file = self._file_of(part)
        if data:
            if following:  # or a run that is cut between two parts would look finished
                self._file_of(following)
            file.append(data, last)
            with self._changed:
                del part.unsaved[: len(data)]
            self.saved_bytes += len(data)
        if last:
            file.close()

    def _file_of(self, part: PartBuffer) -> PartFile:
        """Returns the part's file: made if need be, under its present name, and in the manifest."""
        name = part_name(part.number, part.kept)
        if part.number not in self._files:
            self._files[part.number] = self._create(name)
        file = self._files[part.number]
        if self._retention and file.path.name != name:
            with suppress(FileNotFoundError):
                file.rename(name)
        if self._retention and self._listed.get(part.number) != file.path:
            self._retention.manifest.add(file.path, part.header)
            self._listed[part.number] = file.path
        return file

    def _create(self, name: str) -> PartFile:
        assert self.path
        if self._retention:
            self.path.mkdir(parents=True, exist_ok=True)  # the quota deletes it with its last part
            return PartFile(self.path / name, exists=False)
        if not self._restarts:
            return PartFile(self.path, exists=True)
        names = (self.path.with_name(f"{self.path.stem}-{n + 1}.mcap") for n in count(self._restarts))
        file = PartFile(next(path for path in names if not os.path.lexists(path)), exists=False)
        log.warning("the recording goes on in %s", file.path)
        self.path = file.path
        return file
