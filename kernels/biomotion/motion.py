"""Levels 1 and 2: local motion detectors on a grid, and the opponent-motion detectors that max-pool them.

The grid is [row, 4 * column + direction], the bottom row first.
"""

import math

import numpy as np
from numpy import float32 as f32

from ..compiler.intrinsics import count_to
from ..simt import helper, kernel

COLUMNS, ROWS = 36, 31
RIGHT, LEFT, UP, DOWN = range(4)
CELL = 0.045  # of the figure's height
HALF_SPEED = 1.0  # heights a second that give half the full response
RADIUS = 3  # cells either way that a light excites, by a Gaussian one cell wide
SUBFIELD = 7  # cells each way; a receptive field is 2x2 subfields
FIELD_LEFTS, FIELD_BOTTOMS = (0, 5, 11, 17, 22), (0, 6, 11, 17)
FIELDS_ACROSS, FIELDS_DOWN = len(FIELD_LEFTS), len(FIELD_BOTTOMS)
EXPANSION_X, CONTRACTION_X, EXPANSION_Y, CONTRACTION_Y, CLOCKWISE, ANTICLOCKWISE = range(6)
KINDS = 6
_SPAN = 2 * RADIUS + 1
_BORDER = 2 * RADIUS  # so that a light at the edge needs no clipping
_WIDTH = 4 * (COLUMNS + 2 * _BORDER)
SCRATCH = (ROWS + 2 * _BORDER, _WIDTH), (2, _WIDTH), (2, 32)
_GAUSSIAN = np.exp(-0.5 * np.arange(-RADIUS, RADIUS + 1) ** 2).astype(f32)


@helper
def _max(a: f32, b: f32) -> f32:
    return a if a > b else b


@helper
def _centroid(now: np.ndarray, before: np.ndarray) -> tuple:
    """Returns the centroid of the lights that are in both frames, its motion, and the figure's height."""
    x = y = moved_x = moved_y = count = f32(0)
    low, high = f32(np.inf), f32(-np.inf)
    for light in count_to(len(now)):
        step_x, step_y = now[light, 0] - before[light, 0], now[light, 1] - before[light, 1]
        if abs(step_x + step_y) < np.inf:  # reassociation would fold `isfinite` to true
            x, y, count = x + now[light, 0], y + now[light, 1], count + f32(1)
            moved_x, moved_y = moved_x + step_x, moved_y + step_y
            low, high = min(low, now[light, 1]), max(high, now[light, 1])
    return x / count, y / count, moved_x / count, moved_y / count, _max(high - low, f32(0))


@helper
def _gaussian(offset: f32, weights: np.ndarray) -> None:
    """A Gaussian about `offset` at the whole numbers within RADIUS, from two exponentials."""
    ratio, value = math.exp(offset), math.exp(-offset * (f32(0.5) * offset + f32(RADIUS)))
    for i in count_to(_SPAN):
        weights[i] = value * _GAUSSIAN[i]
        value *= ratio


@helper
def _local_motion(
    x: f32, y: f32, speed_x: f32, speed_y: f32, grid: np.ndarray, gaussians: np.ndarray
) -> None:
    """Adds one light's response to the grid. Its position is in cells."""
    if not (-RADIUS < x < COLUMNS + RADIUS - 1 and -RADIUS < y < ROWS + RADIUS - 1):
        return
    if not abs(speed_x + speed_y) < np.inf:
        return
    column, row = int(x + f32(RADIUS + 0.5)), int(y + f32(RADIUS + 0.5))
    across, run = gaussians[0], gaussians[1]
    _gaussian(x - f32(column - RADIUS), across)
    along, upward = (
        speed_x / (abs(speed_x) + f32(HALF_SPEED)),
        speed_y / (abs(speed_y) + f32(HALF_SPEED)),
    )
    for i in count_to(_SPAN):  # a negative response never beats the grid's zero
        run[4 * i + RIGHT], run[4 * i + LEFT] = across[i] * along, -across[i] * along
        run[4 * i + UP], run[4 * i + DOWN] = across[i] * upward, -across[i] * upward
    _gaussian(y - f32(row - RADIUS), across)
    for j in count_to(_SPAN):
        cells, weight = grid[np.uintp(row + j)], across[j]
        for i in count_to(4 * _SPAN):
            place = np.uintp(4 * column + i)
            cells[place] = _max(cells[place], weight * run[i])


