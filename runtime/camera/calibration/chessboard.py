"""Finds a chessboard's corners, and collects varied views of it from files or live cameras."""

import itertools
import time
from contextlib import closing, suppress
from typing import Callable, List, NamedTuple, Optional, Sequence

import cv2
import msgspec
import numpy as np
from tqdm import tqdm

from ...errors import InputError
from ..files.source import open_source
from ..frame import MAX_SIZE_PX, eyes_of
from ..live.cameras import LiveCameras
from ..settings import CameraSettings, SourceAddress
from .model import Size

_SEARCH_WIDTH_PX = 960
_SEARCH = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
_WINDOW_SHARE = 0.3  # of the gap between corners: a wider window takes in the next squares' edges
_REFINING = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 50, 0.001)


class Chessboard(NamedTuple):
    across: int  # inner corners
    down: int
    square_m: float

    @property
    def points_m(self) -> np.ndarray:
        y, x = np.mgrid[: self.down, : self.across]
        return (np.stack([x, y, 0 * x], axis=-1).reshape(-1, 3) * self.square_m).astype(np.float32)

    def find(self, eyes: Sequence[np.ndarray]) -> Optional[np.ndarray]:
        """Returns float32 [eye, corner, (x, y)], numbered alike in both eyes; None unless each sees all."""
        grids: List[np.ndarray] = []
        for eye in eyes:
            grid = self._grid(cv2.cvtColor(eye, cv2.COLOR_BGR2GRAY))
            if grid is None:
                return None
            grids.append(_turned_like(grid, grids[0]) if grids else grid)
        return np.array(grids).reshape(len(eyes), -1, 2)

    def _grid(self, grey: np.ndarray) -> Optional[np.ndarray]:
        scale = min(_SEARCH_WIDTH_PX / grey.shape[1], 1)
        small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        found, corners = cv2.findChessboardCorners(small, (self.across, self.down), flags=_SEARCH)
        if not found:
            return None
        grid = ((corners.reshape(self.down, self.across, 2) + 0.5) / scale - 0.5).astype(np.float32)
        gap_px = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
        reach_px = max(round(_WINDOW_SHARE * float(gap_px)), 2)
        refined = cv2.cornerSubPix(grey, grid.reshape(-1, 1, 2), (reach_px, reach_px), (-1, -1), _REFINING)
        return refined.reshape(grid.shape)


def _turned_like(grid: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Renumbers a grid of corners like the other eye's.

    A board that looks the same when it is turned may be numbered from another corner in each eye.
    """
    turns = [turn for turn in (np.rot90(grid, count) for count in range(4)) if turn.shape == grid.shape]
    return min(turns, key=lambda turn: float((turn - other).var(axis=(0, 1)).sum()))


MIN_VIEWS, MAX_VIEWS = 10, 50
_NEW_SHARE = 0.02  # of the width: how far the corners must have moved for a view to be another
_MIN_TILT = 0.5  # the range of slopes, about 11 degrees each way for a usual lens
_PLACES = (
    *("top left", "top", "top right"),
    *("left", "middle", "right"),
    *("bottom left", "bottom", "bottom right"),
)


class BoardViews:
    """The views collected so far, and which are still needed."""

    def __init__(self, board: Chessboard, size: Size) -> None:
        self.board, self.size = board, size
        self.corners: List[np.ndarray] = []  # of each view, as `Chessboard.find` gives them

    def add(self, corners: np.ndarray) -> bool:
        """Adds a view, unless it is much like an earlier one, which would only make the fit seem surer."""
        is_new = all(moved_px(corners, seen) > _NEW_SHARE * self.size[0] for seen in self.corners)
        if is_new:
            self.corners.append(corners)
        return is_new

    def lacking(self, count: int = MIN_VIEWS) -> Optional[str]:
        """Says what to do with the board next. None when the views are enough."""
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
        """Returns the relative change of the board's inverse depth over one image width, across and down."""
        centred = (corners - corners.mean(axis=0)) / self.size[0]
        return cv2.findHomography(centred, self.board.points_m[:, :2])[0][2, :2]


def moved_px(corners: np.ndarray, other: np.ndarray) -> float:
    return float(np.linalg.norm(corners - other, axis=-1).mean())


LIVE_VIEWS = 20
_MAX_SEARCHED = 300
_STILL_SHARE_PER_S = 0.03  # of the width; a moving board is blurred, bent, and not the same in both eyes
_STILL_S = 0.15


def from_files(addresses: Sequence[SourceAddress], settings: CameraSettings, board: Chessboard) -> BoardViews:
    """Collects views from files. Of a long video, only some frames are searched."""
    untimed = msgspec.structs.replace(settings, fps=1)
    with open_source([address.target for address in addresses], untimed) as source:
        views, count = BoardViews(board, (source.width, source.height)), source.frame_count
        step = max((count or 0) // _MAX_SEARCHED, 1)
        frames = tqdm(source, total=count, unit=" pictures", leave=False, disable=None, delay=0.5)
        for frame in itertools.islice(frames, 0, None, step):
            corners = board.find(eyes_of(frame))
            if corners is not None:
                views.add(corners)
    return views


def from_cameras(
    addresses: Sequence[SourceAddress],
    settings: CameraSettings,
    board: Chessboard,
    timeout_s: float,
    tell: Callable[[int, str], None],
) -> BoardViews:
    """Collects views until they are enough, the time is up, or Ctrl-C.

    `tell` is given their count, and what to do next.
    """
    # At full size, and whatever the skew: the board is held still.
    lenient = msgspec.structs.replace(settings, max_width_px=MAX_SIZE_PX[0], max_skew_ms=50, max_age_ms=1000)
    views: Optional[BoardViews] = None
    before, before_s = None, 0.0
    deadline_s = time.monotonic() + timeout_s
    with closing(LiveCameras(addresses, lenient, awaited=False)) as cameras, suppress(KeyboardInterrupt):
        while time.monotonic() < deadline_s:
            _, time_s, frame, fault, _ = cameras.take(0.1)
            if fault:
                tell(len(views.corners) if views else 0, f"{fault.text}: {fault.fix}")
            if fault or frame is None or time_s < before_s + _STILL_S:
                continue
            views = views or BoardViews(board, (frame.left.shape[1], frame.left.shape[0]))
            corners = board.find(eyes_of(frame))
            reach_px = _STILL_SHARE_PER_S * views.size[0] * (time_s - before_s)
            if corners is not None and before is not None and moved_px(corners, before) < reach_px:
                views.add(corners)
            before, before_s = corners, time_s
            lacking = views.lacking(LIVE_VIEWS)
            if lacking is None:
                break
            tell(len(views.corners), f"{lacking}, and hold it still")
    if views is None:
        raise InputError(f"{addresses[0].shown}: gave no usable frame; check it with `jink doctor`")
    return views
