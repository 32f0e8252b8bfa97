"""Resamples a captured frame into the ideal camera."""

from typing import List

import numpy as np
from numpy import uint32

from .program import Step
from .team import at, helper, jobs, kernel, lanes, put

_BITS = 5  # positions are kept to 1/32 of a pixel
_ONE = 1 << _BITS
_BLUE_AND_RED, _GREEN = 0xFF00FF, 0xFF00


def rectifying(captured: np.ndarray, source_px: np.ndarray, ideal: np.ndarray) -> List[Step]:
    """`source_px` is [y, x, (x, y)], and is clamped to the frame. The images are [y, 3x + channel]."""
    height, width = source_px.shape[:2]
    last = np.array([width - 1, height - 1]) * _ONE
    x, y = np.moveaxis(np.clip(np.rint(np.nan_to_num(source_px) * _ONE), 0, last).astype(np.int32), 2, 0)
    column, row = np.minimum(x >> _BITS, width - 2), np.minimum(y >> _BITS, height - 2)
    corners = (row * width + column).astype(np.int32)
    fractions = ((x - column * _ONE) | (y - row * _ONE) << 8).astype(np.uint16)
    packed = np.zeros(height * width, uint32)
    return [
        Step(pack, (captured, packed), height, 256),
        Step(resample, (packed, corners, fractions, ideal), height, 256),
    ]


@kernel
def pack(captured: np.ndarray, packed: np.ndarray) -> None:
    """A pixel to a word, so that one gather fetches it."""
    width = captured.shape[1] // 3
    for y in jobs(captured.shape[0]):
        row = captured[y]
        for x in lanes(width):
            put(packed, y * width + x, at(row, 3 * x) | at(row, 3 * x + 1) << 8 | at(row, 3 * x + 2) << 16)


@helper
def _mix(pixels: tuple, weights: tuple, channels: int) -> uint32:
    """The weights add up to 256, which leaves room to mix two channels in one word."""
    upper = uint32(uint32(pixels[0] & channels) * weights[0] + uint32(pixels[1] & channels) * weights[1])
    lower = uint32(uint32(pixels[2] & channels) * weights[2] + uint32(pixels[3] & channels) * weights[3])
    return uint32(upper + lower + uint32(channels & 0x808080))


@kernel
def resample(packed: np.ndarray, corners: np.ndarray, fractions: np.ndarray, ideal: np.ndarray) -> None:
    """Bilinear."""
    width = corners.shape[1]
    for y in jobs(ideal.shape[0]):
        row = ideal[y]
        for x in lanes(width):
            i, across, down = at(corners[y], x), at(fractions[y], x) & 255, at(fractions[y], x) >> 8
            pixels = at(packed, i), at(packed, i + 1), at(packed, i + width), at(packed, i + width + 1)
            both = (across * down + 2) >> 2
            right, below = 8 * across - both, 8 * down - both
            weights = uint32(256 - right - below - both), uint32(right), uint32(below), uint32(both)
            blue_and_red = _mix(pixels, weights, _BLUE_AND_RED)
            put(row, 3 * x, blue_and_red >> 8 & 255)
            put(row, 3 * x + 1, _mix(pixels, weights, _GREEN) >> 16 & 255)
            put(row, 3 * x + 2, blue_and_red >> 24 & 255)
