"""Resamples a captured frame into the ideal camera."""

import numpy as np
from numpy import int32, uint8

from .team import jobs, kernel, lanes

_BITS = 5  # positions are kept to 1/32 of a pixel
_ONE = 1 << _BITS


def fixed_point_map(source_px: np.ndarray) -> np.ndarray:
    """Packs one eye's [y, x, (x, y)] positions as a byte offset and two fractions, clamped to the frame."""
    height, width = source_px.shape[:2]
    last = np.array([width - 1, height - 1]) * _ONE
    x, y = np.moveaxis(np.clip(np.rint(np.nan_to_num(source_px) * _ONE), 0, last).astype(np.int32), 2, 0)
    column, row = np.minimum(x >> _BITS, width - 2), np.minimum(y >> _BITS, height - 2)
    fractions = (x - column * _ONE) | (y - row * _ONE) << 8
    return np.stack([(row * width + column) * 3, fractions], axis=2).astype(np.uint32)


@kernel
def rectify(captured: np.ndarray, positions: np.ndarray, ideal: np.ndarray) -> None:
    """Bilinear. `captured` is flat BGR and `ideal` is [y, 3x + channel]."""
    pitch = np.uint32(ideal.shape[1])
    for y in jobs(ideal.shape[0]):
        row, where = ideal[y], positions[y]
        for x in lanes(where.shape[0]):
            above = captured[where[x, 0] :]
            below = captured[where[x, 0] + pitch :]
            across, down = int32(where[x, 1] & 255), int32(where[x, 1] >> 8)
            both = across * down
            top_right, bottom_left = across * _ONE - both, down * _ONE - both
            top_left = _ONE * _ONE - top_right - bottom_left - both
            for channel in range(3):
                level = top_left * above[channel] + top_right * above[channel + 3]
                level += bottom_left * below[channel] + both * below[channel + 3]
                row[3 * x + channel] = uint8((level + _ONE * _ONE // 2) >> 2 * _BITS)
