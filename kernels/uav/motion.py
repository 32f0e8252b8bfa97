"""Compares the picture with two earlier ones, once the camera's own turn is taken out.

past     int16 [slot, y * width + x]: copies of a plane, as it is now and as it was
slots    int32 (recent, old, now); the first two are -1 at the start
shifts   int32 [recent or old, (x, y, brightness)]: what to add to a place now to find it then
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
from .cells import CHANGE, STIR, distance, pair

RECENT, OLD, NOW = range(3)
_RUN = 1024  # pixels in a row that are compared
_MAX_RUNS = 12
_UNSEEN = 2047  # above any difference: this place lay outside the earlier picture


@kernel
def remember(planes: np.ndarray, plane: int, slots: np.ndarray, past: np.ndarray) -> None:
    width, kept = planes.shape[2], past[slots[NOW]]
    for y in grid_stride(planes.shape[1]):
        row = planes[plane, y]
        for x in block_stride(width):
            put(kept, y * width + x, at(row, x))


@kernel
def align(past: np.ndarray, width: int, slots: np.ndarray, gain: int, reach: int, shifts: np.ndarray) -> None:
    """Searches within `reach` of `gain` times the shift so far: 0 at the coarsest level, and then 2.

    Images are taken as one long row, so a few columns wrap round.
    """
    size = past.shape[1]
    stride = max(_RUN, size // _MAX_RUNS)
    for which in grid_stride(2):
        if slots[which] < 0:
            continue
        now, then = past[slots[NOW]], past[slots[which]]
        centre_x, centre_y = gain * shifts[which, 0], gain * shifts[which, 1]
        least, best_x, best_y, brighter = float32(np.inf), centre_x, centre_y, 0
        for y in range(centre_y - reach, centre_y + reach + 1):
            for x in range(centre_x - reach, centre_x + reach + 1):
                shift = y * width + x
                apart = signed = count = 0
                for start in range(max(-shift, 0), size - max(shift, 0), stride):
                    length = min(_RUN, size - max(shift, 0) - start)
                    run_apart = run_signed = int32(0)
                    for i in block_stride(length):
                        a, b = at(now, start + i), at(then, start + shift + i)
                        run_apart = int32(run_apart + distance(a, b))
                        run_signed = int32(run_signed + int16(a - b))
                    apart, signed, count = apart + int(run_apart), signed + int(run_signed), count + length
                apart, signed = block_sum(apart), block_sum(signed)
                # Where nothing tells the shifts apart, the camera is taken to be still.
                cost = float32(apart + count) * float32(200 + abs(x) + abs(y)) / float32(max(count, 1))
                if 3 * count > min(size, _RUN * _MAX_RUNS) and 3 * abs(x) < 2 * width and cost < least:
                    least, best_x, best_y, brighter = cost, x, y, signed // count
        syncthreads()
        if is_first_thread():
            shifts[which, 0], shifts[which, 1], shifts[which, 2] = best_x, best_y, brighter


@helper
def _differ(now: np.ndarray, then: np.ndarray, y: int, shift: np.ndarray, found: tuple) -> None:
    """How far each pixel lies from its earlier self, and beyond the range of that and its four neighbours."""
    plain, beyond = found
    width = len(plain) >> 1
    start, last = (y & 1) * width, len(now) // width - 1
    for x in block_stride(width):
        put(plain, start + x, _UNSEEN)
        put(beyond, start + x, _UNSEEN)
    syncthreads()
    across, source, brighter = shift[0], y + shift[1], int16(shift[2])
    if 0 <= source <= last:
        above, middle, below = max(source - 1, 0) * width, source * width, min(source + 1, last) * width
        first = max(1 - across, 0)
        for i in block_stride(max(min(width, width - 1 - across) - first, 0)):
            x = first + across + i
            level, was = int16(at(now, y * width + first + i) - brighter), int16(at(then, middle + x))
            a, b = int16(at(then, middle + x - 1)), int16(at(then, middle + x + 1))
            c, d = int16(at(then, above + x)), int16(at(then, below + x))
            low, high = min(min(min(a, b), min(c, d)), was), max(max(max(a, b), max(c, d)), was)
            put(plain, start + first + i, distance(level, was))
            put(beyond, start + first + i, max(max(int16(low - level), int16(level - high)), int16(0)))


@helper
def _seen(difference: int) -> int16:
    return int16(0) if int16(difference) == int16(_UNSEEN) else int16(difference)


@kernel
def compare(
    past: np.ndarray,
    slots: np.ndarray,
    shifts: np.ndarray,
    differences: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Fills the planes of motion.

    CHANGE is the lesser of the two differences, which leaves no ghost where a drone used to be. NEW is the
    same with a pixel of tolerance, for swaying trees. STIR is their sum, and still sees a slow drone.
    """
    width = 2 * cells.shape[2]
    for y in grid_stride(cells.shape[1]):
        mine = differences[block_index()]
        if slots[RECENT] >= 0:
            for item in range(4):
                which, half = item >> 1, item & 1
                found = mine[which], mine[2 + which]
                _differ(past[slots[NOW]], past[slots[which]], 2 * y + half, shifts[which], found)
            syncthreads()
            recent, old, recent_beyond, old_beyond = mine[0], mine[1], mine[2], mine[3]
            for x in block_stride(2 * width):
                a, b = int16(at(recent, x)), int16(at(old, x))
                put(recent, x, _seen(min(a, b)))
                put(old, x, _seen(min(int16(at(recent_beyond, x)), int16(at(old_beyond, x)))))
                put(recent_beyond, x, _seen(a) + _seen(b))
            syncthreads()
        for plane in range(CHANGE, STIR + 1):
            halves, row, known = mine[plane - CHANGE], cells[plane, y], int16(slots[RECENT] >= 0)
            for x in block_stride(width >> 1):
                put(row, x, known * int16(pair(halves, x) + pair(halves, (width >> 1) + x)))
        syncthreads()
