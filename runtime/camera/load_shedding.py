"""Load shedding: pauses optional work, the least needed first, while the loop drops camera frames."""

import math
from typing import Callable, Iterable, Iterator, List, NamedTuple, Sequence

from .frame import FrameEvent

ENOUGH_HZ = 57.0  # skipping some of a faster camera's frames costs nothing
_WINDOW_S = 1.0
_MAX_SKIPPED = 0.05
_SLOW_WINDOWS = 2  # in a row, so that one stall pauses nothing
_FIRST_WAIT_S = 10.0  # of keeping up, before work is tried again. It doubles with each try.


class OptionalTask(NamedTuple):
    """Work that the reflex can do without."""

    name: str
    pause: Callable[[], None]
    resume: Callable[[], None]


class LoadShedder:
    """Pauses and resumes tasks by the share of frames that were skipped. It reads no clock."""

    def __init__(self, tasks: Sequence[OptionalTask], tell: Callable[[str], None]) -> None:
        self._working, self._tell = list(tasks), tell
        self._paused: List[OptionalTask] = []
        self._slow_windows, self._keeping_up_s, self._wait_s = 0, 0.0, _FIRST_WAIT_S
        self._told_slow = False

    def monitor(self, events: Iterable[FrameEvent]) -> Iterator[FrameEvent]:
        """Passes the events on, and counts those skipped in each window."""
        began_s, first, taken = math.nan, 0, 0
        for event in events:
            taken += 1
            span_s = event.time_s - began_s
            if event.frame is None:  # frames that a camera never gave were not skipped
                began_s = math.nan
            elif not 0 <= span_s < _WINDOW_S:
                if span_s >= _WINDOW_S:
                    self._assess_window(span_s, taken, event.number - first)
                began_s, first, taken = event.time_s, event.number, 0
            yield event

    def _assess_window(self, span_s: float, taken: int, offered: int) -> None:
        if taken < (1 - _MAX_SKIPPED) * offered and taken < ENOUGH_HZ * span_s:
            self._slow_windows, self._keeping_up_s = self._slow_windows + 1, 0.0
            if self._slow_windows >= _SLOW_WINDOWS:
                self._shed(f"{taken / span_s:.0f} of {offered / span_s:.0f} frames/s")
            return
        self._slow_windows, self._keeping_up_s = 0, self._keeping_up_s + span_s
        if self._keeping_up_s >= self._wait_s:
            self._told_slow = False
            if self._paused:
                self._resume()

    def _shed(self, rate: str) -> None:
        if self._working:
            task = self._working.pop(0)
            task.pause()
            self._paused.append(task)
            self._tell(f"too slow, {rate}; {task.name} paused")
        elif not self._told_slow:
            self._told_slow = True
            self._tell(f"too slow, {rate}; use smaller frames or a higher power mode")

    def _resume(self) -> None:
        task = self._paused.pop()
        task.resume()
        self._working.insert(0, task)
        self._keeping_up_s, self._wait_s = 0.0, 2 * self._wait_s
        self._tell(f"keeping up; {task.name} resumed")
