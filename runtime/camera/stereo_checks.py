"""Checks a stereo pair by its images: identical eyes, swapped eyes, and epipolar error after a knock.

A replay raises InputError for the first two. In a live run `StereoMonitor` reports a fault instead.
"""

import math
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Optional, Set, Tuple

import cv2
import numpy as np

from ..errors import InputError
from .frame import Frame, Rig
from .health import CHECKING, IDENTICAL, SWAPPED, Fault, identical, misaligned

_WIDTH_PX = 320


class Thumbnails:
    """Makes small, grey, rectified copies of the eyes."""

    def __init__(self, rig: Rig) -> None:
        self._source_px = rig.source_px
        width = min(_WIDTH_PX, rig.width)
        self.size = width, max(round(rig.height * width / rig.width), 16)

    def of(self, image: np.ndarray, eye: int) -> np.ndarray:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        if self._source_px is not None:
            grey = cv2.remap(grey, self._source_px[eye], None, cv2.INTER_LINEAR)
        return cv2.resize(grey, self.size, interpolation=cv2.INTER_AREA)


_CONFIRMING_FRAMES = 30  # a rendered view of distant things is the same in both eyes, but seldom changes
_MIN_CONTRAST = 10


class DuplicateCheck:
    """Detects footage that has one picture for both eyes. One frame whose eyes differ settles it."""

    def __init__(self) -> None:
        self._differed = False
        self._checksums: Set[int] = set()

    def check(self, frame: Frame) -> None:
        self._differed = self._differed or frame.right is None or not identical(frame.left, frame.right)
        if not self._differed and (sample := frame.left[::16, ::4]).std() > _MIN_CONTRAST:
            self._checksums.add(zlib.crc32(sample.tobytes()))
            if len(self._checksums) == _CONFIRMING_FRAMES:
                self.conclude()

    def conclude(self) -> None:
        """Raises InputError if the eyes have been identical so far."""
        if self._checksums and not self._differed:
            raise InputError("{}, so nothing can be seen coming; {}".format(*IDENTICAL))


_MAX_DISPARITY_PX = 48
_RETRY_S = 1.0


def count_disparities(left: np.ndarray, right: np.ndarray) -> Tuple[float, float]:
    """Returns the shares of pixels that block matching gives a positive and a negative disparity."""
    matcher = cv2.StereoBM.create(2 * _MAX_DISPARITY_PX, 11)
    matcher.setMinDisparity(-_MAX_DISPARITY_PX)
    matcher.setUniquenessRatio(40)  # a repeating pattern matches at both signs, and must not vote
    padded = [
        cv2.copyMakeBorder(eye, 0, 0, _MAX_DISPARITY_PX, _MAX_DISPARITY_PX, cv2.BORDER_CONSTANT)
        for eye in (left, right)
    ]
    disparity_px = matcher.compute(*padded)[:, _MAX_DISPARITY_PX + 8 : -_MAX_DISPARITY_PX - 8] / 16
    # Under a pixel is within what a fair calibration gets wrong about the far distance.
    return float(np.mean(disparity_px > 1)), float(
        np.mean((disparity_px < -1) & (disparity_px >= -_MAX_DISPARITY_PX))
    )


