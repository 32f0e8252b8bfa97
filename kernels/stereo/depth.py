"""A coarse inverse depth map by SAD block matching, and the matching of the cameras' gains that it allows.

Cells are numbered along the rows. Slot `s` of a cost volume is a disparity of `s - 1` search pixels.
"""

import numpy as np
from numpy import float32 as f32
from numpy import int16, uint8

from ..records import BASELINE, CELL, FOCAL
from ..resampling import UNIT_GAIN
from ..simt import (
    at,
    block_index,
    block_stride,
    block_sum,
    floor,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    per_backend,
    put,
    syncthreads,
)

CHUNK, GPU_CHUNK = 512, 64  # cells to a thread block

STATE_SIZE = 7 * CHUNK

_MAX_COST = 16000
_NOISE = 90  # of a 3 x 3 cost


@helper
def _absolute_difference(left: np.ndarray, right: np.ndarray, row: int, here: int, there: int) -> uint8:
    a, b = uint8(at(left[row], here)), uint8(at(right[row], there))
    return uint8(max(a, b) - min(a, b))


@kernel
def build_cost_volume(
    left_edges: np.ndarray, right_edges: np.ndarray, cells: int, columns: np.ndarray, costs: np.ndarray
) -> None:
    """Writes each cell's sum of absolute differences (SAD) between the eyes' edges, at each disparity."""
    slots = costs.shape[0]
    margin = (left_edges.shape[1] - CELL * cells) // 2
    cost_margin = (costs.shape[1] - cells) // 2
    column = columns[block_index()]
    for item in grid_stride((cells + CHUNK - 1) // CHUNK * slots):
        first, slot = item // slots * CHUNK, item % slots
        count, start = min(CHUNK, cells - first), margin + CELL * first
        for i in block_stride(CELL * count):
            here, there = start + i, start - (slot - 1) + i
            cost = uint8(0)
            for row in range(CELL):
                cost = uint8(cost + _absolute_difference(left_edges, right_edges, row, here, there))
            put(column, i, cost)
        syncthreads()
        for i in block_stride(count):
            cost = at(column, 4 * i) + at(column, 4 * i + 1) + at(column, 4 * i + 2) + at(column, 4 * i + 3)
            put(costs[slot], cost_margin + first + i, cost)
        syncthreads()


@helper
def _row_sum(costs: np.ndarray, cell: int) -> int16:
    return int16(at(costs, cell - 1) + at(costs, cell) + at(costs, cell + 1))


@helper
def _window_sum(costs: np.ndarray, cell: int, across: int) -> int16:
    return int16(_row_sum(costs, cell - across) + _row_sum(costs, cell) + _row_sum(costs, cell + across))


@helper
def _field(state: np.ndarray, number: int, i: int) -> int16:
    return int16(at(state, number * CHUNK + i))  # constant offsets into one row let LLVM vectorise


@helper
def _load(state: np.ndarray, i: int) -> tuple:
    """A cell's search so far: (its last two costs, the sum of all), and its best (cost, slot, tilt, rise)."""
    costs = _field(state, 0, i), _field(state, 1, i), _field(state, 2, i)
    return costs, (_field(state, 3, i), _field(state, 4, i), _field(state, 5, i), _field(state, 6, i))


@helper
def _save(state: np.ndarray, i: int, search: tuple) -> None:
    fields = search[0] + search[1]
    for number in range(7):
        put(state, number * CHUNK + i, fields[number])


@helper
def _update_search(search: tuple, slot: int, after: int16) -> tuple:
    """Takes the next slot's cost, and keeps the slot before it if that is the best local minimum so far."""
    (before, cost, summed), match = search
    tilt, rise = int16(before - after), int16(max(before, after) - cost)
    # The floor of the V through three costs, so that a match between two slots is judged fairly.
    valley = int16(cost - (int16(abs(tilt)) >> 1))
    # A nearer match must be clearly better: in a repeating pattern, the farthest one is the true one.
    if (
        (int16(valley + (valley >> 3) + (rise >> 2) + (rise >> 3) + _NOISE // 2) < match[0])
        & (cost <= before)
        & (cost < after)
    ):
        match = valley, int16(slot), tilt, rise
    return (cost, after, int16(summed + (cost >> 5))), match


@kernel
def select_disparities(
    costs: np.ndarray,
    across: int,
    nearest_slot: np.ndarray,
    optics: np.ndarray,
    states: np.ndarray,
    inverse_depth: np.ndarray,
    confidence: np.ndarray,
) -> None:
    """Picks each cell's disparity from the costs of its 3 x 3 window (winner takes all).

    Writes the inverse depth, -1 where unknown, and the match confidence. A cell takes no match past its
    `nearest_slot`, where the right eye cannot see it.
    """
    cells, slots = inverse_depth.size, costs.shape[0]
    margin, state = (costs.shape[1] - cells) // 2, states[block_index()]
    per_pixel, per_sum = f32(1) / (optics[FOCAL] * optics[BASELINE]), f32(32) / f32(slots - 2)
    # A CPU vectorises across cells, a slot at a time. A GPU thread keeps one cell's search in registers.
    chunk, slots_at_once = per_backend(CHUNK, GPU_CHUNK), per_backend(1, slots - 2)
    never, zero = int16(_MAX_COST), int16(0)
    for item in grid_stride((cells + chunk - 1) // chunk):
        first = item * chunk
        count, start = min(chunk, cells - first), margin + first
        for i in block_stride(count):
            opening = _window_sum(costs[0], start + i, across), _window_sum(costs[1], start + i, across), zero
            _save(state, i, (opening, (never, zero, zero, zero)))
        for first_slot in range(1, slots - 1, slots_at_once):
            for i in block_stride(count):
                search = _load(state, i)
                for step in range(slots_at_once):
                    slot = first_slot + step
                    search = _update_search(search, slot, _window_sum(costs[slot + 1], start + i, across))
                _save(state, i, search)
        for i in block_stride(count):
            (_, _, summed), (best, found, tilt, rise) = _load(state, i)
            margin_over_mean = np.int32(f32(summed) * per_sum) - 2 * np.int32(best) - _NOISE
            last = at(nearest_slot, first + i)
            known = (margin_over_mean > 0) & (found <= last)
            disparity = max(f32(found - 1) + f32(tilt) / f32(2 * rise + 1), f32(0))
            put(inverse_depth, first + i, disparity * per_pixel if known else f32(-1))
            put(confidence, first + i, margin_over_mean if known else 0)


_SAMPLES_ACROSS, _SAMPLES_DOWN = 16, 12
_SATURATED = 240  # past this a pixel may be saturated
_PRIOR_SUM = 2000  # levels added to both sums, so that a blank view moves nothing


@kernel
def match_gains(
    left: np.ndarray, right: np.ndarray, inverse_depth: np.ndarray, optics: np.ndarray, gains: np.ndarray
) -> None:
    """Corrects the right camera's `gains` for the next frame, from the colours of matched cells."""
    down, across = left.shape[0] // CELL, left.shape[1] // (4 * CELL)
    for channel in grid_stride(3):
        left_sum = right_sum = 0
        for sample in block_stride(_SAMPLES_ACROSS * _SAMPLES_DOWN):
            column = (2 * (sample % _SAMPLES_ACROSS) + 1) * across // (2 * _SAMPLES_ACROSS)
            row = (2 * (sample // _SAMPLES_ACROSS) + 1) * down // (2 * _SAMPLES_DOWN)
            near, x, y = (
                inverse_depth[row * across + column],
                CELL * column + CELL // 2,
                CELL * row + CELL // 2,
            )
            partner = x - floor(max(near, f32(0)) * optics[FOCAL] * optics[BASELINE] + f32(0.5))
            here, there = at(left[y], 4 * x + channel), at(right[y], 4 * max(partner, 0) + channel)
            if near >= f32(0) and max(here, there) < _SATURATED:
                left_sum, right_sum = left_sum + here, right_sum + there
        ratio = f32(block_sum(left_sum) + _PRIOR_SUM) / f32(block_sum(right_sum) + _PRIOR_SUM)
        if is_first_thread():
            gains[channel] = min(max(gains[channel] * ratio, f32(UNIT_GAIN // 2)), f32(2 * UNIT_GAIN - 1))
