"""What changed since the last frame, once the camera's own motion and the light are cancelled.

This is the LGMD's race, run on a steadied picture: the change of a pixel excites it, and the contrast
around it one frame ago inhibits it, as a slight error in steadying would show there.
"""

import numpy as np
from numpy import float32 as f32
from numpy import int16, int32, uint8, uint16

from .records import CELL, LIGHT, where_it_was
from .team import at, floor, helper, jobs, kernel, lanes, leads, put, total

_NOISE = 4  # grey levels
_MOST = 48  # so that a faint object can outrank a few bright specks
_TILE_BYTES = 32  # two cells share one flow, which makes a row of the tile one vector


@helper
def _excitation(now: int, upper: np.ndarray, lower: np.ndarray, i: int, weights: tuple) -> uint8:
    a, b, c, d = uint8(at(upper, i)), uint8(at(upper, i + 4)), uint8(at(lower, i)), uint8(at(lower, i + 4))
    mixed = uint16(
        weights[0] * uint16(a) + weights[1] * uint16(b) + weights[2] * uint16(c) + weights[3] * uint16(d)
    )
    then = min(uint16(mixed >> 7), uint16(255))
    inhibition = uint8(max(max(a, b), max(c, d)) - min(min(a, b), min(c, d))) >> 2
    excess = int16(int16(abs(int16(now - int16(then)))) - int16(inhibition) - _NOISE)
    return uint8(min(max(excess, int16(0)), int16(_MOST)))


@kernel
def find_change(
    colour: np.ndarray,
    before: np.ndarray,
    nearness: np.ndarray,
    motion: np.ndarray,
    optics: np.ndarray,
    change: np.ndarray,
    stir: np.ndarray,
) -> None:
    """Writes `change`, laid out like `colour`, and its sum over each cell into `stir`."""
    height, width = colour.shape[0], colour.shape[1] // 4
    tiles_across = width // (2 * CELL)
    light = min(motion[LIGHT], f32(1.95)) * f32(128)
    for tile in jobs(nearness.size // 2):
        row_of_tiles = np.uint32(tile) // np.uint32(tiles_across)
        x, y = (tile - int32(row_of_tiles) * tiles_across) * 2 * CELL, int32(row_of_tiles) * CELL
        near = max(max(nearness[2 * tile], nearness[2 * tile + 1]), f32(0))
        was_x, was_y = where_it_was(f32(x) + f32(3.5), f32(y) + f32(1.5), near, motion, optics)
        was_x, was_y = was_x - f32(3.5), was_y - f32(1.5)
        seen = f32(0) <= was_x < f32(width - 2 * CELL) and f32(0) <= was_y < f32(height - CELL)
        left, top = (floor(was_x), floor(was_y)) if seen else (floor(f32(0)), floor(f32(0)))
        across, down = (was_x - f32(left), was_y - f32(top)) if seen else (f32(0), f32(0))
        both, half = int32(across * down * light + f32(0.5)), f32(0.5)
        top_right, bottom_left = int32(across * light + half) - both, int32(down * light + half) - both
        top_left = max(int32(light + half) - both - top_right - bottom_left, 0)
        weights = (uint16(top_left), uint16(top_right), uint16(bottom_left), uint16(both))
        first = whole = uint16(0)
        for row in range(CELL):
            now, changed = colour[np.uintp(y + row)], change[np.uintp(y + row)]
            upper, lower = before[np.uintp(top + row)], before[np.uintp(top + row + 1)]
            for i in lanes(_TILE_BYTES):
                excited = _excitation(int16(at(now, 4 * x + i)), upper, lower, 4 * left + i, weights)
                excited = excited if seen else uint8(0)
                put(changed, 4 * x + i, excited)
                whole = uint16(whole + excited)
                first = uint16(first + (excited if i < _TILE_BYTES // 2 else uint8(0)))
        first_sum, whole_sum = total(int32(first)), total(int32(whole))
        if leads():
            stir[2 * tile], stir[2 * tile + 1] = first_sum, whole_sum - first_sum
