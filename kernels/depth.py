"""A coarse depth map, and the cells in which something small stands in front of it.

Cells are numbered along the rows. Slot `s` of a cost volume is a disparity of `s - 1` search pixels.
"""

import numpy as np
from numpy import float32 as f32
from numpy import int16, uint8

from .records import BASELINE, CELL, FOCAL
from .team import at, helper, jobs, kernel, lanes, put, sync, team_number

CHUNK = 512  # cells to a job

# A team's running state, as offsets into one scratch row: constant offsets let LLVM vectorise.
_EARLIER, _LATEST, _SUM, _BEST, _SLOT, _TILT, _RISE, _OWN_THERE, _OWN_BEST, _OWN_SLOT = range(
    0, 10 * CHUNK, CHUNK
)
STATE_SIZE = 10 * CHUNK

_NEVER = 16000
_NOISE = 90  # of a 3 x 3 cost
_OWN_NOISE = 24


@helper
def _apart(left: np.ndarray, right: np.ndarray, row: int, here: int, there: int) -> uint8:
    a, b = uint8(at(left[row], here)), uint8(at(right[row], there))
    return uint8(max(a, b) - min(a, b))


@kernel
def match_cells(
    left: np.ndarray, right: np.ndarray, cells: int, columns: np.ndarray, costs: np.ndarray
) -> None:
    """Each cell's sum of absolute differences between the eyes' edges, at each disparity."""
    slots, margin, cost_margin = (
        costs.shape[0],
        (left.shape[1] - CELL * cells) // 2,
        (costs.shape[1] - cells) // 2,
    )
    column = columns[team_number()]
    for job in jobs((cells + CHUNK - 1) // CHUNK * slots):
        first, slot = job // slots * CHUNK, job % slots
        count, start = min(CHUNK, cells - first), margin + CELL * first
        for i in lanes(CELL * count):
            here, there = start + i, start - (slot - 1) + i
            upper = uint8(_apart(left, right, 0, here, there) + _apart(left, right, 1, here, there))
            put(
                column,
                i,
                upper + uint8(_apart(left, right, 2, here, there) + _apart(left, right, 3, here, there)),
            )
        sync()
        for i in lanes(count):
            cost = at(column, 4 * i) + at(column, 4 * i + 1) + at(column, 4 * i + 2) + at(column, 4 * i + 3)
            put(costs[slot], cost_margin + first + i, cost)
        sync()


@helper
def _three(costs: np.ndarray, cell: int) -> int16:
    return int16(at(costs, cell - 1) + at(costs, cell) + at(costs, cell + 1))


@helper
def _around(costs: np.ndarray, cell: int, across: int) -> int16:
    return int16(_three(costs, cell - across) + _three(costs, cell) + _three(costs, cell + across))


@helper
def _valley(before: int16, cost: int16, after: int16) -> int16:
    """The floor of the V through three costs, so that a match between two slots is judged fairly."""
    return int16(cost - (int16(abs(int16(before - after))) >> 1))


@helper
def _keep(state: np.ndarray, index: int, better: bool, value: int) -> None:
    held = int16(at(state, index))
    put(state, index, int16(value) if better else held)


@helper
def _consider(costs: np.ndarray, slot: int, cell: int, across: int, state: np.ndarray, i: int) -> None:
    before, cost = int16(at(state, _EARLIER + i)), int16(at(state, _LATEST + i))
    after = _around(costs[slot + 1], cell, across)
    put(state, _EARLIER + i, cost)
    put(state, _LATEST + i, after)
    put(state, _SUM + i, at(state, _SUM + i) + (cost >> 5))
    own_before, own = int16(at(costs[slot - 1], cell)), int16(at(costs[slot], cell))
    own_after = int16(at(costs[slot + 1], cell))
    valley, own_valley = _valley(before, cost, after), _valley(own_before, own, own_after)

    # A nearer match must be clearly better: in a repeating pattern, the farthest one is the true one.
    clearly = int16(valley + (valley >> 2) + _NOISE // 2) < int16(at(state, _BEST + i))
    better = clearly & (cost <= before) & (cost < after)
    _keep(state, _BEST + i, better, valley)
    _keep(state, _SLOT + i, better, slot)
    _keep(state, _TILT + i, better, before - after)
    _keep(state, _RISE + i, better, max(before, after) - cost)
    _keep(state, _OWN_THERE + i, better, own_valley)

    own_score = int16(own + own_valley)
    better = own_score < int16(at(state, _OWN_BEST + i))
    _keep(state, _OWN_BEST + i, better, own_score)
    _keep(state, _OWN_SLOT + i, better, slot)


@kernel
def choose_depths(
    costs: np.ndarray,
    across: int,
    nearest_slot: np.ndarray,
    optics: np.ndarray,
    states: np.ndarray,
    nearness: np.ndarray,
    clarity: np.ndarray,
    speck: np.ndarray,
) -> None:
    """Fills in 1 / depth (-1 where unknown), how clear that match was, and how much a nearer speck shows.

    A cell takes no match past its `nearest_slot`, where the right eye cannot see it.
    """
    cells, slots = nearness.size, costs.shape[0]
    margin, state = (costs.shape[1] - cells) // 2, states[team_number()]
    per_pixel, per_sum = f32(1) / (optics[FOCAL] * optics[BASELINE]), f32(32) / f32(slots - 2)
    for job in jobs((cells + CHUNK - 1) // CHUNK):
        first = job * CHUNK
        count, start = min(CHUNK, cells - first), margin + first
        for i in lanes(count):
            put(state, _EARLIER + i, _around(costs[0], start + i, across))
            put(state, _LATEST + i, _around(costs[1], start + i, across))
            put(state, _SUM + i, 0)
            put(state, _BEST + i, _NEVER)
            put(state, _OWN_BEST + i, _NEVER)
        for slot in range(1, slots - 1):
            for i in lanes(count):
                _consider(costs, slot, start + i, across, state, i)
        for i in lanes(count):
            slot, own_slot, last = at(state, _SLOT + i), at(state, _OWN_SLOT + i), at(nearest_slot, first + i)
            clear = np.int32(f32(at(state, _SUM + i)) * per_sum) - 2 * at(state, _BEST + i) - _NOISE
            known = (clear > 0) & (slot <= last)
            fraction = f32(at(state, _TILT + i)) / f32(2 * at(state, _RISE + i) + 1)
            put(nearness, first + i, max(f32(slot - 1) + fraction, f32(0)) * per_pixel if known else f32(-1))
            put(clarity, first + i, min(clear, _NEVER) if known else 0)
            shows = at(state, _OWN_THERE + i) - at(state, _OWN_BEST + i) - _OWN_NOISE
            nearer = (own_slot > slot + 1) & (own_slot <= last) & (at(state, _BEST + i) < _NEVER)
            put(speck, first + i, max(shows, 0) if nearer else 0)
