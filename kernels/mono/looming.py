"""Where the flow spreads out from a point that stays put: the places worth following as looms."""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from .. import records
from ..egomotion import improved, times, with_equation
from ..lucas_kanade import BLOCK, SHARP_XX, SHARP_YY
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
_RESTED_S = f32(0.08)
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)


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
            was_x, was_y = reproject(x, y, _ZERO, motion, optics)
            steadied[0, row, column] = flow[0, row, column] - x + was_x
            steadied[1, row, column] = flow[1, row, column] - y + was_y
            steadied[2, row, column] = min(matches[SHARP_XX, block] + matches[SHARP_YY, block], f32(2))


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


MAX_LOOMS = 8 * SIZES
_SIDE = 16
AREA = _SIDE * _SIDE
# A state: the warp (x, y, and where the patch's right and lower sides lie from there), the drift, the age.
_DRIFT, _AGE = 6, 8
STATE_FIELDS = 9

_LONGEST_S = f32(0.6)
_SLOWEST = f32(0.45)  # growth a second
_MIN_GROWTH, _MIN_LIKENESS, _MIN_DETAIL = f32(1.08), f32(0.55), f32(0.1)
_ROUNDS = 4


def no_forecast() -> np.ndarray:
    """For `improved`. It holds a patch's shape where the patch itself says nothing, as along an edge."""
    forecast = np.zeros(EXPECTED_FIELDS, np.float32)
    forecast[SIGMA : SIGMA + 6] = 0.1
    return forecast


@helper
def _place(i: int) -> tuple:
    """A sample's place in its patch, between -1 and 1."""
    return f32((i & 15) * 2 - 15) * f32(1 / _SIDE), f32((i >> 4) * 2 - 15) * f32(1 / _SIDE)


@helper
def _sample(grey: np.ndarray, warp: tuple, levels: np.ndarray) -> None:
    """Reads a patch from the pyramid's fitting level, to no mean and unit spread."""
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
def _begin(grey: np.ndarray, x: f32, y: f32, half: f32, first: np.ndarray, state: np.ndarray) -> None:
    """`first` is [(level, slope x, slope y), sample]."""
    _sample(grey, (x, y, half, _ZERO, _ZERO, half), first[0])
    syncthreads()
    for i in block_stride(AREA):
        inside = 0 < i & 15 < 15 and 0 < i >> 4 < 15
        first[1, i] = (first[0, i + 1] - first[0, i - 1]) * f32(_SIDE / 4) if inside else _ZERO
        first[2, i] = (first[0, i + _SIDE] - first[0, i - _SIDE]) * f32(_SIDE / 4) if inside else _ZERO
    if is_first_thread():
        state[0], state[1], state[2], state[3], state[4], state[5] = x, y, half, _ZERO, _ZERO, half
        state[_DRIFT], state[_DRIFT + 1], state[_AGE] = _ZERO, _ZERO, f32(1e-6)


@helper
def _carried(flow: np.ndarray, warp: tuple) -> tuple:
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
def _aligned(warp: tuple, first: np.ndarray, levels: np.ndarray, forecast: np.ndarray) -> tuple:
    """One inverse compositional step (Baker and Matthews), and how large it was."""
    blank = _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO, _ZERO
    system = blank, blank, blank, blank, blank, blank
    for i in block_stride(AREA):
        (a, b), gx, gy, wrong = _place(i), first[1, i], first[2, i], first[0, i] - levels[i]
        weight = _ONE / math.sqrt(_ONE + f32(4) * wrong * wrong)
        system = with_equation(system, times((gx, gy, gx * a, gy * a, gx * b, gy * b, wrong), weight))
    d, (x, y, xa, ya, xb, yb) = improved(system, forecast, blank), warp
    moved = x + xa * d[0] + xb * d[1], y + ya * d[0] + yb * d[1]
    right = xa + xa * d[2] + xb * d[3], ya + ya * d[2] + yb * d[3]
    lower = xb + xa * d[4] + xb * d[5], yb + ya * d[4] + yb * d[5]
    return (moved[0], moved[1], right[0], right[1], lower[0], lower[1]), abs(d[0]) + abs(d[1]) + abs(
        d[2]
    ) + abs(d[5])


