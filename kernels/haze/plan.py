"""The default dehazer's buffers, and the order in which its kernels run over them."""

from typing import List, Sequence

import numpy as np
from numpy import float32, int32, uint8

from ..program import KernelLaunch
from .cells import grid_of, survey
from .filters import blurring, gaussian
from .restore import restore, widen
from .veil import SUMMARY_SIZE, settle, weigh

SMALLEST_SIDE_PX = 8
DOWN, ACROSS = gaussian(2, 5), gaussian(4, 10)  # in cells: depth changes faster up a picture than along it


def lifting_veil(
    hazy: Sequence[np.ndarray], clear: Sequence[np.ndarray], limits: np.ndarray, by_rows: bool = False
) -> List[KernelLaunch]:
    """Corrects each image, uint8 [y, 3x + channel], as the first calls for. `settle` explains the rest."""
    height, width = hazy[0].shape[0], hazy[0].shape[1] // 3
    grid = grid_of(width, height)
    down = grid[0]
    offs, ons = (np.zeros((down, 3 * width), uint8) for _ in range(2))
    cells, summary = np.zeros((6, *grid), uint8), np.zeros(SUMMARY_SIZE, float32)
    votes, pooled = (np.zeros((2, *grid), float32) for _ in range(2))
    wanted, stretch = (np.zeros(grid, float32) for _ in range(2))
    wide, airlight = np.zeros((down, width), float32), np.full(3, 255, float32)
    return [
        KernelLaunch(survey, (hazy[0], offs, ons, cells), down, 256),
        KernelLaunch(weigh, (cells, votes, summary), 1, 256),
        blurring(votes, DOWN, ACROSS, pooled),
        KernelLaunch(settle, (pooled, summary, limits, int32(by_rows), wanted, stretch, airlight), 1, 256),
        KernelLaunch(widen, (stretch, wide), down, 256),
        *(
            KernelLaunch(restore, (image, wide, airlight, out), height, 256)
            for image, out in zip(hazy, clear)
        ),
    ]