@helper
def _quadrant(band: np.ndarray, left: int) -> tuple:
    """The strongest motion in each direction, over one subfield."""
    a = b = c = d = f32(0)
    for column in range(SUBFIELD):
        i = 4 * (_BORDER + left + column)
        a, b = _max(a, band[np.uintp(i)]), _max(b, band[np.uintp(i + 1)])
        c, d = _max(c, band[np.uintp(i + 2)]), _max(d, band[np.uintp(i + 3)])
    return a, b, c, d


@helper
def _max_each(a: tuple, b: tuple) -> tuple:
    return _max(a[0], b[0]), _max(a[1], b[1]), _max(a[2], b[2]), _max(a[3], b[3])


@helper
def _opponent_motion(grid: np.ndarray, bands: np.ndarray, responses: np.ndarray) -> None:
    """Writes each receptive field's responses: geometric means of opposite motions in opposed halves."""
    for down in count_to(FIELDS_DOWN):
        for half in count_to(2):
            band, first = bands[half], _BORDER + FIELD_BOTTOMS[down] + half * SUBFIELD
            for i in count_to(_WIDTH):
                strongest = f32(0)
                for row in range(SUBFIELD):
                    strongest = _max(strongest, grid[np.uintp(first + row), i])
                band[i] = strongest
        for across in count_to(FIELDS_ACROSS):
            start = FIELD_LEFTS[across]
            a, b = _quadrant(bands[0], start), _quadrant(bands[0], start + SUBFIELD)
            c, d = _quadrant(bands[1], start), _quadrant(bands[1], start + SUBFIELD)
            bottom, top, left, right = _max_each(a, b), _max_each(c, d), _max_each(a, c), _max_each(b, d)
            field = responses[:, down, across]
            field[EXPANSION_X] = math.sqrt(left[LEFT] * right[RIGHT])
            field[CONTRACTION_X] = math.sqrt(left[RIGHT] * right[LEFT])
            field[EXPANSION_Y] = math.sqrt(top[UP] * bottom[DOWN])
            field[CONTRACTION_Y] = math.sqrt(top[DOWN] * bottom[UP])
            field[CLOCKWISE] = math.sqrt(_max(top[RIGHT] * bottom[LEFT], left[UP] * right[DOWN]))
            field[ANTICLOCKWISE] = math.sqrt(_max(top[LEFT] * bottom[RIGHT], left[DOWN] * right[UP]))


@kernel
def detect_motion(
    lights: np.ndarray,
    lag: int,
    lag_s: float,
    heights: np.ndarray,
    grid: np.ndarray,
    bands: np.ndarray,
    gaussians: np.ndarray,
    responses: np.ndarray,
) -> None:
    """Writes `responses` [clip, frame, kind, row, column], in a frame that follows the figure.

    The figure's size is a moving average of its height, for which `heights` is the ring buffer.
    """
    for clip in count_to(len(lights)):
        seen, all_heights = 0, 0.0
        for frame in count_to(responses.shape[1]):
            now, before = lights[clip, frame + lag], lights[clip, frame]
            centre_x, centre_y, moved_x, moved_y, height = _centroid(now, before)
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
                _local_motion(
                    (now[light, 0] - centre_x) * to_cells + f32((COLUMNS - 1) / 2),
                    (now[light, 1] - centre_y) * to_cells + f32((ROWS - 1) / 2),
                    (now[light, 0] - before[light, 0] - moved_x) * to_speed,
                    (now[light, 1] - before[light, 1] - moved_y) * to_speed,
                    grid,
                    gaussians,
                )
            _opponent_motion(grid, bands, responses[clip, frame])
