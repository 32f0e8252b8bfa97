"""From the blocks' matches to a flow for every block, and to the flow of the scenery alone."""

import numpy as np
from numpy import float32 as f32

from ..lucas_kanade import (
    AT_X,
    AT_Y,
    SHARP_XX,
    SHARP_XY,
    SHARP_YY,
    WAS_X,
    WAS_Y,
    inherited,
)
from ..simt import block_index, block_stride, grid_stride, helper, kernel, syncthreads

VOTE_FIELDS = 5
_NEIGHBOURLY = f32(2)  # the most sharpness that a block lends to the next, so that a sure match keeps its own
_INHERITED = f32(0.3)  # the sharpness of the coarser level's flow
_SPACING = 3  # rows of blocks; an object up to twice as tall is no scenery


@helper
def _vote(matches: np.ndarray, block: int, lent: bool) -> tuple:
    """A match as normal equations, so that an edge says nothing about motion along itself."""
    i = np.uintp(block)
    xx, xy, yy = matches[SHARP_XX, i], matches[SHARP_XY, i], matches[SHARP_YY, i]
    x, y = matches[AT_X, i] - matches[WAS_X, i], matches[AT_Y, i] - matches[WAS_Y, i]
    share = _NEIGHBOURLY / (_NEIGHBOURLY + xx + yy) if lent else f32(1)
    return share * xx, share * xy, share * yy, share * (xx * x + xy * y), share * (xy * x + yy * y)


@helper
def _around(votes: np.ndarray, part: int, column: int) -> f32:
    row = votes[part]
    return row[np.uintp(column)] + row[np.uintp(column + 1)] + row[np.uintp(column + 2)]


@kernel
def fill_flow(matches: np.ndarray, coarser: np.ndarray, scratch: np.ndarray, flow: np.ndarray) -> None:
    """`scratch` is [team, VOTE_FIELDS, column + 1], with zeros at both ends."""
    rows, columns, votes = flow.shape[1], flow.shape[2], scratch[block_index()]
    for row in grid_stride(rows):
        above, below = max(row - 1, 0) * columns, min(row + 1, rows - 1) * columns
        syncthreads()
        for column in block_stride(columns):
            a, b = _vote(matches, above + column, True), _vote(matches, below + column, True)
            c, i = _vote(matches, row * columns + column, True), np.uintp(column + 1)
            votes[0, i], votes[1, i], votes[2, i] = a[0] + b[0] + c[0], a[1] + b[1] + c[1], a[2] + b[2] + c[2]
            votes[3, i], votes[4, i] = a[3] + b[3] + c[3], a[4] + b[4] + c[4]
        for column in block_stride(columns):
            flow[0, row, column], flow[1, row, column] = inherited(coarser, row, column)
        syncthreads()
        for column in block_stride(columns):
            own = _vote(matches, row * columns + column, False)
            xx, xy = own[0] + _around(votes, 0, column) + _INHERITED, own[1] + _around(votes, 1, column)
            yy = own[2] + _around(votes, 2, column) + _INHERITED
            x = own[3] + _around(votes, 3, column) + _INHERITED * flow[0, row, column]
            y = own[4] + _around(votes, 4, column) + _INHERITED * flow[1, row, column]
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
def find_scenery(flow: np.ndarray, scenery: np.ndarray) -> None:
    """A median down each column, which keeps the ground, walls and poles and drops what is airborne.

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
                scenery[axis, row, column] = _median(a, b, own[column], down[column], far_down[column])


@helper
def tile_flow(flow: np.ndarray, x: int, y: int) -> tuple:
    """At the middle of the tile of 8 x 4 pixels whose corner is (x, y)."""
    row, column = y >> 3, np.uintp(x >> 3)
    near, far = np.uintp(row), np.uintp(min(max(row + (y >> 1 & 2) - 1, 0), flow.shape[1] - 1))
    most, rest = f32(0.75), f32(0.25)
    return (
        most * flow[0, near, column] + rest * flow[0, far, column],
        most * flow[1, near, column] + rest * flow[1, far, column],
    )
