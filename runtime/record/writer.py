"""Messages in, MCAP parts out. Only one thread touches the disk, so adding never waits for it."""

import logging
import math
import os
import threading
import time
import uuid
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Dict, List, Optional

from .chunks import Batch, Packed
from .folder import part_name, part_number, parts_in
from .part import Draft, PartFile
from .retention import Retention
from .settings import RecordSettings
from .topics import LOSS, Topic, encode

SYNC_S = 0.4
PART_S = 60.0
BULK_BYTES = 2_000_000  # of pictures in a write: more would keep the rest waiting on a slow card
MAX_UNSAVED_BYTES = 64_000_000  # a minute of a stalled disk; past this, messages are dropped
STALLED_S = 5.0
_KEPT_AROUND_S = 10.0
_BATCH_BYTES = 1_000_000

log = logging.getLogger(__name__)


class LogWriter:
    """Into `file`, which exists and is empty, or else into the settings' folder. Any thread may add.

    After `restarts` of the recorder it goes on with the run `run_id`, in a new part or a file beside `file`.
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
        from importlib.metadata import PackageNotFoundError, version  # slow, and not for the loop's process

        self.place = file  # the file, or the run's folder once there is one
        self.problem: Optional[str] = None
        self.dropped = self.saved_bytes = 0
        self._retention = (
            None if file else Retention(Path(settings.folder or ""), settings.quota_mb * 1_000_000)
        )
        self._about = {"subject": subject, "id": run_id or uuid.uuid4().hex}
        self._blocking, self._restarts = blocking, restarts
        with suppress(PackageNotFoundError):
            self._about["release"] = version("jink")
        self._drafts: List[Draft] = [Draft(self._resume() if restarts else 0, self._about)]  # the last grows
        self._files: Dict[int, PartFile] = {}
        self._claimed: Dict[int, Path] = {}  # each part's path, as the ledger has it
        self._losses = (
            {"the recorder died, and was started again"} if restarts else set()
        )  # yet to be written
        self._topics: Dict[int, Topic] = {}
        self._channels: Dict[str, int] = {}
        self._batches = Batch(), Batch()  # the small messages and the bulky
        self._stalled_s = math.inf  # when the write in progress will have taken too long
        self._standing: Dict[Topic, bytes] = {}
        self._began_s, self._latest_s, self._kept_until_s = math.inf, -math.inf, -math.inf
        self._opening_bytes = 0  # of the standing messages that the part began with
        self._changed, self._closing = threading.Condition(), False
        self._saver = threading.Thread(target=self._save_on, name="disk", daemon=True)
        self._saver.start()

    def add(self, topic: Topic, time_s: float, data: bytes, sequence: int = 0) -> None:
        with self._changed:
            if self._blocking:
                self._changed.wait_for(self._is_settled)
            elif time.monotonic() > self._stalled_s:
                self._complain("the disk does not answer")
            if topic.latched:
                self._standing[topic] = data
            if self._unsaved_bytes() > MAX_UNSAVED_BYTES:
                self.dropped += 1
                self._losses.add("the disk was full, or too slow")
                return
            if self._losses:
                self._write_losses(time_s)
            batch = self._batches[topic.bulky]
            batch.add(self._channel(topic), topic, time_s, data, sequence)
            self._began_s, self._latest_s = min(self._began_s, time_s), max(self._latest_s, time_s)
            if len(batch.records) > _BATCH_BYTES:
                self._pack()

    def note_loss(self, cause: str) -> None:
        """Records that something is missing here, with the next message or at the end."""
        with self._changed:
            self._losses.add(cause)

    def add_picture(self, topic: Topic, time_s: float, data: bytes, sequence: int) -> None:
        """In a chunk of its own, packed without holding up the others. Ask `takes_pictures` first."""
        with self._changed:
            channel = self._channel(topic)
        batch = Batch()
        batch.add(channel, topic, time_s, data, sequence)
        packed = batch.packed()
        with self._changed:
            self._append(packed)

    def takes_pictures(self, wait: bool) -> bool:
        """Pictures yield to everything else, when the disk is slow, full or near its quota."""
        with self._changed:
            if wait:
                self._changed.wait_for(self._is_settled)
            if self.problem or self._unsaved_bytes() > 4 * BULK_BYTES:
                return False
            return not self._retention or (not self._retention.crowded and self._size_share() < 0.5)

    def keep(self) -> None:
        """Has the quota spare the parts around the latest message."""
        with self._changed:
            self._kept_until_s = self._latest_s + _KEPT_AROUND_S
            for draft in self._drafts[-2 if self._latest_s < self._began_s + _KEPT_AROUND_S else -1 :]:
                draft.kept = True

    @property
    def ripeness(self) -> float:
        """From 1 on, it is time for the next part."""
        if self.problem:
            return 0.0
        return max(
            (self._latest_s - self._began_s) / PART_S, 8 * self._size_share() if self._retention else 0.0
        )

    def next_part(self) -> None:
        """A single file goes on, but it too can be read from here if what came before is damaged."""
        with self._changed:
            self._pack()
            if self._retention:
                self._finish()
                self._drafts.append(Draft(self._drafts[-1].number + 1, self._about))
                self._drafts[-1].kept = self._latest_s < self._kept_until_s
            self.restate()
            self._began_s, self._opening_bytes = self._latest_s, sum(map(len, self._standing.values()))

    def restate(self) -> None:
        """Repeats the standing messages, after which a reader needs none from before."""
        with self._changed:
            for topic, data in self._standing.items():
                self._batches[topic.bulky].add(self._channel(topic), topic, self._latest_s, data, 0)

    def close(self) -> None:
        with self._changed:
            self._write_losses(self._latest_s)
            self._finish()
            self._closing = True
            self._changed.notify_all()
        self._saver.join()
        for file in self._files.values():
            file.close()

    def _resume(self) -> int:
        """Finds the run that a dead recorder left. Returns the next part's number."""
        if not self._retention:
            return self._restarts
        with suppress(OSError, IndexError):
            if run := self._retention.run_of(self._about["id"]):
                number, self.place = part_number(parts_in(run)[-1]) + 1, run
                return number
        return 0

    def _write_losses(self, time_s: float) -> None:
        while self._losses:
            self._batches[0].add(self._channel(LOSS), LOSS, time_s, encode({"cause": self._losses.pop()}), 0)

    def _channel(self, topic: Topic) -> int:
        if topic.name not in self._channels:
            self._channels[topic.name] = len(self._topics) + 1
            self._topics[len(self._topics) + 1] = topic
        return self._channels[topic.name]

    def _pack(self) -> None:
        batches, self._batches = self._batches, (Batch(), Batch())
        for batch in reversed(batches):
            if batch.records:
                self._append(batch.packed())

    def _append(self, packed: Packed) -> None:
        self._drafts[-1].add(packed, self._topics)
        if len(self._drafts[-1].unsaved) > BULK_BYTES:
            self._changed.notify_all()

    def _finish(self) -> None:
        self._pack()
        self._drafts[-1].finish(self._topics)

    def _size_share(self) -> float:
        assert self._retention
        return (self._drafts[-1].size - self._opening_bytes) / self._retention.quota_bytes

    def _unsaved_bytes(self) -> int:
        return sum([len(draft.unsaved) for draft in self._drafts])

    def _is_settled(self) -> bool:
        return self.problem is not None or self._unsaved_bytes() <= BULK_BYTES

    def _save_on(self) -> None:
        closing = False
        while not closing:
            closing = self._closing
            try:
                self._save_all()
            except Exception as error:  # this thread outlives anything, and tries again
                self._complain((getattr(error, "strerror", None) or repr(error)).lower())
            with self._changed:
                self._stalled_s = math.inf
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._closing or not self._is_settled(), SYNC_S)

    def _save_all(self) -> None:
        with self._changed:
            self._pack()
            work = [(draft, bytes(draft.unsaved), draft.finished) for draft in self._drafts]
            self._stalled_s = time.monotonic() + STALLED_S
        for each, following in zip(work, [*work[1:], None]):
            self._save(*each, following and following[0])
        with self._changed:
            for _ in work[2:]:  # an alarm may yet keep the one before
                number = self._drafts.pop(0).number
                del self._files[number], self._claimed[number]
            if self.problem:
                log.warning("recording again; %d messages are lost so far", self.dropped)
            self.problem, self._stalled_s = None, math.inf

    def _complain(self, problem: str) -> None:
        if problem != self.problem:
            where = self.place or (self._retention and self._retention.folder)
            log.error("not recording: %s; check %s, or record elsewhere", problem, where)
        self.problem = problem

    def _save(self, draft: Draft, data: bytes, last: bool, following: Optional[Draft]) -> None:
        if self._retention and data:
            self._prepare_run(self._retention)
            self._retention.make_room(len(data))
        file = self._file_of(draft)
        if data:
            if following:  # or a run that is cut between two parts would look finished
                self._file_of(following)
            file.append(data, last)
            with self._changed:
                del draft.unsaved[: len(data)]
            self.saved_bytes += len(data)
        if last:
            file.close()

    def _prepare_run(self, retention: Retention) -> None:
        if not self._files:
            self.place = self.place or retention.new_run()
            retention.mend_latest()

    def _file_of(self, draft: Draft) -> PartFile:
        """Returns the draft's file: made if need be, under its present name, and in the ledger."""
        name = part_name(draft.number, draft.kept)
        if draft.number not in self._files:
            self._files[draft.number] = self._create(name)
        file = self._files[draft.number]
        if self._retention and file.path.name != name:
            with suppress(FileNotFoundError):
                file.rename(name)
        if self._retention and self._claimed.get(draft.number) != file.path:
            self._retention.ledger.claim(file.path, draft.opening)
            self._claimed[draft.number] = file.path
        return file

    def _create(self, name: str) -> PartFile:
        assert self.place
        if self._retention:
            self.place.mkdir(parents=True, exist_ok=True)  # it goes with its last part
            return PartFile(self.place / name, claimed=False)
        if not self._restarts:
            return PartFile(self.place, claimed=True)
        names = (self.place.with_name(f"{self.place.stem}-{n + 1}.mcap") for n in count(self._restarts))
        file = PartFile(next(path for path in names if not os.path.lexists(path)), claimed=False)
        log.warning("the recording goes on in %s", file.path)
        self.place = file.path
        return file
