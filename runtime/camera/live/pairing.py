"""Pairs two live cameras' frames by time, and brings free-running cameras into step. It reads no clock."""

import logging
import math
from collections import deque
from typing import Callable, Deque, List, Optional, Sequence

from ..frame import frame_of
from ..health import (
    OUT_OF_STEP,
    RESTARTING,
    SEEKING_STEP,
    SILENT,
    CapturedFrame,
    Fault,
    first_fault,
    out_of_step,
    usable_eyes,
)
from .capture import FrameQueue, RawFrame

SILENT_S = 0.18
_STAMP_JITTER_S = 0.003  # one pair may seem this much worse than the cameras are
_SKEWS_KEPT = 9
_HYSTERESIS = 0.8  # a share of the limit, so that a skew right at it does not toggle stereo


class LivePairing:
    """Chooses the newest usable frame, or pair of frames, from the cameras' queues."""

    def __init__(
        self, cameras: Sequence[FrameQueue], sources: Sequence[str], eyes: int, max_skew_s: float
    ) -> None:
        self._cameras, self._sources, self._max_skew_s = cameras, sources, max_skew_s
        self._eyes_each = eyes // len(cameras)
        self._number, self._time_s = -1, -math.inf
        self._skews_s: Deque[float] = deque(maxlen=_SKEWS_KEPT)
        self._measured: Optional[RawFrame] = None
        self._in_step, self._skewed_frames = True, 0  # frames running that were out of step

    @property
    def surely_out_of_step(self) -> bool:
        """Whether the skew has lasted for longer than a few dropped frames would explain."""
        return self._skewed_frames >= 2 * _SKEWS_KEPT

    def take(self, now_s: float) -> CapturedFrame:
        """Returns the newest frame if there is a new one, and any fault.

        No frame is given twice, and times only increase. The frame's buffers stay held until the next.
        """
        faults = [fault for camera in self._cameras for fault in self._faults(camera, now_s)]
        fault, shown = first_fault(faults, self._sources), usable_eyes(faults)
        newest = [camera.recent[-1] if camera.recent else None for camera in self._cameras]
        skew_s = None
        if len(newest) == 2 and all(shown):
            skew_s = self._skew_s()
            if skew_s is not None and not self._in_step:
                fault, shown = fault or out_of_step(skew_s, self._max_skew_s), [True, False]
            else:
                newest = self._newest_pair()
        else:
            self._skews_s.clear()
            self._skewed_frames = 0
        by_eye = [newest[eye // self._eyes_each] if wanted else None for eye, wanted in enumerate(shown)]
        first = next((raw for raw in by_eye if raw), None)
        if first is None or first.time_s <= self._time_s:
            return CapturedFrame(max(self._number, 0), now_s, None, fault, skew_s)
        for camera, raw in zip(self._cameras, newest):
            camera.held = raw
        self._number, self._time_s = max(self._number + 1, first.number), first.time_s
        eyes = [raw.eyes[eye % self._eyes_each] if raw else None for eye, raw in enumerate(by_eye)]
        return CapturedFrame(self._number, first.time_s, frame_of(first.time_s, eyes), fault, skew_s)

    def _faults(self, camera: FrameQueue, now_s: float) -> Sequence[Optional[Fault]]:
        if not camera.recent:
            return [camera.fault] * self._eyes_each
        newest = camera.recent[-1]
        return [SILENT] * self._eyes_each if now_s - newest.arrived_s > SILENT_S else newest.faults

    def _skew_s(self) -> Optional[float]:
        """Returns the median of the last few skews, as cameras drift slowly and timestamps jitter."""
        lefts, rights = (camera.recent for camera in self._cameras)
        # Not the newest left frame, whose partner may still be on its way.
        if _is_streaming(lefts) and _is_streaming(rights) and lefts[-2] is not self._measured:
            left = self._measured = lefts[-2]
            self._skews_s.append(min((right.time_s - left.time_s for right in rights), key=abs))
            self._skewed_frames = 0 if self._in_step else self._skewed_frames + 1
        if not self._skews_s:
            return None
        skew_s = sorted(self._skews_s, key=abs)[len(self._skews_s) // 2]
        self._in_step = abs(skew_s) <= self._max_skew_s * (1 if self._in_step else _HYSTERESIS)
        return skew_s

    def _newest_pair(self) -> List[Optional[RawFrame]]:
        lefts, rights = (camera.recent for camera in self._cameras)
        if self._skews_s and len(lefts) > 1:
            period_s = (lefts[-1].time_s - lefts[0].time_s) / (len(lefts) - 1)
            gate_s = min(self._max_skew_s + _STAMP_JITTER_S, 0.55 * period_s)
            for left in reversed(lefts):
                right = min(rights, key=lambda raw: abs(raw.time_s - left.time_s))
                if abs(right.time_s - left.time_s) <= gate_s and left.faults == right.faults:
                    return [left, right]
        return [None, None]


def _is_streaming(frames: Sequence[RawFrame]) -> bool:
    return len(frames) > 1 and frames[-1].time_s - frames[-2].time_s < SILENT_S


log = logging.getLogger(__name__)

QUICK_TRIES = 20  # at 60 Hz, all of them miss in one case of 70
SLOW_PAUSE_S = 30.0  # after those, as the skew may be one that no restart changes
_HELD_S = 3.0  # in step for less was a lucky measurement, and no success


class PhaseAligner:
    """Brings two cameras that no signal triggers into step, by restarting the right one.

    Their crystals agree so nearly that a skew lasts for minutes. But a sensor that is started again begins at
    a new phase, and the right one is of no use while it is out of step. `restart_right` returns False while a
    restart is under way.
    """

    def __init__(self, restart_right: Callable[[], bool]) -> None:
        self._restart_right = restart_right
        self._tries, self._tried_s, self._faulty_s = 0, -math.inf, -math.inf
        self._out_of_step: Optional[Fault] = None

    def steer(self, now_s: float, fault: Optional[Fault], sure: bool) -> Optional[Fault]:
        """Restarts the right camera if that is due, and returns the fault to report.

        The fault stays the same over all the tries. `sure` says that the skew is confirmed.
        """
        if fault is None:
            if now_s > self._faulty_s + _HELD_S:
                self._tries = 0
            return None
        self._faulty_s = now_s
        if fault.text == OUT_OF_STEP:
            self._out_of_step = fault
            due = self._tries <= QUICK_TRIES or now_s > self._tried_s + SLOW_PAUSE_S
            if sure and due and self._restart_right():
                if not self._tries:
                    log.info("the cameras are out of step; restarting the right one until they agree")
                self._tries, self._tried_s = self._tries + 1, now_s
        elif fault.text != RESTARTING.of("right", "").text:
            return fault
        return SEEKING_STEP if self._tries <= QUICK_TRIES else self._out_of_step
