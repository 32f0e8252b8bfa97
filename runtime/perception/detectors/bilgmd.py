"""The published binocular LGMD, with its own decision rule. docs/researcher/bilgmd.md describes it."""

import math
from typing import List, Optional

import numpy as np

from ....kernels.lgmd import MAX_WIDTH, Layers
from ....kernels.program import Backend, Program
from ...camera.frame import Frame, Rig
from ...errors import InputError
from ..evidence import Evidence
from ..eyes import Eyes
from ..threat import Box, Threat

WARNING_S = 15 / 30  # C_T: the paper's 15 frames at 30 Hz
NEAREST_M = 0.3  # ends equation 12's search, which the paper leaves to "a reasonable range"
LONGEST_GAP_S = 1.0  # a frame that comes later than this is compared with nothing
UP = (0.0, 0.0, -1.0)  # the model cannot tell where an object will pass


def require_narrow(name: str, rig: Rig) -> None:
    if rig.width > MAX_WIDTH:
        raise InputError(f"{name} takes images up to {MAX_WIDTH} px wide, not {rig.width}; shrink them")


def live_box(layers: Layers) -> Optional[Box]:
    """The extent of the left eye's G layer."""
    x, y, end_x, end_y = layers.extent.tolist()
    return (x, y, end_x - x, end_y - y) if x < end_x else None


def disparity_count(rig: Rig) -> int:
    """How many disparities, from zero, equation 12 tries: whole 64s, which fill every CPU's vectors."""
    return min(64 * math.ceil(rig.focal_px * rig.baseline_m / NEAREST_M / 64), rig.width)


class LgmdLayer:
    """Equations 13 to 16: from each frame's disparity to the alarm."""

    def __init__(self, rig: Rig, warning_s: float = WARNING_S) -> None:
        self._focal_baseline = rig.focal_px * rig.baseline_m
        self._warning_s = warning_s
        self._last_px = 0
        self._last_time_s = 0.0

    def decide(self, time_s: float, disparity_px: int, box: Optional[Box]) -> Threat:
        """A disparity of zero gives no depth: nothing moves, or it is too far away."""
        last_px, elapsed_s = self._last_px, time_s - self._last_time_s
        self._last_px, self._last_time_s = disparity_px, time_s
        depth_m = self._focal_baseline / disparity_px if disparity_px else None
        if not (0 < last_px < disparity_px and elapsed_s > 0):
            return Threat(False, box, depth_m, None)
        # D < C_T * speed, divided by the speed. Whole disparities tie often, so rounding must not decide.
        ttc_s = round(elapsed_s * last_px / (disparity_px - last_px), 6)
        alarm = ttc_s < self._warning_s
        return Threat(alarm, box, depth_m, ttc_s, UP if alarm else None)


class BiLgmd:
    """A `Detector` that takes one disparity for the whole picture and assumes a still camera."""

    def __init__(
        self,
        rig: Rig,
        mask: Optional[np.ndarray],
        backend: Backend,
        dehaze: bool = False,
        warning_s: float = WARNING_S,
    ) -> None:
        require_narrow("bilgmd", rig)
        self._eyes = eyes = Eyes(rig, dehaze)
        self._layers = layers = Layers(eyes.left, eyes.right, mask, disparity_count(rig))
        inputs: List[np.ndarray] = [*eyes.inputs, layers.turn]
        self._run = backend(Program([*eyes.steps, *layers.steps], inputs, [layers.match, layers.extent]))
        self._run(*inputs)
        self._lgmd = LgmdLayer(rig, warning_s)
        self._last_time_s = -math.inf

    def look(self, frame: Frame, expected: Optional[np.ndarray] = None) -> Evidence:
        layers = self._layers
        if frame.time_s - self._last_time_s > LONGEST_GAP_S:
            layers.turn[0] = 0
        self._last_time_s = frame.time_s
        self._run(*self._eyes.of(frame), layers.turn)
        layers.turn += 1
        return Evidence(verdict=self._lgmd.decide(frame.time_s, int(layers.match.argmax()), live_box(layers)))
