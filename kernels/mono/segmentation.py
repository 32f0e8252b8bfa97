"""Segments an object in an ROI, by background subtraction and by the object's own colour.

Subtraction alone is not enough. The background holds the object itself where that was first seen, which
leaves a ghost behind it and a hole in it.
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..simt import at, block_stride, floor, helper, syncthreads, warp_sum
from ..stereo.roi import FULL_WEIGHT, fit_ellipse, make_roi, sample_pixel

_GRID = 24
SAMPLES = _GRID * _GRID
# For each sample: its colour now and in the background, how much they differ, how far out it lies (squared,
# and 1 on the expected ellipse), and each colour's novelty: its distance from any in a ring around.
_NOW, _BACKGROUND, _CHANGE, _RADIUS_SQ, _NOVELTY, _BACKGROUND_NOVELTY, PLANES = 0, 3, 6, 7, 8, 9, 10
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
def _distance(a: tuple, b: tuple) -> f32:
    return abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2])


@helper
def _clamp_unit(value: f32) -> f32:
    return min(max(value, _ZERO), _ONE)


@helper
def _gather(
    colour: np.ndarray, background: np.ndarray, roi: tuple, ellipse: tuple, planes: np.ndarray
) -> None:
    """Fills `planes` for each sample of the ROI."""
    count, last_y = roi[2] * roi[3], colour.shape[0] - 1
    per_x, per_y = _ONE / (ellipse[3] + _ONE), _ONE / (ellipse[4] + _ONE)
    for i in block_stride(count):
        x, y = sample_pixel(roi, i)
        row = background[y]
        now, then = _pixel(colour[y], x), _pixel(row, x)
        above, below = background[np.uintp(max(int(y) - 1, 0))], background[np.uintp(min(int(y) + 1, last_y))]
        # A slight misalignment shows where the background has contrast.
        gradient = abs(at(row, 4 * x + 7) - at(row, 4 * x - 1)) + abs(
            at(below, 4 * x + 3) - at(above, 4 * x + 3)
        )
        planes[_NOW, i], planes[_NOW + 1, i], planes[_NOW + 2, i] = now
        planes[_BACKGROUND, i], planes[_BACKGROUND + 1, i], planes[_BACKGROUND + 2, i] = then
        planes[_CHANGE, i] = max(_distance(now, then) - f32(0.25) * f32(gradient) - _HALF * _NOISE, _ZERO)
        off_x, off_y = (f32(x) - ellipse[1]) * per_x, (f32(y) - ellipse[2]) * per_y
        planes[_RADIUS_SQ, i] = off_x * off_x + off_y * off_y
        planes[_NOVELTY, i] = planes[_BACKGROUND_NOVELTY, i] = f32(765)
    way_x, way_y = _ONE, _ZERO
    for _ in range(_RING):
        way_x, way_y = f32(0.866) * way_x - _HALF * way_y, _HALF * way_x + f32(0.866) * way_y
        x = min(
            max(floor(ellipse[1] + way_x * (f32(1.4) * ellipse[3] + f32(2.5)) + _HALF), 0),
            colour.shape[1] // 4 - 1,
        )
        y = min(max(floor(ellipse[2] + way_y * (f32(1.4) * ellipse[4] + f32(2.5)) + _HALF), 0), last_y)
        around = _pixel(background[y], x)
        for i in block_stride(count):
            planes[_NOVELTY, i] = min(planes[_NOVELTY, i], _distance(_colour(planes, _NOW, i), around))
            planes[_BACKGROUND_NOVELTY, i] = min(
                planes[_BACKGROUND_NOVELTY, i], _distance(_colour(planes, _BACKGROUND, i), around)
            )


@helper
def _object_colour(planes: np.ndarray, count: int) -> tuple:
    """The mean and standard deviation of the colour that has newly come to the middle."""
    mass = blue = green = red = square = _ZERO
    for i in block_stride(count):
        novelty, (b, g, r) = planes[_NOVELTY, i], _colour(planes, _NOW, i)
        arrived_share = (
            novelty
            * novelty
            / (novelty * novelty + planes[_BACKGROUND_NOVELTY, i] * planes[_BACKGROUND_NOVELTY, i] + _NOISE)
        )
        weight = (
            (planes[_CHANGE, i] + _HALF * novelty)
            * arrived_share
            * _clamp_unit(f32(1.2) - planes[_RADIUS_SQ, i])
        )
        mass, square = mass + weight, square + weight * (b * b + g * g + r * r)
        blue, green, red = blue + weight * b, green + weight * g, red + weight * r
    share = _ONE / (warp_sum(mass) + f32(1e-3))
    blue, green, red = warp_sum(blue) * share, warp_sum(green) * share, warp_sum(red) * share
    variance = warp_sum(square) * share - (blue * blue + green * green + red * red)
    return (blue, green, red), math.sqrt(max(variance, _ZERO))


@helper
def refine_segment(
    colour: np.ndarray, background: np.ndarray, ellipse: tuple, planes: np.ndarray, weights: np.ndarray
) -> tuple:
    """One iteration of segmentation, from a guess at the object's ellipse.

    Returns a better ellipse, its colour, the shares of it that changed and that lie beyond it, and its
    contrast.
    """
    roi = make_roi(
        ellipse[1], ellipse[2], f32(1.6) * ellipse[3] + f32(3), f32(1.6) * ellipse[4] + f32(3), colour, _GRID
    )
    count = roi[2] * roi[3]
    syncthreads()
    _gather(colour, background, roi, ellipse, planes)
    own, sigma = _object_colour(planes, count)
    mass = changed = clutter = own_novelty = other_novelty = others = _ZERO
    for i in block_stride(count):
        change, radius_sq = planes[_CHANGE, i], planes[_RADIUS_SQ, i]
        distance = _distance(_colour(planes, _NOW, i), own)
        novelty, old_novelty = planes[_NOVELTY, i], planes[_BACKGROUND_NOVELTY, i]
        ghost = max(
            f32(1.5) * (distance - _distance(_colour(planes, _BACKGROUND, i), own)),
            old_novelty - f32(2) * novelty,
            _ZERO,
        )
        arrived = change - ghost
        foreground = max(
            arrived, (novelty - _NOISE - f32(0.3) * sigma) * _clamp_unit(f32(2.4) - f32(2) * radius_sq), _ZERO
        )
        # The object's share of the pixel, steepened about a half.
        cover = _clamp_unit(
            f32(2) * foreground / (foreground + max(distance - sigma, _HALF * sigma) + _NOISE) - _HALF
        )
        within = cover * _clamp_unit(f32(3.2) - f32(1.4) * radius_sq)
        mass, clutter = mass + within, clutter + cover - within
        changed += within * _clamp_unit(f32(2) * arrived / (foreground + _ONE))
        beside = (_ONE - within) * _clamp_unit(f32(3) - radius_sq)
        # Against open sky it stands out from the background, even if the ring takes in ground of its colour.
        own_novelty += within * max(novelty, f32(0.3) * arrived)
        other_novelty, others = other_novelty + beside * max(novelty, change), others + beside
        weights[i] = int32(within * f32(FULL_WEIGHT))
    share = _ONE / (warp_sum(mass) + f32(1e-3))
    contrast = warp_sum(own_novelty) * share / (warp_sum(other_novelty) / (warp_sum(others) + _ONE) + _NOISE)
    return (
        fit_ellipse(roi, weights),
        own,
        warp_sum(changed) * share,
        warp_sum(clutter) * share,
        contrast,
    )
