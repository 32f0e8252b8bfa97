"""Windows on the search image, and the colour comparisons made in them.

A window is (left, top, columns, rows, stride): at most GRID x GRID samples, so that a large object costs
no more than a small one. A shape is (area, x, y, half width, half height). A view is the search images
(left, right, change), the map of nearness, and the disparity of a nearness of one.
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..simt import at, block_stride, block_sum, floor, helper, syncthreads

GRID = 20
SAMPLES = GRID * GRID
SURE = 32  # the weight of a sample that surely belongs to the object
NOISE = 12  # colours differ by the sum over their channels, and by this much for no reason


@helper
def window_of(x: f32, y: f32, reach_x: f32, reach_y: f32, colour: np.ndarray, grid: int) -> tuple:
    half = f32(0.5)
    left, right = max(floor(x - reach_x + half), 1), min(floor(x + reach_x + half), colour.shape[1] // 4 - 2)
    top, bottom = max(floor(y - reach_y + half), 0), min(floor(y + reach_y + half), colour.shape[0] - 1)
    stride = np.uint32(max(max(right - left, bottom - top), 0) // grid + 1)
    columns = np.uint32(max(right - left, 0)) // stride + 1
    rows = np.uint32(max(bottom - top, 0)) // stride + 1
    return min(left, right), min(top, bottom), int32(columns), int32(rows), int32(stride)


@helper
def window_around(x: f32, y: f32, reach: f32, colour: np.ndarray) -> tuple:
    """(x, y) must lie in the image."""
    return window_of(x, y, reach, reach, colour, GRID)


@helper
def window_over(shape: tuple, colour: np.ndarray) -> tuple:
    return window_of(shape[1], shape[2], shape[3] + f32(1), shape[4] + f32(1), colour, GRID)


@helper
def window_beyond(shape: tuple, colour: np.ndarray) -> tuple:
    """With room for a shape that was cut off to go on."""
    return window_of(
        shape[1], shape[2], f32(1.3) * shape[3] + f32(3), f32(1.3) * shape[4] + f32(3), colour, GRID
    )


@helper
def holds(window: tuple, shape: tuple, colour: np.ndarray) -> bool:
    """Whether the window has all of the shape that the image has."""
    x0, y0, columns, rows, stride = window
    _, x, y, half_x, half_y = shape
    left, right = max(floor(x - half_x), 1), min(floor(x + half_x) + 1, colour.shape[1] // 4 - 2)
    top, bottom = max(floor(y - half_y), 0), min(floor(y + half_y) + 1, colour.shape[0] - 1)
    return left >= x0 and top >= y0 and right < x0 + columns * stride and bottom < y0 + rows * stride


@helper
def sample_pixel(window: tuple, i: int) -> tuple:
    """The search pixel of a window's sample, counting along its rows."""
    row = int32((f32(i) + f32(0.5)) * (f32(1) / f32(window[2])))  # a GPU has no integer divider
    return window[0] + (i - row * window[2]) * window[4], np.uintp(window[1] + row * window[4])


@helper
def shape_of(window: tuple, weights: np.ndarray) -> tuple:
    """The ellipse that `weights` fill."""
    syncthreads()
    mass = sum_x = sum_y = sum_xx = sum_yy = int32(0)
    for row in block_stride(window[3]):
        line = line_x = line_xx = int32(0)
        for column in range(window[2]):
            weight = at(weights, row * window[2] + column)
            line += weight
            line_x += weight * column
            line_xx += weight * column * column
        mass, sum_x, sum_xx = mass + line, sum_x + line_x, sum_xx + line_xx
        sum_y, sum_yy = sum_y + line * row, sum_yy + line * row * row
    mass = block_sum(mass)
    share, size = f32(1) / f32(max(mass, 1)), f32(window[4])
    mean_x, mean_y = f32(block_sum(sum_x)) * share, f32(block_sum(sum_y)) * share
    # A disc's radius is twice its standard deviation; 0.08 is the variance of one pixel.
    half_x = (
        f32(2) * size * math.sqrt(max(f32(block_sum(sum_xx)) * share - mean_x * mean_x, f32(0)) + f32(0.08))
    )
    half_y = (
        f32(2) * size * math.sqrt(max(f32(block_sum(sum_yy)) * share - mean_y * mean_y, f32(0)) + f32(0.08))
    )
    area = f32(mass) * size * size / f32(SURE)
    return area, f32(window[0]) + mean_x * size, f32(window[1]) + mean_y * size, half_x, half_y


@helper
def mismatch(here: np.ndarray, x: int, there: np.ndarray, between: int) -> int:
    """How far a pixel's colour lies outside those of the other row's pixels `between` and `between + 1`."""
    i, j, outside = 4 * x, 4 * min(max(between, 0), there.size // 4 - 2), 0
    for channel in range(3):
        level, a, b = at(here, i + channel), at(there, j + channel), at(there, j + 4 + channel)
        outside += max(max(level - max(a, b), min(a, b) - level), 0)
    return outside


@helper
def from_colour(row: np.ndarray, x: int, colour: tuple) -> int:
    return (
        abs(at(row, 4 * x) - colour[0])
        + abs(at(row, 4 * x + 1) - colour[1])
        + abs(at(row, 4 * x + 2) - colour[2])
    )


@helper
def colour_at(row: np.ndarray, x: int) -> tuple:
    return at(row, 4 * x), at(row, 4 * x + 1), at(row, 4 * x + 2)
