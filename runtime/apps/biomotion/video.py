"""Tracks the dots of a point-light video: connected components, associated by optical flow."""

from pathlib import Path
from typing import List, Optional, Tuple

import cv2
import numpy as np

from ....models.biomotion.takes import LIGHTS
from ....models.biomotion.watching import PointLights
from ...camera.files.source import open_source
from ...camera.frame import Frame, Rig
from ...camera.settings import CameraSettings
from ...common.process import core_count
from ...errors import InputError
from ...perception.detectors.mono import Flow

_MIN_CONTRAST = 40  # grey levels
_MIN_BLOBS, _MAX_BLOBS = 6, 24
_LONGEST_SIDE_PX = 320  # of the picture that the flow sees


def read_video(path: Path, fps: Optional[float], longest_s: float) -> PointLights:
    """Reads a video's point lights. Stops at the first frame past `longest_s`."""
    times_s, points = [], []
    with open_source([path], CameraSettings(fps=fps), core_count()) as source:
        tracker = DotTracker(source.width, source.height)
        for frame in source:
            times_s.append(frame.time_s)
            points.append(tracker.update(frame))
            if frame.time_s > longest_s:
                break
    if np.isfinite(points).any(axis=(1, 2)).sum() < max(len(points) / 10, 2):
        raise InputError(f"{path}: shows no point-light figure; give {LIGHTS} dots on a plain background")
    return PointLights(np.array(times_s), np.array(points) * (1, -1))


class DotTracker:
    """Keeps each light in its own row from frame to frame. Lights that overlap share a position."""

    def __init__(self, width: int, height: int) -> None:
        shrink = min(_LONGEST_SIDE_PX / max(width, height), 1)
        self._size = across, down = max(round(width * shrink), 48), max(round(height * shrink), 48)
        self._scale = np.array((across / width, down / height))
        self._flow = Flow(Rig(across, down, across / 2, (across - 1) / 2, (down - 1) / 2, 0.0))
        self._points, self._steps = np.empty((0, 2)), np.empty((0, 2))

    def update(self, frame: Frame) -> np.ndarray:
        """Returns [light, (x, y)] in pixels, NaN where there is none."""
        contrast, blobs, areas = _find_blobs(frame.left)
        # Blurred, a dot is wide enough for the coarse levels of the pyramid.
        small = cv2.GaussianBlur(cv2.resize(contrast, self._size, interpolation=cv2.INTER_AREA), (0, 0), 1.5)
        small = cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)
        self._flow.update(Frame(frame.time_s, cv2.cvtColor(small, cv2.COLOR_GRAY2BGR), None))
        shown = np.full((_MAX_BLOBS, 2), np.nan)
        if not _MIN_BLOBS <= len(blobs) <= _MAX_BLOBS:
            self._points = np.empty((0, 2))
        elif len(self._points):
            points = blobs[self._associate(blobs)]
            self._steps, self._points = points - self._points, points
            # A blob that no light explains is a new light.
            new = blobs[~(blobs[:, None] == points).all(axis=2).any(axis=1)][: _MAX_BLOBS - len(points)]
            self._points, self._steps = np.vstack([points, new]), np.vstack([self._steps, 0 * new])
        else:
            # The largest blobs are taken for the lights that hide each other.
            occluding = np.argsort(-areas)[: max(LIGHTS - len(blobs), 0)]
            self._points = np.vstack([blobs, blobs[occluding]])
            self._steps = np.zeros_like(self._points)
        shown[: len(self._points)] = self._points
        return shown

    def _associate(self, blobs: np.ndarray) -> List[int]:
        """Greedy nearest-neighbour association: each light's blob. One left over joins the nearest."""
        field = self._flow.field
        cells = np.minimum(blobs * self._scale // self._flow.cell_px, np.array(field.shape[:0:-1]) - 1)
        flows = field[:, cells[:, 1].astype(int), cells[:, 0].astype(int)].T / self._scale
        moves = blobs - self._points[:, None]
        # A block holds one flow, so where lights cross each one's own last step must vote too.
        costs = np.linalg.norm(moves - flows, axis=2) + np.linalg.norm(moves - self._steps[:, None], axis=2)
        chosen, free = costs.argmin(axis=1).tolist(), costs.copy()
        for _ in range(min(costs.shape)):
            light, blob = np.unravel_index(np.argmin(free), free.shape)
            chosen[light], free[light], free[:, blob] = blob, np.inf, np.inf
        return chosen


def _find_blobs(image: np.ndarray) -> Tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the image as bright dots on black, and each dot's centroid and area. Dots may be dark too."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    contrast = cv2.absdiff(grey, np.array([np.median(grey[::8, ::8])]))
    mask = cv2.threshold(contrast, max(0.4 * int(contrast.max()), _MIN_CONTRAST), 255, cv2.THRESH_BINARY)[1]
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return contrast, np.empty((0, 2)), np.empty(0)
    _, _, stats, centres = cv2.connectedComponentsWithStats(mask[top : top + height, left : left + width])
    areas = stats[1:, cv2.CC_STAT_AREA]
    kept = areas >= 0.2 * np.percentile(areas, 75)  # drops noise
    return contrast, centres[1:][kept] + (left, top), areas[kept]
