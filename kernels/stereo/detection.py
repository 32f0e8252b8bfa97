"""Turns each proposal, and each ROI that the tracker predicts, into a detection with a disparity."""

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
    background_disparity,
    find_disparity,
    refine_disparity,
)
from .proposals import CUES, DEPTH, MOTION, RESIDUAL, ranked_proposal
from .roi import FULL_WEIGHT, fit_ellipse, roi_around, roi_over
from .segmentation import (
    UNIFORM_RADIUS,
    passes_occlusion_check,
    segment_by_colour,
    segment_coarsely,
    segment_uniform,
)

# An ROI starts from a proposal of one of the cues, or:
PREDICTED = CUES  # from where the tracker expects an object
UNIFORM = CUES + 1  # from a MOTION proposal again, for a large uniform object
# Each is its kind, the rank of its proposal or prediction, and the least score. Only a crowd fills them all.
ROI_SPECS = np.array(
    [
        *((PREDICTED, rank, 0) for rank in range(MAX_PREDICTIONS)),
        *((MOTION, rank, 0 if rank < 8 else 180) for rank in range(28)),
        *((RESIDUAL, rank, 0) for rank in range(8)),
        *((DEPTH, rank, 0) for rank in range(3)),
        *((UNIFORM, rank, 0) for rank in range(2)),
    ],
    np.int32,
)

_MIN_AREA = f32(2)  # search pixels
_LARGEST_M = f32(1.2)  # in radius; more is scenery, which the depth map covers


