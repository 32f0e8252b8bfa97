"""Picks an object's pixels out of the search image: first a rough hull, and then by colour within it."""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..records import CELL
from ..simt import at, block_max, block_stride, block_sum, block_sum_rounded, floor, helper, put, syncthreads
from .change import changed
from .roi import NOISE, SURE, colour_at, from_colour, holds, mismatch, sample_pixel, shape_of, window_beyond

PLAIN_RADIUS = f32(9)  # search pixels; anything smaller is outlined well by its change
_GROWTHS = 5
_NONE = f32(0), f32(0), f32(0), f32(0), f32(0)


@helper
def _unexplained(here: np.ndarray, x: int, there: np.ndarray, disparity: int) -> int:
    apart = min(mismatch(here, x, there, x - disparity - 1), mismatch(here, x, there, x - disparity))
    return max(apart - NOISE // 2, 0)


@helper
def _in_front(here: np.ndarray, x: int, there: np.ndarray, far: int, disparity: int) -> int:
    """How much better the eyes agree at `disparity` than at the background's, `far`."""
    partner = max(x - disparity, 1)
    apart = max(mismatch(here, x, there, x - 1 - far), mismatch(there, partner, here, partner + far))
    weight = min(apart - NOISE // 2, 4 * SURE)
    return weight - 3 * _unexplained(here, x, there, disparity) if weight > 0 else 0


@helper
def find_hull(view: tuple, window: tuple, behind: f32, disparity: int, weights: np.ndarray) -> tuple:
    """The shape of what changed or, given a disparity, of what stands in front. No area if it is not compact.

    It is too large: it takes in where the object was, or what the object hides from the other eye.
    """
    left, right, change, _, _ = view
    for _ in range(_GROWTHS):
        syncthreads()
        peak = 20 if disparity < 0 else 0
        for i in block_stride(window[2] * window[3]):
            x, y = sample_pixel(window, i)
            if disparity < 0:
                weight = changed(change, x, y)
            else:
                weight = _in_front(left[y], x, right[y], floor(behind), disparity)
            put(weights, i, weight)
            peak = max(peak, weight)
        faint = block_max(peak) // 3
        for i in block_stride(window[2] * window[3]):
            put(weights, i, min(max(at(weights, i) - faint, 0) * 2, SURE))
        area, x_centre, y_centre, half_x, half_y = hull = shape_of(window, weights)
        if area < max(f32(1), f32(0.25) * half_x * half_y):
            break
        if holds(window, hull, left):
            return hull
        window = window_beyond(hull, left)
    return f32(0), x_centre, y_centre, half_x, half_y


@helper
def find_plain(left: np.ndarray, x: f32, y: f32, window: tuple, weights: np.ndarray) -> tuple:
    """The shape of the large patch of one colour at (x, y), or no area.

    Such an object changes only along its rim, of which a small window would hold just one piece.
    """
    colour = colour_at(left[floor(y)], floor(x))
    for _ in range(_GROWTHS + 2):
        syncthreads()
        for i in block_stride(window[2] * window[3]):
            column, row = sample_pixel(window, i)
            put(weights, i, SURE if from_colour(left[row], column, colour) < 3 * NOISE else 0)
        area, x, y, half_x, half_y = shape = shape_of(window, weights)
        if area < f32(2) * half_x * half_y:
            break
        if holds(window, shape, left):
            return (
                shape if area > f32(2.6) * half_x * half_y and min(half_x, half_y) > PLAIN_RADIUS else _NONE
            )
        window = window_beyond(shape, left)
    return _NONE


@helper
def _beside(left: np.ndarray, x: int, y: int, hull: tuple) -> tuple:
    """How far out a pixel lies (squared, and 1 on the hull), and the colour just outside there."""
    off_x, off_y = f32(x) - hull[1] + f32(0.01), f32(y) - hull[2]
    along_x, along_y = off_x / (hull[3] + f32(0.7)), off_y / (hull[4] + f32(0.7))
    out = along_x * along_x + along_y * along_y
    reach, half = f32(1) / math.sqrt(out), f32(0.5)
    column = int32(hull[1] + reach * (off_x + along_x) + half)
    row = left[np.uintp(min(max(floor(hull[2] + reach * (off_y + along_y) + half), 0), left.shape[0] - 1))]
    return out, colour_at(row, min(max(column, 0), left.shape[1] // 4 - 1))


@helper
def weigh_by_colour(view: tuple, window: tuple, hull: tuple, disparity: int, weights: np.ndarray) -> tuple:
    """Marks the hull's pixels that look like its middle and not its surroundings. Returns that colour."""
    left, right = view[0], view[1]
    syncthreads()
    mass = blue = green = red = square = f32(0)
    for i in block_stride(window[2] * window[3]):
        x, y = sample_pixel(window, i)
        out, outside = _beside(left, x, y, hull)
        distinct = 0
        if out < f32(1):
            distinct = max(
                from_colour(left[y], x, outside) - 3 * _unexplained(left[y], x, right[y], disparity), 0
            )
            weight = f32(256 * distinct) * (f32(1) - out) * (f32(1) - out)  # each lane's sum is rounded
            b, g, r = f32(at(left[y], 4 * x)), f32(at(left[y], 4 * x + 1)), f32(at(left[y], 4 * x + 2))
            mass, square = mass + weight, square + weight * (b * b + g * g + r * r)
            blue, green, red = blue + weight * b, green + weight * g, red + weight * r
        put(weights, i, distinct)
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
    spread = floor(math.sqrt(max(variance, f32(0))) + half)
    for i in block_stride(window[2] * window[3]):
        distinct = at(weights, i)
        if distinct:
            x, y = sample_pixel(window, i)
            foreign = max(from_colour(left[y], x, colour) - spread, 0)
            # The object's share of the pixel, steepened about a half.
            cover = f32(distinct) / f32(distinct + foreign + NOISE // 2)
            put(weights, i, min(max(int32((cover - f32(0.25)) * f32(2 * SURE)), 0), SURE))
    return colour


@helper
def is_seen_twice(
    view: tuple, window: tuple, weights: np.ndarray, behind: f32, disparity: int, half_x: f32
) -> np.bool_:
    """Whether the object's partner in the right eye is anything more than background.

    What one eye sees past a pillar has no true partner, and takes whichever looks alike.
    """
    left, right, _, inverse_depth, to_pixels = view
    across, mass, unexplained = left.shape[1] // (4 * CELL), 0, 0
    for i in block_stride(window[2] * window[3]):
        if at(weights, i) >= SURE // 2:
            x, y = sample_pixel(window, i)
            partner = max(x - disparity, 0)
            far = (
                inverse_depth[int32(y) // CELL * across + min((partner + floor(behind)) // CELL, across - 1)]
                * to_pixels
            )
            far = far if f32(0) <= far < f32(disparity - 1) else behind
            mass += 1
            unexplained += mismatch(right[y], partner, left[y], partner + floor(far)) > NOISE
    # A plain object covers its own partner, all but a strip as wide as its lead in disparity.
    strip = min((f32(disparity - 1) - behind) / (f32(2) * half_x), f32(1))
    return f32(block_sum(unexplained)) >= f32(0.3) * strip * f32(block_sum(mass))
