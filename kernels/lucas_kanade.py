"""Pyramidal Lucas-Kanade tracking of 8 x 8 patches, from this frame back into the last one.

`track_patches` is sparse and feeds the stereo ego-motion; it fits a gain to a change of light. `track_blocks`
is dense and gives one camera its optical flow; it fits an offset, and rounds its bilinear samples
differently. `network.flow` is a float32 variant on which the network was trained, and `mono.looming` an
affine one.

matches  [field, patch or block], in pixels of its pyramid level
stacks   [frame % 2, y, 4x + r] is the pyramid's pixel (x, y + r), so that a block anywhere is two vectors
flow     [(x, y), row, column]: how far each block's content has moved since the last frame
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int16, int32, uint16

from .records import CELL, reproject
from .resampling import LEVELS, level_top
from .simt import (
    add_narrow,
    at,
    block_index,
    block_max,
    block_stride,
    block_sum,
    floor,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    put,
)

GRID_ACROSS, GRID_DOWN = 10, 8
PATCHES = GRID_ACROSS * GRID_DOWN
_SIDE = 8
_AREA = _SIDE * _SIDE
TEMPLATE_SIZE = 3 * _AREA

# The fields of a match. INFO_* is its information matrix (inverse covariance): zero if it was lost.
NOW_X, NOW_Y, INVERSE_DEPTH, BEFORE_X, BEFORE_Y, INFO_XX, INFO_XY, INFO_YY, LEVEL, LEVEL_BEFORE = range(10)
MATCH_FIELDS = 10

BLOCK = 8
_RUN = 4 * BLOCK  # bytes in half a block
_PER_PIXEL = f32(1 / BLOCK**2)
_MIN_TEXTURE = f32(200)  # a sum of squared gradients
_LOST = f32(1e9)
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)


@helper
def _most_confident_cell(confidence: np.ndarray, across: int, patch: int) -> int:
    """The cell with the best stereo match in this patch's part of the grid, or -1 if none has a depth."""
    inner_across, inner_down = across - 4, confidence.size // across - 4
    column, row = patch % GRID_ACROSS, patch // GRID_ACROSS
    left, top = 2 + column * inner_across // GRID_ACROSS, 2 + row * inner_down // GRID_DOWN
    right, bottom = 2 + (column + 1) * inner_across // GRID_ACROSS, 2 + (row + 1) * inner_down // GRID_DOWN
    best = 0
    for y in range(top, bottom):
        for x in block_stride(right - left):
            cell = y * across + left + x
            best = max(best, int(at(confidence, cell)) << 24 | int(cell))
    best = block_max(best)
    return best & 0xFFFFFF if best >> 24 else -1


@helper
def _extract_template(grey: np.ndarray, left: int, top: int, template: np.ndarray) -> tuple:
    """Stores a patch and its gradients. Returns its brightness and its structure tensor."""
    level = x_level = y_level = xx = xy = yy = int32(0)
    for i in block_stride(_AREA):
        x, y = left + (i & 7), np.uintp(top + (i >> 3))
        here = at(grey[y], x)
        gx = at(grey[y], x + 1) - at(grey[y], x - 1)
        gy = at(grey[np.uintp(y + 1)], x) - at(grey[np.uintp(top + (i >> 3) - 1)], x)
        put(template, i, here)
        put(template, _AREA + i, gx)
        put(template, 2 * _AREA + i, gy)
    for i in block_stride(_AREA):
        here, gx, gy = at(template, i), at(template, _AREA + i), at(template, 2 * _AREA + i)
        level = add_narrow(level, here)
        x_level, y_level = add_narrow(x_level, gx), add_narrow(y_level, gy)
        xx, xy, yy = add_narrow(xx, gx * gx), add_narrow(xy, gx * gy), add_narrow(yy, gy * gy)
    mean_x, mean_y = f32(block_sum(x_level)) / f32(_AREA), f32(block_sum(y_level)) / f32(_AREA)
    # Brightness is fitted too, so a gradient common to the whole patch tells nothing.
    return (
        f32(block_sum(level)),
        f32(block_sum(xx)) - f32(_AREA) * mean_x * mean_x,
        f32(block_sum(xy)) - f32(_AREA) * mean_x * mean_y,
        f32(block_sum(yy)) - f32(_AREA) * mean_y * mean_y,
    )


