"""The detectors for one camera: jink's own, and the published pipeline of Pedro and others (2021)."""

import math
from typing import Optional, Tuple

import numpy as np

from ....kernels import records
from ....kernels.flow.clustering import REGION_FLOWS
from ....kernels.flow.plan import MIN_BLOCKS, FlowPlan
from ....kernels.lucas_kanade import BLOCK
from ....kernels.mono.plan import MonoPlan
from ....kernels.program import Backend, CpuRunner, Program
from ...camera.frame import Frame, Rig
from ...errors import InputError
from ..evidence import Evidence, NetworkOutput
from ..preprocess import Preprocessor
from ..threat import Threat
from ..tracking.tracker import follows
from .lgmd import UP
from .stereo import search_optics, search_scale


def flow_layout(rig: Rig, mask: Optional[np.ndarray]) -> Tuple[np.ndarray, np.ndarray]:
    """The `optics` and `hidden` arguments of a `FlowPlan`, for the first eye of `mask`."""
    side_px = BLOCK * search_scale(rig)
    rows, columns = rig.height // side_px, rig.width // side_px
    if min(rows, columns) < MIN_BLOCKS:
        min_px = MIN_BLOCKS * side_px
        raise InputError(
            f"frames of {rig.width}x{rig.height} are too small; give at least {min_px} px each way"
        )
    hidden = np.zeros((rows, columns), np.uint8)
    if mask is not None:
        used = mask[0, : rows * side_px, : columns * side_px]
        hidden[:] = used.reshape(rows, side_px, columns, side_px).any(axis=(1, 3))
    return search_optics(rig), hidden


class Flow:
    """Optical flow, the camera's rotation and the flow clusters. Each `update` overwrites these attributes:

    field    [(x, y), row, column]: how far each cell's content has moved, in full-size pixels
    motion   the camera's rotation and the change in the light, as `kernels.records` lays them out
    regions  what moves by itself, largest first, as `kernels.flow.clustering` lays them out
    """

    def __init__(
        self, rig: Rig, mask: Optional[np.ndarray] = None, backend: Backend = CpuRunner, dehaze: bool = False
    ) -> None:
        self._preprocessor = preprocessor = Preprocessor(rig, dehaze, count=1, scale=search_scale(rig))
        self.plan = plan = FlowPlan(preprocessor.left, *flow_layout(rig, mask))
        self.cell_px, self._shape = BLOCK * search_scale(rig), (rig.height, rig.width, 3)
        self.field, self.motion, self.regions = plan.field, plan.motion, plan.regions
        inputs, outputs = (*preprocessor.inputs, plan.expected), (plan.field, plan.motion, plan.regions)
        self._run = backend(Program([*preprocessor.steps, *plan.steps(), plan.last_step()], inputs, outputs))
        self._run(*inputs)
        self._time_s = -math.inf

    def update(self, frame: Frame) -> None:
        """Computes the flow of the left image. A frame that follows no other is compared with itself."""
        if frame.left.shape != self._shape or frame.left.dtype != np.uint8:  # kernels check no bounds
            raise InputError(f"each frame must be a uint8 BGR image of shape {self._shape}, as the rig is")
        plan, inputs = self.plan, self._preprocessor.of(frame)
        plan.expected[: records.TRANSLATION] = self.motion[: records.TRANSLATION]
        if not follows(frame.time_s - self._time_s):
            plan.expected[: records.TRANSLATION] = 0
            self._run(*inputs, plan.expected)
        self._time_s = frame.time_s
        self._run(*inputs, plan.expected)


ALARM_PROBABILITY = 0.5


class ClusterDetector:
    """The published pipeline: the network raises the alarm, and the largest flow cluster steers.

    `detect` only updates `flow`; `decide` is called with the network's output.
    """

    def __init__(self, rig: Rig, mask: Optional[np.ndarray], backend: Backend, dehaze: bool = False) -> None:
        self.flow = Flow(rig, mask, backend, dehaze)

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        self.flow.update(frame)
        return Evidence()

    def decide(self, output: NetworkOutput, camera_to_body: np.ndarray) -> Optional[Threat]:
        return dodge_by_network(output, self.flow.regions, camera_to_body)


def perpendicular_to_flow(flow_x: float, flow_y: float, up: Tuple[float, float]) -> Tuple[float, float]:
    """Of the two unit vectors perpendicular to a flow in the image, the one nearer `up`."""
    speed = math.hypot(flow_x, flow_y)
    sign = math.copysign(1 / speed, flow_y * up[0] - flow_x * up[1])
    return sign * flow_y, -sign * flow_x


def dodge_by_network(
    output: NetworkOutput, regions: np.ndarray, camera_to_body: np.ndarray
) -> Optional[Threat]:
    """Algorithm 1. The largest region is the incoming object, and without one the way out is up."""
    alarm, region = output.imminent > ALARM_PROBABILITY, regions[0].tolist()
    if not region[REGION_FLOWS]:
        return Threat(True, None, None, output.ttc_s, UP) if alarm else None
    left, top, right, bottom, flow_x, flow_y, _ = region
    box = int(left), int(top), int(right) - int(left), int(bottom) - int(top)
    if not alarm:
        return Threat(False, box, None, None)
    escape, (forward, rightward, down) = UP, camera_to_body.tolist()
    if flow_x or flow_y:
        x, y = perpendicular_to_flow(flow_x, flow_y, (-down[0], -down[1]))
        escape = (
            x * forward[0] + y * forward[1],
            x * rightward[0] + y * rightward[1],
            x * down[0] + y * down[1],
        )
    return Threat(True, box, None, output.ttc_s, escape)


class MonoDetector:
    """jink's own `Detector` for one camera: it cancels the background's flow, and measures what grows."""

    def __init__(self, rig: Rig, mask: Optional[np.ndarray], backend: Backend, dehaze: bool = False) -> None:
        self._preprocessor = preprocessor = Preprocessor(rig, dehaze, count=1, scale=search_scale(rig))
        self.plan = plan = MonoPlan(preprocessor.left, *flow_layout(rig, mask))
        inputs, outputs = (
            (*preprocessor.inputs, plan.expected, plan.elapsed_s),
            (plan.motion, plan.blobs, plan.looms),
        )
        self._run = backend(Program([*preprocessor.steps, *plan.steps(), plan.last_step()], inputs, outputs))
        self._run(*inputs)
        self._evidence = Evidence(plan.motion, blobs=plan.blobs, looms=plan.looms)
        self._time_s = -math.inf

    def detect(self, frame: Frame, expected: np.ndarray) -> Evidence:
        plan, elapsed_s = self.plan, frame.time_s - self._time_s
        self._time_s, plan.elapsed_s[0] = frame.time_s, elapsed_s if follows(elapsed_s) else 0.0
        self._run(*self._preprocessor.of(frame), plan.expect(expected), plan.elapsed_s)
        if not follows(elapsed_s):
            plan.motion[: records.TRANSLATION] = expected[: records.TRANSLATION]
            plan.motion[records.GAIN], plan.motion[records.INLIERS] = 1, 0
        return self._evidence
