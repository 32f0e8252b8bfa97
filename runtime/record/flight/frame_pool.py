"""Frames cross to the recorder's process in shared memory, and wait there in case an alarm follows."""

import math
import mmap
import os
import resource
import tempfile
import time
from collections import deque
from typing import Callable, Collection, Deque, List, NamedTuple, Optional

import numpy as np

from ...camera.frame import Frame, FrameEvent, Rig
from ..settings import RecordSettings

VIEW_HZ, ALARM_PREVIEW_HZ = 10.0, 15.0
LONGEST_ALARM_S = 5.0  # of lossless frames, as a wall may alarm for minutes
_SPARE = 4  # slots that lossless frames leave to the others
_MAX_SLOTS, _COUNTERS_BYTES = 2047, 16384
_EARLY_S = 0.002  # so that a rate which divides the camera's is kept to


class Loan(NamedTuple):
    """A slot that the recorder's process has the use of, until it gives it back."""

    number: int  # of its frame
    slot: int
    time_s: float
    eyes: List[int]  # those in it
    use: str  # lossless, preview or view


_SLOT, _TIME = Loan._fields.index("slot"), Loan._fields.index("time_s")


class Slots:
    """Each process makes one over the same file."""

    def __init__(self, file: int, count: int, rig: Rig, touch: bool = False) -> None:
        """`touch` takes the page faults now, and not among the first frames."""
        shape = (count, rig.eyes, rig.height, rig.width, 3)
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0x8000) * (
            touch and hasattr(os, "memfd_create")
        )
        os.ftruncate(file, _COUNTERS_BYTES + math.prod(shape))
        memory = memoryview(mmap.mmap(file, 0, flags))
        counters = memory[:_COUNTERS_BYTES].cast("Q")
        self.returned, self.all_returned = counters[:count], counters[-1:]  # how many loans have ended
        pixels = np.frombuffer(memory, np.uint8, offset=_COUNTERS_BYTES).reshape(shape)
        self.images = [list(eyes) for eyes in pixels]


def shared_file() -> int:
    """Not under /dev/shm, which a container may keep small."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("jink-frames")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def slot_count(settings: RecordSettings, rig: Rig) -> int:
    frame_bytes = 3 * rig.eyes * rig.width * rig.height
    wanted = 0 if settings.lossless == "never" else settings.memory_mb * 1_000_000 // frame_bytes
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]  # which counts shared memory as a file
    allowed = _MAX_SLOTS if limit == resource.RLIM_INFINITY else (limit - _COUNTERS_BYTES) // frame_bytes
    return max(min(max(wanted, _SPARE + 2), allowed, _MAX_SLOTS), 0)


class Lender:
    """The loop's side: it copies the wanted frames. Its loans are bare tuples, as in a `Handover`."""

    def __init__(
        self,
        slots: Slots,
        settings: RecordSettings,
        view: bool,
        paused: Collection[str] = (),
        blocking: Optional[Callable[[], bool]] = None,
    ) -> None:
        """`paused` holds uses, and may change. It waits for a slot only while it is `blocking`."""
        self._slots, self._settings, self._paused, self._blocking = slots, settings, paused, blocking
        count = len(slots.images)
        self._lent, self._all_lent = [0] * count, 0
        self._most_lossless, self._most_recent = count - _SPARE, max(2 * (count - _SPARE) // 3, 1)
        self._recent: Deque[tuple] = deque()  # from before any alarm, and not lent
        self._others = deque(range(count))
        self._preview_s = -math.inf if settings.preview_hz else math.inf  # when the next is due
        self._view_s = -math.inf if view else math.inf
        self._onset_s = self._alarm_s = self._until_s = -math.inf

    def offer(self, event: FrameEvent, frame: Frame, alarm: bool, marked: bool) -> List[tuple]:
        """Follow it with `sent`, if the loans reached the other process."""
        time_s, when, recent = event.time_s, self._settings.lossless, self._recent
        if alarm or marked:
            self._prolong(time_s, marked)
        eventful = time_s <= self._until_s
        due = time_s + _EARLY_S >= self._preview_s or time_s + _EARLY_S >= self._view_s
        uses = self._uses(time_s, eventful) if due else []
        if when == "never" and not uses:
            return []
        oldest_s = time_s - self._settings.before_s
        while recent and (len(recent) >= self._most_recent or recent[0][_TIME] < oldest_s):
            self._others.appendleft(recent.popleft()[_SLOT])
        loans, lossless = [], when == "always" or (eventful and when == "alarms")
        while lossless and recent:
            loans.append(recent.popleft())
            self._others.append(loans[-1][_SLOT])
        slot = self._free_slot()
        if slot is None:
            return loans
        places, eyes = self._slots.images[slot], []
        for eye, image in enumerate(frame[1 : 1 + len(places)]):
            if image is not None:
                places[eye][...] = image
                eyes.append(eye)
        held = event.number, slot, time_s, eyes
        taken = len(loans) + len(recent) + self._all_lent - self._slots.all_returned[0]
        if when != "never" and (self._blocking or taken < self._most_lossless):
            if lossless:
                loans.append((*held, "lossless"))
            else:
                recent.append((*held, "lossless"))
                self._others.pop()
        for use in uses:
            loans.insert(0, (*held, use))
        return loans

    def sent(self, loans: List[tuple]) -> None:
        self._all_lent += len(loans)
        for loan in loans:
            self._lent[loan[_SLOT]] += 1

    def reclaim(self) -> None:
        """Takes back every loan, as the process that had them has died."""
        self._lent, self._all_lent = list(self._slots.returned), self._slots.all_returned[0]

    def _prolong(self, time_s: float, marked: bool) -> None:
        if marked or time_s > self._alarm_s + 1.0:
            self._onset_s = time_s
            self._preview_s = time_s if self._settings.preview_hz else math.inf
        self._alarm_s = time_s
        self._until_s = min(time_s, self._onset_s + LONGEST_ALARM_S) + self._settings.after_s

    def _uses(self, time_s: float, eventful: bool) -> List[str]:
        uses = []
        if time_s + _EARLY_S >= self._preview_s:
            self._preview_s = time_s + 1 / max(self._settings.preview_hz, ALARM_PREVIEW_HZ * eventful)
            uses += ["preview"] * (eventful or "preview" not in self._paused)
        if time_s + _EARLY_S >= self._view_s:
            self._view_s = time_s + 1 / VIEW_HZ
            uses += ["view"] * ("view" not in self._paused)
        return uses

    def _free_slot(self) -> Optional[int]:
        """It ends up last in `_others`."""
        while self._others:
            for _ in range(len(self._others)):
                self._others.rotate(-1)
                if self._lent[self._others[-1]] == self._slots.returned[self._others[-1]]:
                    return self._others[-1]
            if not (self._blocking and self._blocking()):
                break
            time.sleep(0.002)
        return None
