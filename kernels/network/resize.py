"""Resizes a captured frame of any size onto the network's canvas, in integers."""

from typing import Tuple

import numpy as np
from numpy import float32, int32, uint16

from ..simt import at, block_index, block_stride, grid_stride, kernel, put, syncthreads

RUN = 8  # taps along a row come in runs of this many, which vectorise
_UNIT = 256


def filter_taps(centres_px: np.ndarray, span_px: float, size: int, run: int) -> Tuple[np.ndarray, np.ndarray]:
    """For each output, its first source pixel and the weights from there on, which add up to 256.

    The filter is a box of `span_px` with sloping sides: a plain box turns brickwork into moving moire.
    """
    span_px = max(span_px, 1.0)
    centres_px = np.clip(centres_px, 0, size - 1)
    firsts = np.maximum(np.floor(centres_px - 0.75 * span_px + 0.5), 0)
    count = int(np.max(np.minimum(np.ceil(centres_px + 0.75 * span_px + 0.5), size) - firsts))
    firsts = np.minimum(firsts, size - count)
    pixels = firsts[:, None] + np.arange(-(-count // run) * run)
    weights = np.clip(1.5 - 2 * np.abs(pixels - centres_px[:, None]) / span_px, 0, 1)
    weights[:, count:] = 0
    running = np.rint(_UNIT * np.cumsum(weights, axis=1) / weights.sum(axis=1, keepdims=True))
    return firsts.astype(int32), np.diff(running, axis=1, prepend=0).astype(int32)


@kernel
def area_resize(
    image: np.ndarray,
    mixes: np.ndarray,
    first_rows: np.ndarray,
    row_weights: np.ndarray,
    first_columns: np.ndarray,
    column_weights: np.ndarray,
    sums: np.ndarray,
    lines: np.ndarray,
    canvas: np.ndarray,
) -> None:
    """Filters [y, 3x + channel] down to [plane, y, x]. `mixes` gives each plane's quarters of B, G and R."""
    for y in grid_stride(canvas.shape[1]):
        mine, line = sums[block_index()], lines[block_index()]
        for i in block_stride(mine.size):
            put(mine, i, 0)
        for tap in range(row_weights.shape[1]):
            row, weight = image[first_rows[y] + tap], uint16(row_weights[y, tap])
            for i in block_stride(mine.size):
                put(mine, i, uint16(at(mine, i) + uint16(at(row, i) * weight)))
        for plane in range(canvas.shape[0]):
            blue, green, red = mixes[plane, 0], mixes[plane, 1], mixes[plane, 2]
            syncthreads()
            for x in block_stride(mine.size // 3):
                put(line, x, at(mine, 3 * x) * blue + at(mine, 3 * x + 1) * green + at(mine, 3 * x + 2) * red)
            syncthreads()
            shrunk = canvas[plane, y]
            for x in block_stride(shrunk.size):
                weights, first, level = column_weights[x], at(first_columns, x), int32(2 * _UNIT * _UNIT)
                for run in range(weights.size // RUN):
                    for tap in range(RUN):
                        i = run * RUN + tap
                        level = int32(level + int32(at(weights, i) * at(line, first + i)))
                put(shrunk, x, level >> 18)


@kernel
def remap(distorted: np.ndarray, sources: np.ndarray, canvas: np.ndarray) -> None:
    """Rectifies at the canvas's size. `sources` is [y, x, (x, y)] in 256ths, short of the last pixel."""
    for y in grid_stride(canvas.shape[1]):
        for x in block_stride(canvas.shape[2]):
            left, top = sources[y, x, 0] >> 8, sources[y, x, 1] >> 8
            across, down = sources[y, x, 0] & 255, sources[y, x, 1] & 255
            for plane in range(canvas.shape[0]):
                upper, lower = distorted[plane, top], distorted[plane, top + 1]
                above = at(upper, left) * (256 - across) + at(upper, left + 1) * across
                below = at(lower, left) * (256 - across) + at(lower, left + 1) * across
                canvas[plane, y, x] = (above * (256 - down) + below * down + 32768) >> 16


@kernel
def normalise(canvas: np.ndarray, seen: np.ndarray, picture: np.ndarray) -> None:
    """Scales levels to between 0 and 1, with mid-grey where the camera sees nothing."""
    for y in grid_stride(canvas.shape[1]):
        for plane in range(canvas.shape[0]):
            for x in block_stride(canvas.shape[2]):
                level = float32(at(canvas[plane, y], x)) * float32(1 / 255)
                put(picture[plane, y], x, level if at(seen[y], x) else float32(0.5))