def _matching_cost(left: np.ndarray, right: np.ndarray, sign: int) -> np.ndarray:
    """Returns each block's lowest Birchfield-Tomasi matching cost over the disparities of one sign."""
    low, high = (spread(right, np.ones((1, 2), np.uint8)) for spread in (cv2.erode, cv2.dilate))
    best = np.full_like(left, 255)
    for shift in range(0, sign * left.shape[1] // 4, sign):
        apart = cv2.subtract(left, np.roll(high, shift, 1)) + cv2.subtract(np.roll(low, shift, 1), left)
        best = np.minimum(best, cv2.blur(apart, (11, 11)))
    return best[:, left.shape[1] // 4 : -left.shape[1] // 4].astype(int)


def _fits_only_in_order(left: np.ndarray, right: np.ndarray) -> bool:
    """Whether some of the view matches clearly worse at negative disparities than at positive ones.

    Slower than block matching, and surer: brick can fool that, but fits about as well at either sign.
    """
    return bool(np.mean(_matching_cost(left, right, -1) > 2 * _matching_cost(left, right, 1) + 1) > 0.01)


class SwapCheck:
    """Detects swapped cameras, whose disparities all have the wrong sign."""

    def __init__(self, rig: Rig) -> None:
        self._ideal, self._remapped = Thumbnails(rig).of, rig.source_px is not None
        self._next_s = -math.inf

    def swapped(self, left: np.ndarray, right: np.ndarray) -> Optional[bool]:
        """Whether the eyes are swapped. None while the view is blank or far away."""
        given = self._ideal(left, 0), self._ideal(right, 1)
        (ahead, behind), exchanged = count_disparities(*given), given[::-1]
        if self._remapped:
            # Swapped pictures went through each other's rectification, and may not match at all.
            exchanged = self._ideal(right, 0), self._ideal(left, 1)
            behind = max(behind, count_disparities(*exchanged)[0])
        if behind > 0.02 + 3 * ahead and _fits_only_in_order(*exchanged):
            return True
        return False if ahead > 0.02 + 3 * behind else None

    def check(self, frame: Frame) -> None:
        """Checks a replay's first frame, and then one a second until it can tell. Raises InputError."""
        if frame.time_s < self._next_s or frame.right is None:
            return
        swapped = self.swapped(frame.left, frame.right)
        if swapped:
            raise InputError("the {}, as {}".format(*SWAPPED))
        self._next_s = frame.time_s + _RETRY_S if swapped is None else math.inf


_CORNERS, _MIN_MATCHES = 150, 20
_WINDOW_PX = 15
_ROUND_TRIP_PX = 0.3
_MIN_CORNER_CONTRAST = 6  # grey levels; fainter corners may be noise
_MAX_CORRELATION = 0.85
_BEYOND_INFINITY_SHARE = 0.3


class AlignmentCheck:
    """Measures the epipolar error of a pair: after a knock, the same corners lie on different rows.

    It cannot see an eye turned outwards, which only makes everything seem nearer.
    """

    def __init__(self, rig: Rig, mask: Optional[np.ndarray]) -> None:
        self._thumbnails = Thumbnails(rig)
        size = self._thumbnails.size
        self._focal_px = rig.focal_px * size[0] / rig.width
        hidden = np.zeros(size[::-1], np.uint8)
        if mask is not None:
            hidden = cv2.resize(mask.max(axis=0), size, interpolation=cv2.INTER_AREA)
        hidden[[0, -1]] = hidden[:, [0, -1]] = 255
        self._seen = (cv2.dilate(hidden, np.ones((_WINDOW_PX, _WINDOW_PX), np.uint8)) == 0).astype(np.uint8)

    def error_deg(self, left: np.ndarray, right: np.ndarray) -> Optional[float]:
        """Returns the error, from corners tracked between the eyes with a forward-backward check.

        None where the view has too few corners. Infinite where it has plenty, and none matches.
        """
        left, right = self._thumbnails.of(left, 0), self._thumbnails.of(right, 1)
        gain = left.std() / max(right.std(), 1)
        right = np.clip((right - right.mean()) * gain + left.mean(), 0, 255).astype(np.uint8)
        corners = cv2.goodFeaturesToTrack(left, _CORNERS, 0.02, 8, mask=self._seen, blockSize=5)
        if corners is None or len(unique := _unique_corners(left, corners)) < _MIN_MATCHES:
            return None
        there = _track(left, right, unique)
        sure = np.linalg.norm(_track(right, left, there) - unique, axis=2).ravel() < _ROUND_TRIP_PX
        if sure.sum() < max(_MIN_MATCHES, len(unique) / 3):
            return math.inf if len(unique) > _CORNERS / 3 and sure.mean() < 0.1 else None
        across_px, down_px = (there - unique)[sure, 0].T
        # Nothing lies further right in the right eye, unless the eyes were turned towards each other.
        beyond_px = float(np.quantile(across_px, 1 - _BEYOND_INFINITY_SHARE))
        return math.degrees(max(float(np.median(np.abs(down_px))), beyond_px / 2) / self._focal_px)


def _unique_corners(image: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Keeps the corners that are clear and unique on their row: brick would match a period away too."""
    columns, rows = corners.reshape(-1, 2).astype(int).T - _WINDOW_PX // 2
    patches = np.lib.stride_tricks.sliding_window_view(image, (_WINDOW_PX, _WINDOW_PX))[rows, columns]
    # No more Python for each corner than this, as the loop waits for the interpreter meanwhile.
    correlation = np.concatenate(
        [
            cv2.matchTemplate(image[row : row + _WINDOW_PX], patch, cv2.TM_CCOEFF_NORMED)
            for row, patch in zip(rows, patches)
        ]
    )
    runs = np.count_nonzero(np.diff(correlation > _MAX_CORRELATION, prepend=False, append=False), axis=1) // 2
    return corners[(runs == 1) & (patches.std(axis=(1, 2)) > _MIN_CORNER_CONTRAST)]


def _track(one: np.ndarray, other: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Tracks points by pyramidal Lucas-Kanade. Those that are lost land far outside the image."""
    moved, found, _ = cv2.calcOpticalFlowPyrLK(one, other, points, points.copy(), winSize=(_WINDOW_PX,) * 2)
    moved[found.ravel() == 0] = -1000
    return moved


MAX_ERROR_DEG = 0.2  # beyond this the detector sees throws markedly later
PERIOD_S, SUSPICIOUS_PERIOD_S = 1.0, 0.2
CONFIRMING_CHECKS = 3
_HYSTERESIS = 0.8


class StereoCheck:
    """Runs the swap and alignment checks, with hysteresis: a confirmed fault stands until disproved."""

    def __init__(self, rig: Rig, mask: Optional[np.ndarray]) -> None:
        self._order, self._alignment = SwapCheck(rig), AlignmentCheck(rig, mask)
        self._in_order, self._swaps, self._misalignments, self._error_deg = False, 0, 0, 0.0

    @property
    def suspicious(self) -> bool:
        return any(0 < count < CONFIRMING_CHECKS for count in (self._swaps, self._misalignments))

    def check(self, left: np.ndarray, right: np.ndarray, reconnected: bool = False) -> Optional[Fault]:
        # USB cameras may come back under each other's names.
        if reconnected or self._misalignments or not self._in_order:
            swapped = self._order.swapped(left, right)
            self._in_order = swapped is False
            if swapped:
                self._swaps += 1
            elif self._in_order or self._swaps < CONFIRMING_CHECKS:
                self._swaps = 0
        if self._swaps:
            return SWAPPED
        error_deg, sure = self._alignment.error_deg(left, right), self._misalignments >= CONFIRMING_CHECKS
        if error_deg is not None and error_deg > MAX_ERROR_DEG * (_HYSTERESIS if sure else 1):
            self._misalignments, self._error_deg = self._misalignments + 1, error_deg
        elif error_deg is not None or not sure:
            self._misalignments = 0
        return misaligned(self._error_deg) if self._misalignments >= CONFIRMING_CHECKS else None


class StereoMonitor:
    """Runs a `StereoCheck` now and then, on a thread of its own, as one takes several frames' time."""

    def __init__(self, rig: Rig, mask: Optional[np.ndarray]) -> None:
        self.fault: Optional[Fault] = None
        self._check = StereoCheck(rig, mask)
        self._copies = np.empty((2, rig.height, rig.width, 3), np.uint8)
        self._pool = ThreadPoolExecutor(1, "jink-geometry")
        self._running: Optional[Future[Optional[Fault]]] = None
        self._started_s, self._connections = -math.inf, 0

    def offer(self, time_s: float, left: np.ndarray, right: np.ndarray, connections: int) -> None:
        """Starts a check if one is due, and never waits. After a reconnection the fault is CHECKING."""
        reconnected = connections != self._connections
        if self._running and self._running.done():
            self.fault, self._running = self._running.result(), None
        if reconnected:
            self.fault = self.fault or CHECKING
        period_s = SUSPICIOUS_PERIOD_S if self._check.suspicious else PERIOD_S
        if self._running is None and (reconnected or time_s >= self._started_s + period_s):
            self._started_s, self._connections = time_s, connections
            self._copies[0], self._copies[1] = left, right
            self._running = self._pool.submit(
                self._check.check, self._copies[0], self._copies[1], reconnected
            )

    def close(self) -> None:
        self._pool.shutdown()
