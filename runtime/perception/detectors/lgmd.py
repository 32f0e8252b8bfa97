"""The published LGMD models, each with its own decision rule: binocular, and classic for one camera.

bilgmd.md describes both. The classic one is that paper's comparison model, with its equation 17.
"""

import math
from typing import List, Optional

import numpy as np

from ....kernels.lgmd import MAX_WIDTH, LgmdLayers, MonoLgmdLayers
from ....kernels.program import Backend, Program
from ...camera.frame import Frame, Rig
from ...errors import InputError
from ..evidence import Evidence
from ..preprocess import Preprocessor
from ..threat import Box, Threat

WARNING_S = 15 / 30  # C_T: the paper's 15 frames at 30 Hz
NEAREST_M = 0.3  # ends equation 12's search, which the paper leaves to "a reasonable range"
LONGEST_GAP_S = 1.0  # a frame that comes later than this is compared with nothing
UP = (0.0, 0.0, -1.0)  # the model cannot tell where an object will pass


def require_narrow(name: str, rig: Rig) -> None:
    if rig.width > MAX_WIDTH:
        raise InputError(f"{name} takes images up to {MAX_WIDTH} px wide, not {rig.width}; shrink them")


def active_box(layers: LgmdLayers) -> Optional[Box]:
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
        """Decides on one frame. A disparity of zero gives no depth: nothing moves, or it is too far away."""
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
        self._preprocessor = preprocessor = Preprocessor(rig, dehaze)
        self._layers = layers = LgmdLayers(preprocessor.left, preprocessor.right, mask, disparity_count(rig))
        inputs: List[np.ndarray] = [*preprocessor.inputs, layers.frame_index]
        self._run = backend(
            Program([*preprocessor.steps, *layers.steps], inputs, [layers.match, layers.extent])
        )
        self._run(*inputs)
        self._lgmd = LgmdLayer(rig, warning_s)
        self._last_time_s = -math.inf

    def detect(self, frame: Frame, expected: Optional[np.ndarray] = None) -> Evidence:
        layers = self._layers
        if frame.time_s - self._last_time_s > LONGEST_GAP_S:
            layers.frame_index[0] = 0
        self._last_time_s = frame.time_s
        self._run(*self._preprocessor.of(frame), layers.frame_index)
        layers.frame_index += 1
        return Evidence(
            verdict=self._lgmd.decide(frame.time_s, int(layers.match.argmax()), active_box(layers))
        )


ALPHA = 10.0  # the paper leaves both to be tuned
FIRING = 0.7  # T_fir


class Lgmd:
    """A `Detector` that fires when enough of the picture changes. `potential` is the last frame's."""

    def __init__(self, rig: Rig, mask: Optional[np.ndarray], backend: Backend, dehaze: bool = False) -> None:
        require_narrow("lgmd", rig)
        self._preprocessor = preprocessor = Preprocessor(rig, dehaze, count=1)
        self._layers = layers = MonoLgmdLayers(preprocessor.left, mask)
        inputs = [*preprocessor.inputs, layers.frame_index]
        self._run = backend(
            Program([*preprocessor.steps, *layers.steps], inputs, [layers.match, layers.extent])
        )
        self._run(*inputs)
        self._cells, self._time_s, self.potential = rig.width * rig.height, -math.inf, 0.5

    def detect(self, frame: Frame, expected: Optional[np.ndarray] = None) -> Evidence:
        layers = self._layers
        if not 0 < frame.time_s - self._time_s <= LONGEST_GAP_S:
            layers.frame_index[0] = 0
        self._time_s = frame.time_s
        self._run(*self._preprocessor.of(frame), layers.frame_index)
        layers.frame_index += 1
        self.potential = 1 / (1 + math.exp(-layers.match.item() / (ALPHA * self._cells)))
        fires, box = self.potential > FIRING, active_box(layers)
        return Evidence(verdict=box and Threat(fires, box, None, None, UP if fires else None))
