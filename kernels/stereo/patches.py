"""Follows a grid of small patches from this frame back into the last one (Lucas and Kanade)."""

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..records import CELL, where_it_was
from ..simt import (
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
from .retina import LEVELS, level_top

GRID_ACROSS, GRID_DOWN = 10, 8
PATCHES = GRID_ACROSS * GRID_DOWN
_SIDE = 8
_AREA = _SIDE * _SIDE
TEMPLATE_SIZE = 3 * _AREA

# One row for each field of a patch. SHARP_* is the inverse covariance of its match: zero if it was lost.
AT_X, AT_Y, NEARNESS, WAS_X, WAS_Y, SHARP_XX, SHARP_XY, SHARP_YY, LEVEL, LEVEL_BEFORE = range(10)
PATCH_FIELDS = 10


@helper
def _clearest_cell(clarity: np.ndarray, across: int, patch: int) -> int:
    """Within this patch's share of the picture. Negative when nothing there has a depth."""
    inner_across, inner_down = across - 4, clarity.size // across - 4
    column, row = patch % GRID_ACROSS, patch // GRID_ACROSS
    left, top = 2 + column * inner_across // GRID_ACROSS, 2 + row * inner_down // GRID_DOWN
    right, bottom = 2 + (column + 1) * inner_across // GRID_ACROSS, 2 + (row + 1) * inner_down // GRID_DOWN
    best = 0
    for y in range(top, bottom):
        for x in block_stride(right - left):
            cell = y * across + left + x
            best = max(best, int(at(clarity, cell)) << 24 | int(cell))
    best = block_max(best)
    return best & 0xFFFFFF if best >> 24 else -1


@helper
def _cut_template(grey: np.ndarray, left: int, top: int, template: np.ndarray) -> tuple:
    """Keeps the patch and its slopes, and returns the sums over them that every step needs."""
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
    # Brightness is fitted too, so a slope common to the whole patch tells nothing.
    return (
        f32(block_sum(level)),
        f32(block_sum(xx)) - f32(_AREA) * mean_x * mean_x,
        f32(block_sum(xy)) - f32(_AREA) * mean_x * mean_y,
        f32(block_sum(yy)) - f32(_AREA) * mean_y * mean_y,
    )


@helper
def _compare(
    before: np.ndarray, x: f32, y: f32, level: f32, template: np.ndarray, sample: np.ndarray
) -> tuple:
    """The pull on the match along x and y, its squared error, and the sum of the earlier pixels."""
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
        put(sample, i, mixed)
        earlier += mixed
    earlier_level = f32(block_sum(earlier)) / f32(4096)
    gain = int32(min(level / max(earlier_level, f32(1)), f32(4)) * f32(4096))
    pull_x = pull_y = error = int32(0)
    for i in block_stride(_AREA):
        wrong = int32(4 * at(template, i) - (int32((at(sample, i) >> 6) * gain + (1 << 15)) >> 16))
        pull_x = add_narrow(pull_x, wrong * at(template, _AREA + i))
        pull_y = add_narrow(pull_y, wrong * at(template, 2 * _AREA + i))
        error = add_narrow(error, wrong * wrong)
    quarter = f32(0.25)
    return (
        f32(block_sum(pull_x)) * quarter,
        f32(block_sum(pull_y)) * quarter,
        f32(block_sum(error)) / f32(16),
        earlier_level,
    )


@kernel
def follow_patches(
    grey: np.ndarray,
    grey_before: np.ndarray,
    nearness: np.ndarray,
    clarity: np.ndarray,
    expected: np.ndarray,
    optics: np.ndarray,
    templates: np.ndarray,
    warped: np.ndarray,
    patches: np.ndarray,
) -> None:
    height, width = grey.shape[0] // 2, grey.shape[1]
    template, sample = templates[block_index()], warped[block_index()]
    for patch in grid_stride(PATCHES):
        cell = _clearest_cell(clarity, width // CELL, patch)
        if is_first_thread():
            patches[SHARP_XX, patch] = patches[SHARP_XY, patch] = patches[SHARP_YY, patch] = f32(0)
        if cell < 0:
            continue
        # The patch is centred on its cell, between pixels.
        x, y = cell % (width // CELL) * CELL + CELL // 2, cell // (width // CELL) * CELL + CELL // 2
        at_x, at_y = f32(x) - f32(0.5), f32(y) - f32(0.5)
        was_x, was_y = where_it_was(at_x, at_y, nearness[cell], expected, optics)
        flow_x, flow_y = was_x - at_x, was_y - at_y
        # A pyramid reaches far but is fooled by repeating patterns, so every other patch goes without.
        for level in range(LEVELS - 1 if (patch + patch // GRID_ACROSS) % 2 else 0, -1, -1):
            last_x, last_y = (width >> level) - _SIDE - 1, (height >> level) - _SIDE - 1
            if min(last_x, last_y) < 1:
                continue
            left, top = min(max((x >> level) - 4, 1), last_x), min(max((y >> level) - 4, 1), last_y)
            offset, size = level_top(height, level), f32(1 << level)
            brightness, xx, xy, yy = _cut_template(grey, left, offset + top, template)
            damping = f32(200) + f32(0.02) * (xx + yy)
            # Slopes are differences over two pixels, hence the 2.
            inverse = f32(2) / ((xx + damping) * (yy + damping) - xy * xy)
            for _ in range(2 if level else 5):
                from_x, from_y = f32(left) + flow_x / size, f32(top) + flow_y / size
                if not (f32(0) <= from_x <= f32(last_x) and f32(0) <= from_y <= f32(last_y)):
                    break
                pull_x, pull_y, error, earlier = _compare(
                    grey_before, from_x, f32(offset) + from_y, brightness, template, sample
                )
                step_x = inverse * ((yy + damping) * pull_x - xy * pull_y)
                step_y = inverse * ((xx + damping) * pull_y - xy * pull_x)
                # A two-pixel slope understates fine texture, and a full step would overshoot.
                flow_x, flow_y = flow_x + f32(0.8) * step_x * size, flow_y + f32(0.8) * step_y * size
                if abs(step_x) + abs(step_y) < (f32(0.4) if level else f32(0.12)):
                    if level == 0 and is_first_thread() and error < f32(0.2) * (xx + yy):
                        weight = f32(1) / (f32(0.25) * error + f32(0.002) * (xx + yy) + f32(16))
                        patches[AT_X, patch], patches[AT_Y, patch] = at_x, at_y
                        patches[NEARNESS, patch] = nearness[cell]
                        patches[WAS_X, patch], patches[WAS_Y, patch] = at_x + flow_x, at_y + flow_y
                        patches[SHARP_XX, patch], patches[SHARP_XY, patch] = weight * xx, weight * xy
                        patches[SHARP_YY, patch] = weight * yy
                        patches[LEVEL, patch], patches[LEVEL_BEFORE, patch] = brightness, earlier
                    break
