"""Picks an object's pixels out of a window: those that differ from the backdrop and have its colour.

The backdrop alone is not enough. It holds the object itself where that was first seen, which leaves a ghost
behind it and a hole in it.
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..simt import at, block_stride, floor, helper, syncthreads, warp_sum
from ..stereo.roi import SURE, sample_pixel, shape_of, window_of

_GRID = 24
SAMPLES = _GRID * _GRID
# For each sample: its colour now and in the backdrop, how much they differ, how far out it lies (squared,
# and 1 on the expected outline), and how far each colour is from any in the ring around the object.
_NOW, _BEHIND, _CHANGE, _OUT, _ODD_NOW, _ODD_BEHIND, PLANES = 0, 3, 6, 7, 8, 9, 10
_RING = 12
_NOISE = f32(12)  # colours differ by the sum over their channels
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)


@helper
def _colour(planes: np.ndarray, first: int, i: int) -> tuple:
    return planes[first, i], planes[first + 1, i], planes[first + 2, i]


@helper
def _pixel(row: np.ndarray, x: int) -> tuple:
    return f32(at(row, 4 * x)), f32(at(row, 4 * x + 1)), f32(at(row, 4 * x + 2))


@helper
def _apart(a: tuple, b: tuple) -> f32:
    return abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2])


@helper
def _share(value: f32) -> f32:
    return min(max(value, _ZERO), _ONE)


@helper
def _gather(colour: np.ndarray, behind: np.ndarray, window: tuple, shape: tuple, planes: np.ndarray) -> None:
    count, last_y = window[2] * window[3], colour.shape[0] - 1
    per_x, per_y = _ONE / (shape[3] + _ONE), _ONE / (shape[4] + _ONE)
    for i in block_stride(count):
        x, y = sample_pixel(window, i)
        row = behind[y]
        now, then = _pixel(colour[y], x), _pixel(row, x)
        above, below = behind[np.uintp(max(int(y) - 1, 0))], behind[np.uintp(min(int(y) + 1, last_y))]
        # A slight error in steadying shows where the backdrop has contrast.
        gradient = abs(at(row, 4 * x + 7) - at(row, 4 * x - 1)) + abs(
            at(below, 4 * x + 3) - at(above, 4 * x + 3)
        )
        planes[_NOW, i], planes[_NOW + 1, i], planes[_NOW + 2, i] = now
        planes[_BEHIND, i], planes[_BEHIND + 1, i], planes[_BEHIND + 2, i] = then
        planes[_CHANGE, i] = max(_apart(now, then) - f32(0.25) * f32(gradient) - _HALF * _NOISE, _ZERO)
        off_x, off_y = (f32(x) - shape[1]) * per_x, (f32(y) - shape[2]) * per_y
        planes[_OUT, i] = off_x * off_x + off_y * off_y
        planes[_ODD_NOW, i] = planes[_ODD_BEHIND, i] = f32(765)
    way_x, way_y = _ONE, _ZERO
    for _ in range(_RING):
        way_x, way_y = f32(0.866) * way_x - _HALF * way_y, _HALF * way_x + f32(0.866) * way_y
        x = min(
            max(floor(shape[1] + way_x * (f32(1.4) * shape[3] + f32(2.5)) + _HALF), 0),
            colour.shape[1] // 4 - 1,
        )
        y = min(max(floor(shape[2] + way_y * (f32(1.4) * shape[4] + f32(2.5)) + _HALF), 0), last_y)
        around = _pixel(behind[y], x)
        for i in block_stride(count):
            planes[_ODD_NOW, i] = min(planes[_ODD_NOW, i], _apart(_colour(planes, _NOW, i), around))
            planes[_ODD_BEHIND, i] = min(planes[_ODD_BEHIND, i], _apart(_colour(planes, _BEHIND, i), around))


@helper
def _own_colour(planes: np.ndarray, count: int) -> tuple:
    """The colour that has come to the middle, and how much that varies."""
    mass = blue = green = red = square = _ZERO
    for i in block_stride(count):
        odd, (b, g, r) = planes[_ODD_NOW, i], _colour(planes, _NOW, i)
        come = odd * odd / (odd * odd + planes[_ODD_BEHIND, i] * planes[_ODD_BEHIND, i] + _NOISE)
        weight = (planes[_CHANGE, i] + _HALF * odd) * come * _share(f32(1.2) - planes[_OUT, i])
        mass, square = mass + weight, square + weight * (b * b + g * g + r * r)
        blue, green, red = blue + weight * b, green + weight * g, red + weight * r
    share = _ONE / (warp_sum(mass) + f32(1e-3))
    blue, green, red = warp_sum(blue) * share, warp_sum(green) * share, warp_sum(red) * share
    variance = warp_sum(square) * share - (blue * blue + green * green + red * red)
    return (blue, green, red), math.sqrt(max(variance, _ZERO))


@helper
def refine(
    colour: np.ndarray, behind: np.ndarray, shape: tuple, planes: np.ndarray, weights: np.ndarray
) -> tuple:
    """A better shape, its colour, the shares of it that changed and that lie beyond it, and its boldness."""
    window = window_of(
        shape[1], shape[2], f32(1.6) * shape[3] + f32(3), f32(1.6) * shape[4] + f32(3), colour, _GRID
    )
    count = window[2] * window[3]
    syncthreads()
    _gather(colour, behind, window, shape, planes)
    own, spread = _own_colour(planes, count)
    mass = changed = clutter = own_odd = other_odd = others = _ZERO
    for i in block_stride(count):
        change, out = planes[_CHANGE, i], planes[_OUT, i]
        unlike = _apart(_colour(planes, _NOW, i), own)
        odd, was_odd = planes[_ODD_NOW, i], planes[_ODD_BEHIND, i]
        ghost = max(
            f32(1.5) * (unlike - _apart(_colour(planes, _BEHIND, i), own)), was_odd - f32(2) * odd, _ZERO
        )
        arrived = change - ghost
        distinct = max(arrived, (odd - _NOISE - f32(0.3) * spread) * _share(f32(2.4) - f32(2) * out), _ZERO)
        # The object's share of the pixel, steepened about a half.
        cover = _share(f32(2) * distinct / (distinct + max(unlike - spread, _HALF * spread) + _NOISE) - _HALF)
        within = cover * _share(f32(3.2) - f32(1.4) * out)
        mass, clutter = mass + within, clutter + cover - within
        changed += within * _share(f32(2) * arrived / (distinct + _ONE))
        beside = (_ONE - within) * _share(f32(3) - out)
        # Against open sky it stands out from the backdrop, even if the ring takes in ground of its colour.
        own_odd += within * max(odd, f32(0.3) * arrived)
        other_odd, others = other_odd + beside * max(odd, change), others + beside
        weights[i] = int32(within * f32(SURE))
    share = _ONE / (warp_sum(mass) + f32(1e-3))
    contrast = warp_sum(own_odd) * share / (warp_sum(other_odd) / (warp_sum(others) + _ONE) + _NOISE)
    return (
        shape_of(window, weights),
        own,
        warp_sum(changed) * share,
        warp_sum(clutter) * share,
        contrast,
    )
