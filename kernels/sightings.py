"""Turns each seed, and each object that the tracker expects, into a measured sighting."""

import numpy as np
from numpy import float32 as f32

from . import records
from .disparity import FIRST, LAST, MOST_SPANS, ROW, refine_disparity
from .outline import (
    SURE,
    find_disparity,
    nearness_behind,
    shape_of,
    weigh_by_change,
    weigh_by_colour,
    weigh_by_depth,
    window_around,
)
from .records import (
    BASELINE,
    CELL,
    CENTRE_X,
    CENTRE_Y,
    FOCAL,
    HINT_FIELDS,
    HINTS,
    MOST_HINTS,
    SCALE,
    TRAVEL,
    TURN,
)
from .seeds import BULK, MOVING, SPECK, ranked_seed
from .team import at, floor, helper, jobs, kernel, lanes, leads, sync, team_number

_FIRST_SPECK = MOST_HINTS + 8
_FIRST_BULK = _FIRST_SPECK + 3
MOST_SIGHTINGS = _FIRST_BULK + 3

_LEAST_AREA = f32(2)  # search pixels
_GROWTHS = 5


@helper
def _hint(expected: np.ndarray, number: int, motion: np.ndarray, optics: np.ndarray) -> tuple:
    """Where a tracked object should be: x, y, radius and disparity in search pixels. No radius, no object."""
    first = HINTS + number * HINT_FIELDS
    x, y = expected[first] - motion[TRAVEL], expected[first + 1] - motion[TRAVEL + 1]
    z = expected[first + 2] - motion[TRAVEL + 2]
    u, v, w = motion[TURN], motion[TURN + 1], motion[TURN + 2]
    x, y, z = x - v * z + w * y, y - w * x + u * z, z - u * y + v * x
    zoom = optics[FOCAL] / z if z > f32(0.1) else f32(0)
    return (
        optics[CENTRE_X] + x * zoom,
        optics[CENTRE_Y] + y * zoom,
        expected[first + 3] * zoom,
        optics[BASELINE] * zoom,
    )


@helper
def _within_large_hint(x: f32, y: f32, expected: np.ndarray, motion: np.ndarray, optics: np.ndarray) -> bool:
    """A large object gives many seeds, and its hint finds it anyway."""
    for number in range(MOST_HINTS):
        hint_x, hint_y, radius, _ = _hint(expected, number, motion, optics)
        if radius > f32(5) and max(abs(x - hint_x), abs(y - hint_y)) < radius + f32(2):
            return True
    return False


@helper
def _seed_cell(job: int, counts: np.ndarray, seeds: np.ndarray) -> int:
    cue, first = MOVING, MOST_HINTS
    if job >= _FIRST_BULK:
        cue, first = BULK, _FIRST_BULK
    elif job >= _FIRST_SPECK:
        cue, first = SPECK, _FIRST_SPECK
    return ranked_seed(seeds[cue], counts[cue], job - first)


@helper
def _find_hull(
    left: np.ndarray,
    right: np.ndarray,
    change: np.ndarray,
    window: tuple,
    behind: f32,
    disparity: int,
    weights: np.ndarray,
) -> tuple:
    """Moves and grows the window until it holds what changed or, given a disparity, what stands in front.

    Returns it and the shape of that, which has no area if it is no compact thing.
    """
    for _ in range(_GROWTHS):
        sync()
        if disparity < 0:
            weigh_by_change(change, window, weights)
        else:
            weigh_by_depth(left, right, window, behind, disparity, weights)
        area, x, y, half_x, half_y = hull = shape_of(window, weights)
        if area < f32(1) or area < f32(0.25) * half_x * half_y:
            break
        wanted = window_around(x, y, half_x + f32(0.5), half_y + f32(0.5), left)
        x0, y0, columns, rows, stride = window
        right_end, bottom = wanted[0] + (wanted[2] - 1) * wanted[4], wanted[1] + (wanted[3] - 1) * wanted[4]
        if (
            wanted[0] >= x0
            and wanted[1] >= y0
            and right_end < x0 + columns * stride
            and bottom < y0 + rows * stride
        ):
            return window, hull
        window = window_around(x, y, f32(1.3) * half_x + f32(3), f32(1.3) * half_y + f32(3), left)
    return window, (f32(0), x, y, half_x, half_y)


