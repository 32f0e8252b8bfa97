"""Regions of interest (ROIs) on the search image, their moments, and colour distances.

roi      (left, top, columns, rows, stride): at most GRID x GRID samples, which bounds the cost
ellipse  (area, x, y, half width, half height)
view     the search images (left, right, change), the inverse depth map, and focal length times baseline
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..simt import at, block_stride, block_sum, floor, helper, syncthreads

GRID = 20
SAMPLES = GRID * GRID
FULL_WEIGHT = 32  # the weight of a sample that surely belongs to the object
NOISE = 12  # colours differ by the sum over their channels, and by this much for no reason


@helper
def make_roi(x: f32, y: f32, reach_x: f32, reach_y: f32, colour: np.ndarray, grid: int) -> tuple:
    """The ROI that reaches this far from (x, y), clipped to the image, with at most `grid` samples a side."""
    half = f32(0.5)
    left, right = max(floor(x - reach_x + half), 1), min(floor(x + reach_x + half), colour.shape[1] // 4 - 2)
    top, bottom = max(floor(y - reach_y + half), 0), min(floor(y + reach_y + half), colour.shape[0] - 1)
    stride = np.uint32(max(max(right - left, bottom - top), 0) // grid + 1)
    columns = np.uint32(max(right - left, 0)) // stride + 1
    rows = np.uint32(max(bottom - top, 0)) // stride + 1
    return min(left, right), min(top, bottom), int32(columns), int32(rows), int32(stride)


@helper
def roi_around(x: f32, y: f32, reach: f32, colour: np.ndarray) -> tuple:
    """A square ROI about (x, y), which must lie in the image."""
    return make_roi(x, y, reach, reach, colour, GRID)


@helper
def roi_over(ellipse: tuple, colour: np.ndarray) -> tuple:
    """The ROI that just covers an ellipse."""
    return make_roi(ellipse[1], ellipse[2], ellipse[3] + f32(1), ellipse[4] + f32(1), colour, GRID)


@helper
def roi_grown(ellipse: tuple, colour: np.ndarray) -> tuple:
    """A wider ROI, in which an ellipse that was cut off can go on."""
    return make_roi(
        ellipse[1], ellipse[2], f32(1.3) * ellipse[3] + f32(3), f32(1.3) * ellipse[4] + f32(3), colour, GRID
    )


@helper
def roi_contains(roi: tuple, ellipse: tuple, colour: np.ndarray) -> bool:
    """Whether the ROI holds all of the ellipse that lies in the image."""
    x0, y0, columns, rows, stride = roi
    _, x, y, half_x, half_y = ellipse
    left, right = max(floor(x - half_x), 1), min(floor(x + half_x) + 1, colour.shape[1] // 4 - 2)
    top, bottom = max(floor(y - half_y), 0), min(floor(y + half_y) + 1, colour.shape[0] - 1)
    return left >= x0 and top >= y0 and right < x0 + columns * stride and bottom < y0 + rows * stride


@helper
def sample_pixel(roi: tuple, i: int) -> tuple:
    """The search pixel of an ROI's sample, counting along its rows."""
    row = int32((f32(i) + f32(0.5)) * (f32(1) / f32(roi[2])))  # a GPU has no integer divider
    return roi[0] + (i - row * roi[2]) * roi[4], np.uintp(roi[1] + row * roi[4])


@helper
def fit_ellipse(roi: tuple, weights: np.ndarray) -> tuple:
    """The axis-aligned ellipse that has the same image moments as `weights`."""
    syncthreads()
    mass = sum_x = sum_y = sum_xx = sum_yy = int32(0)
    for row in block_stride(roi[3]):
        line = line_x = line_xx = int32(0)
        for column in range(roi[2]):
            weight = at(weights, row * roi[2] + column)
            line += weight
            line_x += weight * column
            line_xx += weight * column * column
        mass, sum_x, sum_xx = mass + line, sum_x + line_x, sum_xx + line_xx
        sum_y, sum_yy = sum_y + line * row, sum_yy + line * row * row
    mass = block_sum(mass)
    share, size = f32(1) / f32(max(mass, 1)), f32(roi[4])
    mean_x, mean_y = f32(block_sum(sum_x)) * share, f32(block_sum(sum_y)) * share
    # A disc's radius is twice its standard deviation; 0.08 is the variance of one pixel.
    half_x = (
        f32(2) * size * math.sqrt(max(f32(block_sum(sum_xx)) * share - mean_x * mean_x, f32(0)) + f32(0.08))
    )
    half_y = (
        f32(2) * size * math.sqrt(max(f32(block_sum(sum_yy)) * share - mean_y * mean_y, f32(0)) + f32(0.08))
    )
    area = f32(mass) * size * size / f32(FULL_WEIGHT)
    return area, f32(roi[0]) + mean_x * size, f32(roi[1]) + mean_y * size, half_x, half_y


@helper
def dissimilarity(here: np.ndarray, x: int, there: np.ndarray, between: int) -> int:
    """How far a pixel's colour lies outside those of the other row's pixels `between` and `between + 1`.

    Like Birchfield and Tomasi's measure, it does not depend on where the pixels were sampled.
    """
    i, j, outside = 4 * x, 4 * min(max(between, 0), there.size // 4 - 2), 0
    for channel in range(3):
        level, a, b = at(here, i + channel), at(there, j + channel), at(there, j + 4 + channel)
        outside += max(max(level - max(a, b), min(a, b) - level), 0)
    return outside


@helper
def colour_distance(row: np.ndarray, x: int, colour: tuple) -> int:
    """The L1 distance of a pixel from a colour."""
    return (
        abs(at(row, 4 * x) - colour[0])
        + abs(at(row, 4 * x + 1) - colour[1])
        + abs(at(row, 4 * x + 2) - colour[2])
    )


@helper
def colour_at(row: np.ndarray, x: int) -> tuple:
    return at(row, 4 * x), at(row, 4 * x + 1), at(row, 4 * x + 2)
