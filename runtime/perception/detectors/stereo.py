"""jink's own stereo detector: it searches a downscaled pair for objects, and measures them at full size."""

from typing import Optional, Tuple

import cv2
import numpy as np

from ....kernels.program import Backend, Program
from ....kernels.records import CELL
from ....kernels.resampling import BAND
from ....kernels.stereo.plan import StereoPlan
from ...camera.frame import Frame, Rig
from ..evidence import Evidence
from ..preprocess import Preprocessor

SEARCH_FOCAL_PX = 210  # at this resolution a 6 cm ball is still a few pixels wide at 8 m
NEAREST_BASELINES = 8  # the depth map reaches this near


def search_scale(rig: Rig) -> int:
    """Full-size pixels to a search pixel. A narrow view keeps at least 300 search pixels across."""
    max_scale = np.clip(min(rig.width // 300, rig.height // 48), 1, 16)
    return int(np.clip(rig.focal_px / SEARCH_FOCAL_PX + 0.55, 1, max_scale))


def nearest_slots(mask: Optional[np.ndarray], side_px: int, cells: Tuple[int, int], slots: int) -> np.ndarray:
    """For each cell, the last cost slot at which both eyes see it. Zero for a hidden cell."""
    down, across = cells
    hidden = np.zeros((2, down, across), np.uint8)
    if mask is not None:
        used = mask[:, : down * side_px, : across * side_px]
        hidden[:] = used.reshape(2, down, side_px, across, side_px).any(axis=(2, 4))
    left, right = (cv2.dilate(eye, np.ones((3, 3), np.uint8)) > 0 for eye in hidden)
    columns = np.arange(across)
    last_hidden = np.maximum.accumulate(np.where(right, columns, 0), axis=1)
    return np.where(left | right, 0, np.minimum((columns - last_hidden) * CELL + 1, slots - 2))


def search_optics(rig: Rig) -> np.ndarray:
    """The pinhole model of the search image, as `kernels.records` lays it out."""
    scale = search_scale(rig)
    centre = [(each + 0.5) / scale - 0.5 for each in (rig.centre_x_px, rig.centre_y_px)]
    return np.array([rig.focal_px / scale, *centre, rig.baseline_m, scale], np.float32)


def stereo_plan(rig: Rig, mask: Optional[np.ndarray], preprocessor: Preprocessor) -> StereoPlan:
    """Sizes and allocates the stereo kernels' buffers for a rig."""
    scale = search_scale(rig)
    height, width = (side // scale // BAND * BAND for side in (rig.height, rig.width))
    slots = int(np.clip(rig.focal_px / scale / NEAREST_BASELINES, 16, min(width // 2, 96))) + 2
    nearest = nearest_slots(mask, CELL * scale, (height // CELL, width // CELL), slots)
    return StereoPlan(
        preprocessor.left, preprocessor.right, search_optics(rig), nearest, slots, preprocessor.raw_eyes()
    )


class StereoDetector:
    """A `Detector` that reports the ego-motion, an inverse depth map and detections with depth."""

    def __init__(self, rig: Rig, mask: Optional[np.ndarray], backend: Backend, dehaze: bool = False) -> None:
        self._preprocessor = preprocessor = Preprocessor(rig, dehaze, scale=search_scale(rig))
        self.plan = plan = stereo_plan(rig, mask, preprocessor)
        inputs, outputs = (
            (*preprocessor.inputs, plan.expected),
            (plan.motion, plan.detections, plan.inverse_depth),
        )
        self._run = backend(Program([*preprocessor.steps, *plan.steps()], inputs, outputs))
        self._run(*inputs)
        self._evidence = Evidence(plan.motion, plan.detections, plan.inverse_depth.reshape(-1, plan.across))

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        self._run(*self._preprocessor.of(frame), expected)
        return self._evidence
