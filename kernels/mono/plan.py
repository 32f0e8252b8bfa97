"""The one-camera detector's buffers, and the order in which its kernels run after the flow's."""

from typing import List

import numpy as np
from numpy import float32, int32

from .. import nms, records
from ..flow.plan import FlowPlan
from ..program import KernelLaunch
from ..simt import WARP
from . import background, detection, looming, segmentation


class MonoPlan(FlowPlan):
    """Adds to the flow: a run also reads `elapsed_s`, and writes `looms` and `blobs`."""

    def __init__(self, image: np.ndarray, optics: np.ndarray, hidden: np.ndarray) -> None:
        super().__init__(image, optics, hidden)
        self.elapsed_s = np.zeros(1, float32)
        self.derotated = np.zeros((3, *hidden.shape), float32)
        self.cooldown_s = np.zeros((looming.SIZES, *hidden.shape), float32)
        self.starts = np.zeros(looming.SIZES, int32)
        self.prior = looming.warp_prior()
        self.templates = np.zeros((looming.MAX_LOOMS, 3, looming.AREA), float32)
        self.levels = np.zeros((looming.MAX_LOOMS, looming.AREA), float32)
        self.states = np.zeros((looming.MAX_LOOMS, looming.STATE_FIELDS), float32)
        self.looms = np.zeros((looming.MAX_LOOMS, records.LOOM_FIELDS), float32)
        self.background_before, self.background = np.zeros_like(self.colour), np.zeros_like(self.colour)
        self.across = int32(2 * hidden.shape[1])
        self.flags = np.zeros(self.motion_energy.size, np.uint8)
        self.counts, self.proposals = np.zeros(1, int32), np.zeros((1, self.motion_energy.size), np.int64)
        self.planes = np.zeros((detection.MAX_BLOBS, segmentation.PLANES, segmentation.SAMPLES), float32)
        self.weights = np.zeros((detection.MAX_BLOBS, segmentation.SAMPLES), int32)
        self.suppressed = np.zeros(detection.MAX_BLOBS, np.uint8)
        self.blobs = np.zeros((detection.MAX_BLOBS, records.BLOB_FIELDS), float32)

    def steps(self) -> List[KernelLaunch]:
        step = self.step
        return [
            *super().steps(),
            step(looming.derotate_flow, len(self.hidden), 2 * WARP),
            step(looming.find_divergence, looming.SIZES, 2 * WARP),
            step(looming.track_looms, looming.MAX_LOOMS, WARP),
            step(looming.start_looms, looming.SIZES, WARP),
            step(background.warp_background, self.motion_energy.size // 2, WARP),
            step(detection.list_motion_peaks, 2 * len(self.hidden), 2 * WARP),
            step(detection.detect_blobs, detection.MAX_BLOBS, WARP),
            step(nms.suppress_non_maxima, 1, WARP),
            step(background.update_background, len(self.colour), 256),
        ]
