"""Small, grey, rectified copies of the eyes, for the checks on a pair's geometry."""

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
    def __init__(self, rig: Rig) -> None:
        self._source_px = rig.source_px
        width = min(_WIDTH_PX, rig.width)
        self.size = width, max(round(rig.height * width / rig.width), 16)

    def of(self, image: np.ndarray, eye: int) -> np.ndarray:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        if self._source_px is not None:
            grey = cv2.remap(grey, self._source_px[eye], None, cv2.INTER_LINEAR)
        return cv2.resize(grey, self.size, interpolation=cv2.INTER_AREA)


_PICTURES_TO_BE_SURE = 30  # a rendered view of distant things is the same in both eyes, but seldom changes
_MIN_CONTRAST = 10


class DuplicateCheck:
    """One frame whose eyes differ settles it."""

    def __init__(self) -> None:
        self._differed = False
        self._checksums: Set[int] = set()

    def check(self, frame: Frame) -> None:
        self._differed = self._differed or frame.right is None or not identical(frame.left, frame.right)
        if not self._differed and (sample := frame.left[::16, ::4]).std() > _MIN_CONTRAST:
            self._checksums.add(zlib.crc32(sample.tobytes()))
            if len(self._checksums) == _PICTURES_TO_BE_SURE:
                self.conclude()

    def conclude(self) -> None:
        if self._checksums and not self._differed:
            raise InputError("{}, so nothing can be seen coming; {}".format(*IDENTICAL))


_REACH_PX = 48
_RETRY_S = 1.0


def count_disparities(left: np.ndarray, right: np.ndarray) -> Tuple[float, float]:
    """The shares of two small grey images that match at a positive and at a negative disparity."""
    matcher = cv2.StereoBM.create(2 * _REACH_PX, 11)
    matcher.setMinDisparity(-_REACH_PX)
    matcher.setUniquenessRatio(40)  # a repeating pattern matches at both signs, and must not vote
    padded = [
        cv2.copyMakeBorder(eye, 0, 0, _REACH_PX, _REACH_PX, cv2.BORDER_CONSTANT) for eye in (left, right)
    ]
    disparity_px = matcher.compute(*padded)[:, _REACH_PX + 8 : -_REACH_PX - 8] / 16
    # Under a pixel is within what a fair calibration gets wrong about the far distance.
    return float(np.mean(disparity_px > 1)), float(
        np.mean((disparity_px < -1) & (disparity_px >= -_REACH_PX))
    )