@helper
def _list_spans(
    weights: np.ndarray, window: tuple, y: f32, half_y: f32, scale: int, spans: np.ndarray
) -> int:
    """The left and right halves of the object, on full-size rows spread over its height. Returns how many."""
    x0, y0, columns, rows, stride = window
    top = max(floor((y + f32(0.5) - half_y) * f32(scale)), y0 * scale)
    bottom = min(floor((y + f32(0.5) + half_y) * f32(scale)), (y0 + (rows - 1) * stride + 1) * scale - 1)
    spacing = (bottom - top) // (MOST_SPANS // 2) + 1
    count = 2 * ((bottom - top) // spacing + 1)
    for span in lanes(count):
        row = top + span // 2 * spacing
        sampled = (row // scale - y0 + stride // 2) // stride * columns
        first, last = columns + 2, -3
        for column in range(columns):
            if at(weights, sampled + column) >= SURE // 2:
                first, last = min(first, column), column
        first, last = (x0 + first * stride - stride + 1) * scale, (x0 + last * stride + stride) * scale - 2
        middle = (first + last) // 2
        spans[span, ROW] = row
        spans[span, FIRST], spans[span, LAST] = (middle + 1, last) if span % 2 else (first, middle)
    return count


@kernel
def sight_objects(
    full_left: np.ndarray,
    full_right: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    change: np.ndarray,
    nearness: np.ndarray,
    nearest_slot: np.ndarray,
    counts: np.ndarray,
    seeds: np.ndarray,
    expected: np.ndarray,
    motion: np.ndarray,
    optics: np.ndarray,
    samples: np.ndarray,
    spans: np.ndarray,
    sightings: np.ndarray,
) -> None:
    height, width = left.shape[0], left.shape[1] // 4
    across, scale, half = width // CELL, np.int32(optics[SCALE]), f32(0.5)
    scratch, span_scratch = samples[team_number()], spans[team_number()]
    for job in jobs(MOST_SIGHTINGS):
        sighting = sightings[job]
        sync()
        if leads():
            sighting[records.DISPARITY] = f32(0)
        if job < MOST_HINTS:
            x, y, radius, likely = _hint(expected, job, motion, optics)
            if not (radius > f32(0) and f32(0) <= x < f32(width) and f32(0) <= y < f32(height)):
                continue
            reach = f32(1.3) * radius + f32(2.5)
            lowest, highest = max(floor(f32(0.85) * likely - half), 0), floor(f32(1.15) * likely + f32(1.5))
        else:
            cell = _seed_cell(job, counts, seeds)
            x, y = f32(cell % across * CELL) + f32(1.5), f32(cell // across * CELL) + f32(1.5)
            if cell < 0 or _within_large_hint(x, y, expected, motion, optics):
                continue
            reach, lowest, highest = f32(6), 0, at(nearest_slot, cell) - 1

        start = window_around(x, y, reach, reach, left)
        behind = nearness_behind(nearness, across, start) * optics[FOCAL] * optics[BASELINE]
        window, hull = _find_hull(left, right, change, start, behind, -1, scratch)
        moving = hull[0] >= _LEAST_AREA and hull[0] > f32(0.5) * hull[3] * hull[4]
        if job < MOST_HINTS:
            moving = moving and max(hull[3], hull[4]) > f32(0.7) * radius
        if moving:
            behind = nearness_behind(nearness, across, window) * optics[FOCAL] * optics[BASELINE]
            window = window_around(hull[1], hull[2], hull[3] + f32(1), hull[4] + f32(1), left)
        elif MOST_HINTS <= job < _FIRST_SPECK:
            continue
        else:
            window = start
        disparity = find_disparity(left, right, change, window, behind, lowest, min(highest, 255), scratch)
        if disparity < 1:
            continue
        if not moving:
            _, hull = _find_hull(left, right, change, start, behind, disparity, scratch)
            if hull[0] < _LEAST_AREA:
                continue
        window = window_around(hull[1], hull[2], hull[3] + f32(1), hull[4] + f32(1), left)
        colour = weigh_by_colour(left, right, window, hull, disparity, scratch)
        area, x, y, half_x, half_y = shape_of(window, scratch)
        settled = area >= _LEAST_AREA
        # The centre of an object that is cut by a border would lag behind it.
        inside_x = f32(disparity) < x - half_x and x + half_x < f32(width - 2)
        if not (settled and inside_x and f32(0) < y - half_y and y + half_y < f32(height - 1)):
            continue
        if at(nearest_slot, floor(y) // CELL * across + floor(x) // CELL) <= min(disparity, 2):
            continue

        count = _list_spans(scratch, window, y, half_y, scale, span_scratch)
        guess, step = f32(disparity * scale), max(scale // 2, 1)
        measured, sigma = refine_disparity(full_left, full_right, span_scratch, count, guess, step)
        if leads() and measured > f32(0):
            size = optics[SCALE]
            sighting[records.X], sighting[records.Y] = (x + half) * size - half, (y + half) * size - half
            sighting[records.HALF_WIDTH], sighting[records.HALF_HEIGHT] = half_x * size, half_y * size
            sighting[records.DISPARITY], sighting[records.DISPARITY_SIGMA] = measured, sigma
            sighting[records.BLUE], sighting[records.GREEN], sighting[records.RED] = colour
            sighting[records.STRENGTH] = area * size * size
