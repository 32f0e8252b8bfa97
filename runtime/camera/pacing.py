"""Plays files as a live camera would deliver them."""

import logging
import threading
import time
from typing import Iterable, List, Optional, Tuple

import numpy as np

from .frame import Frame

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
