"""The one-camera detector's buffers, and the order in which its kernels run after the flow's."""

from typing import List

import numpy as np
from numpy import float32, int32

from ..flow.plan import FlowPlan
from ..program import KernelLaunch
from ..simt import WARP
from . import backdrop, fields, looms, outlines, silhouette, swelling


class MonoPlan(FlowPlan):
    """A run also reads `elapsed_s`, and writes `looms` and `outlines`."""

    def __init__(self, image: np.ndarray, optics: np.ndarray, hidden: np.ndarray) -> None:
        super().__init__(image, optics, hidden)
        self.elapsed_s = np.zeros(1, float32)
        self.steadied = np.zeros((3, *hidden.shape), float32)
        self.resting = np.zeros((swelling.SIZES, *hidden.shape), float32)
        self.starts = np.zeros(swelling.SIZES, int32)
        self.forecast = looms.no_forecast()
        self.firsts = np.zeros((looms.MAX_LOOMS, 3, looms.AREA), float32)
        self.levels = np.zeros((looms.MAX_LOOMS, looms.AREA), float32)
        self.states = np.zeros((looms.MAX_LOOMS, looms.STATE_FIELDS), float32)
        self.looms = np.zeros((looms.MAX_LOOMS, fields.LOOM_FIELDS), float32)
        self.kept, self.behind = np.zeros_like(self.colour), np.zeros_like(self.colour)
        self.across = int32(2 * hidden.shape[1])
        self.flags = np.zeros(self.stir.size, np.uint8)
        self.counts, self.seeds = np.zeros(1, int32), np.zeros((1, self.stir.size), np.int64)
        self.planes = np.zeros((outlines.MAX_OUTLINES, silhouette.PLANES, silhouette.SAMPLES), float32)
        self.weights = np.zeros((outlines.MAX_OUTLINES, silhouette.SAMPLES), int32)
        self.beaten = np.zeros(outlines.MAX_OUTLINES, np.uint8)
        self.outlines = np.zeros((outlines.MAX_OUTLINES, fields.OUTLINE_FIELDS), float32)

    def steps(self) -> List[KernelLaunch]:
        step = self.step
        return [
            *super().steps(),
            step(swelling.steady_flow, len(self.hidden), 2 * WARP),
            step(swelling.find_swelling, swelling.SIZES, 2 * WARP),
            step(looms.follow_looms, looms.MAX_LOOMS, WARP),
            step(looms.start_looms, swelling.SIZES, WARP),
            step(backdrop.steady_backdrop, self.stir.size // 2, WARP),
            step(outlines.list_stirs, 2 * len(self.hidden), 2 * WARP),
            step(outlines.outline_objects, outlines.MAX_OUTLINES, WARP),
            step(outlines.drop_repeats, 1, WARP),
            step(backdrop.keep_backdrop, len(self.colour), 256),
        ]
