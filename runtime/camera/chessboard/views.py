"""The views collected so far, and which are still needed."""

from typing import List, Optional

import cv2
import numpy as np

from ..calibration.model import Size
from .board import Board

FEWEST_VIEWS, MAX_VIEWS = 10, 50
_NEW_SHARE = 0.02  # of the width: how far the corners must have moved for a view to be another
_MIN_TILT = 0.5  # the range of slopes, about 11 degrees each way for a usual lens
_PLACES = (
    *("top left", "top", "top right"),
    *("left", "middle", "right"),
    *("bottom left", "bottom", "bottom right"),
)


class Views:
    def __init__(self, board: Board, size: Size) -> None:
        self.board, self.size = board, size
        self.corners: List[np.ndarray] = []  # of each view, as `Board.find` gives them

    def add(self, corners: np.ndarray) -> bool:
        """Unless it is much like one before, which would only make the fit seem surer."""
        is_new = all(moved_px(corners, seen) > _NEW_SHARE * self.size[0] for seen in self.corners)
        if is_new:
            self.corners.append(corners)
        return is_new

    def lacking(self, count: int = FEWEST_VIEWS) -> Optional[str]:
        """What to do with the board next, or None when the views are enough."""
        if not self.corners:
            return "show the whole board"
        corners = np.array(self.corners)
        for eye in range(corners.shape[1]):
            thirds = np.clip(corners[:, eye] * 3 // self.size, 0, 2).astype(int)
            for place in sorted({*range(9)} - {*(thirds @ (1, 3)).ravel()})[:1]:
                whose = ("left camera's ", "right camera's ")[eye] if corners.shape[1] == 2 else ""
                return f"move the board to the {_PLACES[place]} of the {whose}picture"
        spread = np.ptp([self._slopes(view[0]) for view in self.corners], axis=0)
        for slope, hint in zip(spread, ("to the left and to the right", "up and down")):
            if slope < _MIN_TILT:
                return f"tilt the board {hint}, by about 30 degrees"
        if len(self.corners) < count:
            return f"show it in {count - len(self.corners)} more poses, near and far"
        return None

    def _slopes(self, corners: np.ndarray) -> np.ndarray:
        """By what share the board's nearness would change over one picture's width, across and down."""
        centred = (corners - corners.mean(axis=0)) / self.size[0]
        return cv2.findHomography(centred, self.board.points_m[:, :2])[0][2, :2]


def moved_px(corners: np.ndarray, other: np.ndarray) -> float:
    return float(np.linalg.norm(corners - other, axis=-1).mean())