@helper
def _detail(first: np.ndarray, levels: np.ndarray) -> tuple:
    """How much a stretch, along the worse axis, changes what both pictures share. A corner scores nothing.

    Then the middle of that detail, and how far it spreads, along each axis of the patch.
    """
    syncthreads()
    xx = xy = yy = ax = ay = bx = by = aa = bb = _ZERO
    for j in block_stride(AREA - 2 * _SIDE):
        i = j + _SIDE
        (a, b), gx, gy = _place(i), first[1, i], first[2, i]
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
def _stretches(warp: tuple, half: f32) -> tuple:
    """The least and the most."""
    _, _, xa, ya, xb, yb = warp
    even = math.sqrt((xa + yb) * (xa + yb) + (ya - xb) * (ya - xb))
    uneven = math.sqrt((xa - yb) * (xa - yb) + (ya + xb) * (ya + xb))
    return _HALF * (even - uneven) / half, _HALF * (even + uneven) / half


@helper
def _is_looming(grey: np.ndarray, warp: tuple, half: f32, stretches: tuple, drift: tuple, age_s: f32) -> bool:
    """Whether it is worth its place: in view, growing both ways, and with its focus not far off."""
    least, most = stretches
    room = min(min(warp[0], f32(grey.shape[1]) - warp[0]), min(warp[1], f32(grey.shape[0] // 2) - warp[1]))
    steady = max(abs(drift[0]), abs(drift[1])) < half * (f32(3) * (most - _ONE) + f32(0.2))
    growing = least > _ONE + _SLOWEST * (age_s - f32(0.1)) and most < min(f32(2.5), f32(1.6) * least)
    return room > f32(0.6) * half * least and steady and growing


@helper
def _describe(
    state: np.ndarray, half: f32, stretches: tuple, likeness: f32, detail: tuple, scale: f32, loom: np.ndarray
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
    loom[records.ANISOTROPY], loom[records.CORRELATION] = (stretches[1] - stretches[0]) * per_gain, likeness
    loom[records.GROWTH_SIGMA] = f32(0.15) * math.sqrt(max(f32(1.01) - likeness, _ZERO) / amount) * per_gain


@kernel
def follow_looms(
    grey: np.ndarray,
    flow: np.ndarray,
    motion: np.ndarray,
    optics: np.ndarray,
    elapsed_s: np.ndarray,
    forecast: np.ndarray,
    firsts: np.ndarray,
    levels: np.ndarray,
    states: np.ndarray,
    looms: np.ndarray,
) -> None:
    mine = levels[block_index()]
    for number in grid_stride(MAX_LOOMS):
        state, loom, first = states[number], looms[number], firsts[number]
        old, age_s = (state[0], state[1], state[2], state[3], state[4], state[5]), state[_AGE]
        drift = state[_DRIFT], state[_DRIFT + 1]
        syncthreads()
        if is_first_thread():
            state[_AGE] = _ZERO
            for part in range(records.LOOM_FIELDS):
                loom[part] = _ZERO
        if not (_ZERO < age_s < _LONGEST_S and elapsed_s[0] > _ZERO):
            continue
        warp, likeness, age_s = _carried(flow, old), _ZERO, age_s + elapsed_s[0]
        for _ in range(_ROUNDS):
            _sample(grey, warp, mine)
            warp, step = _aligned(warp, first, mine, forecast)
            if step < f32(0.02):
                break
        for i in block_stride(AREA):
            likeness += first[0, i] * mine[i]
        likeness, detail = warp_sum(likeness) * f32(1 / AREA), _detail(first, mine)
        half, (was_x, was_y) = (
            half_side_of(number % SIZES),
            reproject(warp[0], warp[1], _ZERO, motion, optics),
        )
        drift, stretches = (drift[0] + was_x - old[0], drift[1] + was_y - old[1]), _stretches(warp, half)
        matched = likeness > _MIN_LIKENESS and detail[0] > _MIN_DETAIL
        if is_first_thread() and matched and _is_looming(grey, warp, half, stretches, drift, age_s):
            state[0], state[1], state[2], state[3], state[4], state[5] = warp
            state[_DRIFT], state[_DRIFT + 1], state[_AGE] = drift[0], drift[1], age_s
            if stretches[0] + stretches[1] > f32(2) * _MIN_GROWTH:
                _describe(state, half, stretches, likeness, detail, optics[SCALE], loom)


@kernel
def start_looms(grey: np.ndarray, starts: np.ndarray, firsts: np.ndarray, states: np.ndarray) -> None:
    """Each size has every fourth place, and starts a patch in the first that is free."""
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
            _begin(grey, x, y, half_side_of(size), firsts[free], states[free])
