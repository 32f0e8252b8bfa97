"""Computes centre-surround saliency in texture and in motion. Its peaks are the spotter's proposals."""

import numpy as np
from numpy import float32, int32

from ..simt import (
    at,
    block_index,
    block_max,
    block_stride,
    block_sum,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    put,
    syncthreads,
)
from .cells import BRIGHTEST, CHANGE, DARKEST, EDGE, MOTION_ENERGY, PER_LEVEL

WINDOW_RADIUS = 3  # the window is 7 cells wide, and its core 3
PROPOSALS, DRONES = range(2)  # in `counts`
DARK, SPAN, MEAN_EDGE, MEAN_CHANGE = range(4)  # in `statistics`
_MIN_SPAN = 50 * PER_LEVEL


@helper
def noise_floor(span: float32) -> float32:
    return float32(PER_LEVEL // 2) + float32(0.005) * span


@kernel
def image_statistics(coarsest: np.ndarray, statistics: np.ndarray, counts: np.ndarray) -> None:
    """Clears the counts, and finds the darkest level, the range (haze narrows it), mean edge and change."""
    for _ in grid_stride(1):
        darkest = brightest = -32768
        edge = change = 0
        for y in range(coarsest.shape[1]):
            for x in block_stride(coarsest.shape[2]):
                darkest = max(darkest, at(coarsest[DARKEST, y], x))
                brightest = max(brightest, at(coarsest[BRIGHTEST, y], x))
                edge, change = edge + at(coarsest[EDGE, y], x), change + at(coarsest[CHANGE, y], x)
        darkest = block_max(darkest)
        brightest = block_max(brightest)
        edge = block_sum(edge)
        change = block_sum(change)
        if is_first_thread():
            count = float32(coarsest.shape[1] * coarsest.shape[2])
            statistics[DARK] = float32(-darkest)
            statistics[SPAN] = float32(max(brightest + darkest, _MIN_SPAN))
            statistics[MEAN_EDGE], statistics[MEAN_CHANGE] = float32(edge) / count, float32(change) / count
            counts[PROPOSALS] = counts[DRONES] = 0


@kernel
def centre_surround(
    cells: np.ndarray, statistics: np.ndarray, columns: np.ndarray, saliency: np.ndarray
) -> None:
    """Saliency: a window's core mean over its surround's, for edges or motion, whichever is greater."""
    height, width = saliency.shape
    last, floor = height - 1, noise_floor(statistics[SPAN])
    for y in grid_stride(height):
        inner, outer, row = columns[block_index(), 0], columns[block_index(), 1], saliency[y]
        for cue in range(2):
            plane = cells[MOTION_ENERGY if cue else EDGE]
            a, b, c, d = plane[max(y - 3, 0)], plane[max(y - 2, 0)], plane[max(y - 1, 0)], plane[y]
            e, f, g = plane[min(y + 1, last)], plane[min(y + 2, last)], plane[min(y + 3, last)]
            for x in block_stride(width):
                three = int32(at(c, x) + at(d, x) + at(e, x))
                put(inner, x + WINDOW_RADIUS, three)
                put(outer, x + WINDOW_RADIUS, three + at(a, x) + at(b, x) + at(f, x) + at(g, x))
            syncthreads()
            for x in block_stride(WINDOW_RADIUS):
                inner[x] = inner[WINDOW_RADIUS]
                inner[width + WINDOW_RADIUS + x] = inner[width + WINDOW_RADIUS - 1]
                outer[x] = outer[WINDOW_RADIUS]
                outer[width + WINDOW_RADIUS + x] = outer[width + WINDOW_RADIUS - 1]
            syncthreads()
            noise, kept = floor * float32(9 + 9 * cue), float32(cue)
            for x in block_stride(width):
                core = int32(at(inner, x + 2) + at(inner, x + 3) + at(inner, x + 4))
                surround = at(outer, x) + at(outer, x + 1) + at(outer, x + 2) + at(outer, x + 3) - core
                surround = int32(surround + at(outer, x + 4) + at(outer, x + 5) + at(outer, x + 6))
                ratio = float32(core) / (float32(surround) * float32(9 / 40) + noise)
                before = kept * row[np.uintp(x)]
                put(row, x, ratio if ratio > before else before)
            syncthreads()
