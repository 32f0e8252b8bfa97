"""Frame differencing after the ego-motion and the light are compensated, and the same between the eyes.

As in the LGMD, a pixel's change excites it, and the contrast around it in the other image inhibits it, since
a slight misalignment would show there. The work is done in tiles of 8 x 4 pixels, which are two cells.
"""

import numpy as np
from numpy import float32 as f32
from numpy import int16, int32, uint8, uint16

from ..records import BASELINE, CELL, FOCAL, GAIN, reproject
from ..simt import at, block_stride, block_sum, grid_stride, helper, is_first_thread, kernel, put

_NOISE = 4  # grey levels
_MAX_CHANGE = 48  # so that a faint object can outrank a few bright pixels
STRIPS = 3
TILE_SIZE = 128  # bytes: `change` is [row of tiles, tile, byte], so that a tile is one run of memory
_MIDDLE = f32(CELL - 0.5), f32(CELL / 2 - 0.5)  # of a tile
_TILE_BYTES = 32  # two cells share one flow, which makes a row of the tile one vector


@helper
def _excitation(now: int, upper: np.ndarray, lower: np.ndarray, i: int, weights: tuple, limit: int) -> int16:
    """A byte's difference from its bilinear sample, less the local contrast and the noise, clipped."""
    a, b, c, d = uint8(at(upper, i)), uint8(at(upper, i + 4)), uint8(at(lower, i)), uint8(at(lower, i + 4))
    mixed = uint16(
        weights[0] * uint16(a) + weights[1] * uint16(b) + weights[2] * uint16(c) + weights[3] * uint16(d)
    )
    then = min(uint16(mixed >> 7), uint16(255))
    inhibition = uint8(max(max(a, b), max(c, d)) - min(min(a, b), min(c, d))) >> 2
    excess = int16(int16(abs(int16(now - int16(then)))) - int16(inhibition) - _NOISE)
    return min(max(excess, int16(0)), int16(limit))


