"""The classic single-camera LGMD: the binocular paper's comparison model, with its equation 17."""

import math
from typing import Optional

import numpy as np

from ....kernels.mono.membrane import OneEyedLayers
from ....kernels.program import Backend, Program
from ...camera.frame import Frame, Rig
from ..evidence import Evidence
from ..eyes import Eyes
from ..threat import Threat
from .bilgmd import LONGEST_GAP_S, UP, live_box, require_narrow

ALPHA = 10.0  # the paper leaves both to be tuned
FIRING = 0.7  # T_fir


class Lgmd:
    """A `Detector` that fires when enough of the picture changes. `potential` is the last frame's."""

    def __init__(self, rig: Rig, mask: Optional[np.ndarray], backend: Backend, dehaze: bool = False) -> None:
        require_narrow("lgmd", rig)
        self._eyes = eyes = Eyes(rig, dehaze, count=1)
        self._layers = layers = OneEyedLayers(eyes.left, mask)
        inputs = [*eyes.inputs, layers.turn]
        self._run = backend(Program([*eyes.steps, *layers.steps], inputs, [layers.match, layers.extent]))
        self._run(*inputs)
        self._cells, self._time_s, self.potential = rig.width * rig.height, -math.inf, 0.5

    def look(self, frame: Frame, expected: Optional[np.ndarray] = None) -> Evidence:
        layers = self._layers
        if not 0 < frame.time_s - self._time_s <= LONGEST_GAP_S:
            layers.turn[0] = 0
        self._time_s = frame.time_s
        self._run(*self._eyes.of(frame), layers.turn)
        layers.turn += 1
        self.potential = 1 / (1 + math.exp(-layers.match.item() / (ALPHA * self._cells)))
        fires, box = self.potential > FIRING, live_box(layers)
        return Evidence(verdict=box and Threat(fires, box, None, None, UP if fires else None))
