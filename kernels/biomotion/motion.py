"""The local-motion grid, and the opponent and rotation detectors that pool it.

grid  [row, 4 * column + direction], the bottom row first
"""

import math

import numpy as np
from numpy import float32 as f32

from ..compiler.counting import count_to
from ..simt import helper, kernel

COLUMNS, ROWS = 36, 31
RIGHT, LEFT, UP, DOWN = range(4)
CELL = 0.045  # of the figure's height
HALF_SPEED = 1.0  # heights a second that give half the full response
RADIUS = 3  # cells either way that a light excites, by a Gaussian one cell wide
SUBFIELD = 7  # a field is twice this many cells each way
FIELD_LEFTS, FIELD_BOTTOMS = (0, 5, 11, 17, 22), (0, 6, 11, 17)
FIELDS_ACROSS, FIELDS_DOWN = len(FIELD_LEFTS), len(FIELD_BOTTOMS)
WIDENING, NARROWING, STRETCHING, SQUASHING, CLOCKWISE, ANTICLOCKWISE = range(6)
KINDS = 6
_SPAN = 2 * RADIUS + 1
_RIM = 2 * RADIUS  # so that a light at the edge needs no clipping
_WIDTH = 4 * (COLUMNS + 2 * _RIM)
SCRATCH = (ROWS + 2 * _RIM, _WIDTH), (2, _WIDTH), (2, 32)
_BELL = np.exp(-0.5 * np.arange(-RADIUS, RADIUS + 1) ** 2).astype(f32)


@helper
def _larger(a: f32, b: f32) -> f32:
    return a if a > b else b


@helper
def _gaze(now: np.ndarray, before: np.ndarray) -> tuple:
    """The middle of the lights that are in both frames, how far it has moved, and the figure's height."""
    x = y = moved_x = moved_y = count = f32(0)
    low, high = f32(np.inf), f32(-np.inf)
    for light in count_to(len(now)):
        step_x, step_y = now[light, 0] - before[light, 0], now[light, 1] - before[light, 1]
        if abs(step_x + step_y) < np.inf:  # reassociation would fold `isfinite` to true
            x, y, count = x + now[light, 0], y + now[light, 1], count + f32(1)
            moved_x, moved_y = moved_x + step_x, moved_y + step_y
            low, high = min(low, now[light, 1]), max(high, now[light, 1])
    return x / count, y / count, moved_x / count, moved_y / count, _larger(high - low, f32(0))


@helper
def _bell(offset: f32, weights: np.ndarray) -> None:
    """A Gaussian about `offset` at the whole numbers within REACH, from two exponentials."""
    ratio, value = math.exp(offset), math.exp(-offset * (f32(0.5) * offset + f32(RADIUS)))
    for i in count_to(_SPAN):
        weights[i] = value * _BELL[i]
        value *= ratio


@helper
def _excite(x: f32, y: f32, speed_x: f32, speed_y: f32, grid: np.ndarray, bells: np.ndarray) -> None:
    """One light, at a place in cells."""
    if not (-RADIUS < x < COLUMNS + RADIUS - 1 and -RADIUS < y < ROWS + RADIUS - 1):
        return
    if not abs(speed_x + speed_y) < np.inf:
        return
    column, row = int(x + f32(RADIUS + 0.5)), int(y + f32(RADIUS + 0.5))
    across, run = bells[0], bells[1]
    _bell(x - f32(column - RADIUS), across)
    along, upward = (
        speed_x / (abs(speed_x) + f32(HALF_SPEED)),
        speed_y / (abs(speed_y) + f32(HALF_SPEED)),
    )
    for i in count_to(_SPAN):  # a negative response never beats the grid's zero
        run[4 * i + RIGHT], run[4 * i + LEFT] = across[i] * along, -across[i] * along
        run[4 * i + UP], run[4 * i + DOWN] = across[i] * upward, -across[i] * upward
    _bell(y - f32(row - RADIUS), across)
    for j in count_to(_SPAN):
        cells, weight = grid[np.uintp(row + j)], across[j]
        for i in count_to(4 * _SPAN):
            place = np.uintp(4 * column + i)
            cells[place] = _larger(cells[place], weight * run[i])


