"""Puts the autopilot's data on our clock: its offset, and its attitude at a frame's capture time."""

import math
from collections import deque
from typing import Deque, NamedTuple, Optional

from ...perception.threat import Vector
from .. import geometry as g

MAX_GAP_S = 0.25  # the longest that an attitude is extrapolated or interpolated over
_GOOD_TRIP_S = 0.03
_SYNC_LASTS_S = 10.0
_UNSYNCED_DRIFT = 0.1  # without TIMESYNC, a lasting lag cannot be told from a slow clock


class TimeSync:
    """Estimates the offset of the autopilot's clock, from TIMESYNC and from message stamps.

    Nothing arrives before it was sent, and no question is answered before it was asked.
    Those two bounds hold however late a message is, so a backlog cannot pass for fresh data.
    """

    def __init__(self) -> None:
        self.boot_s = 0.0  # the autopilot's latest time
        self._offset_s = math.inf
        self._heard_s = self._synced_s = -math.inf

    def rebooted(self, boot_s: float) -> bool:
        return 0 < boot_s < self.boot_s - 2.0

    def local_s(self, boot_s: float, now_s: float) -> float:
        """Our time for a stamp that has just arrived."""
        if not boot_s:
            return now_s
        if now_s > self._synced_s + _SYNC_LASTS_S:
            self._offset_s += _UNSYNCED_DRIFT * min(now_s - self._heard_s, 1.0)
        self._heard_s, self.boot_s = now_s, max(self.boot_s, boot_s)
        self._offset_s = min(self._offset_s, now_s - boot_s)
        return boot_s + self._offset_s

    def synchronise(self, asked_s: float, boot_s: float, now_s: float) -> None:
        """A TIMESYNC that we sent at `asked_s` was answered at the autopilot's `boot_s`."""
        if abs(boot_s - self.boot_s) > _SYNC_LASTS_S:
            return  # another clock than that of the stamps
        self._synced_s = now_s
        self._offset_s = min(max(self._offset_s, asked_s - boot_s), now_s - boot_s)
        if now_s - asked_s < _GOOD_TRIP_S:
            self._offset_s += 0.5 * ((asked_s + now_s) / 2 - boot_s - self._offset_s)


class _Sample(NamedTuple):
    time_s: float
    attitude: g.Quaternion
    rates_radps: Vector


class AttitudeHistory:
    """The recent attitudes, interpolated (nlerp) or extrapolated by the body rates."""

    def __init__(self) -> None:
        self._samples: Deque[_Sample] = deque(maxlen=256)
        self.latest_s = -math.inf
        self.latest = g.LEVEL
        # A frame asks for its attitude twice: for the detector, and then for the dodge.
        self._asked_s: Optional[float] = None
        self._answer: Optional[g.Rotation] = None

    def add(self, time_s: float, attitude: g.Quaternion, rates_radps: Vector) -> None:
        if not (abs(math.hypot(*attitude) - 1) < 0.1 and g.length(rates_radps) < 100):
            return
        while self._samples and self._samples[-1].time_s >= time_s:  # the clock's offset was corrected
            self._samples.pop()
        self._samples.append(_Sample(time_s, attitude, rates_radps))
        self.latest_s, self.latest = time_s, g.to_rotation(attitude)
        self._asked_s = None

    def at(self, time_s: float) -> Optional[g.Rotation]:
        if time_s != self._asked_s:
            self._asked_s, self._answer = time_s, self._interpolate(time_s)
        return self._answer

    def _interpolate(self, time_s: float) -> Optional[g.Rotation]:
        later = None
        for sample in reversed(self._samples):
            if sample.time_s <= time_s:
                break
            later = sample
        else:
            return None
        if time_s - sample.time_s > MAX_GAP_S:
            return None
        if later is None or later.time_s - sample.time_s > MAX_GAP_S:
            span_s, (roll, pitch, yaw) = time_s - sample.time_s, sample.rates_radps
            turn = g.from_rotation_vector((roll * span_s, pitch * span_s, yaw * span_s))
            return g.to_rotation(g.multiply(sample.attitude, turn))
        (w, x, y, z), (W, X, Y, Z) = sample.attitude, later.attitude
        share = (time_s - sample.time_s) / (later.time_s - sample.time_s)
        rest = math.copysign(1 - share, w * W + x * X + y * Y + z * Z)  # q and -q are one attitude
        return g.to_rotation(
            (w * rest + W * share, x * rest + X * share, y * rest + Y * share, z * rest + Z * share)
        )
