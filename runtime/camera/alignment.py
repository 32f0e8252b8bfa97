"""Notices a pair that was knocked out of calibration: the same things then lie on different rows."""

import math
from typing import Optional

import cv2
import numpy as np

from .rig import Rig
from .thumbnails import Thumbnails

_CORNERS, _FEWEST_MATCHES = 150, 20
_WINDOW_PX = 15
_ROUND_TRIP_PX = 0.3
_MIN_CONTRAST = 6  # grey levels; fainter corners may be noise
_ALIKE = 0.85
_BEYOND_INFINITY_SHARE = 0.3


class Alignment:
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
    return corners[(runs == 1) & (patches.std(axis=(1, 2)) > _MIN_CONTRAST)]


def _followed(one: np.ndarray, other: np.ndarray, points: np.ndarray) -> np.ndarray:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(one, other, points, points.copy(), winSize=(_WINDOW_PX,) * 2)
    moved[found.ravel() == 0] = -1000
    return moved
