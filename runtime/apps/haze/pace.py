"""How quickly the correction may follow the haze from frame to frame."""

import math
from typing import NamedTuple, Optional

import numpy as np


class Manner(NamedTuple):
    settling_s: float
    levels_per_s: float  # the most by which the correction may change a pixel
    cut_levels: float  # a mean change of the veil beyond this is a new scene, and is followed at once


ON_SCREEN = Manner(settling_s=0.3, levels_per_s=255.0, cut_levels=25.0)
IN_FLIGHT = Manner(settling_s=1.0, levels_per_s=15.0, cut_levels=math.inf)
_FRESH_S = 10.0  # nothing is kept over a gap this long
_AT_ONCE = (1.0, math.inf, 0.0)


class Pace:
    """`limits` is what `kernels.haze.settle` reads: a share of the way, a step in levels, and the cut."""

    def __init__(self, manner: Manner) -> None:
        self._manner = manner
        self._last_s = -math.inf
        self.limits = np.array(_AT_ONCE, np.float32)

    def at(self, time_s: Optional[float]) -> np.ndarray:
        """The limits for a frame, or without a time for a picture that stands alone."""
        time_s = -math.inf if time_s is None else time_s
        elapsed_s, self._last_s = time_s - self._last_s, time_s
        if 0 <= elapsed_s < _FRESH_S:
            settling_s, levels_per_s, cut_levels = self._manner
            self.limits[:] = -math.expm1(-elapsed_s / settling_s), levels_per_s * elapsed_s, cut_levels
        else:
            self.limits[:] = _AT_ONCE
        return self.limits