@helper
def _quadrant(band: np.ndarray, left: int) -> tuple:
    """The strongest motion in each direction, over HALF columns."""
    a = b = c = d = f32(0)
    for column in range(SUBFIELD):
        i = 4 * (_RIM + left + column)
        a, b = _larger(a, band[np.uintp(i)]), _larger(b, band[np.uintp(i + 1)])
        c, d = _larger(c, band[np.uintp(i + 2)]), _larger(d, band[np.uintp(i + 3)])
    return a, b, c, d


@helper
def _either(a: tuple, b: tuple) -> tuple:
    return _larger(a[0], b[0]), _larger(a[1], b[1]), _larger(a[2], b[2]), _larger(a[3], b[3])


@helper
def _oppose(grid: np.ndarray, bands: np.ndarray, responses: np.ndarray) -> None:
    for down in count_to(FIELDS_DOWN):
        for half in count_to(2):
            band, first = bands[half], _RIM + FIELD_BOTTOMS[down] + half * SUBFIELD
            for i in count_to(_WIDTH):
                most = f32(0)
                for row in range(SUBFIELD):
                    most = _larger(most, grid[np.uintp(first + row), i])
                band[i] = most
        for across in count_to(FIELDS_ACROSS):
            start = FIELD_LEFTS[across]
            a, b = _quadrant(bands[0], start), _quadrant(bands[0], start + SUBFIELD)
            c, d = _quadrant(bands[1], start), _quadrant(bands[1], start + SUBFIELD)
            bottom, top, left, right = _either(a, b), _either(c, d), _either(a, c), _either(b, d)
            field = responses[:, down, across]
            field[WIDENING] = math.sqrt(left[LEFT] * right[RIGHT])
            field[NARROWING] = math.sqrt(left[RIGHT] * right[LEFT])
            field[STRETCHING] = math.sqrt(top[UP] * bottom[DOWN])
            field[SQUASHING] = math.sqrt(top[DOWN] * bottom[UP])
            field[CLOCKWISE] = math.sqrt(_larger(top[RIGHT] * bottom[LEFT], left[UP] * right[DOWN]))
            field[ANTICLOCKWISE] = math.sqrt(_larger(top[LEFT] * bottom[RIGHT], left[DOWN] * right[UP]))


@kernel
def detect_motion(
    lights: np.ndarray,
    lag: int,
    lag_s: float,
    heights: np.ndarray,
    grid: np.ndarray,
    bands: np.ndarray,
    bells: np.ndarray,
    responses: np.ndarray,
) -> None:
    """`responses` is [clip, frame, kind, row, column]. The figure's size is its mean over `heights`."""
    for clip in count_to(len(lights)):
        seen, all_heights = 0, 0.0
        for frame in count_to(responses.shape[1]):
            now, before = lights[clip, frame + lag], lights[clip, frame]
            middle_x, middle_y, moved_x, moved_y, height = _gaze(now, before)
            if not height > 0:
                continue
            slot = seen % len(heights)
            all_heights += height - (heights[slot] if seen >= len(heights) else f32(0))
            heights[slot], seen = height, seen + 1
            size = all_heights / min(seen, len(heights))
            to_cells, to_speed = f32(1 / (CELL * size)), f32(1 / (lag_s * size))
            for row in count_to(len(grid)):
                for i in count_to(_WIDTH):
                    grid[row, i] = 0
            for light in count_to(len(now)):
                _excite(
                    (now[light, 0] - middle_x) * to_cells + f32((COLUMNS - 1) / 2),
                    (now[light, 1] - middle_y) * to_cells + f32((ROWS - 1) / 2),
                    (now[light, 0] - before[light, 0] - moved_x) * to_speed,
                    (now[light, 1] - before[light, 1] - moved_y) * to_speed,
                    grid,
                    bells,
                )
            _oppose(grid, bands, responses[clip, frame])
