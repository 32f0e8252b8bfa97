"""Adds a user's object finder as a detector. jink still measures its own motion, and sees walls."""

import heapq
import math
from functools import partial
from typing import Callable, Iterable, List, NamedTuple, Optional, Tuple, Union

import cv2
import numpy as np

from ..kernels import records
from ..kernels.program import Backend
from ..kernels.records import BLOB_FIELDS
from ..runtime.camera.frame import Frame, Rig
from ..runtime.errors import InputError
from ..runtime.perception.detectors import DETECTORS, DetectorSpec, chosen_name
from ..runtime.perception.evidence import Evidence
from ..runtime.perception.tracking.passes import boxes_to_blobs

MAX_FOUND = 32
_BUILT_IN = frozenset(("auto", *DETECTORS))
# What the tracker takes a user's measurements to be good to.
_POSITION_SIGMA_PX, _DISPARITY_SIGMA_PX = 0.5, 0.15


class Found(NamedTuple):
    """One object that a user's detector has found."""

    box: Tuple[float, float, float, float]  # x, y, width, height in the left image
    depth_m: Optional[float] = None  # from a detector with two eyes


Finder = Callable[[Frame, Rig], Union[Iterable[Found], Found, None]]


def add_detector(name: str, find: Finder, eyes: int, may_fly: bool = False) -> None:
    """Makes `name` a value of `detector.name`. `find` is given each frame, rectified."""
    if name in _BUILT_IN:
        raise InputError(f"{name} is one of jink's own detectors; choose another name")
    if eyes not in (1, 2):
        raise InputError(f"eyes is {eyes!r}; give 1 or 2")
    DETECTORS[name] = DetectorSpec(
        partial(_OwnDetector, name, find), eyes, may_fly, "mono" if eyes == 2 else None
    )


class _OwnDetector:
    """Runs jink's own detector, and replaces the objects in its evidence with the user's."""

    def __init__(
        self, name: str, find: Finder, rig: Rig, mask: Optional[np.ndarray], backend: Backend, dehaze: bool
    ) -> None:
        self._name, self._find, self._rig, self._mask = name, find, rig, mask
        self._jink = DETECTORS[chosen_name("auto", rig.eyes)].make(rig, mask, backend, dehaze)
        self._rectified = np.zeros((rig.eyes, rig.height, rig.width, 3), np.uint8)
        self._boxes = np.zeros((MAX_FOUND, 5), np.float32)
        self._detections = np.zeros((MAX_FOUND, records.DETECTION_FIELDS), np.float32)
        self._blobs = np.zeros((MAX_FOUND, BLOB_FIELDS), np.float32)

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        evidence = self._jink.detect(frame, expected)
        found = self._found(frame) if math.isfinite(frame.time_s) else []  # or it is the warm-up
        if self._rig.eyes == 1:
            self._boxes.fill(0)
            for row, each in zip(self._boxes, found):
                row[:4] = each.box
            boxes_to_blobs(self._boxes, self._blobs)
            return evidence._replace(blobs=self._blobs)
        self._detections.fill(0)
        for row, ((x, y, width, height), depth_m) in zip(self._detections, found):
            if depth_m is None or not depth_m > 0:
                raise InputError(f"detector {self._name} has two eyes, so each Found needs a depth_m above 0")
            row[records.X], row[records.Y] = x + width / 2 - 0.5, y + height / 2 - 0.5
            row[records.HALF_WIDTH], row[records.HALF_HEIGHT] = width / 2, height / 2
            row[records.DISPARITY] = min(self._rig.focal_px * self._rig.baseline_m / depth_m, self._rig.width)
            row[records.DISPARITY_SIGMA], row[records.POSITION_SIGMA] = (
                _DISPARITY_SIGMA_PX,
                _POSITION_SIGMA_PX,
            )
            row[records.AREA] = width * height
        return evidence._replace(detections=self._detections)

    def _found(self, frame: Frame) -> List[Found]:
        """Calls the user's function, and keeps the largest objects whose centre is in view."""
        rig, eyes = self._rig, [frame.left, frame.right]
        for eye, source_px in enumerate(() if rig.source_px is None else rig.source_px):
            eyes[eye] = cv2.remap(eyes[eye], source_px, None, cv2.INTER_LINEAR, self._rectified[eye])  # type: ignore
        seen, found = [], self._find(Frame(frame.time_s, *eyes), rig)  # type: ignore[arg-type]
        for each in [found] if isinstance(found, Found) else found or ():
            if not (isinstance(each, Found) and len(each.box) == 4 and math.isfinite(sum(each.box))):
                raise InputError(f"detector {self._name} gave {each!r}; give Found((x, y, width, height))")
            x, y, width, height = each.box
            if 0 < max(width, height) < 1:
                raise InputError(f"detector {self._name} gave the box {each.box}; give it in pixels")
            column, row = math.floor(x + width / 2), math.floor(y + height / 2)
            inside = min(width, height) > 0 and 0 <= column < rig.width and 0 <= row < rig.height
            if inside and (self._mask is None or not self._mask[0, row, column]):
                seen.append(each)
        return heapq.nlargest(MAX_FOUND, seen, key=lambda each: each.box[2] * each.box[3])