@helper
def _patch_residual(
    before: np.ndarray, x: f32, y: f32, level: f32, template: np.ndarray, resampled: np.ndarray
) -> tuple:
    """Compares a template with the last frame at (x, y), after matching their gains.

    Returns the information vector, the squared error, and the brightness of the earlier pixels.
    """
    left, top = floor(x), floor(y)
    across, down = int32((x - f32(left)) * f32(64)), int32((y - f32(top)) * f32(64))
    both = across * down
    top_right, bottom_left = 64 * across - both, 64 * down - both
    top_left = 4096 - top_right - bottom_left - both
    earlier = 0
    for i in block_stride(_AREA):
        column = left + (i & 7)
        upper = before[np.uintp(top + (i >> 3))]
        lower = before[np.uintp(top + (i >> 3) + 1)]
        mixed = top_left * at(upper, column) + top_right * at(upper, column + 1)
        mixed += bottom_left * at(lower, column) + both * at(lower, column + 1)
        put(resampled, i, mixed)
        earlier += mixed
    earlier_level = f32(block_sum(earlier)) / f32(4096)
    gain = int32(min(level / max(earlier_level, f32(1)), f32(4)) * f32(4096))
    b_x = b_y = error = int32(0)
    for i in block_stride(_AREA):
        residual = int32(4 * at(template, i) - (int32((at(resampled, i) >> 6) * gain + (1 << 15)) >> 16))
        b_x = add_narrow(b_x, residual * at(template, _AREA + i))
        b_y = add_narrow(b_y, residual * at(template, 2 * _AREA + i))
        error = add_narrow(error, residual * residual)
    quarter = f32(0.25)
    return (
        f32(block_sum(b_x)) * quarter,
        f32(block_sum(b_y)) * quarter,
        f32(block_sum(error)) / f32(16),
        earlier_level,
    )