@helper
def _list_spans(weights: np.ndarray, roi: tuple, y: f32, half_y: f32, scale: int, spans: np.ndarray) -> int:
    """Lists the left and right halves of the object, on full-size rows over its height. Returns how many."""
    x0, y0, columns, rows, stride = roi
    top = max(floor((y + f32(0.5) - half_y) * f32(scale)), y0 * scale)
    bottom = min(floor((y + f32(0.5) + half_y) * f32(scale)), (y0 + (rows - 1) * stride + 1) * scale - 1)
    spacing = (bottom - top) // (MAX_SPANS // 2) + 1
    count = 2 * ((bottom - top) // spacing + 1)
    for span in block_stride(count):
        row = top + span // 2 * spacing
        sampled = (row // scale - y0 + stride // 2) // stride * columns
        first, last = columns + 2, -3
        for column in range(columns):
            if at(weights, sampled + column) >= FULL_WEIGHT // 2:
                first, last = min(first, column), column
        first, last = (x0 + first * stride - stride + 1) * scale, (x0 + last * stride + stride) * scale - 2
        middle = (first + last) // 2
        spans[span, ROW] = row
        spans[span, FIRST], spans[span, LAST] = (middle + 1, last) if span % 2 else (first, middle)
    return count


@helper
def _cue_of(kind: int) -> int:
    return MOTION if kind == UNIFORM else kind


@helper
def _initial_roi(
    spec: np.ndarray, lists: tuple, expected: np.ndarray, motion: np.ndarray, optics: np.ndarray, view: tuple
) -> tuple:
    """Where to search: x, y, predicted radius and disparity (0 if unknown), top disparity (0 if idle)."""
    (counts, proposals, nearest_slot), kind, rank = lists, spec[0], spec[1]
    height, width = view[0].shape[0], view[0].shape[1] // 4
    across = width // CELL
    if kind == PREDICTED:
        x, y, radius, predicted = predicted_roi(expected, rank, motion, optics)
        if f32(0) < radius < f32(width) and f32(0) <= x < f32(width) and f32(0) <= y < f32(height):
            cell = floor(y) // CELL * across + floor(x) // CELL
            nearest = min(
                floor(f32(1.2) * predicted), MAX_DISPARITY
            )  # it may come nearer than the map reaches
            return x, y, radius, predicted, max(at(nearest_slot, cell) - 1, nearest)
        return x, y, radius, predicted, 0
    cue = _cue_of(kind)
    cell = ranked_proposal(proposals[cue], counts[cue], rank, spec[2])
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
def _position_sigma(ellipse: tuple, disparity: int, colour: np.ndarray, nearest_slot: np.ndarray) -> f32:
    """The standard error of a centre. It is large for an object that a border or the mask cuts."""
    _, x, y, half_x, half_y = ellipse
    whole = True
    for side in (f32(-1), f32(1)):
        whole = whole and _both_eyes_see(x + side * (half_x + f32(0.5)), y, disparity, colour, nearest_slot)
        whole = whole and _both_eyes_see(x, y + side * (half_y + f32(0.5)), disparity, colour, nearest_slot)
    return f32(0.2) + (f32(0.03) if whole else f32(0.3)) * (half_x + half_y)


@helper
def _segment(kind: int, view: tuple, x: f32, y: f32, radius: f32, start: tuple, weights: np.ndarray) -> tuple:
    """The object's coarse ellipse, by uniform colour or by change, and whether there is one."""
    if kind == UNIFORM or radius > UNIFORM_RADIUS:
        coarse = segment_uniform(view[0], x, y, start, weights)
        found = coarse[0] > f32(0) and (radius == f32(0) or coarse[3] + coarse[4] < f32(3) * radius)
        if found or kind == UNIFORM:
            return coarse, found
    coarse = segment_coarsely(view, start, f32(0), -1, weights)
    solid = coarse[0] > max(_MIN_AREA, f32(0.5) * coarse[3] * coarse[4])
    return coarse, solid and max(coarse[3], coarse[4]) > f32(0.7) * radius


@kernel
def detect_objects(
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
    roi_specs: np.ndarray,
    counts: np.ndarray,
    proposals: np.ndarray,
    expected: np.ndarray,
    motion: np.ndarray,
    optics: np.ndarray,
    samples: np.ndarray,
    spans: np.ndarray,
    detections: np.ndarray,
) -> None:
    """Fills a row of `detections` for each of `roi_specs`: segments the object and measures its disparity.

    Several rows may hold one object; the tracker does the non-maximum suppression.
    """
    view = left, right, change, inverse_depth, optics[FOCAL] * optics[BASELINE]
    size, scale, half = optics[SCALE], np.int32(optics[SCALE]), f32(0.5)
    weights = samples[block_index()]
    for item in grid_stride(len(roi_specs)):
        detection, kind = detections[item], roi_specs[item, 0]
        syncthreads()
        for i in block_stride(records.DETECTION_FIELDS):
            detection[i] = f32(0)
        x, y, radius, predicted, highest = _initial_roi(
            roi_specs[item], (counts, proposals, nearest_slot), expected, motion, optics, view
        )
        if highest < 1:
            continue
        start = roi_around(x, y, f32(1.3) * radius + f32(3) if radius > f32(0) else f32(6), left)

        coarse, segmented = _segment(kind, view, x, y, radius, start, weights)
        if not segmented and _cue_of(kind) == MOTION:
            continue
        roi = roi_over(coarse, left) if segmented else start
        background = background_disparity(view, roi)
        disparity = find_disparity(view, roi, background, predicted, highest, weights)
        if disparity < 1:
            continue
        if not segmented:  # it may be flying straight at us, and only its depth can segment it
            coarse = segment_coarsely(view, start, background, disparity, weights)
            roi = roi_over(coarse, left)
        too_large = max(coarse[3], coarse[4]) * optics[BASELINE] > _LARGEST_M * f32(disparity)
        if coarse[0] < _MIN_AREA or coarse[4] > f32(3.5) * coarse[3] or too_large:
            continue

        colour = segment_by_colour(view, roi, coarse, disparity, weights)
        area, x, y, half_x, half_y = ellipse = fit_ellipse(roi, weights)
        if area < _MIN_AREA or not _both_eyes_see(x, y, disparity, left, nearest_slot):
            continue
        if not passes_occlusion_check(view, roi, weights, background, disparity, half_x):
            continue
        own_spans = spans[block_index()]
        count = _list_spans(weights, roi, y, half_y, scale, own_spans)
        guess, step = f32(disparity * scale), max(int(scale) // 2, 1)
        for span in block_stride(count):  # all that the refining can reach
            row, shift = at(own_spans[span], ROW), disparity * scale
            first, last = at(own_spans[span], FIRST) - 8 * step, at(own_spans[span], LAST) + 8 * step
            rectify_run(raw_left, left_taps, row, first, last, full_left)
            rectify_run(raw_right, right_taps, row, first - shift, last - shift, full_right)
        measured, sigma = refine_disparity(full_left, full_right, own_spans, count, guess, step)
        syncthreads()
        if is_first_thread() and measured > f32(0):
            detection[records.X], detection[records.Y] = (x + half) * size - half, (y + half) * size - half
            detection[records.HALF_WIDTH], detection[records.HALF_HEIGHT] = half_x * size, half_y * size
            detection[records.DISPARITY], detection[records.DISPARITY_SIGMA] = measured, sigma
            detection[records.BLUE], detection[records.GREEN], detection[records.RED] = colour
            detection[records.POSITION_SIGMA] = _position_sigma(ellipse, disparity, left, nearest_slot) * size
            detection[records.AREA] = area * size * size
