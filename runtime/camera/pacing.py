"""Plays files as a live camera would deliver them."""

import threading
import time
from typing import Generator, Iterable, List, Optional, Tuple

import numpy as np

from .frame import Frame

# One frame is with the consumer, one waits for it, and one is being filled.
SLOTS = 3


def paced(source: Iterable[Frame]) -> Generator[Tuple[int, Frame], None, None]:
    """Each frame with its index, no sooner than it is due. A late consumer gets only the newest.

    Play starts when the first frame is asked for, and `time_s` is when a frame was due on the
    monotonic clock. The last frame is always delivered.
    """
    player = _Player(source)
    player.start()
    try:
        while (newest := player.take()) is not None:
            yield newest
    finally:
        player.stopping.set()
        player.join()


class _Player(threading.Thread):
    def __init__(self, source: Iterable[Frame]) -> None:
        super().__init__(name="jink-pace", daemon=True)
        self.stopping = threading.Event()
        self._source = source
        self._changed = threading.Condition()
        self._waiting: Optional[Tuple[int, Frame]] = None
        self._waiting_slot = self._held_slot = -1
        self._ended = False
        self._failure: Optional[Exception] = None

    def take(self) -> Optional[Tuple[int, Frame]]:
        """Wait for a new frame. None at the end; the source's error, if it ended in one."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting is not None or self._ended)
            newest, self._waiting = self._waiting, None
            self._held_slot = self._waiting_slot
        if newest is None and self._failure is not None:
            raise self._failure
        return newest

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
        start_s = 0.0
        for index, frame in enumerate(self._source):
            eyes = [frame.left] if frame.right is None else [frame.left, frame.right]
            if index == 0:
                slots = [[eye.copy() for eye in eyes] for _ in range(SLOTS)]
                start_s = time.monotonic() - frame.time_s
            with self._changed:
                slot = min({*range(SLOTS)} - {self._waiting_slot, self._held_slot})
            copies = slots[slot]
            for copy, eye in zip(copies, eyes):
                np.copyto(copy, eye)
            due_s = start_s + frame.time_s
            if self.stopping.wait(max(due_s - time.monotonic(), 0)):
                return
            with self._changed:
                self._waiting = index, Frame(due_s, copies[0], None if frame.right is None else copies[1])
                self._waiting_slot = slot
                self._changed.notify()
