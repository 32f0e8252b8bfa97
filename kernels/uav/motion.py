"""Frame differencing against two earlier frames, after compensating for the camera's rotation.

past     int16 [slot, y * width + x]: a plane in the present and earlier frames
slots    int32 (recent, old, now); the first two are -1 at the start
shifts   int32 [recent or old, (x, y, brightness)]: what to add to a position now to find it then
"""

import numpy as np
from numpy import float32, int16, int32

from ..simt import (
    at,
    block_index,
    block_stride,
    block_sum,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    put,
    syncthreads,
)
from .cells import CHANGE, MOTION_ENERGY, abs_diff, pair_sum

RECENT, OLD, NOW = range(3)
_RUN = 1024  # pixels in a row that are compared
_MAX_RUNS = 12
_INVALID = 2047  # above any difference: this place lay outside the earlier picture


@kernel
def store_frame(planes: np.ndarray, plane: int, slots: np.ndarray, past: np.ndarray) -> None:
    width, stored = planes.shape[2], past[slots[NOW]]
    for y in grid_stride(planes.shape[1]):
        row = planes[plane, y]
        for x in block_stride(width):
            put(stored, y * width + x, at(row, x))


@kernel
def align(
    past: np.ndarray, width: int, slots: np.ndarray, gain: int, radius: int, shifts: np.ndarray
) -> None:
    """Finds the global translation to each earlier frame by block matching (SAD), coarse to fine.

    It searches within `radius` of `gain` times the shift so far: `gain` is 0 at the coarsest level, then 2.
    Images are treated as one long row, so a few columns wrap round.
    """
    size = past.shape[1]
    stride = max(_RUN, size // _MAX_RUNS)
    for which in grid_stride(2):
        if slots[which] < 0:
            continue
        now, before = past[slots[NOW]], past[slots[which]]
        centre_x, centre_y = gain * shifts[which, 0], gain * shifts[which, 1]
        best_cost, best_x, best_y, brightness_offset = float32(np.inf), centre_x, centre_y, 0
        for y in range(centre_y - radius, centre_y + radius + 1):
            for x in range(centre_x - radius, centre_x + radius + 1):
                shift = y * width + x
                sad = signed = count = 0
                for start in range(max(-shift, 0), size - max(shift, 0), stride):
                    length = min(_RUN, size - max(shift, 0) - start)
                    run_sad = run_signed = int32(0)
                    for i in block_stride(length):
                        a, b = at(now, start + i), at(before, start + shift + i)
                        run_sad = int32(run_sad + abs_diff(a, b))
                        run_signed = int32(run_signed + int16(a - b))
                    sad, signed, count = sad + int(run_sad), signed + int(run_signed), count + length
                sad, signed = block_sum(sad), block_sum(signed)
                # Where nothing tells the shifts apart, the camera is taken to be still.
                cost = float32(sad + count) * float32(200 + abs(x) + abs(y)) / float32(max(count, 1))
                if 3 * count > min(size, _RUN * _MAX_RUNS) and 3 * abs(x) < 2 * width and cost < best_cost:
                    best_cost, best_x, best_y, brightness_offset = cost, x, y, signed // count
        syncthreads()
        if is_first_thread():
            shifts[which, 0], shifts[which, 1], shifts[which, 2] = best_x, best_y, brightness_offset


@helper
def _difference_row(now: np.ndarray, before: np.ndarray, y: int, shift: np.ndarray, found: tuple) -> None:
    """Computes each pixel's absolute difference, and its distance outside its earlier neighbours' range."""
    plain, beyond = found
    width = len(plain) >> 1
    start, last = (y & 1) * width, len(now) // width - 1
    for x in block_stride(width):
        put(plain, start + x, _INVALID)
        put(beyond, start + x, _INVALID)
    syncthreads()
    across, source, brightness_offset = shift[0], y + shift[1], int16(shift[2])
    if 0 <= source <= last:
        above, middle, below = max(source - 1, 0) * width, source * width, min(source + 1, last) * width
        first = max(1 - across, 0)
        for i in block_stride(max(min(width, width - 1 - across) - first, 0)):
            x = first + across + i
            level = int16(at(now, y * width + first + i) - brightness_offset)
            earlier = int16(at(before, middle + x))
            a, b = int16(at(before, middle + x - 1)), int16(at(before, middle + x + 1))
            c, d = int16(at(before, above + x)), int16(at(before, below + x))
            low, high = min(min(min(a, b), min(c, d)), earlier), max(max(max(a, b), max(c, d)), earlier)
            put(plain, start + first + i, abs_diff(level, earlier))
            put(beyond, start + first + i, max(max(int16(low - level), int16(level - high)), int16(0)))


@helper
def _zero_if_invalid(difference: int) -> int16:
    return int16(0) if int16(difference) == int16(_INVALID) else int16(difference)


@kernel
def difference_frames(
    past: np.ndarray,
    slots: np.ndarray,
    shifts: np.ndarray,
    differences: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Fills the three motion planes.

    CHANGE is the lesser of the two differences, which leaves no ghost where a drone used to be.
    TOLERANT_CHANGE allows a pixel of movement, for swaying trees. MOTION_ENERGY is the sum of the two
    differences, and still shows a slow drone.
    """
    width = 2 * cells.shape[2]
    for y in grid_stride(cells.shape[1]):
        scratch = differences[block_index()]
        if slots[RECENT] >= 0:
            for item in range(4):
                which, half = item >> 1, item & 1
                found = scratch[which], scratch[2 + which]
                _difference_row(past[slots[NOW]], past[slots[which]], 2 * y + half, shifts[which], found)
            syncthreads()
            recent, old, recent_beyond, old_beyond = scratch[0], scratch[1], scratch[2], scratch[3]
            for x in block_stride(2 * width):
                a, b = int16(at(recent, x)), int16(at(old, x))
                put(recent, x, _zero_if_invalid(min(a, b)))
                put(old, x, _zero_if_invalid(min(int16(at(recent_beyond, x)), int16(at(old_beyond, x)))))
                put(recent_beyond, x, _zero_if_invalid(a) + _zero_if_invalid(b))
            syncthreads()
        for plane in range(CHANGE, MOTION_ENERGY + 1):
            halves, row, known = scratch[plane - CHANGE], cells[plane, y], int16(slots[RECENT] >= 0)
            for x in block_stride(width >> 1):
                put(row, x, known * int16(pair_sum(halves, x) + pair_sum(halves, (width >> 1) + x)))
        syncthreads()
