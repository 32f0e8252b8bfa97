"""Turns each seed, and each object that the tracker expects, into a measured sighting."""

import numpy as np
from numpy import float32 as f32

from .. import records
from ..records import BASELINE, CELL, FOCAL, MAX_PREDICTIONS, SCALE, predicted_roi
from ..rectify import rectify_run
from ..simt import (
    at,
    block_index,
    block_stride,
    floor,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    syncthreads,
)
from .disparity import (
    FIRST,
    LAST,
    MAX_DISPARITY,
    MAX_SPANS,
    ROW,
    disparity_behind,
    find_disparity,
    refine_disparity,
)
from .proposals import BULK, CUES, MOVING, SPECK, ranked_seed
from .roi import SURE, shape_of, window_around, window_over
from .segmentation import PLAIN_RADIUS, find_hull, find_plain, is_seen_twice, weigh_by_colour

# A look starts from a seed of one of the cues, or:
HINT = CUES  # from where the tracker expects an object
PLAIN = CUES + 1  # from a MOVING seed again, for a large plain object
# Each is its kind, the rank of its seed or hint, and the least score of a seed. Only a crowd fills them all.
LOOKS = np.array(
    [
        *((HINT, rank, 0) for rank in range(MAX_PREDICTIONS)),
        *((MOVING, rank, 0 if rank < 8 else 180) for rank in range(28)),
        *((SPECK, rank, 0) for rank in range(8)),
        *((BULK, rank, 0) for rank in range(3)),
        *((PLAIN, rank, 0) for rank in range(2)),
    ],
    np.int32,
)

_MIN_AREA = f32(2)  # search pixels
_LARGEST_M = f32(1.2)  # in radius; more is scenery, which the depth map covers


