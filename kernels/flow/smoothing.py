"""Smooths the blocks' matches into a dense flow, and estimates the flow of the background alone."""

import numpy as np
from numpy import float32 as f32

from ..lucas_kanade import (
    BEFORE_X,
    BEFORE_Y,
    INFO_XX,
    INFO_XY,
    INFO_YY,
    NOW_X,
    NOW_Y,
    upsampled_flow,
)
from ..simt import block_index, block_stride, grid_stride, helper, kernel, syncthreads

EQUATION_FIELDS = 5
_MAX_SHARED_INFO = f32(2)  # the most that a block gives a neighbour, so that a sure match keeps its flow
_COARSE_INFO = f32(0.3)  # the information of the coarser level's flow
_SPACING = 3  # rows of blocks; an object up to twice as tall is no background


@helper
def _normal_equations(matches: np.ndarray, block: int, shared: bool) -> tuple:
    """A match as normal equations, so that an edge says nothing about motion along itself."""
    i = np.uintp(block)
    xx, xy, yy = matches[INFO_XX, i], matches[INFO_XY, i], matches[INFO_YY, i]
    x, y = matches[NOW_X, i] - matches[BEFORE_X, i], matches[NOW_Y, i] - matches[BEFORE_Y, i]
    share = _MAX_SHARED_INFO / (_MAX_SHARED_INFO + xx + yy) if shared else f32(1)
    return share * xx, share * xy, share * yy, share * (xx * x + xy * y), share * (xy * x + yy * y)


@helper
def _row_sum(sums: np.ndarray, part: int, column: int) -> f32:
    row = sums[part]
    return row[np.uintp(column)] + row[np.uintp(column + 1)] + row[np.uintp(column + 2)]


@kernel
def smooth_flow(matches: np.ndarray, coarser: np.ndarray, scratch: np.ndarray, flow: np.ndarray) -> None:
    """Solves each block's flow from its own match, its 3 x 3 neighbours' and the coarser level's flow.

    `scratch` is [thread block, EQUATION_FIELDS, column + 1], with zeros at both ends.
    """
    rows, columns, sums = flow.shape[1], flow.shape[2], scratch[block_index()]
    for row in grid_stride(rows):
        above, below = max(row - 1, 0) * columns, min(row + 1, rows - 1) * columns
        syncthreads()
        for column in block_stride(columns):
            a, b = (
                _normal_equations(matches, above + column, True),
                _normal_equations(matches, below + column, True),
            )
            c, i = _normal_equations(matches, row * columns + column, True), np.uintp(column + 1)
            sums[0, i], sums[1, i], sums[2, i] = a[0] + b[0] + c[0], a[1] + b[1] + c[1], a[2] + b[2] + c[2]
            sums[3, i], sums[4, i] = a[3] + b[3] + c[3], a[4] + b[4] + c[4]
        for column in block_stride(columns):
            flow[0, row, column], flow[1, row, column] = upsampled_flow(coarser, row, column)
        syncthreads()
        for column in block_stride(columns):
            own = _normal_equations(matches, row * columns + column, False)
            xx, xy = own[0] + _row_sum(sums, 0, column) + _COARSE_INFO, own[1] + _row_sum(sums, 1, column)
            yy = own[2] + _row_sum(sums, 2, column) + _COARSE_INFO
            x = own[3] + _row_sum(sums, 3, column) + _COARSE_INFO * flow[0, row, column]
            y = own[4] + _row_sum(sums, 4, column) + _COARSE_INFO * flow[1, row, column]
            inverse = f32(1) / (xx * yy - xy * xy)
            flow[0, row, column], flow[1, row, column] = (
                (yy * x - xy * y) * inverse,
                (xx * y - xy * x) * inverse,
            )


@helper
def _median(a: f32, b: f32, c: f32, d: f32, e: f32) -> f32:
    low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return max(min(low, high), min(max(low, high), e))


@kernel
def find_background_flow(flow: np.ndarray, background_flow: np.ndarray) -> None:
    """Takes a median down each column, which keeps the ground, walls and poles, but nothing airborne.

    Blocks to either side stand in for those that would lie above the picture.
    """
    last, last_column = flow.shape[1] - 1, flow.shape[2] - 1
    for row in grid_stride(flow.shape[1]):
        for axis in range(2):
            far_up, up = flow[axis, max(row - 2 * _SPACING, 0)], flow[axis, max(row - _SPACING, 0)]
            down, far_down = flow[axis, min(row + _SPACING, last)], flow[axis, min(row + 2 * _SPACING, last)]
            own = flow[axis, row]
            for column in block_stride(flow.shape[2]):
                a = far_up[column] if row >= 2 * _SPACING else own[max(column - 2 * _SPACING, 0)]
                b = up[column] if row >= _SPACING else own[min(column + 2 * _SPACING, last_column)]
                background_flow[axis, row, column] = _median(
                    a, b, own[column], down[column], far_down[column]
                )


@helper
def tile_flow(flow: np.ndarray, x: int, y: int) -> tuple:
    """The flow at the middle of the tile of 8 x 4 pixels whose corner is (x, y)."""
    row, column = y >> 3, np.uintp(x >> 3)
    near, far = np.uintp(row), np.uintp(min(max(row + (y >> 1 & 2) - 1, 0), flow.shape[1] - 1))
    most, rest = f32(0.75), f32(0.25)
    return (
        most * flow[0, near, column] + rest * flow[0, far, column],
        most * flow[1, near, column] + rest * flow[1, far, column],
    )
