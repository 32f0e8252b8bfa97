"""The one-camera detector's buffers, and the order in which its kernels run after the flow's."""

from typing import List

import numpy as np
from numpy import float32, int32

from .. import records
from ..flow.plan import FlowPlan
from ..program import KernelLaunch
from ..simt import WARP
from . import background, detection, looming, segmentation


class MonoPlan(FlowPlan):
    """A run also reads `elapsed_s`, and writes `looms` and `blobs`."""

    def __init__(self, image: np.ndarray, optics: np.ndarray, hidden: np.ndarray) -> None:
        super().__init__(image, optics, hidden)
        self.elapsed_s = np.zeros(1, float32)
        self.steadied = np.zeros((3, *hidden.shape), float32)
        self.resting = np.zeros((looming.SIZES, *hidden.shape), float32)
        self.starts = np.zeros(looming.SIZES, int32)
        self.forecast = looming.no_forecast()
        self.firsts = np.zeros((looming.MAX_LOOMS, 3, looming.AREA), float32)
        self.levels = np.zeros((looming.MAX_LOOMS, looming.AREA), float32)
        self.states = np.zeros((looming.MAX_LOOMS, looming.STATE_FIELDS), float32)
        self.looms = np.zeros((looming.MAX_LOOMS, records.LOOM_FIELDS), float32)
        self.kept, self.behind = np.zeros_like(self.colour), np.zeros_like(self.colour)
        self.across = int32(2 * hidden.shape[1])
        self.flags = np.zeros(self.motion_energy.size, np.uint8)
        self.counts, self.proposals = np.zeros(1, int32), np.zeros((1, self.motion_energy.size), np.int64)
        self.planes = np.zeros((detection.MAX_OUTLINES, segmentation.PLANES, segmentation.SAMPLES), float32)
        self.weights = np.zeros((detection.MAX_OUTLINES, segmentation.SAMPLES), int32)
        self.beaten = np.zeros(detection.MAX_OUTLINES, np.uint8)
        self.blobs = np.zeros((detection.MAX_OUTLINES, records.BLOB_FIELDS), float32)

    def steps(self) -> List[KernelLaunch]:
        step = self.step
        return [
            *super().steps(),
            step(looming.steady_flow, len(self.hidden), 2 * WARP),
            step(looming.find_swelling, looming.SIZES, 2 * WARP),
            step(looming.follow_looms, looming.MAX_LOOMS, WARP),
            step(looming.start_looms, looming.SIZES, WARP),
            step(background.steady_backdrop, self.motion_energy.size // 2, WARP),
            step(detection.list_stirs, 2 * len(self.hidden), 2 * WARP),
            step(detection.outline_objects, detection.MAX_OUTLINES, WARP),
            step(detection.drop_repeats, 1, WARP),
            step(background.keep_backdrop, len(self.colour), 256),
        ]