def _misfit(left: np.ndarray, right: np.ndarray, sign: int) -> np.ndarray:
    """How far each block lies from its best match on one side, allowing for any fraction of a pixel."""
    low, high = (spread(right, np.ones((1, 2), np.uint8)) for spread in (cv2.erode, cv2.dilate))
    best = np.full_like(left, 255)
    for shift in range(0, sign * left.shape[1] // 4, sign):
        apart = cv2.subtract(left, np.roll(high, shift, 1)) + cv2.subtract(np.roll(low, shift, 1), left)
        best = np.minimum(best, cv2.blur(apart, (11, 11)))
    return best[:, left.shape[1] // 4 : -left.shape[1] // 4].astype(int)


def _fits_only_in_order(left: np.ndarray, right: np.ndarray) -> bool:
    """Slow, and sure: brick can fool the matcher, but fits about as well at either sign."""
    return bool(np.mean(_misfit(left, right, -1) > 2 * _misfit(left, right, 1) + 1) > 0.01)


class SwapCheck:
    def __init__(self, rig: Rig) -> None:
        self._ideal, self._remapped = Thumbnails(rig).of, rig.source_px is not None
        self._next_s = -math.inf

    def swapped(self, left: np.ndarray, right: np.ndarray) -> Optional[bool]:
        """None while all is blank or far away."""
        given = self._ideal(left, 0), self._ideal(right, 1)
        (ahead, behind), exchanged = count_disparities(*given), given[::-1]
        if (
            self._remapped
        ):  # swapped pictures went through each other's rectification, and may not match at all
            exchanged = self._ideal(right, 0), self._ideal(left, 1)
            behind = max(behind, count_disparities(*exchanged)[0])
        if behind > 0.02 + 3 * ahead and _fits_only_in_order(*exchanged):
            return True
        return False if ahead > 0.02 + 3 * behind else None

    def check(self, frame: Frame) -> None:
        """Looks at a replay's first frame, and then at one a second until it can tell."""
        if frame.time_s < self._next_s or frame.right is None:
            return
        swapped = self.swapped(frame.left, frame.right)
        if swapped:
            raise InputError("the {}, as {}".format(*SWAPPED))
        self._next_s = frame.time_s + _RETRY_S if swapped is None else math.inf


_CORNERS, _FEWEST_MATCHES = 150, 20
_WINDOW_PX = 15
_ROUND_TRIP_PX = 0.3
_MIN_CORNER_CONTRAST = 6  # grey levels; fainter corners may be noise
_ALIKE = 0.85
_BEYOND_INFINITY_SHARE = 0.3


class AlignmentCheck:
    """It cannot see an eye turned outwards, which only makes everything seem nearer."""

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
        """None where the view has too little to tell by. Infinite where it has plenty, and none matches."""
        left, right = self._thumbnails.of(left, 0), self._thumbnails.of(right, 1)
        gain = left.std() / max(right.std(), 1)
        right = np.clip((right - right.mean()) * gain + left.mean(), 0, 255).astype(np.uint8)
        corners = cv2.goodFeaturesToTrack(left, _CORNERS, 0.02, 8, mask=self._seen, blockSize=5)
        if corners is None or len(marks := _landmarks(left, corners)) < _FEWEST_MATCHES:
            return None
        there = _followed(left, right, marks)
        sure = np.linalg.norm(_followed(right, left, there) - marks, axis=2).ravel() < _ROUND_TRIP_PX
        if sure.sum() < max(_FEWEST_MATCHES, len(marks) / 3):
            return math.inf if len(marks) > _CORNERS / 3 and sure.mean() < 0.1 else None
        across_px, down_px = (there - marks)[sure, 0].T
        # Nothing lies further right in the right eye, unless the eyes were turned towards each other.
        beyond_px = float(np.quantile(across_px, 1 - _BEYOND_INFINITY_SHARE))
        return math.degrees(max(float(np.median(np.abs(down_px))), beyond_px / 2) / self._focal_px)


def _landmarks(image: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Those that are clear, and like nothing else on their row: brick would match a period away too."""
    columns, rows = corners.reshape(-1, 2).astype(int).T - _WINDOW_PX // 2
    patches = np.lib.stride_tricks.sliding_window_view(image, (_WINDOW_PX, _WINDOW_PX))[rows, columns]
    # No more Python for each corner than this, as the loop waits for the interpreter meanwhile.
    likeness = np.concatenate(
        [
            cv2.matchTemplate(image[row : row + _WINDOW_PX], patch, cv2.TM_CCOEFF_NORMED)
            for row, patch in zip(rows, patches)
        ]
    )
    runs = np.count_nonzero(np.diff(likeness > _ALIKE, prepend=False, append=False), axis=1) // 2
    return corners[(runs == 1) & (patches.std(axis=(1, 2)) > _MIN_CORNER_CONTRAST)]


def _followed(one: np.ndarray, other: np.ndarray, points: np.ndarray) -> np.ndarray:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(one, other, points, points.copy(), winSize=(_WINDOW_PX,) * 2)
    moved[found.ravel() == 0] = -1000
    return moved


MAX_ERROR_DEG = 0.2  # beyond this the detector sees throws markedly later
PERIOD_S, SUSPICIOUS_PERIOD_S = 1.0, 0.2
LOOKS_TO_BE_SURE = 3
_RETURN_SHARE = 0.8


class StereoCheck:
    """The verdict over a series of looks. What was seen several times stands until the opposite is seen."""

    def __init__(self, rig: Rig, mask: Optional[np.ndarray]) -> None:
        self._order, self._alignment = SwapCheck(rig), AlignmentCheck(rig, mask)
        self._in_order, self._swaps, self._misfits, self._error_deg = False, 0, 0, 0.0

    @property
    def suspicious(self) -> bool:
        return any(0 < count < LOOKS_TO_BE_SURE for count in (self._swaps, self._misfits))

    def check(self, left: np.ndarray, right: np.ndarray, reconnected: bool = False) -> Optional[Fault]:
        # USB cameras may come back under each other's names.
        if reconnected or self._misfits or not self._in_order:
            swapped = self._order.swapped(left, right)
            self._in_order = swapped is False
            if swapped:
                self._swaps += 1
            elif self._in_order or self._swaps < LOOKS_TO_BE_SURE:
                self._swaps = 0
        if self._swaps:
            return SWAPPED
        error_deg, sure = self._alignment.error_deg(left, right), self._misfits >= LOOKS_TO_BE_SURE
        if error_deg is not None and error_deg > MAX_ERROR_DEG * (_RETURN_SHARE if sure else 1):
            self._misfits, self._error_deg = self._misfits + 1, error_deg
        elif error_deg is not None or not sure:
            self._misfits = 0
        return misaligned(self._error_deg) if self._misfits >= LOOKS_TO_BE_SURE else None


class StereoMonitor:
    def __init__(self, rig: Rig, mask: Optional[np.ndarray]) -> None:
        self.fault: Optional[Fault] = None
        self._geometry = StereoCheck(rig, mask)
        self._copies = np.empty((2, rig.height, rig.width, 3), np.uint8)
        self._pool = ThreadPoolExecutor(1, "jink-geometry")
        self._looking: Optional[Future[Optional[Fault]]] = None
        self._looked_s, self._connections = -math.inf, 0

    def offer(self, time_s: float, left: np.ndarray, right: np.ndarray, connections: int) -> None:
        """Never waits. After a new connection the fault is CHECKING until it has been looked at."""
        reconnected = connections != self._connections
        if self._looking and self._looking.done():
            self.fault, self._looking = self._looking.result(), None
        if reconnected:
            self.fault = self.fault or CHECKING
        period_s = SUSPICIOUS_PERIOD_S if self._geometry.suspicious else PERIOD_S
        if self._looking is None and (reconnected or time_s >= self._looked_s + period_s):
            self._looked_s, self._connections = time_s, connections
            self._copies[0], self._copies[1] = left, right
            self._looking = self._pool.submit(
                self._geometry.check, self._copies[0], self._copies[1], reconnected
            )

    def close(self) -> None:
        self._pool.shutdown()
