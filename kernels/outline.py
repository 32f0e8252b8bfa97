"""Picks an object's pixels out of the search image, from a rough idea of where it is.

A pixel belongs to the object when the background cannot explain it (it changed, or the eyes disagree
at the background's disparity) and the object's own disparity can. A window is (left, top, columns,
rows, stride): at most GRID x GRID samples, so that a large object costs no more than a small one.
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from .records import CELL
from .seeds import ring_cell
from .team import add_to, at, floor, greatest, helper, lanes, leads, put, sync, total

GRID = 20
SAMPLES = GRID * GRID
SURE = 32  # the weight of a pixel that surely belongs; evidence is in levels summed over the channels
_NOISE = 12
_ALIKE = 56


@helper
def window_around(x: f32, y: f32, reach_x: f32, reach_y: f32, colour: np.ndarray) -> tuple:
    half = f32(0.5)
    left, right = max(floor(x - reach_x + half), 1), min(floor(x + reach_x + half), colour.shape[1] // 4 - 2)
    top, bottom = max(floor(y - reach_y + half), 0), min(floor(y + reach_y + half), colour.shape[0] - 1)
    stride = max(max(right - left, bottom - top), 0) // GRID + 1
    return left, top, max((right - left) // stride + 1, 0), max((bottom - top) // stride + 1, 0), stride


@helper
def _ring_nearness(nearness: np.ndarray, across: int, window: tuple, spoke: int) -> f32:
    left, top, columns, rows, stride = window
    half_x, half_y = columns * stride // 2, rows * stride // 2
    x, y, down = (left + half_x) // CELL, (top + half_y) // CELL, nearness.size // across
    return nearness[ring_cell(x, y, half_x // CELL + 2, half_y // CELL + 2, spoke, across, down)]


@helper
def nearness_behind(nearness: np.ndarray, across: int, window: tuple) -> f32:
    """The lower median around the window. Where all is featureless, any depth will do."""
    median = f32(0)
    for spoke in lanes(8):
        mine, known, farther = _ring_nearness(nearness, across, window, spoke), 0, 0
        for other in range(8):
            theirs = _ring_nearness(nearness, across, window, other)
            known += theirs >= f32(0)
            farther += f32(0) <= theirs < mine
        if 2 * farther < known:
            median = max(median, mine)
    return greatest(median)


@helper
def _mismatch(here: np.ndarray, x: int, there: np.ndarray, between: int) -> int:
    """How far a pixel's colour lies outside those of the pixels `between` and `between + 1`."""
    i, j, outside = 4 * x, 4 * min(max(between, 0), there.size // 4 - 2), 0
    for channel in range(3):
        level, a, b = at(here, i + channel), at(there, j + channel), at(there, j + 4 + channel)
        outside += max(max(level - max(a, b), min(a, b) - level), 0)
    return outside


@helper
def _changed(change: np.ndarray, x: int) -> int:
    return at(change, 4 * x) + at(change, 4 * x + 1) + at(change, 4 * x + 2)


@helper
def find_disparity(
    left: np.ndarray,
    right: np.ndarray,
    change: np.ndarray,
    window: tuple,
    behind: f32,
    lowest: int,
    highest: int,
    listed: np.ndarray,
) -> int:
    """The whole disparity that best explains what the background does not, or -1."""
    x0, y0, columns, rows, stride = window
    if leads():
        listed[SAMPLES] = 0
    sync()
    for i in lanes(rows * columns):
        row = int32(np.uint32(i) // np.uint32(columns))
        x, y = x0 + (i - row * columns) * stride, y0 + row * stride
        apart = _mismatch(left[y], x, right[y], x - 1 - floor(behind)) - _NOISE
        weight = min(_changed(change[y], x), SURE) + 2 * min(max(apart, 0), SURE)
        if weight >= SURE // 2:
            put(listed, add_to(listed, SAMPLES, 1), (weight << 12 | y) << 12 | x)
    sync()
    best = 0
    for step in lanes(highest + 1 - lowest):
        disparity, score = lowest + step, 0
        for entry in range(listed[SAMPLES]):
            packed = at(listed, entry)
            here, there = left[np.uintp(packed >> 12 & 4095)], right[np.uintp(packed >> 12 & 4095)]
            i, j = 4 * (packed & 4095), 4 * max((packed & 4095) - disparity, 1)
            apart = abs(at(here, i) - at(there, j)) + abs(at(here, i + 1) - at(there, j + 1))
            apart += abs(at(here, i + 2) - at(there, j + 2))
            # Inside a plain object many disparities give the same colour, but only one puts its edge here.
            slopes = abs(at(here, i + 7) - at(here, i - 1) - at(there, j + 7) + at(there, j - 1))
            score += (packed >> 24) * max(_ALIKE - apart - (slopes >> 1), 0)
        best = max(best, score << 8 | 255 - disparity)
    best = greatest(best)
    sync()
    return 255 - (best & 255) if best >> 8 >= 2 * SURE * _ALIKE else -1


@helper
def _from_colour(row: np.ndarray, x: int, colour: tuple) -> int:
    return (
        abs(at(row, 4 * x) - colour[0])
        + abs(at(row, 4 * x + 1) - colour[1])
        + abs(at(row, 4 * x + 2) - colour[2])
    )


@helper
def _sample(window: tuple, i: int) -> tuple:
    """The column and row of a window's sample, and its search pixel."""
    row = int32(np.uint32(i) // np.uint32(window[2]))
    column = i - row * window[2]
    return column, row, window[0] + column * window[4], np.uintp(window[1] + row * window[4])


@helper
def shape_of(window: tuple, weights: np.ndarray) -> tuple:
    """The area, x, y, half width and half height of the ellipse that `weights` fill."""
    sync()
    mass = sum_x = sum_y = sum_xx = sum_yy = 0
    for row in lanes(window[3]):
        line = line_x = line_xx = int32(0)
        for column in range(window[2]):
            weight = at(weights, row * window[2] + column)
            line, line_x, line_xx = (
                line + weight,
                line_x + weight * column,
                line_xx + weight * column * column,
            )
        mass, sum_x, sum_xx = mass + line, sum_x + line_x, sum_xx + line_xx
        sum_y, sum_yy = sum_y + line * row, sum_yy + line * row * row
    mass = total(mass)
    share, size = f32(1) / f32(max(mass, 1)), f32(window[4])
    mean_x, mean_y = f32(total(sum_x)) * share, f32(total(sum_y)) * share
    # A disc's radius is twice its standard deviation; 0.08 is the variance of one pixel.
    half_x = f32(2) * size * math.sqrt(max(f32(total(sum_xx)) * share - mean_x * mean_x, f32(0)) + f32(0.08))
    half_y = f32(2) * size * math.sqrt(max(f32(total(sum_yy)) * share - mean_y * mean_y, f32(0)) + f32(0.08))
    area = f32(mass) * size * size / f32(SURE)
    return area, f32(window[0]) + mean_x * size, f32(window[1]) + mean_y * size, half_x, half_y


@helper
def _drop_faint(window: tuple, weights: np.ndarray, peak: int) -> None:
    """Scales the weights to SURE, leaving out what is faint beside the strongest."""
    faint = greatest(peak) // 5
    for i in lanes(window[2] * window[3]):
        put(weights, i, min(max(at(weights, i) - faint, 0) * 2, SURE))


@helper
def weigh_by_change(change: np.ndarray, window: tuple, weights: np.ndarray) -> None:
    """Marks the rim of a moving object, both where it is and where it was."""
    peak = 0
    for i in lanes(window[2] * window[3]):
        _, _, x, y = _sample(window, i)
        weight = _changed(change[y], x)
        put(weights, i, weight)
        peak = max(peak, weight)
    _drop_faint(window, weights, max(peak, 30))


@helper
def _unexplained(here: np.ndarray, x: int, there: np.ndarray, disparity: int) -> int:
    apart = min(_mismatch(here, x, there, x - disparity - 1), _mismatch(here, x, there, x - disparity))
    return max(apart - _NOISE // 2, 0)


@helper
def weigh_by_depth(
    left: np.ndarray, right: np.ndarray, window: tuple, behind: f32, disparity: int, weights: np.ndarray
) -> None:
    """Marks what the eyes agree on at `disparity` and not at the background's, and a little to each side."""
    far, peak = floor(behind), 0
    for i in lanes(window[2] * window[3]):
        _, _, x, y = _sample(window, i)
        here, there, partner = left[y], right[y], max(x - disparity, 1)
        weight = max(_mismatch(here, x, there, x - 1 - far), _mismatch(there, partner, here, partner + far))
        weight = min(weight - _NOISE // 2, 4 * SURE)
        if weight > 0:
            weight -= 3 * _unexplained(here, x, there, disparity)
        put(weights, i, weight)
        peak = max(peak, weight)
    _drop_faint(window, weights, peak)


@helper
def _beside(left: np.ndarray, x: int, y: int, hull: tuple) -> tuple:
    """How far out a pixel lies, squared and with 1 on the hull, and the colour just outside the hull there."""
    off_x, off_y = f32(x) - hull[1] + f32(0.01), f32(y) - hull[2]
    along_x, along_y = off_x / (hull[3] + f32(0.7)), off_y / (hull[4] + f32(0.7))
    out = along_x * along_x + along_y * along_y
    reach, half = f32(1) / math.sqrt(out), f32(0.5)
    column = int32(hull[1] + reach * (off_x + along_x) + half)
    row = left[np.uintp(min(max(int32(hull[2] + reach * (off_y + along_y) + half), 0), left.shape[0] - 1))]
    i = 4 * min(max(column, 0), left.shape[1] // 4 - 1)
    return out, (at(row, i), at(row, i + 1), at(row, i + 2))


@helper
def weigh_by_colour(
    left: np.ndarray, right: np.ndarray, window: tuple, hull: tuple, disparity: int, weights: np.ndarray
) -> tuple:
    """Marks the pixels of the hull that look like its middle and not its surroundings. Returns that colour."""
    mass = blue = green = red = square = f32(0)
    for i in lanes(window[2] * window[3]):
        _, _, x, y = _sample(window, i)
        out, outside = _beside(left, x, y, hull)
        distinct = 0
        if out < f32(1):
            distinct = max(
                _from_colour(left[y], x, outside) - 3 * _unexplained(left[y], x, right[y], disparity), 0
            )
            weight = f32(distinct) * (f32(1) - out) * (f32(1) - out)
            b, g, r = f32(at(left[y], 4 * x)), f32(at(left[y], 4 * x + 1)), f32(at(left[y], 4 * x + 2))
            mass, square = mass + weight, square + weight * (b * b + g * g + r * r)
            blue, green, red = blue + weight * b, green + weight * g, red + weight * r
        put(weights, i, distinct)
    share = f32(1) / (total(mass) + f32(1))
    blue, green, red = total(blue) * share, total(green) * share, total(red) * share
    variance = total(square) * share - (blue * blue + green * green + red * red)
    colour, spread = (floor(blue), floor(green), floor(red)), floor(math.sqrt(max(variance, f32(0))))
    for i in lanes(window[2] * window[3]):
        distinct = at(weights, i)
        if distinct:
            _, _, x, y = _sample(window, i)
            foreign = max(_from_colour(left[y], x, colour) - spread, 0)
            # The object's share of the pixel, steepened about a half.
            cover = f32(distinct) / f32(distinct + foreign + _NOISE // 2)
            put(weights, i, min(max(int32((cover - f32(0.25)) * f32(2 * SURE)), 0), SURE))
    return colour
