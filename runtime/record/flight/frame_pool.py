"""A pool of frame buffers shared with the recorder's process, which is also the pre-trigger buffer."""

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
MAX_ALARM_S = 5.0  # of lossless frames, as a wall may alarm for minutes
_SPARE = 4  # buffers that lossless frames leave to the others
_MAX_BUFFERS, _COUNTERS_BYTES = 2047, 16384
_EARLY_S = 0.002  # so that a rate which divides the camera's is kept to


class FrameLease(NamedTuple):
    """A frame in the pool that the recorder's process may read, until it releases it."""

    number: int  # of its frame
    buffer: int
    time_s: float
    eyes: List[int]  # those in it
    use: str  # lossless, preview or view


_BUFFER, _TIME = FrameLease._fields.index("buffer"), FrameLease._fields.index("time_s")


class FramePool:
    """The buffers, and how often each has been released. Each process maps one over the same file."""

    def __init__(self, file: int, count: int, rig: Rig, touch: bool = False) -> None:
        """`touch` takes the page faults now, and not among the first frames."""
        shape = (count, rig.eyes, rig.height, rig.width, 3)
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0x8000) * (
            touch and hasattr(os, "memfd_create")
        )
        os.ftruncate(file, _COUNTERS_BYTES + math.prod(shape))
        memory = memoryview(mmap.mmap(file, 0, flags))
        counters = memory[:_COUNTERS_BYTES].cast("Q")
        self.released, self.all_released = counters[:count], counters[-1:]  # how many leases have ended
        pixels = np.frombuffer(memory, np.uint8, offset=_COUNTERS_BYTES).reshape(shape)
        self.images = [list(eyes) for eyes in pixels]


def shared_file() -> int:
    """Returns an anonymous file for the pool: not under /dev/shm, which a container may keep small."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("jink-frames")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def pool_size(settings: RecordSettings, rig: Rig) -> int:
    frame_bytes = 3 * rig.eyes * rig.width * rig.height
    wanted = 0 if settings.lossless == "never" else settings.memory_mb * 1_000_000 // frame_bytes
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]  # which counts shared memory as a file
    allowed = _MAX_BUFFERS if limit == resource.RLIM_INFINITY else (limit - _COUNTERS_BYTES) // frame_bytes
    return max(min(max(wanted, _SPARE + 2), allowed, _MAX_BUFFERS), 0)


class FrameSampler:
    """In the loop: chooses frames and copies them into the pool. Its leases are bare tuples, for speed."""

    def __init__(
        self,
        pool: FramePool,
        settings: RecordSettings,
        view: bool,
        paused: Collection[str] = (),
        blocking: Optional[Callable[[], bool]] = None,
    ) -> None:
        """`paused` holds uses, and may change. It waits for a free buffer only while it is `blocking`."""
        self._pool, self._settings, self._paused, self._blocking = pool, settings, paused, blocking
        count = len(pool.images)
        self._leased, self._all_leased = [0] * count, 0
        self._max_lossless, self._max_pretrigger = count - _SPARE, max(2 * (count - _SPARE) // 3, 1)
        self._pretrigger: Deque[tuple] = deque()  # from before any alarm, and not yet leased
        self._others = deque(range(count))
        self._preview_s = -math.inf if settings.preview_hz else math.inf  # when the next is due
        self._view_s = -math.inf if view else math.inf
        self._onset_s = self._alarm_s = self._until_s = -math.inf

    def offer(self, event: FrameEvent, frame: Frame, alarm: bool, marked: bool) -> List[tuple]:
        """Takes a frame, and returns the leases to send. Call `sent` if they reach the other process."""
        time_s, when, pretrigger = event.time_s, self._settings.lossless, self._pretrigger
        if alarm or marked:
            self._extend_window(time_s, marked)
        eventful = time_s <= self._until_s
        due = time_s + _EARLY_S >= self._preview_s or time_s + _EARLY_S >= self._view_s
        uses = self._uses(time_s, eventful) if due else []
        if when == "never" and not uses:
            return []
        oldest_s = time_s - self._settings.before_s
        while pretrigger and (len(pretrigger) >= self._max_pretrigger or pretrigger[0][_TIME] < oldest_s):
            self._others.appendleft(pretrigger.popleft()[_BUFFER])
        leases, lossless = [], when == "always" or (eventful and when == "alarms")
        while lossless and pretrigger:
            leases.append(pretrigger.popleft())
            self._others.append(leases[-1][_BUFFER])
        buffer = self._free_buffer()
        if buffer is None:
            return leases
        places, eyes = self._pool.images[buffer], []
        for eye, image in enumerate(frame[1 : 1 + len(places)]):
            if image is not None:
                places[eye][...] = image
                eyes.append(eye)
        held = event.number, buffer, time_s, eyes
        taken = len(leases) + len(pretrigger) + self._all_leased - self._pool.all_released[0]
        if when != "never" and (self._blocking or taken < self._max_lossless):
            if lossless:
                leases.append((*held, "lossless"))
            else:
                pretrigger.append((*held, "lossless"))
                self._others.pop()
        for use in uses:
            leases.insert(0, (*held, use))
        return leases

    def sent(self, leases: List[tuple]) -> None:
        self._all_leased += len(leases)
        for lease in leases:
            self._leased[lease[_BUFFER]] += 1

    def reclaim(self) -> None:
        """Takes back every lease, as the process that had them has died."""
        self._leased, self._all_leased = list(self._pool.released), self._pool.all_released[0]

    def _extend_window(self, time_s: float, marked: bool) -> None:
        """Opens or extends the window in which frames are lossless."""
        if marked or time_s > self._alarm_s + 1.0:
            self._onset_s = time_s
            self._preview_s = time_s if self._settings.preview_hz else math.inf
        self._alarm_s = time_s
        self._until_s = min(time_s, self._onset_s + MAX_ALARM_S) + self._settings.after_s

    def _uses(self, time_s: float, eventful: bool) -> List[str]:
        """Returns which of the preview and the view want this frame."""
        uses = []
        if time_s + _EARLY_S >= self._preview_s:
            self._preview_s = time_s + 1 / max(self._settings.preview_hz, ALARM_PREVIEW_HZ * eventful)
            uses += ["preview"] * (eventful or "preview" not in self._paused)
        if time_s + _EARLY_S >= self._view_s:
            self._view_s = time_s + 1 / VIEW_HZ
            uses += ["view"] * ("view" not in self._paused)
        return uses

    def _free_buffer(self) -> Optional[int]:
        """Returns a buffer that is not leased, and leaves it last in `_others`."""
        while self._others:
            for _ in range(len(self._others)):
                self._others.rotate(-1)
                if self._leased[self._others[-1]] == self._pool.released[self._others[-1]]:
                    return self._others[-1]
            if not (self._blocking and self._blocking()):
                break
            time.sleep(0.002)
        return None
