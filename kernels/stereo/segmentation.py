"""Segments an object in the stereo search image: coarsely by change or depth, and then by colour."""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..records import CELL
from ..simt import at, block_max, block_stride, block_sum, block_sum_rounded, floor, helper, put, syncthreads
from .change import change_at
from .roi import (
    FULL_WEIGHT,
    NOISE,
    colour_at,
    colour_distance,
    dissimilarity,
    fit_ellipse,
    roi_contains,
    roi_grown,
    sample_pixel,
)

UNIFORM_RADIUS = f32(9)  # search pixels; anything smaller is segmented well by its change
_MAX_ROI_GROWTHS = 5
_NONE = f32(0), f32(0), f32(0), f32(0), f32(0)


@helper
def _unexplained(here: np.ndarray, x: int, there: np.ndarray, disparity: int) -> int:
    distance = min(
        dissimilarity(here, x, there, x - disparity - 1), dissimilarity(here, x, there, x - disparity)
    )
    return max(distance - NOISE // 2, 0)


@helper
def _in_front(here: np.ndarray, x: int, there: np.ndarray, far: int, disparity: int) -> int:
    """How much better the eyes agree at `disparity` than at the background's, `far`."""
    partner = max(x - disparity, 1)
    distance = max(
        dissimilarity(here, x, there, x - 1 - far), dissimilarity(there, partner, here, partner + far)
    )
    weight = min(distance - NOISE // 2, 4 * FULL_WEIGHT)
    return weight - 3 * _unexplained(here, x, there, disparity) if weight > 0 else 0


@helper
def segment_coarsely(view: tuple, roi: tuple, background: f32, disparity: int, weights: np.ndarray) -> tuple:
    """An ellipse round what changed or, given a disparity, round what stands in front.

    It has no area if that is not compact. It is too large: it takes in where the object was, or what the
    object hides from the other eye.
    """
    left, right, change, _, _ = view
    for _ in range(_MAX_ROI_GROWTHS):
        syncthreads()
        peak = 20 if disparity < 0 else 0
        for i in block_stride(roi[2] * roi[3]):
            x, y = sample_pixel(roi, i)
            if disparity < 0:
                weight = change_at(change, x, y)
            else:
                weight = _in_front(left[y], x, right[y], floor(background), disparity)
            put(weights, i, weight)
            peak = max(peak, weight)
        faint = block_max(peak) // 3
        for i in block_stride(roi[2] * roi[3]):
            put(weights, i, min(max(at(weights, i) - faint, 0) * 2, FULL_WEIGHT))
        area, x_centre, y_centre, half_x, half_y = coarse = fit_ellipse(roi, weights)
        if area < max(f32(1), f32(0.25) * half_x * half_y):
            break
        if roi_contains(roi, coarse, left):
            return coarse
        roi = roi_grown(coarse, left)
    return f32(0), x_centre, y_centre, half_x, half_y


@helper
def segment_uniform(left: np.ndarray, x: f32, y: f32, roi: tuple, weights: np.ndarray) -> tuple:
    """An ellipse round the large region of one colour at (x, y), or one of no area.

    Such an object changes only along its rim, of which a small ROI would hold just one piece.
    """
    colour = colour_at(left[floor(y)], floor(x))
    for _ in range(_MAX_ROI_GROWTHS + 2):
        syncthreads()
        for i in block_stride(roi[2] * roi[3]):
            column, row = sample_pixel(roi, i)
            put(weights, i, FULL_WEIGHT if colour_distance(left[row], column, colour) < 3 * NOISE else 0)
        area, x, y, half_x, half_y = ellipse = fit_ellipse(roi, weights)
        if area < f32(2) * half_x * half_y:
            break
        if roi_contains(roi, ellipse, left):
            return (
                ellipse
                if area > f32(2.6) * half_x * half_y and min(half_x, half_y) > UNIFORM_RADIUS
                else _NONE
            )
        roi = roi_grown(ellipse, left)
    return _NONE


@helper
def _surround_colour(left: np.ndarray, x: int, y: int, coarse: tuple) -> tuple:
    """A pixel's squared radius, which is 1 on the coarse ellipse, and the colour just outside there."""
    off_x, off_y = f32(x) - coarse[1] + f32(0.01), f32(y) - coarse[2]
    along_x, along_y = off_x / (coarse[3] + f32(0.7)), off_y / (coarse[4] + f32(0.7))
    out = along_x * along_x + along_y * along_y
    reach, half = f32(1) / math.sqrt(out), f32(0.5)
    column = int32(coarse[1] + reach * (off_x + along_x) + half)
    row = left[np.uintp(min(max(floor(coarse[2] + reach * (off_y + along_y) + half), 0), left.shape[0] - 1))]
    return out, colour_at(row, min(max(column, 0), left.shape[1] // 4 - 1))


@helper
def segment_by_colour(view: tuple, roi: tuple, coarse: tuple, disparity: int, weights: np.ndarray) -> tuple:
    """Weighs the pixels in the coarse ellipse by their likeness to its middle and not its surroundings.

    Returns the object's colour.
    """
    left, right = view[0], view[1]
    syncthreads()
    mass = blue = green = red = square = f32(0)
    for i in block_stride(roi[2] * roi[3]):
        x, y = sample_pixel(roi, i)
        out, outside = _surround_colour(left, x, y, coarse)
        contrast = 0
        if out < f32(1):
            contrast = max(
                colour_distance(left[y], x, outside) - 3 * _unexplained(left[y], x, right[y], disparity), 0
            )
            weight = f32(256 * contrast) * (f32(1) - out) * (f32(1) - out)  # each thread's sum is rounded
            b, g, r = f32(at(left[y], 4 * x)), f32(at(left[y], 4 * x + 1)), f32(at(left[y], 4 * x + 2))
            mass, square = mass + weight, square + weight * (b * b + g * g + r * r)
            blue, green, red = blue + weight * b, green + weight * g, red + weight * r
        put(weights, i, contrast)
    share = f32(1) / (block_sum_rounded(mass) + f32(128))
    blue, green, red = (
        block_sum_rounded(blue) * share,
        block_sum_rounded(green) * share,
        block_sum_rounded(red) * share,
    )
    variance = block_sum_rounded(square) * share - (blue * blue + green * green + red * red)
    # A plain object's mean lies on a whole number, where rounding down would turn on the last bit.
    half = f32(0.5)
    colour = floor(blue + half), floor(green + half), floor(red + half)
    sigma = floor(math.sqrt(max(variance, f32(0))) + half)
    for i in block_stride(roi[2] * roi[3]):
        contrast = at(weights, i)
        if contrast:
            x, y = sample_pixel(roi, i)
            distance_to_object = max(colour_distance(left[y], x, colour) - sigma, 0)
            # The object's share of the pixel, steepened about a half.
            cover = f32(contrast) / f32(contrast + distance_to_object + NOISE // 2)
            put(weights, i, min(max(int32((cover - f32(0.25)) * f32(2 * FULL_WEIGHT)), 0), FULL_WEIGHT))
    return colour


@helper
def passes_occlusion_check(
    view: tuple, roi: tuple, weights: np.ndarray, background: f32, disparity: int, half_x: f32
) -> np.bool_:
    """Whether the object's match in the right eye is anything more than background.

    What one eye sees past a pillar has no true partner, and takes whichever looks alike.
    """
    left, right, _, inverse_depth, to_pixels = view
    across, mass, unexplained = left.shape[1] // (4 * CELL), 0, 0
    for i in block_stride(roi[2] * roi[3]):
        if at(weights, i) >= FULL_WEIGHT // 2:
            x, y = sample_pixel(roi, i)
            partner = max(x - disparity, 0)
            far = (
                inverse_depth[
                    int32(y) // CELL * across + min((partner + floor(background)) // CELL, across - 1)
                ]
                * to_pixels
            )
            far = far if f32(0) <= far < f32(disparity - 1) else background
            mass += 1
            unexplained += dissimilarity(right[y], partner, left[y], partner + floor(far)) > NOISE
    # A plain object covers its own partner, all but a strip as wide as its lead in disparity.
    strip = min((f32(disparity - 1) - background) / (f32(2) * half_x), f32(1))
    return f32(block_sum(unexplained)) >= f32(0.3) * strip * f32(block_sum(mass))
