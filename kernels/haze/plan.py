"""The default dehazer's buffers, and the order in which its kernels run over them."""

import math
from typing import List, NamedTuple, Optional, Sequence

import numpy as np
from numpy import float32, int32, uint8

from ..program import KernelLaunch
from .filters import gaussian, separable_filter
from .restore import restore, widen
from .veil import SUMMARY_SIZE, grid_shape, settle, survey, weigh

SMALLEST_SIDE_PX = 8
VERTICAL_TAPS, HORIZONTAL_TAPS = (
    gaussian(2, 5),
    gaussian(4, 10),
)  # in cells: depth changes faster up a picture than along it


def veil_steps(
    hazy: Sequence[np.ndarray], clear: Sequence[np.ndarray], limits: np.ndarray, by_rows: bool = False
) -> List[KernelLaunch]:
    """Corrects each image, uint8 [y, 3x + channel], as the first calls for. `settle` explains the rest."""
    height, width = hazy[0].shape[0], hazy[0].shape[1] // 3
    grid = grid_shape(width, height)
    down = grid[0]
    offs, ons = (np.zeros((down, 3 * width), uint8) for _ in range(2))
    cells, summary = np.zeros((6, *grid), uint8), np.zeros(SUMMARY_SIZE, float32)
    votes, pooled = (np.zeros((2, *grid), float32) for _ in range(2))
    wanted, stretch = (np.zeros(grid, float32) for _ in range(2))
    wide, airlight = np.zeros((down, width), float32), np.full(3, 255, float32)
    return [
        KernelLaunch(survey, (hazy[0], offs, ons, cells), down, 256),
        KernelLaunch(weigh, (cells, votes, summary), 1, 256),
        separable_filter(votes, VERTICAL_TAPS, HORIZONTAL_TAPS, pooled),
        KernelLaunch(settle, (pooled, summary, limits, int32(by_rows), wanted, stretch, airlight), 1, 256),
        KernelLaunch(widen, (stretch, wide), down, 256),
        *(
            KernelLaunch(restore, (image, wide, airlight, out), height, 256)
            for image, out in zip(hazy, clear)
        ),
    ]


class Smoothing(NamedTuple):
    settling_s: float
    levels_per_s: float  # the most by which the correction may change a pixel
    cut_levels: float  # a mean change of the veil beyond this is a new scene, and is followed at once


ON_SCREEN = Smoothing(settling_s=0.3, levels_per_s=255.0, cut_levels=25.0)
IN_FLIGHT = Smoothing(settling_s=1.0, levels_per_s=15.0, cut_levels=math.inf)
_FRESH_S = 10.0  # nothing is kept over a gap this long
_AT_ONCE = (1.0, math.inf, 0.0)


class TemporalFilter:
    """`limits` is what `kernels.haze.settle` reads: a share of the way, a step in levels, and the cut."""

    def __init__(self, manner: Smoothing) -> None:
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
