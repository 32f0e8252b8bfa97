"""Holds on to spotted drones by their silhouettes, and reports those whose size is steady."""

import math
from typing import List, Optional, Sequence

import numpy as np

from ...camera.rig import Rig
from .silhouette import Silhouettes
from .tracks import Drone

MAX_LOCKS = 8
_UNSPOTTED_S, _GROWING_S = 0.35, 2.0  # how long a lock outlasts the spotter's last sight of it
_SLOW_GROWTH_HZ = 0.2  # of a drone that is five seconds away
_LOST_S = 0.15
_MAX_JUMP = 0.35  # in the logarithm of the size; a larger one is another object
_PART = 1.5  # a whole is at least this much larger than its part
_SPECK_PX = 14.0
_STEADY_WOBBLE = 0.1
_BRISK_GROWTH_HZ = 2.0  # of a drone that is half a second away: no wobble


class _Lock:
    def __init__(self, time_s: float, box: Drone) -> None:
        self.box, self.time_s = box, time_s
        self.spotted_s, self.spotted_px = time_s, box.size_px
        self.velocity = 0j  # pixels a second
        self.wobble = 2.5 * _STEADY_WOBBLE  # by what share its size has lately jumped between frames

    def lasts_to(self, time_s: float) -> bool:
        """The spotter often loses a drone that comes close, so one that grows is held for longer."""
        grows = math.log(self.box.size_px / self.spotted_px) > _SLOW_GROWTH_HZ * (
            self.time_s - self.spotted_s
        )
        if not self.time_s < time_s < self.spotted_s + _GROWING_S:
            return False
        return grows or self.time_s - self.spotted_s < _UNSPOTTED_S

    def expected(self, time_s: float) -> Drone:
        return self.box.at(self.box.centre + self.velocity * (time_s - self.time_s))

    def take(self, time_s: float, box: Optional[Drone]) -> bool:
        """Whether the box can be this drone's."""
        if box is None:
            return False
        after_s = time_s - self.time_s
        jump = abs(math.log(box.size_px / self.box.size_px)) - _BRISK_GROWTH_HZ * min(after_s, 0.1)
        if jump > _MAX_JUMP:
            return False
        self.wobble = max(0.7 * self.wobble + 0.3 * max(jump, 0), 0.6 * jump)
        self.velocity += ((box.centre - self.box.centre) - self.velocity * after_s) / (after_s + 0.03)
        self.box, self.time_s = box, time_s
        return True


class Locks:
    def __init__(self, rig: Rig) -> None:
        self._measure = Silhouettes(rig).measure
        self._locks: List[_Lock] = []

    def follow(self, time_s: float, image: np.ndarray, spotted: Sequence[Drone]) -> List[Drone]:
        """`spotted` is best first."""
        spotted = spotted[:MAX_LOCKS]
        locks: List[_Lock] = []
        for lock in self._locks:
            if lock.lasts_to(time_s):
                found = self._find_again(time_s, image, lock, spotted)
                if found and any(each.overlaps(lock.box) for each in spotted):
                    lock.spotted_s, lock.spotted_px = time_s, lock.box.size_px
                if time_s - lock.time_s < _LOST_S and not _is_held(lock.box, locks, time_s):
                    locks.append(lock)
        for drone in spotted:
            if len(locks) < MAX_LOCKS and not _is_held(drone, locks, time_s):
                box = self._measure(image, drone)
                if box and not _is_held(box, locks, time_s):
                    locks.append(_Lock(time_s, box))
        self._locks = locks
        steady = [lock.box for lock in locks if lock.time_s == time_s and lock.wobble < _STEADY_WOBBLE]
        return [
            _no_speck(box)
            for box in steady
            if not any(other.size_px > box.size_px and other.overlaps(box) for other in steady)
        ]

    def _find_again(self, time_s: float, image: np.ndarray, lock: _Lock, spotted: Sequence[Drone]) -> bool:
        """Where it was heading, or else at the nearest drone that was spotted."""
        expected = lock.expected(time_s)
        if lock.take(time_s, self._measure(image, expected)):
            return True
        nearest = min(spotted, key=lambda each: abs(each.centre - expected.centre), default=None)
        reach_px = (expected.size_px + 12) * (0.6 + 5 * (time_s - lock.time_s))
        if nearest is None or abs(nearest.centre - expected.centre) > reach_px:
            return False
        return lock.take(time_s, self._measure(image, lock.box.at(nearest.centre)))


def _no_speck(box: Drone) -> Drone:
    """A speck's size is mostly blur, which comes and goes, so all specks are given one size."""
    zoom = max(_SPECK_PX / box.size_px, 1.0)
    return box._replace(width=zoom * box.width, height=zoom * box.height).at(box.centre)


def _is_held(box: Drone, locks: Sequence[_Lock], time_s: float) -> bool:
    """A lock on a much smaller thing does not count: that may be one arm of this."""
    return any(
        lock.time_s == time_s and box.size_px < _PART * lock.box.size_px and box.overlaps(lock.box)
        for lock in locks
    )
