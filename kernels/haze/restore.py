"""The default dehazer's last pass: inverts the atmospheric scattering model at each pixel."""

from typing import Any

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..resampling import linear_taps
from ..simt import at, block_stride, grid_stride, helper, kernel, put

TOE = 0.9  # the most of a pixel's darkest colour that may be taken for haze
FAINT_COLOUR = 13.0  # levels


@kernel
def upsample_rows(gain: np.ndarray, wide: np.ndarray) -> None:
    """Interpolates each row of cells to the picture's width."""
    for row in grid_stride(len(gain)):
        cells, pixels = gain[row], wide[row]
        for x in block_stride(pixels.size):
            before, after, part = linear_taps(x, pixels.size, cells.size)
            left, right = cells[np.uintp(before)], cells[np.uintp(after)]
            pixels[x] = left + part * (right - left)


@helper
def _min(a: Any, b: Any) -> Any:
    return a if a < b else b


@helper
def to_byte(level: Any) -> Any:
    level = level if level > f32(0) else f32(0)
    return int32(_min(level + f32(0.5), f32(255)))


@kernel
def restore(image: np.ndarray, wide: np.ndarray, airlight: np.ndarray, clear: np.ndarray) -> None:
    """Scales each pixel away from the airlight. `wide` is the gain, 1 / transmission - 1, by rows of cells.

    A pixel depends on no neighbour, so no edge can ring.
    """
    air_b, air_g, air_r = airlight[0], airlight[1], airlight[2]
    # One division serves all four. LLVM 11 moves any that has a single use into the loop.
    level = air_b + air_g + air_r
    per_all = f32(1) / (air_b * air_g * air_r * level)
    per_level, toe = air_b * air_g * air_r * per_all, f32(TOE) * level * per_all
    toe_b, toe_g, toe_r = toe * air_g * air_r, toe * air_b * air_r, toe * air_b * air_g
    for y in grid_stride(len(image)):
        before, after, part = linear_taps(y, len(image), len(wide))
        row, out, upper, lower = image[y], clear[y], wide[before], wide[after]
        for x in block_stride(upper.size):
            blue, green, red = f32(at(row, 3 * x)), f32(at(row, 3 * x + 1)), f32(at(row, 3 * x + 2))
            # Something dark is near, whatever its cell holds, and must not go black.
            veil = _min(_min(_min(blue * toe_b, green * toe_g), red * toe_r), f32(TOE))
            gain = _min(upper[x] + part * (lower[x] - upper[x]), veil / (f32(1) - veil))
            brightness = (blue + green + red) * per_level
            tint_b = blue - brightness * air_b
            tint_g = green - brightness * air_g
            tint_r = red - brightness * air_r
            # A faint tint is the sky's own or JPEG's, and stretched it would be a colour cast.
            tint_squared = tint_b * tint_b + tint_g * tint_g + tint_r * tint_r
            colour = gain * tint_squared / (tint_squared + f32(FAINT_COLOUR**2))
            shade = gain * (brightness - f32(1))
            put(out, 3 * x, to_byte(blue + shade * air_b + colour * tint_b))
            put(out, 3 * x + 1, to_byte(green + shade * air_g + colour * tint_g))
            put(out, 3 * x + 2, to_byte(red + shade * air_r + colour * tint_r))
