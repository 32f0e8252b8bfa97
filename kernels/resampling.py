"""Image resampling: box downscaling, the grey pyramid, and taps for linear interpolation.

`downscale` writes each eye at the search size in three layouts:

colour   [y, 4x + (blue, green, red, grey)]
grey     [y, x], with the smaller levels of its pyramid stacked below
edges    [y % 4, margin + (y // 4) * width + x]: the horizontal gradient, so that a cell's rows line up
"""

from typing import Any, List, Tuple

import numpy as np
from numpy import float32 as f32
from numpy import int32, uint8, uint16

from .records import CELL
from .simt import (
    add_narrow,
    at,
    block_index,
    block_stride,
    grid_stride,
    helper,
    kernel,
    put,
    syncthreads,
)

LEVELS = 4
BAND = 1 << (LEVELS - 1)  # the search image's sides are multiples of this
UNIT_GAIN = 128
MAX_GRADIENT = 31  # four differences of clipped gradients fit in a byte
_SATURATED = 250


def scratch(height: int, image: np.ndarray) -> List[np.ndarray]:
    """Allocates the `blues`, `greens` and `reds` that `downscale` needs for that many rows."""
    return [np.zeros((height, image.shape[1] // 3), uint16) for _ in range(3)]


@helper
def level_top(height: int, level: int) -> int:
    """The first row of a pyramid level in `grey`."""
    return 2 * height - (2 * height >> level)


@helper
def _apply_gain(level: int, gain: int) -> uint8:
    # A saturated pixel's true level is unknown, and the other eye is likely saturated too.
    scaled = min(uint16(uint16(level * gain + UNIT_GAIN // 2) >> 7), uint16(255))
    return uint8(level) if level >= _SATURATED else uint8(scaled)


@helper
def _sum_rows(image: np.ndarray, y: int, scale: int, sums: tuple, width: int) -> None:
    """Sums `scale` rows into one row for each colour, as NEON cannot pick bytes that lie six apart."""
    for step in range(0, scale, 2):  # outermost, so that any scale is vectorised
        upper, lower = image[scale * y + step], image[scale * y + min(step + 1, scale - 1)]
        kept, paired = -1 if step else 0, -1 if step + 1 < scale else 0
        for x in block_stride(scale * width):
            put(sums[0], x, (at(sums[0], x) & kept) + at(upper, 3 * x) + (at(lower, 3 * x) & paired))
            put(sums[1], x, (at(sums[1], x) & kept) + at(upper, 3 * x + 1) + (at(lower, 3 * x + 1) & paired))
            put(sums[2], x, (at(sums[2], x) & kept) + at(upper, 3 * x + 2) + (at(lower, 3 * x + 2) & paired))


@helper
def _mean(sums: np.ndarray, first: int, scale: int) -> uint8:
    whole = uint16(0)
    for step in range(scale):
        whole = add_narrow(whole, at(sums, first + step))
    if scale == 2:
        return uint8(add_narrow(whole, 2) >> 2)
    return uint8(np.uint32(int(whole) * (65536 // (int(scale) * int(scale))) + 32768) >> 16)


@helper
def _fill_row(
    image: np.ndarray, y: int, scale: int, gains: tuple, sums: tuple, colour: np.ndarray, grey: np.ndarray
) -> None:
    """Fills one output row. It is vectorised if `scale` is a constant."""
    _sum_rows(image, y, scale, sums, grey.size)
    syncthreads()
    for x in block_stride(grey.size):
        blue = _apply_gain(_mean(sums[0], scale * x, scale), gains[0])
        green = _apply_gain(_mean(sums[1], scale * x, scale), gains[1])
        red = _apply_gain(_mean(sums[2], scale * x, scale), gains[2])
        level = uint8(uint16(uint16(blue) + uint16(green) + uint16(green) + uint16(red) + 2) >> 2)
        put(colour, 4 * x, blue)
        put(colour, 4 * x + 1, green)
        put(colour, 4 * x + 2, red)
        put(colour, 4 * x + 3, level)
        put(grey, x, level)


@kernel
def downscale(
    image: np.ndarray,
    scale: int,
    gains: np.ndarray,
    blues: np.ndarray,
    greens: np.ndarray,
    reds: np.ndarray,
    colour: np.ndarray,
    grey: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Box-filters one eye by `scale` and multiplies its channels by `gains` / UNIT_GAIN."""
    height, width = colour.shape[0], grey.shape[1]
    margin = (edges.shape[1] - height // CELL * width) // 2
    channel_gains = (uint16(gains[0]), uint16(gains[1]), uint16(gains[2]))
    for y in grid_stride(height):
        row, sums = grey[y], (blues[block_index()], greens[block_index()], reds[block_index()])
        if scale == 2:
            _fill_row(image, y, 2, channel_gains, sums, colour[y], row)
        elif scale == 1:
            _fill_row(image, y, 1, channel_gains, sums, colour[y], row)
        elif scale == 3:  # for 720p and KITTI
            _fill_row(image, y, 3, channel_gains, sums, colour[y], row)
        elif scale == 4:
            _fill_row(image, y, 4, channel_gains, sums, colour[y], row)
        elif scale == 6:  # for 1080p
            _fill_row(image, y, 6, channel_gains, sums, colour[y], row)
        else:
            _fill_row(image, y, scale, channel_gains, sums, colour[y], row)
        syncthreads()
        gradients, start = edges[y % CELL], margin + y // CELL * width + 1
        for x in block_stride(width - 2):
            gradient = np.int16(at(row, x + 2) - at(row, x))
            put(
                gradients,
                start + x,
                min(max(gradient, np.int16(-MAX_GRADIENT)), np.int16(MAX_GRADIENT)) + MAX_GRADIENT,
            )


@kernel
def build_pyramid(grey: np.ndarray) -> None:
    """Fills the smaller levels of `grey`, each with the 2 x 2 means of the level above."""
    height, width = grey.shape[0] // 2, grey.shape[1]
    for band in grid_stride(height // BAND):
        for level in range(1, LEVELS):
            rows = BAND >> level
            for y in range(band * rows, (band + 1) * rows):
                source = level_top(height, level - 1) + 2 * y
                upper, lower, row = grey[source], grey[source + 1], grey[level_top(height, level) + y]
                for x in block_stride(width >> level):
                    four = at(upper, 2 * x) + at(upper, 2 * x + 1) + at(lower, 2 * x) + at(lower, 2 * x + 1)
                    put(row, x, uint16(four + 2) >> 2)
            syncthreads()


@helper
def linear_taps(index: int, size: int, cells: int) -> Tuple[Any, Any, Any]:
    """For one of `size` outputs: the two cells that it interpolates, and the weight of the second."""
    place = (f32(int32(index)) + f32(0.5)) * (f32(cells) / f32(size)) - f32(0.5)
    place = min(max(place, f32(0)), f32(cells - 1))
    before = int32(place)
    return before, min(int32(before + 1), int32(cells - 1)), place - f32(before)
