"""The background model: the last frame, with what lay behind each blob kept in the blob's place."""

import math

import numpy as np
from numpy import float32 as f32
from numpy import uint16

from ..flow.smoothing import tile_flow
from ..records import AREA, CELL, GAIN, HALF_HEIGHT, HALF_WIDTH, SCALE, X, Y
from ..simt import at, block_stride, floor, grid_stride, is_first_thread, kernel, put, syncthreads
from ..stereo.change import tile_corner, tile_source

_TILE_BYTES = 32


@kernel
def warp_background(
    colour: np.ndarray,
    background_before: np.ndarray,
    background_flow: np.ndarray,
    motion: np.ndarray,
    background: np.ndarray,
) -> None:
    """Warps `background_before` on by a frame. What has only now come into view is taken from `colour`."""
    for tile in grid_stride(background_flow.size):
        x, y = tile_corner(tile, background_flow.shape[2])
        flow_x, flow_y = tile_flow(background_flow, x, y)
        seen, left, top, weights = tile_source(colour, (f32(x) - flow_x, f32(y) - flow_y), motion[GAIN])
        for i in block_stride(_TILE_BYTES):
            for row in range(CELL):
                upper, lower, j = (
                    background_before[np.uintp(top + row)],
                    background_before[np.uintp(top + row + 1)],
                    4 * left + i,
                )
                mixed = uint16(weights[0] * uint16(at(upper, j)) + weights[1] * uint16(at(upper, j + 4)) + 64)
                mixed = uint16(
                    mixed + weights[2] * uint16(at(lower, j)) + weights[3] * uint16(at(lower, j + 4))
                )
                now = uint16(at(colour[np.uintp(y + row)], 4 * x + i))
                put(
                    background[np.uintp(y + row)],
                    4 * x + i,
                    min(uint16(mixed >> 7), uint16(255)) if seen else now,
                )


@kernel
def update_background(
    colour: np.ndarray,
    background: np.ndarray,
    blobs: np.ndarray,
    optics: np.ndarray,
    counts: np.ndarray,
    background_before: np.ndarray,
) -> None:
    """Keeps this frame, but for its blobs, as `background_before`. Also clears the count of proposals."""
    zoom, half = f32(1) / optics[SCALE], f32(0.5)
    for y in grid_stride(colour.shape[0]):
        if y == 0 and is_first_thread():
            counts[0] = 0
        for i in block_stride(colour.shape[1]):
            put(background_before[y], i, at(colour[y], i))
        syncthreads()
        for number in range(len(blobs)):
            blob = blobs[number]
            off, tall = f32(y) + half - (blob[Y] + half) * zoom, blob[HALF_HEIGHT] * zoom + f32(1.5)
            if blob[AREA] > f32(0) and abs(off) < tall:
                wide = (blob[HALF_WIDTH] * zoom + f32(1.5)) * math.sqrt(f32(1) - off * off / (tall * tall))
                middle = (blob[X] + half) * zoom + half
                first, end = 4 * max(floor(middle - wide), 0), min(4 * floor(middle + wide), colour.shape[1])
                for i in block_stride(end - first):
                    put(background_before[y], first + i, at(background[y], first + i))
