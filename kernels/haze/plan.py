"""The default dehazer: its buffers, its kernel launches, and the temporal filter's settings."""

import math
from typing import List, NamedTuple, Optional, Sequence

import numpy as np
from numpy import float32, int32, uint8

from ..program import KernelLaunch
from .filters import gaussian, separable_filter
from .restore import restore, upsample_rows
from .veil import SUMMARY_SIZE, cell_extremes, estimate_haze, grid_shape, update_gain

MIN_SIDE_PX = 8
# In cells. Depth changes faster up a picture than across it.
VERTICAL_TAPS, HORIZONTAL_TAPS = gaussian(2, 5), gaussian(4, 10)


def veil_steps(
    hazy: Sequence[np.ndarray], clear: Sequence[np.ndarray], limits: np.ndarray, by_rows: bool = False
) -> List[KernelLaunch]:
    """Launches that estimate the haze in the first image and correct all, each uint8 [y, 3x + channel].

    See `veil.update_gain` for `limits` and `by_rows`.
    """
    height, width = hazy[0].shape[0], hazy[0].shape[1] // 3
    grid = grid_shape(width, height)
    rows = grid[0]
    offs, ons = (np.zeros((rows, 3 * width), uint8) for _ in range(2))
    cells, summary = np.zeros((6, *grid), uint8), np.zeros(SUMMARY_SIZE, float32)
    votes, smoothed = (np.zeros((2, *grid), float32) for _ in range(2))
    target, gain = (np.zeros(grid, float32) for _ in range(2))
    wide, airlight = np.zeros((rows, width), float32), np.full(3, 255, float32)
    return [
        KernelLaunch(cell_extremes, (hazy[0], offs, ons, cells), rows, 256),
        KernelLaunch(estimate_haze, (cells, votes, summary), 1, 256),
        separable_filter(votes, VERTICAL_TAPS, HORIZONTAL_TAPS, smoothed),
        KernelLaunch(
            update_gain, (smoothed, summary, limits, int32(by_rows), target, gain, airlight), 1, 256
        ),
        KernelLaunch(upsample_rows, (gain, wide), rows, 256),
        *(
            KernelLaunch(restore, (image, wide, airlight, out), height, 256)
            for image, out in zip(hazy, clear)
        ),
    ]


class Smoothing(NamedTuple):
    """A rate-limited first-order low-pass on the correction, which resets at a scene cut."""

    time_constant_s: float
    levels_per_s: float  # the rate limit, as a change in a pixel
    cut_levels: float  # a mean change of the veil beyond this is a scene cut


ON_SCREEN = Smoothing(time_constant_s=0.3, levels_per_s=255.0, cut_levels=25.0)
IN_FLIGHT = Smoothing(time_constant_s=1.0, levels_per_s=15.0, cut_levels=math.inf)
_RESET_GAP_S = 10.0  # nothing is kept over a gap this long
_NO_SMOOTHING = (1.0, math.inf, 0.0)


class TemporalFilter:
    """Turns the time between frames into the `limits` that `veil.update_gain` reads."""

    def __init__(self, smoothing: Smoothing) -> None:
        self._smoothing = smoothing
        self._last_s = -math.inf
        self.limits = np.array(_NO_SMOOTHING, np.float32)

    def at(self, time_s: Optional[float]) -> np.ndarray:
        """Returns (blend, largest step, cut threshold) for a frame. Without a time there is no smoothing."""
        time_s = -math.inf if time_s is None else time_s
        elapsed_s, self._last_s = time_s - self._last_s, time_s
        if 0 <= elapsed_s < _RESET_GAP_S:
            time_constant_s, levels_per_s, cut_levels = self._smoothing
            self.limits[:] = -math.expm1(-elapsed_s / time_constant_s), levels_per_s * elapsed_s, cut_levels
        else:
            self.limits[:] = _NO_SMOOTHING
        return self.limits
