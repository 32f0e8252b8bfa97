"""Plays frames at their own pace, with the interface of live cameras."""

import logging
import threading
import time
from typing import Iterable, List, Optional, Sequence

import numpy as np

from ..frame import Frame, eyes_of, frame_of
from ..health import CapturedFrame, ImageMonitor, first_fault, usable_eyes
from ..live.device import CameraMode
from ..settings import CameraSettings, SourceAddress
from .source import open_source

SLOTS = 3  # triple buffering: one frame is with the consumer, one waits for it, and one is being filled
JITTER_S = 0.05  # lateness that is made up for by the next frames
_WARN_LATE_S = 1.0

log = logging.getLogger(__name__)


class Playback:
    """Delivers each frame when it is due. A late consumer gets only the newest, and always the last.

    Play starts when the first frame is asked for. A frame's `time_s` becomes the time at which it was due, on
    the monotonic clock. A source that cannot be decoded at its own pace plays slower: its frames keep their
    intervals, and the `CapturedFrame.time_s` says when each really came.
    """

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._frames = frames
        self._thread = threading.Thread(target=self._run, name="jink-pace", daemon=True)
        self._stopping, self._changed = threading.Event(), threading.Condition()
        self._waiting: Optional[CapturedFrame] = None
        self._last = CapturedFrame(0, 0.0, None, None)
        self._waiting_slot = self._held_slot = -1
        self._ended = False
        self._failure: Optional[Exception] = None

    def take(self, timeout_s: float) -> Optional[CapturedFrame]:
        """Returns the newest frame, or after `timeout_s` a record without one.

        At the end it returns None, or raises the error in which the source ended.
        """
        if self._thread.ident is None:
            self._thread.start()
        with self._changed:
            self._changed.wait_for(lambda: self._waiting is not None or self._ended, timeout_s)
            newest, self._waiting, ended = self._waiting, None, self._ended
            self._held_slot = self._waiting_slot
        if newest is not None:
            self._last = self._checked(newest)
            return self._last
        if not ended:
            return self._last._replace(time_s=time.monotonic(), frame=None)
        if self._failure is not None:
            raise self._failure
        return None

    def close(self) -> None:
        self._stopping.set()
        if self._thread.ident is not None:
            self._thread.join()

    def _checked(self, captured: CapturedFrame) -> CapturedFrame:
        """Lets a subclass add a fault to each frame that is taken."""
        return captured

    def _run(self) -> None:
        try:
            self._play()
        except Exception as error:
            self._failure = error
        with self._changed:
            self._ended = True
            self._changed.notify()

    def _play(self) -> None:
        slots: List[List[np.ndarray]] = []
        start_s = late_s = 0.0
        for index, frame in enumerate(self._frames):
            eyes = eyes_of(frame)
            if index == 0:
                slots = list(map(list, np.array([eyes] * SLOTS)))  # in one block, which a GPU can pin once
                start_s = time.monotonic() - frame.time_s
            with self._changed:
                slot = min({*range(SLOTS)} - {self._waiting_slot, self._held_slot})
            for copy, eye in zip(slots[slot], eyes):
                np.copyto(copy, eye)
            due_s = start_s + frame.time_s
            if self._stopping.wait(max(due_s + late_s - time.monotonic(), 0)):
                return
            was_s, late_s = late_s, max(late_s, time.monotonic() - JITTER_S - due_s)
            if was_s <= _WARN_LATE_S < late_s:
                log.warning("the files cannot be decoded at their own pace here, and play slower")
            with self._changed:
                self._waiting = CapturedFrame(index, due_s + late_s, frame_of(due_s, slots[slot]), None)
                self._waiting_slot = slot
                self._changed.notify()


class FilePlayback(Playback):
    """Files that stand in for cameras in a live run, and get the same checks of their images."""

    connections = 0

    def __init__(self, addresses: Sequence[SourceAddress], settings: CameraSettings, threads: int) -> None:
        self._names = [address.shown for address in addresses]
        self._source = source = open_source([address.target for address in addresses], settings, threads)
        self.stereo, self.grey, self.size = source.stereo, source.grey, (source.width, source.height)
        self.granted: List[CameraMode] = []
        shape = source.height, source.width, 3
        self._monitors = [ImageMonitor(shape, noiseless=True) for _ in range(1 + source.stereo)]
        super().__init__(source)

    def close(self) -> None:
        super().close()
        self._source.close()

    def _checked(self, captured: CapturedFrame) -> CapturedFrame:
        assert captured.frame
        time_s, eyes = captured.frame.time_s, eyes_of(captured.frame)
        faults = [monitor.check(time_s, eye) for monitor, eye in zip(self._monitors, eyes)]
        usable = [eye if ok else None for eye, ok in zip(eyes, usable_eyes(faults))]
        return captured._replace(frame=frame_of(time_s, usable), fault=first_fault(faults, self._names))