@kernel
def track_patches(
    grey: np.ndarray,
    grey_before: np.ndarray,
    inverse_depth: np.ndarray,
    confidence: np.ndarray,
    expected: np.ndarray,
    optics: np.ndarray,
    templates: np.ndarray,
    warped: np.ndarray,
    patches: np.ndarray,
) -> None:
    """Tracks a grid of patches, starting from where the predicted motion and their depths put them."""
    height, width = grey.shape[0] // 2, grey.shape[1]
    template, resampled = templates[block_index()], warped[block_index()]
    for patch in grid_stride(PATCHES):
        cell = _most_confident_cell(confidence, width // CELL, patch)
        if is_first_thread():
            patches[INFO_XX, patch] = patches[INFO_XY, patch] = patches[INFO_YY, patch] = f32(0)
        if cell < 0:
            continue
        # The patch is centred on its cell, between pixels.
        x, y = cell % (width // CELL) * CELL + CELL // 2, cell // (width // CELL) * CELL + CELL // 2
        now_x, now_y = f32(x) - f32(0.5), f32(y) - f32(0.5)
        was_x, was_y = reproject(now_x, now_y, inverse_depth[cell], expected, optics)
        flow_x, flow_y = was_x - now_x, was_y - now_y
        # A pyramid reaches far but is fooled by repeating patterns, so every other patch goes without.
        for level in range(LEVELS - 1 if (patch + patch // GRID_ACROSS) % 2 else 0, -1, -1):
            last_x, last_y = (width >> level) - _SIDE - 1, (height >> level) - _SIDE - 1
            if min(last_x, last_y) < 1:
                continue
            left, top = min(max((x >> level) - 4, 1), last_x), min(max((y >> level) - 4, 1), last_y)
            offset, size = level_top(height, level), f32(1 << level)
            brightness, xx, xy, yy = _extract_template(grey, left, offset + top, template)
            damping = _MIN_TEXTURE + f32(0.02) * (xx + yy)
            # Gradients are differences over two pixels, hence the 2.
            inverse = f32(2) / ((xx + damping) * (yy + damping) - xy * xy)
            for _ in range(2 if level else 5):
                from_x, from_y = f32(left) + flow_x / size, f32(top) + flow_y / size
                if not (f32(0) <= from_x <= f32(last_x) and f32(0) <= from_y <= f32(last_y)):
                    break
                b_x, b_y, error, earlier = _patch_residual(
                    grey_before, from_x, f32(offset) + from_y, brightness, template, resampled
                )
                step_x = inverse * ((yy + damping) * b_x - xy * b_y)
                step_y = inverse * ((xx + damping) * b_y - xy * b_x)
                # A two-pixel gradient understates fine texture, and a full step would overshoot.
                flow_x, flow_y = flow_x + f32(0.8) * step_x * size, flow_y + f32(0.8) * step_y * size
                if abs(step_x) + abs(step_y) < (f32(0.4) if level else f32(0.12)):
                    if level == 0 and is_first_thread() and error < f32(0.2) * (xx + yy):
                        weight = f32(1) / (f32(0.25) * error + f32(0.002) * (xx + yy) + f32(16))
                        patches[NOW_X, patch], patches[NOW_Y, patch] = now_x, now_y
                        patches[INVERSE_DEPTH, patch] = inverse_depth[cell]
                        patches[BEFORE_X, patch], patches[BEFORE_Y, patch] = now_x + flow_x, now_y + flow_y
                        patches[INFO_XX, patch], patches[INFO_XY, patch] = weight * xx, weight * xy
                        patches[INFO_YY, patch] = weight * yy
                        patches[LEVEL, patch], patches[LEVEL_BEFORE, patch] = brightness, earlier
                    break


@kernel
def stack_rows(grey: np.ndarray, frames: np.ndarray, stacks: np.ndarray) -> None:
    """Interleaves each four rows of the pyramid into this frame's half of `stacks`."""
    height, width = grey.shape[0] // 2, grey.shape[1]
    for y in grid_stride(grey.shape[0] - 3):
        a, b, c, d, stack = grey[y], grey[y + 1], grey[y + 2], grey[y + 3], stacks[frames[0] & 1, y]
        for x in block_stride(width if y < height else width // 2):
            put(stack, 4 * x, at(a, x))
            put(stack, 4 * x + 1, at(b, x))
            put(stack, 4 * x + 2, at(c, x))
            put(stack, 4 * x + 3, at(d, x))


@helper
def _gradients(now: np.ndarray, y: int, i: int) -> tuple:
    """Central differences along x and y, not halved."""
    row = now[np.uintp(y)]
    across, down = at(row, i + 4) - at(row, i - 4), at(now[np.uintp(y + 1)], i) - at(now[np.uintp(y - 1)], i)
    return int32(int16(across)), int32(int16(down))


@helper
def _structure_tensor(now: np.ndarray, left: int, top: int) -> tuple:
    """A block's mean gradients, its structure tensor about those means, and its brightness."""
    level = sum_x = sum_y = int16(0)
    xx = xy = yy = int32(0)
    for i in block_stride(_RUN):
        (ax, ay), (bx, by) = _gradients(now, top, 4 * left + i), _gradients(now, top + 4, 4 * left + i)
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
def _pixel_residual(
    now: np.ndarray, y: int, i: int, before: np.ndarray, from_y: int, j: int, weights: tuple
) -> int32:
    """A pixel less its bilinear sample in the last frame, in quarters of a grey level."""
    upper, lower = before[np.uintp(from_y)], before[np.uintp(from_y + 1)]
    mixed = uint16(weights[0] * uint16(at(upper, j)) + weights[1] * uint16(at(upper, j + 4)))
    mixed = uint16(mixed + weights[2] * uint16(at(lower, j)) + weights[3] * uint16(at(lower, j + 4)))
    return int32(int16(4 * at(now[np.uintp(y)], i) - (mixed >> 6)))


@helper
def _block_residual(
    now: np.ndarray, before: np.ndarray, block: tuple, texture: tuple, flow_x: f32, flow_y: f32
) -> tuple:
    """Compares a block with the last frame at one flow. A uniform change of brightness is no error.

    Returns (squared error, flow x, flow y, information vector x, y, change of brightness).
    """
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
    brighter = error = b_x = b_y = int32(0)
    for i in block_stride(_RUN):
        here, there = 4 * left + i, 4 * from_x + i
        a = _pixel_residual(now, row, here, before, from_row, there, weights)
        b = _pixel_residual(now, row + 4, here, before, from_row + 4, there, weights)
        (ax, ay), (bx, by) = _gradients(now, row, here), _gradients(now, row + 4, here)
        brighter, error = int32(brighter + int16(a + b)), int32(error + a * a + b * b)
        b_x, b_y = int32(b_x + a * ax + b * bx), int32(b_y + a * ay + b * by)
    quarter = f32(0.25)
    brightening = f32(block_sum(brighter)) * quarter
    return (
        f32(block_sum(error)) * f32(1 / 16) - brightening * brightening * _PER_PIXEL,
        flow_x,
        flow_y,
        f32(block_sum(b_x)) * quarter - brightening * texture[0],
        f32(block_sum(b_y)) * quarter - brightening * texture[1],
        brightening,
    )


@helper
def _neighbours(place: int, count: int) -> tuple:
    """The nearer and the farther of the two coarser blocks about a block."""
    near = min(place >> 1, count - 1)
    return np.uintp(near), np.uintp(min(max(near + 2 * (place & 1) - 1, 0), count - 1))


@helper
def upsampled_flow(coarser: np.ndarray, row: int, column: int) -> tuple:
    """The coarser level's flow, interpolated at a block and doubled."""
    (y, far_y), (x, far_x) = _neighbours(row, coarser.shape[1]), _neighbours(column, coarser.shape[2])
    along, down = coarser[0], coarser[1]
    most, some, least = f32(9 / 8), f32(3 / 8), f32(1 / 8)
    return (
        most * along[y, x] + some * (along[y, far_x] + along[far_y, x]) + least * along[far_y, far_x],
        most * down[y, x] + some * (down[y, far_x] + down[far_y, x]) + least * down[far_y, far_x],
    )


@helper
def _initial_flow(number: int, coarser: np.ndarray, row: int, column: int, predicted: tuple) -> tuple:
    """One of six candidate flows: the coarser level's, the predicted rotation's, or a coarser neighbour's."""
    if number == 0:
        return upsampled_flow(coarser, row, column)
    if number == 1:  # a pyramid is fooled by a repeating pattern, and the forecast is not
        return predicted
    rows, columns = _neighbours(row, coarser.shape[1]), _neighbours(column, coarser.shape[2])
    y, x = rows[1] if number & 1 else rows[0], columns[1] if number & 4 else columns[0]
    return f32(2) * coarser[0, y, x], f32(2) * coarser[1, y, x]


@helper
def _information_matrix(texture: tuple, error: f32) -> tuple:
    """The inverse covariance of a match.

    Noise has gradients too, about as large as the error that it leaves, so that error is taken off both
    eigenvalues.
    """
    _, _, xx, xy, yy, _ = texture
    mean, half_gap = _HALF * (xx + yy), math.sqrt(f32(0.25) * (xx - yy) * (xx - yy) + xy * xy) + f32(0.01)
    weight = _ONE / (f32(0.25) * error + f32(0.004) * mean + f32(16))
    major, minor = max(mean + half_gap - error, _ZERO), max(mean - half_gap - error, _ZERO)
    middle, share = _HALF * (major + minor) * weight, _HALF * (major - minor) / half_gap * weight
    return middle + share * (xx - mean), share * xy, middle + share * (yy - mean)


@kernel
def track_blocks(
    stacks: np.ndarray,
    frames: np.ndarray,
    level: int,
    coarser: np.ndarray,
    expected: np.ndarray,
    optics: np.ndarray,
    hidden: np.ndarray,
    matches: np.ndarray,
) -> None:
    """Tracks every textured block of one pyramid level. `hidden` is the mask, as [row, column] of blocks."""
    now, before = stacks[frames[0] & 1], stacks[1 - (frames[0] & 1)]
    height, width, size = stacks.shape[1] // 2, stacks.shape[2] // 4, f32(1 << level)
    last_x, last_y = (width >> level) - BLOCK - 1, (height >> level) - BLOCK - 1
    for item in grid_stride(hidden.size):
        row = int(int32(np.uint32(item) // np.uint32(hidden.shape[1])))
        column = item - row * hidden.shape[1]
        left, top = min(max(BLOCK * column, 1), last_x), min(max(BLOCK * row, 1), last_y)
        block = left, top, last_x, last_y, level_top(height, level)
        x, y = f32(left) + f32(3.5), f32(top) + f32(3.5)
        texture = _structure_tensor(now, left, block[4] + top)
        _, _, xx, xy, yy, brightness = texture
        best, information = (_LOST, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO), (_ZERO, _ZERO, _ZERO)
        flow_x = flow_y = _ZERO
        if xx + yy > _MIN_TEXTURE and not hidden[row, column]:
            was_x, was_y = reproject(x * size, y * size, _ZERO, expected, optics)
            predicted = x - was_x / size, y - was_y / size
            for number in range(6):
                flow_x, flow_y = _initial_flow(number, coarser, row, column, predicted)
                if best[0] == _LOST or abs(flow_x - best[1]) + abs(flow_y - best[2]) > f32(0.7):
                    tried = _block_residual(now, before, block, texture, flow_x, flow_y)
                    if tried[0] < best[0]:
                        best = tried
                if number and best[0] < f32(0.05) * (xx + yy):
                    break
            damping = _MIN_TEXTURE + f32(0.02) * (xx + yy)
            # Twice for the two-pixel gradients, less a little: they understate fine texture.
            inverse = f32(-1.8) / ((xx + damping) * (yy + damping) - xy * xy)
            for rounds_left in range(3, -1, -1):
                step_x = inverse * ((yy + damping) * best[3] - xy * best[4])
                step_y = inverse * ((xx + damping) * best[4] - xy * best[3])
                flow_x, flow_y = best[1] + step_x, best[2] + step_y
                if abs(step_x) + abs(step_y) < f32(0.15) or not rounds_left:
                    break
                tried = _block_residual(now, before, block, texture, flow_x, flow_y)
                if not tried[0] < best[0]:
                    flow_x, flow_y = best[1] + _HALF * step_x, best[2] + _HALF * step_y
                    break
                best = tried
            information = _information_matrix(texture, best[0])
        if is_first_thread():
            matches[NOW_X, item], matches[NOW_Y, item] = x, y
            matches[BEFORE_X, item], matches[BEFORE_Y, item] = x - flow_x, y - flow_y
            matches[INFO_XX, item], matches[INFO_XY, item], matches[INFO_YY, item] = information
            matches[LEVEL, item], matches[LEVEL_BEFORE, item] = brightness, brightness - best[5]
