"""Finds the cells that stand out from their surround, in texture or in motion."""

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
from .cells import BRIGHTEST, CHANGE, DARKEST, EDGE, PER_LEVEL, STIR

REACH = 3  # the window is 7 cells wide, and its core 3
CANDIDATES, DRONES = range(2)  # in `counts`
DARK, SPAN, BUSY, RESTLESS = range(4)  # in `overall`
_MIN_SPAN = 50 * PER_LEVEL


@helper
def noise_floor(span: float32) -> float32:
    return float32(PER_LEVEL // 2) + float32(0.005) * span


@kernel
def begin(coarsest: np.ndarray, overall: np.ndarray, counts: np.ndarray) -> None:
    """Clears the counts. Finds the darkest level, the span (haze narrows it), the mean edge and change."""
    for _ in grid_stride(1):
        darkest = brightest = -32768
        edge = change = 0
        for y in range(coarsest.shape[1]):
            for x in block_stride(coarsest.shape[2]):
                darkest = max(darkest, at(coarsest[DARKEST, y], x))
                brightest = max(brightest, at(coarsest[BRIGHTEST, y], x))
                edge, change = edge + at(coarsest[EDGE, y], x), change + at(coarsest[CHANGE, y], x)
        darkest, brightest, edge, change = (
            block_max(darkest),
            block_max(brightest),
            block_sum(edge),
            block_sum(change),
        )
        if is_first_thread():
            count = float32(coarsest.shape[1] * coarsest.shape[2])
            overall[DARK], overall[SPAN] = float32(-darkest), float32(max(brightest + darkest, _MIN_SPAN))
            overall[BUSY], overall[RESTLESS] = float32(edge) / count, float32(change) / count
            counts[CANDIDATES] = counts[DRONES] = 0


@kernel
def stand_out(cells: np.ndarray, overall: np.ndarray, columns: np.ndarray, salience: np.ndarray) -> None:
    """The mean of a window's core over the mean of the rest, for the stronger of the two cues."""
    height, width = salience.shape
    last, floor = height - 1, noise_floor(overall[SPAN])
    for y in grid_stride(height):
        inner, outer, row = columns[block_index(), 0], columns[block_index(), 1], salience[y]
        for cue in range(2):
            plane = cells[STIR if cue else EDGE]
            a, b, c, d = plane[max(y - 3, 0)], plane[max(y - 2, 0)], plane[max(y - 1, 0)], plane[y]
            e, f, g = plane[min(y + 1, last)], plane[min(y + 2, last)], plane[min(y + 3, last)]
            for x in block_stride(width):
                three = int32(at(c, x) + at(d, x) + at(e, x))
                put(inner, x + REACH, three)
                put(outer, x + REACH, three + at(a, x) + at(b, x) + at(f, x) + at(g, x))
            syncthreads()
            for x in block_stride(REACH):
                inner[x], inner[width + REACH + x] = inner[REACH], inner[width + REACH - 1]
                outer[x], outer[width + REACH + x] = outer[REACH], outer[width + REACH - 1]
            syncthreads()
            noise, kept = floor * float32(9 + 9 * cue), float32(cue)
            for x in block_stride(width):
                core = int32(at(inner, x + 2) + at(inner, x + 3) + at(inner, x + 4))
                rest = at(outer, x) + at(outer, x + 1) + at(outer, x + 2) + at(outer, x + 3) - core
                rest = int32(rest + at(outer, x + 4) + at(outer, x + 5) + at(outer, x + 6))
                ratio = float32(core) / (float32(rest) * float32(9 / 40) + noise)
                before = kept * row[np.uintp(x)]
                put(row, x, ratio if ratio > before else before)
            syncthreads()
