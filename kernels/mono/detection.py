"""Detects blobs: at each ROI that the tracker predicts, each flow cluster, and each peak of motion energy.

A blob has the fields of a detection. Its radius, which shrinks with distance as a disparity does, takes the
disparity's place.
"""

import math

import numpy as np
from numpy import float32 as f32

from .. import records
from ..flow.clustering import REGION_FLOWS
from ..nms import is_local_maximum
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
from ..stereo.proposals import append_proposal, centre_surround_score, ranked_proposal
from .segmentation import refine_segment

_PREDICTED = 6  # the most urgent; following more keeps harmless tracks alive until they seem to grow
_FIRST_PEAK = _PREDICTED + 2  # the largest clusters come between
MAX_BLOBS = _FIRST_PEAK + 8

_ITERATIONS = 5
_MIN_ENERGY = 24
_MIN_AREA = f32(2.5)  # search pixels
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)


@kernel
def list_motion_peaks(
    motion_energy: np.ndarray, across: int, flags: np.ndarray, counts: np.ndarray, proposals: np.ndarray
) -> None:
    """Appends the local maxima of motion energy to `proposals`, whose count must start at zero."""
    for row in grid_stride(motion_energy.size // across - 2):
        first = (row + 1) * across + 1
        for i in block_stride(across - 2):
            put(
                flags,
                first + i,
                (at(motion_energy, first + i) >= _MIN_ENERGY)
                & is_local_maximum(motion_energy, first + i, across),
            )
        for i in block_stride(across - 2):
            if at(flags, first + i):
                score = centre_surround_score(motion_energy, i + 1, row + 1, across)
                append_proposal(0, score, first + i, counts, proposals)


@helper
def _initial_ellipse(
    item: int, cues: tuple, expected: np.ndarray, motion: np.ndarray, optics: np.ndarray
) -> tuple:
    """The first guess for a row of `blobs`. It has no width if there is nothing to search for."""
    regions, counts, proposals, across = cues
    if item < _PREDICTED:
        x, y, radius, _ = predicted_roi(expected, item, motion, optics)
        return _ZERO, x, y, radius, radius
    if item < _FIRST_PEAK:
        region, zoom = regions[item - _PREDICTED], _HALF / optics[SCALE]
        wide = (region[2] - region[0]) * zoom if region[REGION_FLOWS] > _ONE else _ZERO
        x, y = (region[0] + region[2]) * zoom - _HALF, (region[1] + region[3]) * zoom - _HALF
        return _ZERO, x, y, wide, (region[3] - region[1]) * zoom
    cell = ranked_proposal(proposals[0], counts[0], item - _FIRST_PEAK, 0)
    radius = f32(3) if cell >= 0 else _ZERO
    return _ZERO, f32(cell % across * CELL) + f32(1.5), f32(cell // across * CELL) + f32(1.5), radius, radius


@helper
def _is_seen(x: f32, y: f32, hidden: np.ndarray) -> bool:
    """Whether a point is clear of the mask, and of the image's rim, which has no background."""
    inside = _ONE < x < f32(8 * hidden.shape[1] - 2) and _ONE < y < f32(8 * hidden.shape[0] - 2)
    return not hidden[floor(y) >> 3, floor(x) >> 3] if inside else False


@helper
def _is_whole(ellipse: tuple, hidden: np.ndarray) -> bool:
    _, x, y, half_x, half_y = ellipse
    whole = True
    for side in (-_ONE, _ONE):
        whole = whole and _is_seen(x + side * half_x, y, hidden) and _is_seen(x, y + side * half_y, hidden)
    return whole


@helper
def _parallax(ellipse: tuple, background_flow: np.ndarray) -> f32:
    """The range of the background's horizontal flow across an ellipse, in pixels."""
    _, x, y, half_x, _ = ellipse
    flows = background_flow[0, min(max(floor(y) >> 3, 0), background_flow.shape[1] - 1)]
    low, high = f32(1e3), f32(-1e3)
    for column in range(
        max(floor(x - half_x - f32(8)) >> 3, 0), min((floor(x + half_x + f32(8)) >> 3) + 1, len(flows))
    ):
        low, high = min(low, flows[column]), max(high, flows[column])
    return max(high - low, _ZERO)


@kernel
def detect_blobs(
    colour: np.ndarray,
    background: np.ndarray,
    hidden: np.ndarray,
    background_flow: np.ndarray,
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
    """Refines each first guess until it settles, and writes the compact, changed ones as `blobs`."""
    scale, mine = optics[SCALE], block_index()
    for item in grid_stride(MAX_BLOBS):
        blob = blobs[item]
        for i in block_stride(BLOB_FIELDS):
            blob[i] = _ZERO
        ellipse = _initial_ellipse(item, (regions, counts, proposals, across), expected, motion, optics)
        own, changed, clutter, contrast, moved = (_ZERO, _ZERO, _ZERO), _ZERO, _ZERO, _ZERO, _ONE
        widened = False
        for iterations_left in range(_ITERATIONS - 1 if elapsed_s[0] > _ZERO else -1, -1, -1):
            if not (_ZERO < ellipse[3] < f32(colour.shape[1]) and _is_seen(ellipse[1], ellipse[2], hidden)):
                break
            last = ellipse
            ellipse, own, changed, clutter, contrast = refine_segment(
                colour, background, last, planes[mine], weights[mine]
            )
            moved = max(abs(ellipse[1] - last[1]), abs(ellipse[2] - last[2]))
            moved = (moved + max(abs(ellipse[3] - last[3]), abs(ellipse[4] - last[4]))) / (
                ellipse[3] + ellipse[4] + f32(2)
            )
            # A clear object that goes on beyond its ellipse may have wings, so search wider once.
            if clutter > f32(0.12) and contrast > f32(2.5) and not widened and iterations_left:
                ellipse, widened = (
                    (ellipse[0], ellipse[1], ellipse[2], f32(1.5) * ellipse[3], f32(1.5) * ellipse[4]),
                    True,
                )
            elif moved < f32(0.1) or ellipse[0] < _MIN_AREA or changed < f32(0.1) or clutter > _ONE:
                break
        area, x, y, half_x, half_y = ellipse
        fill = area / (f32(math.pi) * half_x * half_y + f32(1e-3))
        valid = (
            area > _MIN_AREA
            and fill > f32(0.15)
            and fill * contrast > f32(0.45)
            and changed > f32(0.15)
            and clutter < f32(0.35)
        )
        syncthreads()
        if is_first_thread() and valid and moved < f32(0.25) and half_y < f32(3) * half_x:
            solid = min(fill, _ONE) * (_ONE - clutter) * (_ONE if item < _PREDICTED else f32(0.9))
            radius = math.sqrt(_HALF * (half_x * half_x + half_y * half_y))
            relative_sigma = f32(0.02) + f32(0.1) * max(f32(0.9) - fill, _ZERO) + f32(0.3) * clutter
            relative_sigma += _ZERO if _is_whole(ellipse, hidden) else f32(0.3)
            blob[records.X], blob[records.Y] = (x + _HALF) * scale - _HALF, (y + _HALF) * scale - _HALF
            blob[records.HALF_WIDTH], blob[records.HALF_HEIGHT] = half_x * scale, half_y * scale
            # Perspective draws a ball out along the line from the picture's centre.
            tan_x, tan_y = (x - optics[CENTRE_X]) / optics[FOCAL], (y - optics[CENTRE_Y]) / optics[FOCAL]
            blob[records.DISPARITY] = (
                radius * scale / math.sqrt(_ONE + _HALF * (tan_x * tan_x + tan_y * tan_y))
            )
            blob[CONTRAST] = contrast
            blob[PARALLAX] = _parallax(ellipse, background_flow) * scale
            blob[records.DISPARITY_SIGMA] = (f32(0.15) + (relative_sigma + f32(0.03)) * radius) * scale
            blob[records.POSITION_SIGMA] = (f32(0.12) + relative_sigma * radius) * scale
            blob[records.BLUE], blob[records.GREEN], blob[records.RED] = own
            blob[records.AREA] = area * scale * scale * solid * solid * solid * changed