@helper
def _list_spans(
    weights: np.ndarray, window: tuple, y: f32, half_y: f32, scale: int, spans: np.ndarray
) -> int:
    """The left and right halves of the object, on full-size rows spread over its height. Returns how many."""
    x0, y0, columns, rows, stride = window
    top = max(floor((y + f32(0.5) - half_y) * f32(scale)), y0 * scale)
    bottom = min(floor((y + f32(0.5) + half_y) * f32(scale)), (y0 + (rows - 1) * stride + 1) * scale - 1)
    spacing = (bottom - top) // (MAX_SPANS // 2) + 1
    count = 2 * ((bottom - top) // spacing + 1)
    for span in block_stride(count):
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


@helper
def _cue_of(kind: int) -> int:
    return MOVING if kind == PLAIN else kind


@helper
def _start(
    look: np.ndarray, lists: tuple, expected: np.ndarray, motion: np.ndarray, optics: np.ndarray, view: tuple
) -> tuple:
    """A look's x, y, likely radius and disparity (zero if unknown), and highest disparity (zero if idle)."""
    (counts, proposals, nearest_slot), kind, rank = lists, look[0], look[1]
    height, width = view[0].shape[0], view[0].shape[1] // 4
    across = width // CELL
    if kind == HINT:
        x, y, radius, likely = predicted_roi(expected, rank, motion, optics)
        if f32(0) < radius < f32(width) and f32(0) <= x < f32(width) and f32(0) <= y < f32(height):
            cell = floor(y) // CELL * across + floor(x) // CELL
            nearest = min(floor(f32(1.2) * likely), MAX_DISPARITY)  # it may come nearer than the map reaches
            return x, y, radius, likely, max(at(nearest_slot, cell) - 1, nearest)
        return x, y, radius, likely, 0
    cue = _cue_of(kind)
    cell = ranked_seed(proposals[cue], counts[cue], rank, look[2])
    x, y = f32(cell % across * CELL) + f32(1.5), f32(cell // across * CELL) + f32(1.5)
    if cell < 0:
        return x, y, f32(0), f32(0), 0
    return x, y, f32(0), f32(0), at(nearest_slot, cell) - 1


@helper
def _both_eyes_see(x: f32, y: f32, disparity: int, colour: np.ndarray, nearest_slot: np.ndarray) -> bool:
    height, width = colour.shape[0], colour.shape[1] // 4
    if not (f32(disparity) < x < f32(width - 2) and f32(1) < y < f32(height - 2)):
        return False
    return at(nearest_slot, floor(y) // CELL * (width // CELL) + floor(x) // CELL) > min(disparity, 12)


@helper
def _position_sigma(shape: tuple, disparity: int, colour: np.ndarray, nearest_slot: np.ndarray) -> f32:
    """An object that a border or a mask cuts has a false centre, though its depth is still good."""
    _, x, y, half_x, half_y = shape
    whole = True
    for side in (f32(-1), f32(1)):
        whole = whole and _both_eyes_see(x + side * (half_x + f32(0.5)), y, disparity, colour, nearest_slot)
        whole = whole and _both_eyes_see(x, y + side * (half_y + f32(0.5)), disparity, colour, nearest_slot)
    return f32(0.2) + (f32(0.03) if whole else f32(0.3)) * (half_x + half_y)


@helper
def _outline(kind: int, view: tuple, x: f32, y: f32, radius: f32, start: tuple, weights: np.ndarray) -> tuple:
    """The object's hull by plain colour or by change, and whether there is one."""
    if kind == PLAIN or radius > PLAIN_RADIUS:
        hull = find_plain(view[0], x, y, start, weights)
        found = hull[0] > f32(0) and (radius == f32(0) or hull[3] + hull[4] < f32(3) * radius)
        if found or kind == PLAIN:
            return hull, found
    hull = find_hull(view, start, f32(0), -1, weights)
    solid = hull[0] > max(_MIN_AREA, f32(0.5) * hull[3] * hull[4])
    return hull, solid and max(hull[3], hull[4]) > f32(0.7) * radius


@kernel
def sight_objects(
    full_left: np.ndarray,
    full_right: np.ndarray,
    raw_left: np.ndarray,
    raw_right: np.ndarray,
    left_taps: np.ndarray,
    right_taps: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    change: np.ndarray,
    inverse_depth: np.ndarray,
    nearest_slot: np.ndarray,
    looks: np.ndarray,
    counts: np.ndarray,
    proposals: np.ndarray,
    expected: np.ndarray,
    motion: np.ndarray,
    optics: np.ndarray,
    samples: np.ndarray,
    spans: np.ndarray,
    detections: np.ndarray,
) -> None:
    view = left, right, change, inverse_depth, optics[FOCAL] * optics[BASELINE]
    size, scale, half = optics[SCALE], np.int32(optics[SCALE]), f32(0.5)
    weights = samples[block_index()]
    for item in grid_stride(len(looks)):
        detection, kind = detections[item], looks[item, 0]
        syncthreads()
        for i in block_stride(records.DETECTION_FIELDS):
            detection[i] = f32(0)
        x, y, radius, likely, highest = _start(
            looks[item], (counts, proposals, nearest_slot), expected, motion, optics, view
        )
        if highest < 1:
            continue
        start = window_around(x, y, f32(1.3) * radius + f32(3) if radius > f32(0) else f32(6), left)

        hull, outlined = _outline(kind, view, x, y, radius, start, weights)
        if not outlined and _cue_of(kind) == MOVING:
            continue
        window = window_over(hull, left) if outlined else start
        behind = disparity_behind(view, window)
        disparity = find_disparity(view, window, behind, likely, highest, weights)
        if disparity < 1:
            continue
        if not outlined:  # it may be flying straight at us, and only its depth can outline it
            hull = find_hull(view, start, behind, disparity, weights)
            window = window_over(hull, left)
        too_large = max(hull[3], hull[4]) * optics[BASELINE] > _LARGEST_M * f32(disparity)
        if hull[0] < _MIN_AREA or hull[4] > f32(3.5) * hull[3] or too_large:
            continue

        colour = weigh_by_colour(view, window, hull, disparity, weights)
        area, x, y, half_x, half_y = shape = shape_of(window, weights)
        if area < _MIN_AREA or not _both_eyes_see(x, y, disparity, left, nearest_slot):
            continue
        if not is_seen_twice(view, window, weights, behind, disparity, half_x):
            continue
        mine = spans[block_index()]
        count = _list_spans(weights, window, y, half_y, scale, mine)
        guess, step = f32(disparity * scale), max(int(scale) // 2, 1)
        for span in block_stride(count):  # all that the refining can reach
            row, shift = at(mine[span], ROW), disparity * scale
            first, last = at(mine[span], FIRST) - 8 * step, at(mine[span], LAST) + 8 * step
            rectify_run(raw_left, left_taps, row, first, last, full_left)
            rectify_run(raw_right, right_taps, row, first - shift, last - shift, full_right)
        measured, sigma = refine_disparity(full_left, full_right, mine, count, guess, step)
        syncthreads()
        if is_first_thread() and measured > f32(0):
            detection[records.X], detection[records.Y] = (x + half) * size - half, (y + half) * size - half
            detection[records.HALF_WIDTH], detection[records.HALF_HEIGHT] = half_x * size, half_y * size
            detection[records.DISPARITY], detection[records.DISPARITY_SIGMA] = measured, sigma
            detection[records.BLUE], detection[records.GREEN], detection[records.RED] = colour
            detection[records.POSITION_SIGMA] = _position_sigma(shape, disparity, left, nearest_slot) * size
            detection[records.AREA] = area * size * size
