"""Matches the right camera's gain and white balance to the left one's."""

import numpy as np
from numpy import float32 as f32

from ..records import BASELINE, CELL, FOCAL
from ..simt import at, block_stride, block_sum, floor, grid_stride, is_first_thread, kernel
from .retina import UNIT_GAIN

_SAMPLES_ACROSS, _SAMPLES_DOWN = 16, 12
_BRIGHTEST = 240  # past this a pixel may be saturated
_INERTIA = 2000  # levels added to both sums, so that a blank view moves nothing


@kernel
def balance_eyes(
    left: np.ndarray, right: np.ndarray, nearness: np.ndarray, optics: np.ndarray, gains: np.ndarray
) -> None:
    """Compares the colours of matched cells, and corrects `gains` for the next frame."""
    down, across = left.shape[0] // CELL, left.shape[1] // (4 * CELL)
    for channel in grid_stride(3):
        left_sum = right_sum = 0
        for sample in block_stride(_SAMPLES_ACROSS * _SAMPLES_DOWN):
            column = (2 * (sample % _SAMPLES_ACROSS) + 1) * across // (2 * _SAMPLES_ACROSS)
            row = (2 * (sample // _SAMPLES_ACROSS) + 1) * down // (2 * _SAMPLES_DOWN)
            near, x, y = nearness[row * across + column], CELL * column + CELL // 2, CELL * row + CELL // 2
            partner = x - floor(max(near, f32(0)) * optics[FOCAL] * optics[BASELINE] + f32(0.5))
            here, there = at(left[y], 4 * x + channel), at(right[y], 4 * max(partner, 0) + channel)
            if near >= f32(0) and max(here, there) < _BRIGHTEST:
                left_sum, right_sum = left_sum + here, right_sum + there
        ratio = f32(block_sum(left_sum) + _INERTIA) / f32(block_sum(right_sum) + _INERTIA)
        if is_first_thread():
            gains[channel] = min(max(gains[channel] * ratio, f32(UNIT_GAIN // 2)), f32(2 * UNIT_GAIN - 1))
