"""Matches each block of 8 x 8 pixels with the last frame (Lucas and Kanade), at one level of the pyramid.

stacks   [frame % 2, y, 4x + r] is the pyramid's pixel (x, y + r), so that a block anywhere is two vectors
matches  [field, block], with the fields of `stereo.patches`, in pixels of its level
flow     [(x, y), row, column]: how far each block's content has moved since the last frame
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int16, int32, uint16

from ..records import where_it_was
from ..simt import at, block_stride, block_sum, grid_stride, helper, is_first_thread, kernel, put
from ..stereo import patches as field
from ..stereo.retina import level_top

BLOCK = 8
_RUN = 4 * BLOCK  # bytes in half a block
_PER_PIXEL = f32(1 / BLOCK**2)
_FLAT = f32(200)  # a sum of squared slopes
_LOST = f32(1e9)
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)


@kernel
def stack_rows(grey: np.ndarray, frames: np.ndarray, stacks: np.ndarray) -> None:
    height, width = grey.shape[0] // 2, grey.shape[1]
    for y in grid_stride(grey.shape[0] - 3):
        a, b, c, d, stack = grey[y], grey[y + 1], grey[y + 2], grey[y + 3], stacks[frames[0] & 1, y]
        for x in block_stride(width if y < height else width // 2):
            put(stack, 4 * x, at(a, x))
            put(stack, 4 * x + 1, at(b, x))
            put(stack, 4 * x + 2, at(c, x))
            put(stack, 4 * x + 3, at(d, x))


@helper
def _slopes(now: np.ndarray, y: int, i: int) -> tuple:
    """Differences over two pixels."""
    row = now[np.uintp(y)]
    across, down = at(row, i + 4) - at(row, i - 4), at(now[np.uintp(y + 1)], i) - at(now[np.uintp(y - 1)], i)
    return int32(int16(across)), int32(int16(down))


@helper
def _texture(now: np.ndarray, left: int, top: int) -> tuple:
    """A block's mean slopes, the sums of their products about those means, and its brightness."""
    level = sum_x = sum_y = int16(0)
    xx = xy = yy = int32(0)
    for i in block_stride(_RUN):
        (ax, ay), (bx, by) = _slopes(now, top, 4 * left + i), _slopes(now, top + 4, 4 * left + i)
        level = int16(level + at(now[np.uintp(top)], 4 * left + i) + at(now[np.uintp(top + 4)], 4 * left + i))
        sum_x, sum_y = int16(sum_x + ax + bx), int16(sum_y + ay + by)
        xx, xy, yy = (
            int32(xx + ax * ax + bx * bx),
            int32(xy + ax * ay + bx * by),
            int32(yy + ay * ay + by * by),
        )
    all_x, all_y = f32(block_sum(int32(sum_x))), f32(block_sum(int32(sum_y)))
    mean_x, mean_y = all_x * _PER_PIXEL, all_y * _PER_PIXEL
    spread = (
        f32(block_sum(xx)) - all_x * mean_x,
        f32(block_sum(xy)) - all_x * mean_y,
        f32(block_sum(yy)) - all_y * mean_y,
    )
    return mean_x, mean_y, spread[0], spread[1], spread[2], f32(block_sum(int32(level)))


@helper
def _wrong(now: np.ndarray, y: int, i: int, before: np.ndarray, from_y: int, j: int, weights: tuple) -> int32:
    """In quarters of a grey level."""
    upper, lower = before[np.uintp(from_y)], before[np.uintp(from_y + 1)]
    mixed = uint16(weights[0] * uint16(at(upper, j)) + weights[1] * uint16(at(upper, j + 4)))
    mixed = uint16(mixed + weights[2] * uint16(at(lower, j)) + weights[3] * uint16(at(lower, j + 4)))
    return int32(int16(4 * at(now[np.uintp(y)], i) - (mixed >> 6)))


@helper
def _compare(
    now: np.ndarray, before: np.ndarray, block: tuple, texture: tuple, flow_x: f32, flow_y: f32
) -> tuple:
    """(squared error, flow x, flow y, pull x, pull y, brightening). A change of brightness is no error."""
    left, top, last_x, last_y, offset = block
    x, y = f32(left) - flow_x, f32(top) - flow_y
    if not (_ZERO <= x < f32(last_x + 1) and _ZERO <= y < f32(last_y + 1)):
        return _LOST, flow_x, flow_y, _ZERO, _ZERO, _ZERO
    from_x, from_y = int32(x), int32(y)
    across, down = (x - f32(from_x)) * f32(256), y - f32(from_y)
    both = int32(across * down)
    right, below = int32(across) - both, int32(down * f32(256)) - both
    weights = uint16(max(int(256 - right - below - both), 0)), uint16(right), uint16(below), uint16(both)
    row, from_row = offset + top, offset + from_y
    brighter = error = pull_x = pull_y = int32(0)
    for i in block_stride(_RUN):
        here, there = 4 * left + i, 4 * from_x + i
        a = _wrong(now, row, here, before, from_row, there, weights)
        b = _wrong(now, row + 4, here, before, from_row + 4, there, weights)
        (ax, ay), (bx, by) = _slopes(now, row, here), _slopes(now, row + 4, here)
        brighter, error = int32(brighter + int16(a + b)), int32(error + a * a + b * b)
        pull_x, pull_y = int32(pull_x + a * ax + b * bx), int32(pull_y + a * ay + b * by)
    quarter = f32(0.25)
    brightening = f32(block_sum(brighter)) * quarter
    return (
        f32(block_sum(error)) * f32(1 / 16) - brightening * brightening * _PER_PIXEL,
        flow_x,
        flow_y,
        f32(block_sum(pull_x)) * quarter - brightening * texture[0],
        f32(block_sum(pull_y)) * quarter - brightening * texture[1],
        brightening,
    )


