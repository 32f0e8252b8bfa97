"""Where the flow spreads out from a point that stays put: the places worth following as looms."""

import numpy as np
from numpy import float32 as f32

from ..flow.matching import BLOCK
from ..records import where_it_was
from ..simt import block_max, block_stride, grid_stride, helper, is_first_thread, kernel, syncthreads
from ..stereo import patches as field

SIZES = 4
_RESTED_S = f32(0.08)
_ZERO = f32(0)


@helper
def reach_of(size: int) -> int:
    """In blocks, from a patch's middle block to those at which its flow is read."""
    return size + 1 + size // 3


@helper
def half_side_of(size: int) -> f32:
    return f32(BLOCK) * (f32(reach_of(size)) + f32(1))


@kernel
def steady_flow(
    flow: np.ndarray, matches: np.ndarray, motion: np.ndarray, optics: np.ndarray, steadied: np.ndarray
) -> None:
    """`steadied` is [(x, y, texture), row, column]: the flow less the camera's turn, and how sure it is."""
    columns = flow.shape[2]
    for row in grid_stride(flow.shape[1]):
        y = f32(BLOCK * row) + f32(3.5)
        for column in block_stride(columns):
            x, block = f32(BLOCK * column) + f32(3.5), np.uintp(row * columns + column)
            was_x, was_y = where_it_was(x, y, _ZERO, motion, optics)
            steadied[0, row, column] = flow[0, row, column] - x + was_x
            steadied[1, row, column] = flow[1, row, column] - y + was_y
            steadied[2, row, column] = min(
                matches[field.SHARP_XX, block] + matches[field.SHARP_YY, block], f32(2)
            )


@helper
def _sides(part: np.ndarray, row: int, column: int, reach: int) -> tuple:
    """Sums over the left, right, top and bottom three of nine blocks, and over all."""
    left, middle, right = np.uintp(column - reach), np.uintp(column), np.uintp(column + reach)
    above, level, below = part[np.uintp(row - reach)], part[np.uintp(row)], part[np.uintp(row + reach)]
    top, bottom = above[left] + above[middle] + above[right], below[left] + below[middle] + below[right]
    whole = top + bottom + level[left] + level[middle] + level[right]
    return (
        above[left] + level[left] + below[left],
        above[right] + level[right] + below[right],
        top,
        bottom,
        whole,
    )


@kernel
def find_swelling(
    steadied: np.ndarray, elapsed_s: np.ndarray, resting: np.ndarray, starts: np.ndarray
) -> None:
    """For each size of patch, the block where most swelling begins, or -1.

    `resting` is [size, row, column]: the seconds until a place may start another, so that all get a turn.
    """
    rows, columns = steadied.shape[1], steadied.shape[2]
    for size in grid_stride(SIZES):
        reach, best, rests = reach_of(size), np.int32(0), resting[size]
        per_second = f32(1) / (f32(6 * BLOCK * reach) * max(elapsed_s[0], f32(1e-3)))
        for row in range(reach, rows - reach):
            for i in block_stride(columns - 2 * reach):
                column = i + reach
                x, y = _sides(steadied[0], row, column, reach), _sides(steadied[1], row, column, reach)
                sure = _sides(steadied[2], row, column, reach)
                across, down = x[1] - x[0], y[3] - y[2]
                off_centre = max(abs(x[4]), abs(y[4])) * f32(0.3) - f32(0.5) * (across + down)
                rate = (min(across, down) - max(off_centre, _ZERO)) * per_second
                share = min(min(min(sure[0], sure[1]), min(sure[2], sure[3])) * f32(0.25), f32(1))
                rest = rests[np.uintp(row), np.uintp(column)] - elapsed_s[0]
                rests[np.uintp(row), np.uintp(column)] = max(rest, _ZERO)
                score = np.int32(min(max(rate, _ZERO), f32(8)) * share * f32(250 if rest <= _ZERO else 0))
                best = max(best, np.int32(score << 20 | row * columns + column))
        best = block_max(best)
        block = best & 0xFFFFF if best >> 20 > 75 else -1
        syncthreads()
        if block >= 0:
            for row in range(block // columns - reach, block // columns + reach + 1):
                for i in block_stride(2 * reach + 1):
                    rests[row, block % columns - reach + i] = _RESTED_S
        if is_first_thread():
            starts[size] = block
