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
def _rim_pixel(window: tuple, spoke: int) -> tuple:
    left, top, columns, rows, stride = window
    along, width, height = spoke & 3, (columns - 1) * stride, (rows - 1) * stride
    if spoke < 8:
        return left + (along + (spoke >> 2)) * width // 4, top + (spoke >> 2) * height
    return left + (3 - (spoke >> 2)) * width, top + (along + (spoke >> 2) - 2) * height // 4


@helper
def _from_colour(row: np.ndarray, x: int, colour: tuple) -> int:
    return abs(at(row, 4 * x) - colour[0]) + abs(at(row, 4 * x + 1) - colour[1]) + abs(at(row, 4 * x + 2) - colour[2])


@helper
def _rim_colour(left: np.ndarray, window: tuple) -> tuple:
    """The mean colour around the window, and how much it varies."""
    blue = green = red = spread = 0
    for spoke in lanes(16):
        x, y = _rim_pixel(window, spoke)
        blue, green, red = blue + at(left[y], 4 * x), green + at(left[y], 4 * x + 1), red + at(left[y], 4 * x + 2)
    mean = (total(blue) >> 4, total(green) >> 4, total(red) >> 4)
    for spoke in lanes(16):
        x, y = _rim_pixel(window, spoke)
        spread += _from_colour(left[y], x, mean)
    return mean, total(spread) >> 4


@helper
def weigh_pixels(
    left: np.ndarray,
    right: np.ndarray,
    change: np.ndarray,
    window: tuple,
    behind: f32,
    disparity: int,
    weights: np.ndarray,
) -> tuple:
    """Fills `weights`, and returns the object's (area, x, y, half width, half height) and its colour."""
    x0, y0, columns, rows, stride = window
    rim, spread = _rim_colour(left, window)
    far = floor(behind)
    mass = sum_x = sum_y = sum_xx = sum_yy = blue = green = red = 0
    for i in lanes(rows * columns):
        row = int32(np.uint32(i) // np.uint32(columns))
        column = i - row * columns
        x, y = x0 + column * stride, np.uintp(y0 + row * stride)
        here, there, partner = left[y], right[y], max(x - disparity, 1)
        apart = max(_mismatch(here, x, there, x - 1 - far), _mismatch(there, partner, here, partner + far))
        weight = max(_changed(change[y], x), apart - _NOISE)
        if weight > 0:
            unexplained = min(_mismatch(here, x, there, partner - 1), _mismatch(here, x, there, partner))
            # A plain background matches at any disparity, so there the colour must differ too.
            distinct = _from_colour(here, x, rim) + spread // 2 - _NOISE
            weight = min(min(weight, 2 * SURE) - 2 * max(unexplained - _NOISE // 2, 0), min(distinct, SURE))
        weight = max(weight, 0)
        put(weights, i, weight)
        if weight:
            mass, sum_x, sum_y = mass + weight, sum_x + weight * column, sum_y + weight * row
            sum_xx, sum_yy = sum_xx + weight * column * column, sum_yy + weight * row * row
            blue, green = blue + weight * at(here, 4 * x), green + weight * at(here, 4 * x + 1)
            red += weight * at(here, 4 * x + 2)
    sync()
    mass = total(mass)
    share, size = f32(1) / f32(max(mass, 1)), f32(stride)
    mean_x, mean_y = f32(total(sum_x)) * share, f32(total(sum_y)) * share
    # A disc's radius is twice its standard deviation; 0.08 is the variance of one pixel.
    half_x = f32(2) * size * math.sqrt(max(f32(total(sum_xx)) * share - mean_x * mean_x, f32(0)) + f32(0.08))
    half_y = f32(2) * size * math.sqrt(max(f32(total(sum_yy)) * share - mean_y * mean_y, f32(0)) + f32(0.08))
    shape = (f32(mass) * size * size / f32(SURE), f32(x0) + mean_x * size, f32(y0) + mean_y * size, half_x, half_y)
    return shape, (f32(total(blue)) * share, f32(total(green)) * share, f32(total(red)) * share)