@helper
def _neighbours(place: int, count: int) -> tuple:
    """The nearer and the farther of the two coarser blocks about a block."""
    near = min(place >> 1, count - 1)
    return np.uintp(near), np.uintp(min(max(near + 2 * (place & 1) - 1, 0), count - 1))


@helper
def inherited(coarser: np.ndarray, row: int, column: int) -> tuple:
    """The flow that the coarser level gives a block."""
    (y, far_y), (x, far_x) = _neighbours(row, coarser.shape[1]), _neighbours(column, coarser.shape[2])
    along, down = coarser[0], coarser[1]
    most, some, least = f32(9 / 8), f32(3 / 8), f32(1 / 8)
    return (
        most * along[y, x] + some * (along[y, far_x] + along[far_y, x]) + least * along[far_y, far_x],
        most * down[y, x] + some * (down[y, far_x] + down[far_y, x]) + least * down[far_y, far_x],
    )


@helper
def _guess(number: int, coarser: np.ndarray, row: int, column: int, turned: tuple) -> tuple:
    if number == 0:
        return inherited(coarser, row, column)
    if number == 1:  # a pyramid is fooled by a repeating pattern, and the forecast is not
        return turned
    rows, columns = _neighbours(row, coarser.shape[1]), _neighbours(column, coarser.shape[2])
    y, x = rows[1] if number & 1 else rows[0], columns[1] if number & 4 else columns[0]
    return f32(2) * coarser[0, y, x], f32(2) * coarser[1, y, x]


@helper
def _sharpness(texture: tuple, error: f32) -> tuple:
    """The inverse covariance of a match. Noise has slopes too, about as large as the error that it leaves."""
    _, _, xx, xy, yy, _ = texture
    mean, reach = _HALF * (xx + yy), math.sqrt(f32(0.25) * (xx - yy) * (xx - yy) + xy * xy) + f32(0.01)
    weight = _ONE / (f32(0.25) * error + f32(0.004) * mean + f32(16))
    most, least = max(mean + reach - error, _ZERO), max(mean - reach - error, _ZERO)
    middle, share = _HALF * (most + least) * weight, _HALF * (most - least) / reach * weight
    return middle + share * (xx - mean), share * xy, middle + share * (yy - mean)


@kernel
def match_blocks(
    stacks: np.ndarray,
    frames: np.ndarray,
    level: int,
    coarser: np.ndarray,
    expected: np.ndarray,
    optics: np.ndarray,
    hidden: np.ndarray,
    matches: np.ndarray,
) -> None:
    """`hidden` is [row, column] of blocks."""
    now, before = stacks[frames[0] & 1], stacks[1 - (frames[0] & 1)]
    height, width, size = stacks.shape[1] // 2, stacks.shape[2] // 4, f32(1 << level)
    last_x, last_y = (width >> level) - BLOCK - 1, (height >> level) - BLOCK - 1
    for item in grid_stride(hidden.size):
        row = int(int32(np.uint32(item) // np.uint32(hidden.shape[1])))
        column = item - row * hidden.shape[1]
        left, top = min(max(BLOCK * column, 1), last_x), min(max(BLOCK * row, 1), last_y)
        block = left, top, last_x, last_y, level_top(height, level)
        x, y = f32(left) + f32(3.5), f32(top) + f32(3.5)
        texture = _texture(now, left, block[4] + top)
        _, _, xx, xy, yy, brightness = texture
        best, sharp = (_LOST, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO), (_ZERO, _ZERO, _ZERO)
        flow_x = flow_y = _ZERO
        if xx + yy > _FLAT and not hidden[row, column]:
            was_x, was_y = where_it_was(x * size, y * size, _ZERO, expected, optics)
            turned = x - was_x / size, y - was_y / size
            for number in range(6):
                flow_x, flow_y = _guess(number, coarser, row, column, turned)
                if best[0] == _LOST or abs(flow_x - best[1]) + abs(flow_y - best[2]) > f32(0.7):
                    tried = _compare(now, before, block, texture, flow_x, flow_y)
                    if tried[0] < best[0]:
                        best = tried
                if number and best[0] < f32(0.05) * (xx + yy):
                    break
            damping = _FLAT + f32(0.02) * (xx + yy)
            # Twice for the two-pixel slopes, less a little: they understate fine texture.
            inverse = f32(-1.8) / ((xx + damping) * (yy + damping) - xy * xy)
            for rounds_left in range(3, -1, -1):
                step_x = inverse * ((yy + damping) * best[3] - xy * best[4])
                step_y = inverse * ((xx + damping) * best[4] - xy * best[3])
                flow_x, flow_y = best[1] + step_x, best[2] + step_y
                if abs(step_x) + abs(step_y) < f32(0.15) or not rounds_left:
                    break
                tried = _compare(now, before, block, texture, flow_x, flow_y)
                if not tried[0] < best[0]:
                    flow_x, flow_y = best[1] + _HALF * step_x, best[2] + _HALF * step_y
                    break
                best = tried
            sharp = _sharpness(texture, best[0])
        if is_first_thread():
            matches[field.AT_X, item], matches[field.AT_Y, item] = x, y
            matches[field.WAS_X, item], matches[field.WAS_Y, item] = x - flow_x, y - flow_y
            matches[field.SHARP_XX, item], matches[field.SHARP_XY, item], matches[field.SHARP_YY, item] = (
                sharp
            )
            matches[field.LEVEL, item], matches[field.LEVEL_BEFORE, item] = brightness, brightness - best[5]
