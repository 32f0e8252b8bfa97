"""Block matching for things that move by themselves, which are often too small and fast for the pyramid.

A mover is a tile of 8 x 4 pixels whose change the background's flow does not explain. A search finds where
its changed pixels came from.
"""

import numpy as np
from numpy import float32 as f32
from numpy import int32, uint8, uint16

from ..lucas_kanade import BLOCK
from ..records import CELL, GAIN, reproject
from ..simt import (
    add_narrow,
    at,
    atomic_add,
    block_max,
    block_stride,
    block_sum,
    floor,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    put,
    syncthreads,
)
from ..stereo.change import compare_tile, tile_corner
from .smoothing import tile_flow

MAX_MOVERS = 128
# One row for each field of a mover: its tile, the box of its changed pixels, its flow against the background,
# and its weight, which is zero if it turned out not to move.
TILE, LEFT, TOP, RIGHT, BOTTOM, FLOW_X, FLOW_Y, WEIGHT = range(8)
MOVER_FIELDS = 8

_TILE_BYTES = 4 * BLOCK
_MIN_ENERGY = 100
_STEP, _STEPS = 3, 4  # the search's grid, each way
_MAX_DIFFERENCE = 48  # grey levels
_MAX_COST = 1 << 28


@kernel
def find_motion_energy(
    colour: np.ndarray,
    before: np.ndarray,
    background_flow: np.ndarray,
    motion: np.ndarray,
    hidden: np.ndarray,
    change: np.ndarray,
    motion_energy: np.ndarray,
) -> None:
    """As `stereo.change.find_change`, with the background's flow in place of a depth map."""
    for tile in grid_stride(motion_energy.size // 2):
        x, y = tile_corner(tile, hidden.shape[1])
        flow_x, flow_y = tile_flow(background_flow, x, y)
        place = f32(-1) if hidden[np.uintp(y >> 3), np.uintp(x >> 3)] else f32(x) - flow_x, f32(y) - flow_y
        sums = compare_tile(colour, x, y, before, place, motion[GAIN], change)
        if is_first_thread():
            motion_energy[2 * tile], motion_energy[2 * tile + 1] = sums


@kernel
def list_movers(motion_energy: np.ndarray, count: np.ndarray, movers: np.ndarray) -> None:
    """Lists the tiles with the most motion energy, in any order. Runs in one thread block."""
    threshold, listed = _MIN_ENERGY, MAX_MOVERS + 1
    if is_first_thread():
        count[0] = 0
    while listed > MAX_MOVERS:
        threshold, active = threshold + threshold // 4, 0
        for tile in block_stride(motion_energy.size // 2):
            active += at(motion_energy, 2 * tile) + at(motion_energy, 2 * tile + 1) >= threshold
        listed = block_sum(active)
    syncthreads()
    for tile in block_stride(motion_energy.size // 2):
        if at(motion_energy, 2 * tile) + at(motion_energy, 2 * tile + 1) >= threshold:
            movers[TILE, atomic_add(count, 0, 1)] = tile


@helper
def _cost(view: tuple, flow_x: int, flow_y: int) -> int:
    """The sum of absolute differences at one flow, weighted by how much each pixel changed."""
    colour, before, changed, x, y = view
    left, top = x - flow_x, y - flow_y
    if not (0 <= left <= colour.shape[1] // 4 - BLOCK and 0 <= top <= colour.shape[0] - CELL):
        return _MAX_COST
    cost = int32(0)
    for i in block_stride(_TILE_BYTES):
        column = uint16(0)
        for row in range(CELL):
            now, then = (
                uint8(at(colour[np.uintp(y + row)], 4 * x + i)),
                uint8(at(before[np.uintp(top + row)], 4 * left + i)),
            )
            difference = min(uint8(max(now, then) - min(now, then)), uint8(_MAX_DIFFERENCE))
            column = uint16(column + uint16(difference) * uint16(at(changed, row * _TILE_BYTES + i)))
        cost = add_narrow(cost, column)
    return int(block_sum(cost))


@helper
def _rounded(flow: tuple) -> tuple:
    return floor(flow[0] + f32(0.5)), floor(flow[1] + f32(0.5))


@helper
def _search(view: tuple, start: tuple, background: tuple, weight: int) -> tuple:
    """The best (cost, x, y), coarse to fine. A plain object matches in many places, so distance costs too."""
    best, middle = (_MAX_COST, 0, 0), background
    for stage in range(3):
        step, reach = (_STEP, _STEPS) if stage == 0 else (1, 1)
        for down in range(-reach, reach + 1):
            for across in range(-reach, reach + 1):
                x, y = middle[0] + step * across, middle[1] + step * down
                penalty = weight * (abs(x - start[0]) + abs(y - start[1]))
                if penalty < best[0]:
                    cost = _cost(view, x, y) + penalty
                    if cost < best[0]:
                        best = cost, x, y
        middle = (best[1], best[2]) if stage or best[0] < _cost(view, start[0], start[1]) else start
    return _cost(view, best[1], best[2]), best[1], best[2]


@helper
def _extent(changed: np.ndarray) -> tuple:
    """The box (left, top, right, bottom) of a tile's pixels that changed by half its peak or more."""
    peak = from_right = from_bottom = right = bottom = 0
    for i in block_stride(BLOCK * CELL):
        peak = max(peak, at(changed, 4 * i) + at(changed, 4 * i + 1) + at(changed, 4 * i + 2))
    peak = block_max(peak)
    for i in block_stride(BLOCK * CELL):
        if 2 * (at(changed, 4 * i) + at(changed, 4 * i + 1) + at(changed, 4 * i + 2)) >= peak:
            from_right, from_bottom = max(from_right, BLOCK - (i & 7)), max(from_bottom, CELL - (i >> 3))
            right, bottom = max(right, (i & 7) + 1), max(bottom, (i >> 3) + 1)
    return BLOCK - block_max(from_right), CELL - block_max(from_bottom), block_max(right), block_max(bottom)


@helper
def _parallax_sq(background_flow: np.ndarray, motion: np.ndarray, optics: np.ndarray, x: int, y: int) -> int:
    """The largest squared flow that the camera's translation gives the background near a tile."""
    most = f32(0)
    for column in range(max((x >> 3) - 2, 0), min((x >> 3) + 3, background_flow.shape[2])):
        at_x, at_y = f32(BLOCK * column) + f32(3.5), f32(y & -BLOCK) + f32(3.5)
        was_x, was_y = reproject(at_x, at_y, f32(0), motion, optics)
        off_x, off_y = (
            background_flow[0, y >> 3, column] - at_x + was_x,
            background_flow[1, y >> 3, column] - at_y + was_y,
        )
        most = max(most, off_x * off_x + off_y * off_y)
    return floor(min(most, f32(1000)))


@kernel
def match_movers(
    colour: np.ndarray,
    before: np.ndarray,
    change: np.ndarray,
    motion_energy: np.ndarray,
    flow: np.ndarray,
    background_flow: np.ndarray,
    motion: np.ndarray,
    optics: np.ndarray,
    count: np.ndarray,
    movers: np.ndarray,
) -> None:
    """Measures each mover's flow against the background, its box and its weight."""
    for mover in grid_stride(count[0]):
        tile = movers[TILE, mover]
        x, y = tile_corner(tile, flow.shape[2])
        changed, weight = (
            change[y >> 2, x >> 3],
            int(at(motion_energy, 2 * tile) + at(motion_energy, 2 * tile + 1)),
        )
        view, background = (colour, before, changed, x, y), _rounded(tile_flow(background_flow, x, y))
        # A pole's edge moves as the background beside it does.
        background_cost = _MAX_COST
        for side in range(-1, 2):
            beside = _rounded(
                tile_flow(background_flow, min(max(x + side * BLOCK, 0), colour.shape[1] // 4 - BLOCK), y)
            )
            background_cost = min(background_cost, _cost(view, beside[0], beside[1]))
        cost, flow_x, flow_y = _search(view, _rounded(tile_flow(flow, x, y)), background, weight)
        left, top, right, bottom = _extent(changed)
        if is_first_thread():
            movers[LEFT, mover], movers[TOP, mover] = x + left, y + top
            movers[RIGHT, mover], movers[BOTTOM, mover] = x + right, y + bottom
            movers[FLOW_X, mover], movers[FLOW_Y, mover] = flow_x - background[0], flow_y - background[1]
            # Where near background streams past, its flow is often wrong, and a change means less.
            trusted = 4 * weight // (4 + _parallax_sq(background_flow, motion, optics, x, y))
            movers[WEIGHT, mover] = trusted if 4 * cost < 3 * background_cost else 0


@kernel
def keep_frame(colour: np.ndarray, before: np.ndarray, frames: np.ndarray) -> None:
    """Ends a frame: counts it, and keeps its image."""
    for y in grid_stride(colour.shape[0]):
        if y == 0 and is_first_thread():
            frames[0] += 1
        for i in block_stride(colour.shape[1]):
            put(before[y], i, at(colour[y], i))
