"""Measures how surfaces grow, by affine Lucas-Kanade tracking of patches where the flow diverges.

A loom is such a patch, tracked against the template of its first frame. The flow between two frames shows
expansion too, but so do a road, a hedge and a waving hand. Only a surface that faces the camera and comes
nearer still matches its template, larger, a quarter of a second later.
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from .. import records
from ..egomotion import add_equation, gauss_newton_step, scaled
from ..lucas_kanade import BLOCK, INFO_XX, INFO_YY
from ..records import EXPECTED_FIELDS, SCALE, SIGMA, reproject
from ..resampling import level_top
from ..simt import (
    at,
    block_index,
    block_max,
    block_stride,
    floor,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    syncthreads,
    warp_sum,
)

SIZES = 4
_COOLDOWN_S = f32(0.08)
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)


@helper
def reach_of(size: int) -> int:
    """The distance, in blocks, from a patch's middle block to those at which its flow is read."""
    return size + 1 + size // 3


@helper
def half_side_of(size: int) -> f32:
    return f32(BLOCK) * (f32(reach_of(size)) + f32(1))


@kernel
def derotate_flow(
    flow: np.ndarray, matches: np.ndarray, motion: np.ndarray, optics: np.ndarray, derotated: np.ndarray
) -> None:
    """Writes [(x, y, texture), row, column]: the flow less the camera's rotation, and its information."""
    columns = flow.shape[2]
    for row in grid_stride(flow.shape[1]):
        y = f32(BLOCK * row) + f32(3.5)
        for column in block_stride(columns):
            x, block = f32(BLOCK * column) + f32(3.5), np.uintp(row * columns + column)
            was_x, was_y = reproject(x, y, _ZERO, motion, optics)
            derotated[0, row, column] = flow[0, row, column] - x + was_x
            derotated[1, row, column] = flow[1, row, column] - y + was_y
            derotated[2, row, column] = min(matches[INFO_XX, block] + matches[INFO_YY, block], f32(2))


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
def find_divergence(
    derotated: np.ndarray, elapsed_s: np.ndarray, cooldown_s: np.ndarray, starts: np.ndarray
) -> None:
    """Finds, for each size of patch, the block about which the flow diverges most, or -1.

    `cooldown_s` is [size, row, column]: the time until a place may start another, so that all get a turn.
    """
    rows, columns = derotated.shape[1], derotated.shape[2]
    for size in grid_stride(SIZES):
        reach, best, cooldowns = reach_of(size), np.int32(0), cooldown_s[size]
        per_second = f32(1) / (f32(6 * BLOCK * reach) * max(elapsed_s[0], f32(1e-3)))
        for row in range(reach, rows - reach):
            for i in block_stride(columns - 2 * reach):
                column = i + reach
                x, y = _sides(derotated[0], row, column, reach), _sides(derotated[1], row, column, reach)
                texture = _sides(derotated[2], row, column, reach)
                across, down = x[1] - x[0], y[3] - y[2]
                off_centre = max(abs(x[4]), abs(y[4])) * f32(0.3) - f32(0.5) * (across + down)
                rate = (min(across, down) - max(off_centre, _ZERO)) * per_second
                share = min(min(min(texture[0], texture[1]), min(texture[2], texture[3])) * f32(0.25), f32(1))
                cooldown = cooldowns[np.uintp(row), np.uintp(column)] - elapsed_s[0]
                cooldowns[np.uintp(row), np.uintp(column)] = max(cooldown, _ZERO)
                score = np.int32(min(max(rate, _ZERO), f32(8)) * share * f32(250 if cooldown <= _ZERO else 0))
                best = max(best, np.int32(score << 20 | row * columns + column))
        best = block_max(best)
        block = best & 0xFFFFF if best >> 20 > 75 else -1
        syncthreads()
        if block >= 0:
            for row in range(block // columns - reach, block // columns + reach + 1):
                for i in block_stride(2 * reach + 1):
                    cooldowns[row, block % columns - reach + i] = _COOLDOWN_S
        if is_first_thread():
            starts[size] = block


MAX_LOOMS = 8 * SIZES
_SIDE = 16
AREA = _SIDE * _SIDE
# A state: the warp (x, y, and where the patch's right and lower sides lie from there), the drift, the age.
_DRIFT, _AGE = 6, 8
STATE_FIELDS = 9

_MAX_AGE_S = f32(0.6)
_MIN_GROWTH_PER_S = f32(0.45)  # growth a second
_MIN_GROWTH, _MIN_CORRELATION, _MIN_DETAIL = f32(1.08), f32(0.55), f32(0.1)
_ITERATIONS = 4


def warp_prior() -> np.ndarray:
    """The prior for `gauss_newton_step`. It holds a warp where the patch says nothing, as along an edge."""
    prior = np.zeros(EXPECTED_FIELDS, np.float32)
    prior[SIGMA : SIGMA + 6] = 0.1
    return prior


@helper
def _place(i: int) -> tuple:
    """A sample's place in its patch, between -1 and 1."""
    return f32((i & 15) * 2 - 15) * f32(1 / _SIDE), f32((i >> 4) * 2 - 15) * f32(1 / _SIDE)


@helper
def _sample(grey: np.ndarray, warp: tuple, levels: np.ndarray) -> None:
    """Samples a warped patch from the pyramid level that fits it, to zero mean and unit variance."""
    spacing = math.sqrt(abs(warp[2] * warp[5] - warp[3] * warp[4])) * f32(2 / _SIDE)
    level = int32(spacing > f32(1.4)) + int32(spacing > f32(2.8)) + int32(spacing > f32(5.6))
    height, zoom = grey.shape[0] // 2, _ONE / f32(1 << level)
    last_x, last_y = f32(grey.shape[1] >> level) - f32(1.01), f32(height >> level) - f32(1.01)
    top, whole, square = level_top(height, level), _ZERO, _ZERO
    for i in block_stride(AREA):
        a, b = _place(i)
        x = min(max((warp[0] + warp[2] * a + warp[4] * b + _HALF) * zoom - _HALF, _ZERO), last_x)
        y = min(max((warp[1] + warp[3] * a + warp[5] * b + _HALF) * zoom - _HALF, _ZERO), last_y)
        column, row = int32(x), int32(y)
        upper, lower, across = grey[np.uintp(top + row)], grey[np.uintp(top + row + 1)], x - f32(column)
        above = f32(at(upper, column)) + across * f32(at(upper, column + 1) - at(upper, column))
        below = f32(at(lower, column)) + across * f32(at(lower, column + 1) - at(lower, column))
        value = above + (y - f32(row)) * (below - above)
        levels[i], whole, square = value, whole + value, square + value * value
    mean = warp_sum(whole) * f32(1 / AREA)
    spread = math.sqrt(max(warp_sum(square) * f32(1 / AREA) - mean * mean, _ONE))
    for i in block_stride(AREA):
        levels[i] = (levels[i] - mean) * (_ONE / spread)


@helper
def _start_template(
    grey: np.ndarray, x: f32, y: f32, half: f32, template: np.ndarray, state: np.ndarray
) -> None:
    """Starts a patch. `template` is [(level, gradient x, gradient y), sample]."""
    _sample(grey, (x, y, half, _ZERO, _ZERO, half), template[0])
    syncthreads()
    for i in block_stride(AREA):
        inside = 0 < i & 15 < 15 and 0 < i >> 4 < 15
        template[1, i] = (template[0, i + 1] - template[0, i - 1]) * f32(_SIDE / 4) if inside else _ZERO
        template[2, i] = (
            (template[0, i + _SIDE] - template[0, i - _SIDE]) * f32(_SIDE / 4) if inside else _ZERO
        )
    if is_first_thread():
        state[0], state[1], state[2], state[3], state[4], state[5] = x, y, half, _ZERO, _ZERO, half
        state[_DRIFT], state[_DRIFT + 1], state[_AGE] = _ZERO, _ZERO, f32(1e-6)


@helper
def _predict_warp(flow: np.ndarray, warp: tuple) -> tuple:
    """The warp, moved and enlarged by the flow at nine of its points."""
    x = y = spread = _ZERO
    for point in range(9):
        a, b = f32(point % 3 - 1) * _HALF, f32(point // 3 - 1) * _HALF
        column = min(max(floor((warp[0] + warp[2] * a) * f32(1 / BLOCK)), 0), flow.shape[2] - 1)
        row = min(max(floor((warp[1] + warp[5] * b) * f32(1 / BLOCK)), 0), flow.shape[1] - 1)
        x, y = x + flow[0, row, column], y + flow[1, row, column]
        spread += a * flow[0, row, column] + b * flow[1, row, column]
    zoom = _ONE + min(max(spread / (f32(1.5) * (warp[2] + warp[5])), _ZERO), f32(0.2))
    return (
        warp[0] + x * f32(1 / 9),
        warp[1] + y * f32(1 / 9),
        zoom * warp[2],
        zoom * warp[3],
        zoom * warp[4],
        zoom * warp[5],
    )


@helper
def _affine_step(warp: tuple, template: np.ndarray, levels: np.ndarray, prior: np.ndarray) -> tuple:
    """One inverse compositional step (Baker and Matthews). Returns the new warp and the step's size."""
    zeros = _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO
    system = zeros, zeros, zeros, zeros, zeros, zeros
    for i in block_stride(AREA):
        (a, b), gx, gy, residual = _place(i), template[1, i], template[2, i], template[0, i] - levels[i]
        weight = _ONE / math.sqrt(_ONE + f32(4) * residual * residual)
        system = add_equation(system, scaled((gx, gy, gx * a, gy * a, gx * b, gy * b, residual), weight))
    d, (x, y, xa, ya, xb, yb) = gauss_newton_step(system, prior, zeros), warp
    moved = x + xa * d[0] + xb * d[1], y + ya * d[0] + yb * d[1]
    right = xa + xa * d[2] + xb * d[3], ya + ya * d[2] + yb * d[3]
    lower = xb + xa * d[4] + xb * d[5], yb + ya * d[4] + yb * d[5]
    return (moved[0], moved[1], right[0], right[1], lower[0], lower[1]), abs(d[0]) + abs(d[1]) + abs(
        d[2]
    ) + abs(d[5])


@helper
def _detail(template: np.ndarray, levels: np.ndarray) -> tuple:
    """How well the texture that both images share shows a stretch along the worse axis: zero for a corner.

    Then that texture's centroid and standard deviation, along each axis of the patch.
    """
    syncthreads()
    xx = xy = yy = ax = ay = bx = by = aa = bb = _ZERO
    for j in block_stride(AREA - 2 * _SIDE):
        i = j + _SIDE
        (a, b), gx, gy = _place(i), template[1, i], template[2, i]
        hx, hy = levels[i + 1] - levels[i - 1], levels[i + _SIDE] - levels[i - _SIDE]
        x, both, y = gx * hx, _HALF * (gx * hy + gy * hx), gy * hy
        xx, xy, yy, aa, bb = xx + x, xy + both, yy + y, aa + x * a * a, bb + y * b * b
        ax, ay, bx, by = ax + x * a, ay + both * a, bx + both * b, by + y * b
    xx, xy, yy = warp_sum(xx) + _ONE, warp_sum(xy), warp_sum(yy) + _ONE
    ax, ay, bx, by = warp_sum(ax), warp_sum(ay), warp_sum(bx), warp_sum(by)
    # Less what a shift would do as well.
    inverse = _ONE / max(xx * yy - xy * xy, _ONE)
    across = warp_sum(aa) - (yy * ax * ax - f32(2) * xy * ax * ay + xx * ay * ay) * inverse
    down = warp_sum(bb) - (yy * bx * bx - f32(2) * xy * bx * by + xx * by * by) * inverse
    a, b = ax / xx, by / yy
    wide, tall = (
        math.sqrt(max(warp_sum(aa) / xx - a * a, _ZERO)),
        math.sqrt(max(warp_sum(bb) / yy - b * b, _ZERO)),
    )
    return min(across, down) * f32(_SIDE / 4 / AREA), a, b, wide, tall


@helper
def _singular_values(warp: tuple, half: f32) -> tuple:
    """The warp's smallest and largest stretch."""
    _, _, xa, ya, xb, yb = warp
    even = math.sqrt((xa + yb) * (xa + yb) + (ya - xb) * (ya - xb))
    uneven = math.sqrt((xa - yb) * (xa - yb) + (ya + xb) * (ya + xb))
    return _HALF * (even - uneven) / half, _HALF * (even + uneven) / half


@helper
def _is_looming(grey: np.ndarray, warp: tuple, half: f32, stretches: tuple, drift: tuple, age_s: f32) -> bool:
    """Whether a patch is worth tracking on: in view, growing both ways, and with its focus not far off."""
    minor, major = stretches
    margin = min(min(warp[0], f32(grey.shape[1]) - warp[0]), min(warp[1], f32(grey.shape[0] // 2) - warp[1]))
    centred = max(abs(drift[0]), abs(drift[1])) < half * (f32(3) * (major - _ONE) + f32(0.2))
    growing = minor > _ONE + _MIN_GROWTH_PER_S * (age_s - f32(0.1)) and major < min(
        f32(2.5), f32(1.6) * minor
    )
    return margin > f32(0.6) * half * minor and centred and growing


@helper
def _write_loom(
    state: np.ndarray,
    half: f32,
    stretches: tuple,
    correlation: f32,
    detail: tuple,
    scale: f32,
    loom: np.ndarray,
) -> None:
    growth = _HALF * (stretches[0] + stretches[1])
    per_gain, (amount, a, b, wide, tall) = _ONE / (growth - _ONE), detail
    to_x, to_y = -state[_DRIFT] * growth * per_gain, -state[_DRIFT + 1] * growth * per_gain
    x, y = (state[0] + _HALF) * scale - _HALF, (state[1] + _HALF) * scale - _HALF
    loom[records.X], loom[records.Y], loom[records.HALF_SIDE] = x, y, half * growth * scale
    loom[records.FOCUS_X], loom[records.FOCUS_Y] = x + to_x * scale, y + to_y * scale
    loom[records.OFF_X] = (to_x / (half * growth) - a) / (wide + f32(0.01))
    loom[records.OFF_Y] = (to_y / (half * growth) - b) / (tall + f32(0.01))
    loom[records.INVERSE_TTC], loom[records.GROWTH] = (growth - _ONE) / state[_AGE], growth
    loom[records.ANISOTROPY], loom[records.CORRELATION] = (
        (stretches[1] - stretches[0]) * per_gain,
        correlation,
    )
    loom[records.GROWTH_SIGMA] = (
        f32(0.15) * math.sqrt(max(f32(1.01) - correlation, _ZERO) / amount) * per_gain
    )


@kernel
def track_looms(
    grey: np.ndarray,
    flow: np.ndarray,
    motion: np.ndarray,
    optics: np.ndarray,
    elapsed_s: np.ndarray,
    prior: np.ndarray,
    templates: np.ndarray,
    levels: np.ndarray,
    states: np.ndarray,
    looms: np.ndarray,
) -> None:
    """Tracks each live patch into this frame, and writes a row of `looms` for each that has grown enough."""
    samples = levels[block_index()]
    for number in grid_stride(MAX_LOOMS):
        state, loom, template = states[number], looms[number], templates[number]
        old, age_s = (state[0], state[1], state[2], state[3], state[4], state[5]), state[_AGE]
        drift = state[_DRIFT], state[_DRIFT + 1]
        syncthreads()
        if is_first_thread():
            state[_AGE] = _ZERO
            for part in range(records.LOOM_FIELDS):
                loom[part] = _ZERO
        if not (_ZERO < age_s < _MAX_AGE_S and elapsed_s[0] > _ZERO):
            continue
        warp, correlation, age_s = _predict_warp(flow, old), _ZERO, age_s + elapsed_s[0]
        for _ in range(_ITERATIONS):
            _sample(grey, warp, samples)
            warp, step = _affine_step(warp, template, samples, prior)
            if step < f32(0.02):
                break
        for i in block_stride(AREA):
            correlation += template[0, i] * samples[i]
        correlation, detail = warp_sum(correlation) * f32(1 / AREA), _detail(template, samples)
        half, (was_x, was_y) = (
            half_side_of(number % SIZES),
            reproject(warp[0], warp[1], _ZERO, motion, optics),
        )
        drift, stretches = (
            (drift[0] + was_x - old[0], drift[1] + was_y - old[1]),
            _singular_values(warp, half),
        )
        matched = correlation > _MIN_CORRELATION and detail[0] > _MIN_DETAIL
        if is_first_thread() and matched and _is_looming(grey, warp, half, stretches, drift, age_s):
            state[0], state[1], state[2], state[3], state[4], state[5] = warp
            state[_DRIFT], state[_DRIFT + 1], state[_AGE] = drift[0], drift[1], age_s
            if stretches[0] + stretches[1] > f32(2) * _MIN_GROWTH:
                _write_loom(state, half, stretches, correlation, detail, optics[SCALE], loom)


@kernel
def start_looms(grey: np.ndarray, starts: np.ndarray, templates: np.ndarray, states: np.ndarray) -> None:
    """Starts a patch of each size at `starts`, in the first free slot. Each size owns every fourth slot."""
    columns = grey.shape[1] // BLOCK
    for size in grid_stride(SIZES):
        free = -1
        for number in range(MAX_LOOMS - SIZES + size, -1, -SIZES):
            if states[number, _AGE] == _ZERO:
                free = number
        syncthreads()
        if free >= 0 and starts[size] >= 0:
            x, y = (
                f32(starts[size] % columns * BLOCK) + f32(3.5),
                f32(starts[size] // columns * BLOCK) + f32(3.5),
            )
            _start_template(grey, x, y, half_side_of(size), templates[free], states[free])
