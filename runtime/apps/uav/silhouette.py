"""Measures a drone whose place is roughly known, by the colours that its surround lacks.

Edges find a drone, but among clutter they are not all its own, and a size that jumps hides its growth.
The patch is small and of one size, so this runs on the CPU, as the tracker does.
"""

import math
from typing import List, Optional, Sequence

import cv2
import numpy as np

from ....kernels.simt import helper, kernel
from ...camera.frame import Rig
from .tracks import Drone

_ACROSS, _DOWN = 32, 20
_RIM = 2 * (_ACROSS + _DOWN) - 4
_MARGINS = (1.9, 1.6, 1.6)  # the patch over the box, in each round
_MIN_CONTRAST = 18.0  # grey levels, summed over the channels
_MIN_FILL = 0.2  # of the ellipse with its moments; less is a scatter of specks


@helper
def _apart(patch: np.ndarray, y: int, x: int, blue: float, green: float, red: float) -> float:
    return abs(patch[y, x, 0] - blue) + abs(patch[y, x, 1] - green) + abs(patch[y, x, 2] - red)


@helper
def _compare_with_rim(patch: np.ndarray, rim: np.ndarray, novelty: np.ndarray) -> None:
    """How far each pixel's colour is from the nearest one on the rim."""
    count = 0
    for y in range(_DOWN):
        for x in range(0, _ACROSS, _ACROSS - 1 if 0 < y < _DOWN - 1 else 1):
            for channel in range(3):
                rim[channel, count] = patch[y, x, channel]
            count += 1
    blues, greens, reds = rim[0], rim[1], rim[2]
    for y in range(_DOWN):
        for x in range(_ACROSS):
            blue, green, red = np.int16(patch[y, x, 0]), np.int16(patch[y, x, 1]), np.int16(patch[y, x, 2])
            least = np.int16(765)
            for i in range(_RIM):
                off = abs(np.int16(blues[i] - blue)) + abs(np.int16(greens[i] - green))
                least = min(least, np.int16(off + abs(np.int16(reds[i] - red))))
            novelty[y, x] = least


@kernel
def moments(patch: np.ndarray, rim: np.ndarray, novelty: np.ndarray) -> tuple:
    """The silhouette's centre, from the patch's, and its two deviations. They are zero if there is none."""
    _compare_with_rim(patch, rim, novelty)
    mass = blue = green = red = contrast = 1e-9
    for y in range(_DOWN):
        for x in range(_ACROSS):
            central = 1 - ((2 * x + 1) / _ACROSS - 1) ** 2 - ((2 * y + 1) / _DOWN - 1) ** 2
            weight = (novelty[y, x] * max(central, 0.0)) ** 4
            mass, contrast = mass + weight, contrast + weight * novelty[y, x]
            blue, green = blue + weight * patch[y, x, 0], green + weight * patch[y, x, 1]
            red += weight * patch[y, x, 2]
    blue, green, red, contrast = blue / mass, green / mass, red / mass, contrast / mass
    mass = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 1e-9
    for y in range(_DOWN):
        for x in range(_ACROSS):
            # A pixel that the drone half covers lies half way between its colour and the background's.
            covered = novelty[y, x] / (novelty[y, x] + _apart(patch, y, x, blue, green, red) + 1e-3)
            covered = max(covered, 0.7 * novelty[y, x] / contrast)  # a drone may have a second colour
            weight = min(max((covered - 0.25) / 0.45, 0.0), 1.0)
            dx, dy = x - (_ACROSS - 1) / 2, y - (_DOWN - 1) / 2
            mass, sum_x, sum_y = mass + weight, sum_x + weight * dx, sum_y + weight * dy
            sum_xx, sum_yy = sum_xx + weight * dx * dx, sum_yy + weight * dy * dy
            sum_xy += weight * dx * dy
    dx, dy = sum_x / mass, sum_y / mass
    sigma_x, sigma_y = math.sqrt(abs(sum_xx / mass - dx * dx)), math.sqrt(abs(sum_yy / mass - dy * dy))
    ellipse = 4 * math.pi * math.sqrt(abs((sigma_x * sigma_y) ** 2 - (sum_xy / mass - dx * dy) ** 2))
    if contrast < _MIN_CONTRAST or mass < _MIN_FILL * ellipse:
        return 0.0, 0.0, 0.0, 0.0
    return dx, dy, sigma_x, sigma_y


class SilhouetteMeter:
    """Images are as captured, and boxes are in the rectified picture."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._warp = rig, np.zeros((2, 3))
        self._patch = np.zeros((_DOWN, _ACROSS, 3), np.uint8)
        self._places = np.zeros((_DOWN, _ACROSS, 2), np.float32)
        self._scratch = np.zeros((3, _RIM), np.int16), np.zeros((_DOWN, _ACROSS))
        moments(self._patch, *self._scratch)

    def measure(self, image: np.ndarray, guess: Drone) -> Optional[Drone]:
        """The box of what stands out near the guess, if anything does."""
        centre, width, height = guess.centre, guess.width, guess.height
        for margin in _MARGINS:
            step_x = (margin * max(width, 0.7 * height) + 7) / _ACROSS
            step_y = (margin * max(height, 0.3 * width) + 7) / _DOWN
            self._cut(image, centre, step_x, step_y)
            dx, dy, sigma_x, sigma_y = moments(self._patch, *self._scratch)
            if not sigma_x * sigma_y:
                return None
            centre += complex(dx * step_x, dy * step_y)
            width, height = 4 * sigma_x * step_x, 4 * sigma_y * step_y
        if not (0 <= centre.real < self._rig.width and 0 <= centre.imag < self._rig.height):
            return None
        return guess._replace(width=width, height=height).at(centre)

    def _cut(self, image: np.ndarray, centre: complex, step_x: float, step_y: float) -> None:
        warp, source_px = self._warp, self._rig.source_px
        warp[0, 0], warp[0, 2] = step_x, centre.real - 0.5 - step_x * (_ACROSS - 1) / 2
        warp[1, 1], warp[1, 2] = step_y, centre.imag - 0.5 - step_y * (_DOWN - 1) / 2
        how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        if source_px is None:
            cv2.warpAffine(image, warp, (_ACROSS, _DOWN), self._patch, *how)
        else:
            cv2.warpAffine(source_px[0], warp, (_ACROSS, _DOWN), self._places, *how)
            cv2.remap(image, self._places, None, cv2.INTER_LINEAR, self._patch, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


MAX_TRACKS = 8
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


class SilhouetteTracker:
    def __init__(self, rig: Rig) -> None:
        self._measure = SilhouetteMeter(rig).measure
        self._locks: List[_Lock] = []

    def update(self, time_s: float, image: np.ndarray, spotted: Sequence[Drone]) -> List[Drone]:
        """`spotted` is best first."""
        spotted = spotted[:MAX_TRACKS]
        locks: List[_Lock] = []
        for lock in self._locks:
            if lock.lasts_to(time_s):
                found = self._find_again(time_s, image, lock, spotted)
                if found and any(each.overlaps(lock.box) for each in spotted):
                    lock.spotted_s, lock.spotted_px = time_s, lock.box.size_px
                if time_s - lock.time_s < _LOST_S and not _is_held(lock.box, locks, time_s):
                    locks.append(lock)
        for drone in spotted:
            if len(locks) < MAX_TRACKS and not _is_held(drone, locks, time_s):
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