@helper
def tile_source(colour: np.ndarray, place: tuple, gain: f32) -> tuple:
    """For a tile's corner at `place`: whether it is in view, its whole pixel, and bilinear weights."""
    half, zero = f32(0.5), f32(0)
    last_x, last_y = f32(colour.shape[1] // 4 - 2 * CELL), f32(colour.shape[0] - CELL)
    seen = zero <= place[0] < last_x and zero <= place[1] < last_y
    from_x, from_y = place if seen else (zero, zero)
    left, top = int32(from_x), int32(from_y)
    across, down = from_x - f32(left), from_y - f32(top)
    weight_sum = min(gain, f32(1.95)) * f32(128)  # what the four weights add up to
    both = int(across * down * weight_sum + half)
    top_right, bottom_left = int(across * weight_sum + half) - both, int(down * weight_sum + half) - both
    top_left = max(int(weight_sum + half) - both - top_right - bottom_left, 0)
    return seen, left, top, (uint16(top_left), uint16(top_right), uint16(bottom_left), uint16(both))


@helper
def compare_tile(
    colour: np.ndarray, x: int, y: int, other: np.ndarray, place: tuple, gain: f32, change: np.ndarray
) -> tuple:
    """Compares the tile at (x, y) with `other` at `place`. Fills in `change`, and returns each cell's sum."""
    seen, left, top, weights = tile_source(colour, place, gain)
    limit = _MAX_CHANGE if seen else 0
    tile_change, first, whole = change[np.uintp(y >> 2), np.uintp(x >> 3)], uint16(0), uint16(0)
    for i in block_stride(_TILE_BYTES):
        column = uint8(0)
        for row in range(CELL):
            upper, lower = other[np.uintp(top + row)], other[np.uintp(top + row + 1)]
            now = int16(at(colour[np.uintp(y + row)], 4 * x + i))
            excited = uint8(_excitation(now, upper, lower, 4 * left + i, weights, limit))
            put(tile_change, row * _TILE_BYTES + i, excited)
            column = uint8(column + excited)
        whole = uint16(whole + column)
        first = uint16(first + (column if i < _TILE_BYTES // 2 else uint8(0)))
    first_sum = block_sum(int32(first))
    return int(first_sum), int(block_sum(int32(whole)) - first_sum)


@helper
def change_at(change: np.ndarray, x: int, y: int) -> int:
    """How much a search pixel changed, summed over its colours."""
    tile, i = change[np.uintp(int32(y) >> 2), np.uintp(x >> 3)], (int32(y) & 3) * _TILE_BYTES + (x & 7) * 4
    return at(tile, i) + at(tile, i + 1) + at(tile, i + 2)


@helper
def tile_corner(tile: int, tiles_across: int) -> tuple:
    row = int32(np.uint32(tile) // np.uint32(tiles_across))
    return (tile - row * tiles_across) * 2 * CELL, row * CELL


@kernel
def find_change(
    left: np.ndarray,
    before: np.ndarray,
    inverse_depth: np.ndarray,
    motion: np.ndarray,
    optics: np.ndarray,
    change: np.ndarray,
    motion_energy: np.ndarray,
) -> None:
    """Differences the left image with the last one, reprojected by depth and ego-motion.

    Writes `change`, which `change_at` reads, and its sum over each cell into `motion_energy`.
    """
    middle_x, middle_y = _MIDDLE
    for tile in grid_stride(inverse_depth.size // 2):
        x, y = tile_corner(tile, left.shape[1] // _TILE_BYTES)
        nearest = max(max(inverse_depth[2 * tile], inverse_depth[2 * tile + 1]), f32(0))
        was_x, was_y = reproject(f32(x) + middle_x, f32(y) + middle_y, nearest, motion, optics)
        sums = compare_tile(left, x, y, before, (was_x - middle_x, was_y - middle_y), motion[GAIN], change)
        if is_first_thread():
            motion_energy[2 * tile], motion_energy[2 * tile + 1] = sums


@kernel
def find_stereo_residual(
    left: np.ndarray,
    right: np.ndarray,
    inverse_depth: np.ndarray,
    optics: np.ndarray,
    frames: np.ndarray,
    change: np.ndarray,
    stereo_residual: np.ndarray,
) -> None:
    """Differences the eyes at the depth map's disparity. What is left is too small to be in that map.

    This finds an object that flies straight at the camera, and so does not move in the image. It takes many
    frames to come, so each frame covers only one of STRIPS strips. It uses `change` as scratch, and so must
    run before `find_change`.
    """
    tiles_across = left.shape[1] // _TILE_BYTES
    strip = frames[0] % STRIPS
    first, last = strip * tiles_across // STRIPS - 1, (strip + 1) * tiles_across // STRIPS
    for tile in grid_stride(inverse_depth.size // 2):
        x, y = tile_corner(tile, tiles_across)
        sums = 0, 0
        if first * 2 * CELL <= x <= last * 2 * CELL:
            nearest = max(inverse_depth[2 * tile], inverse_depth[2 * tile + 1])
            if nearest < f32(0):  # a small object often spoils its own cells' match
                nearest = max(
                    inverse_depth[max(2 * tile - 2, 0)],
                    inverse_depth[min(2 * tile + 3, inverse_depth.size - 1)],
                )
            place = f32(x) - max(nearest, f32(0)) * optics[FOCAL] * optics[BASELINE], f32(y)
            sums = compare_tile(left, x, y, right, place, f32(1), change)
        if is_first_thread():
            stereo_residual[2 * tile], stereo_residual[2 * tile + 1] = sums


@kernel
def keep_frame(
    left: np.ndarray,
    grey: np.ndarray,
    before: np.ndarray,
    grey_before: np.ndarray,
    counts: np.ndarray,
    frames: np.ndarray,
) -> None:
    """Ends a frame: counts it, keeps its left eye, and clears the `counts` of proposals."""
    for _ in grid_stride(1):
        if is_first_thread():
            frames[0] += 1
        for i in block_stride(counts.size):
            counts[i] = 0
    for y in grid_stride(grey.shape[0]):
        for x in block_stride(grey.shape[1]):
            put(grey_before[y], x, at(grey[y], x))
        if y < left.shape[0]:
            for i in block_stride(left.shape[1]):
                put(before[y], i, at(left[y], i))
