"""Plays files as a live camera would deliver them."""

import logging
import threading
import time
from typing import Iterable, List, Optional, Sequence, Tuple

import numpy as np

from ..frame import Frame
from ..health import PictureWatch, first_fault, frame_of, worth_showing
from ..live.device import CameraMode
from ..live.pairing import CapturedFrame
from ..settings import Address, CameraSettings
from .source import open_source

# One frame is with the consumer, one waits for it, and one is being filled.
SLOTS = 3
JITTER_S = 0.05  # lateness that is made up for by the next frames
_WORTH_TELLING_S = 1.0

log = logging.getLogger(__name__)


class Player(threading.Thread):
    """Gives each frame no sooner than it is due. A late consumer gets only the newest, and always the last.

    Play starts when the first frame is asked for, and `time_s` is when a frame was due on the monotonic
    clock. A source that cannot be decoded at its own pace plays slower, and keeps its own intervals.
    """

    def __init__(self, source: Iterable[Frame]) -> None:
        super().__init__(name="jink-pace", daemon=True)
        self.over = False
        self._stopping = threading.Event()
        self._source = source
        self._changed = threading.Condition()
        self._waiting: Optional[Tuple[int, Frame, float]] = None
        self._waiting_slot = self._held_slot = -1
        self._ended = False
        self._failure: Optional[Exception] = None

    def take(self, timeout_s: float) -> Optional[Tuple[int, Frame, float]]:
        """A new frame, after its index and before how much later than its `time_s` it came; or None.

        Raises the source's error, if it ended in one.
        """
        if self.ident is None:
            self.start()
        with self._changed:
            self._changed.wait_for(lambda: self._waiting is not None or self._ended, timeout_s)
            newest, self._waiting = self._waiting, None
            self._held_slot = self._waiting_slot
            self.over = newest is None and self._ended
        if self.over and self._failure is not None:
            raise self._failure
        return newest

    def close(self) -> None:
        self._stopping.set()
        if self.ident is not None:
            self.join()

    def run(self) -> None:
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
        for index, frame in enumerate(self._source):
            eyes = [frame.left] if frame.right is None else [frame.left, frame.right]
            if index == 0:
                slots = list(map(list, np.array([eyes] * SLOTS)))  # in one block, which a GPU can pin once
                start_s = time.monotonic() - frame.time_s
            with self._changed:
                slot = min({*range(SLOTS)} - {self._waiting_slot, self._held_slot})
            copies = slots[slot]
            for copy, eye in zip(copies, eyes):
                np.copyto(copy, eye)
            due_s = start_s + frame.time_s
            if self._stopping.wait(max(due_s + late_s - time.monotonic(), 0)):
                return
            was_s, late_s = late_s, max(late_s, time.monotonic() - JITTER_S - due_s)
            if was_s <= _WORTH_TELLING_S < late_s:
                log.warning("the files cannot be decoded at their own pace here, and play slower")
            with self._changed:
                self._waiting = (
                    index,
                    Frame(due_s, copies[0], None if frame.right is None else copies[1]),
                    late_s,
                )
                self._waiting_slot = slot
                self._changed.notify()


class Playback:
    connections = 0

    def __init__(self, addresses: Sequence[Address], settings: CameraSettings, threads: int) -> None:
        self._sources = [address.shown for address in addresses]
        self._source = source = open_source([address.target for address in addresses], settings, threads)
        self.stereo, self.grey, self.size = source.stereo, source.grey, (source.width, source.height)
        self.granted: List[CameraMode] = []
        shape = source.height, source.width, 3
        self._watches = [PictureWatch(shape, noiseless=True) for _ in range(1 + source.stereo)]
        self._player = Player(source)
        self._last = CapturedFrame(0, 0.0, None, None)

    def take(self, timeout_s: float) -> Optional[CapturedFrame]:
        """None at the end."""
        played = self._player.take(timeout_s)
        if played is None:
            return None if self._player.over else self._last._replace(time_s=time.monotonic(), frame=None)
        number, frame, late_s = played
        eyes = [eye for eye in (frame.left, frame.right) if eye is not None]
        faults = [watch.look(frame.time_s, eye) for watch, eye in zip(self._watches, eyes)]
        shown = frame_of(frame.time_s, [eye if ok else None for eye, ok in zip(eyes, worth_showing(faults))])
        self._last = CapturedFrame(number, frame.time_s + late_s, shown, first_fault(faults, self._sources))
        return self._last

    def close(self) -> None:
        self._player.close()
        self._source.close()
