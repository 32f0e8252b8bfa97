"""Optical flow, the camera's turn and the paper's flow clusters, for one camera."""

import math
from typing import Optional, Tuple

import numpy as np

from ....kernels import records
from ....kernels.flow.matching import BLOCK
from ....kernels.flow.plan import MIN_BLOCKS, FlowPlan
from ....kernels.program import Backend, CpuRunner, Program
from ...camera.frame import Frame, Rig
from ...errors import InputError
from ..eyes import Eyes
from ..tracking.tracker import follows
from .stereo import search_optics, search_scale


def layout(rig: Rig, mask: Optional[np.ndarray]) -> Tuple[np.ndarray, np.ndarray]:
    """A plan's optics and hidden blocks, for the first eye of `mask`."""
    side_px = BLOCK * search_scale(rig)
    rows, columns = rig.height // side_px, rig.width // side_px
    if min(rows, columns) < MIN_BLOCKS:
        least_px = MIN_BLOCKS * side_px
        raise InputError(
            f"frames of {rig.width}x{rig.height} are too small; give at least {least_px} px each way"
        )
    hidden = np.zeros((rows, columns), np.uint8)
    if mask is not None:
        used = mask[0, : rows * side_px, : columns * side_px]
        hidden[:] = used.reshape(rows, side_px, columns, side_px).any(axis=(1, 3))
    return search_optics(rig), hidden


class Flow:
    """Give `look` consecutive frames, and read the attributes, which it writes again each time.

    field    [(x, y), row, column]: how far each cell's content has moved, in full-size pixels
    motion   the camera's turn and the change in the light, as `kernels.records` lays them out
    regions  what moves by itself, largest first, as `kernels.flow.clustering` lays them out
    """

    def __init__(
        self, rig: Rig, mask: Optional[np.ndarray] = None, backend: Backend = CpuRunner, dehaze: bool = False
    ) -> None:
        self._eyes = eyes = Eyes(rig, dehaze, count=1, scale=search_scale(rig))
        self.plan = plan = FlowPlan(eyes.left, *layout(rig, mask))
        self.cell_px, self._shape = BLOCK * search_scale(rig), (rig.height, rig.width, 3)
        self.field, self.motion, self.regions = plan.field, plan.motion, plan.regions
        inputs, outputs = (*eyes.inputs, plan.expected), (plan.field, plan.motion, plan.regions)
        self._run = backend(Program([*eyes.steps, *plan.steps(), plan.last_step()], inputs, outputs))
        self._run(*inputs)
        self._time_s = -math.inf

    def look(self, frame: Frame) -> None:
        """At the left image. A frame that follows no other is compared with itself."""
        if frame.left.shape != self._shape or frame.left.dtype != np.uint8:  # kernels check no bounds
            raise InputError(f"each frame must be a uint8 BGR image of shape {self._shape}, as the rig is")
        plan, inputs = self.plan, self._eyes.of(frame)
        plan.expected[: records.TRAVEL] = self.motion[: records.TRAVEL]
        if not follows(frame.time_s - self._time_s):
            plan.expected[: records.TRAVEL] = 0
            self._run(*inputs, plan.expected)
        self._time_s = frame.time_s
        self._run(*inputs, plan.expected)
