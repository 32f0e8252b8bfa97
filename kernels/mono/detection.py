"""Outlines each object that the tracker expects, each flow cluster, and each small spot that stirs.

An outline has the fields of a sighting. Its radius, which shrinks with distance as a disparity does, takes
the disparity's place.
"""

import math

import numpy as np
from numpy import float32 as f32

from .. import records
from ..flow.clustering import REGION_FLOWS
from ..records import BLOB_FIELDS, CELL, CENTRE_X, CENTRE_Y, CONTRAST, FOCAL, PARALLAX, SCALE, predicted_roi
from ..simt import (
    at,
    block_index,
    block_stride,
    floor,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    put,
    syncthreads,
)
from ..stereo.proposals import is_peak, offer, over_surround, ranked_seed
from .segmentation import refine

_HINTS = 6  # the most urgent; following more keeps harmless tracks alive until they seem to grow
_FIRST_SPOT = _HINTS + 2  # the largest clusters come between
MAX_OUTLINES = _FIRST_SPOT + 8

_ROUNDS = 5
_MIN_STIR = 24
_MIN_AREA = f32(2.5)  # search pixels
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)


@kernel
def list_stirs(
    motion_energy: np.ndarray, across: int, flags: np.ndarray, counts: np.ndarray, proposals: np.ndarray
) -> None:
    """Appends to `proposals`, whose count must start at zero. Their order does not matter."""
    for row in grid_stride(motion_energy.size // across - 2):
        first = (row + 1) * across + 1
        for i in block_stride(across - 2):
            put(
                flags,
                first + i,
                (at(motion_energy, first + i) >= _MIN_STIR) & is_peak(motion_energy, first + i, across),
            )
        for i in block_stride(across - 2):
            if at(flags, first + i):
                offer(0, over_surround(motion_energy, i + 1, row + 1, across), first + i, counts, proposals)


@helper
def _start(item: int, cues: tuple, expected: np.ndarray, motion: np.ndarray, optics: np.ndarray) -> tuple:
    """A job's first guess at a shape. It has no width if the job is idle."""
    regions, counts, proposals, across = cues
    if item < _HINTS:
        x, y, radius, _ = predicted_roi(expected, item, motion, optics)
        return _ZERO, x, y, radius, radius
    if item < _FIRST_SPOT:
        region, zoom = regions[item - _HINTS], _HALF / optics[SCALE]
        wide = (region[2] - region[0]) * zoom if region[REGION_FLOWS] > _ONE else _ZERO
        x, y = (region[0] + region[2]) * zoom - _HALF, (region[1] + region[3]) * zoom - _HALF
        return _ZERO, x, y, wide, (region[3] - region[1]) * zoom
    cell = ranked_seed(proposals[0], counts[0], item - _FIRST_SPOT, 0)
    radius = f32(3) if cell >= 0 else _ZERO
    return _ZERO, f32(cell % across * CELL) + f32(1.5), f32(cell // across * CELL) + f32(1.5), radius, radius


@helper
def _is_seen(x: f32, y: f32, hidden: np.ndarray) -> bool:
    """Clear of the mask, and of the rim that has no backdrop."""
    inside = _ONE < x < f32(8 * hidden.shape[1] - 2) and _ONE < y < f32(8 * hidden.shape[0] - 2)
    return not hidden[floor(y) >> 3, floor(x) >> 3] if inside else False


@helper
def _is_whole(shape: tuple, hidden: np.ndarray) -> bool:
    _, x, y, half_x, half_y = shape
    whole = True
    for side in (-_ONE, _ONE):
        whole = whole and _is_seen(x + side * half_x, y, hidden) and _is_seen(x, y + side * half_y, hidden)
    return whole


@helper
def _sliding(shape: tuple, scenery: np.ndarray) -> f32:
    """How far the scenery on one side of a shape has moved past that on the other, in pixels."""
    _, x, y, half_x, _ = shape
    flows = scenery[0, min(max(floor(y) >> 3, 0), scenery.shape[1] - 1)]
    least, most = f32(1e3), f32(-1e3)
    for column in range(
        max(floor(x - half_x - f32(8)) >> 3, 0), min((floor(x + half_x + f32(8)) >> 3) + 1, len(flows))
    ):
        least, most = min(least, flows[column]), max(most, flows[column])
    return max(most - least, _ZERO)


@kernel
def outline_objects(
    colour: np.ndarray,
    behind: np.ndarray,
    hidden: np.ndarray,
    scenery: np.ndarray,
    regions: np.ndarray,
    counts: np.ndarray,
    proposals: np.ndarray,
    across: int,
    expected: np.ndarray,
    motion: np.ndarray,
    optics: np.ndarray,
    elapsed_s: np.ndarray,
    planes: np.ndarray,
    weights: np.ndarray,
    blobs: np.ndarray,
) -> None:
    scale, mine = optics[SCALE], block_index()
    for item in grid_stride(MAX_OUTLINES):
        blob = blobs[item]
        for i in block_stride(BLOB_FIELDS):
            blob[i] = _ZERO
        shape = _start(item, (regions, counts, proposals, across), expected, motion, optics)
        own, changed, clutter, contrast, moved = (_ZERO, _ZERO, _ZERO), _ZERO, _ZERO, _ZERO, _ONE
        widened = False
        for rounds_left in range(_ROUNDS - 1 if elapsed_s[0] > _ZERO else -1, -1, -1):
            if not (_ZERO < shape[3] < f32(colour.shape[1]) and _is_seen(shape[1], shape[2], hidden)):
                break
            last = shape
            shape, own, changed, clutter, contrast = refine(colour, behind, last, planes[mine], weights[mine])
            moved = max(abs(shape[1] - last[1]), abs(shape[2] - last[2]))
            moved = (moved + max(abs(shape[3] - last[3]), abs(shape[4] - last[4]))) / (
                shape[3] + shape[4] + f32(2)
            )
            if clutter > f32(0.12) and contrast > f32(2.5) and not widened and rounds_left:  # wings, perhaps
                shape, widened = (
                    (shape[0], shape[1], shape[2], f32(1.5) * shape[3], f32(1.5) * shape[4]),
                    True,
                )
            elif moved < f32(0.1) or shape[0] < _MIN_AREA or changed < f32(0.1) or clutter > _ONE:
                break
        area, x, y, half_x, half_y = shape
        fill = area / (f32(math.pi) * half_x * half_y + f32(1e-3))
        sound = (
            area > _MIN_AREA
            and fill > f32(0.15)
            and fill * contrast > f32(0.45)
            and changed > f32(0.15)
            and clutter < f32(0.35)
        )
        syncthreads()
        if is_first_thread() and sound and moved < f32(0.25) and half_y < f32(3) * half_x:
            solid = min(fill, _ONE) * (_ONE - clutter) * (_ONE if item < _HINTS else f32(0.9))
            radius = math.sqrt(_HALF * (half_x * half_x + half_y * half_y))
            doubt = f32(0.02) + f32(0.1) * max(f32(0.9) - fill, _ZERO) + f32(0.3) * clutter
            doubt += _ZERO if _is_whole(shape, hidden) else f32(0.3)
            blob[records.X], blob[records.Y] = (x + _HALF) * scale - _HALF, (y + _HALF) * scale - _HALF
            blob[records.HALF_WIDTH], blob[records.HALF_HEIGHT] = half_x * scale, half_y * scale
            # Perspective draws a ball out along the line from the picture's centre.
            slope_x, slope_y = (x - optics[CENTRE_X]) / optics[FOCAL], (y - optics[CENTRE_Y]) / optics[FOCAL]
            blob[records.DISPARITY] = (
                radius * scale / math.sqrt(_ONE + _HALF * (slope_x * slope_x + slope_y * slope_y))
            )
            blob[CONTRAST] = contrast
            blob[PARALLAX] = _sliding(shape, scenery) * scale
            blob[records.DISPARITY_SIGMA] = (f32(0.15) + (doubt + f32(0.03)) * radius) * scale
            blob[records.POSITION_SIGMA] = (f32(0.12) + doubt * radius) * scale
            blob[records.BLUE], blob[records.GREEN], blob[records.RED] = own
            blob[records.AREA] = area * scale * scale * solid * solid * solid * changed


@kernel
def drop_repeats(blobs: np.ndarray, beaten: np.ndarray) -> None:
    """Several jobs often find one object. The outline with the most solid area stands for it."""
    for row in block_stride(MAX_OUTLINES):
        mine, lost = blobs[row], False
        for other_row in range(MAX_OUTLINES):
            other = blobs[other_row]
            merit, own_merit = other[records.AREA], mine[records.AREA]
            lost = lost or (
                abs(mine[records.X] - other[records.X])
                < max(mine[records.HALF_WIDTH], other[records.HALF_WIDTH])
                and abs(mine[records.Y] - other[records.Y])
                < max(mine[records.HALF_HEIGHT], other[records.HALF_HEIGHT])
                and (merit > own_merit or (merit == own_merit and other_row < row))
            )
        beaten[row] = lost
    syncthreads()
    for row in block_stride(MAX_OUTLINES):
        if beaten[row]:
            for i in range(BLOB_FIELDS):
                blobs[row, i] = _ZERO
