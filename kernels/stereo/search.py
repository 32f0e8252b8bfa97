"""The disparities, in whole search pixels, of the object in a window and of what lies behind it."""

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..records import CELL
from ..simt import at, atomic_add, block_max, block_stride, floor, helper, is_first_thread, put, syncthreads
from .change import changed
from .seeds import ring_cell
from .window import NOISE, SAMPLES, SURE, colour_at, from_colour, mismatch, sample

MAX_DISPARITY = 255
SCRATCH_SIZE = SAMPLES + 1 + MAX_DISPARITY + 1  # a list of samples, its length, and the scores
_ALIKE = 56  # colours further apart than this give a disparity no vote


@helper
def _ring_nearness(view: tuple, window: tuple, spoke: int) -> f32:
    left, top, columns, rows, stride = window
    half_x, half_y = columns * stride // 2, rows * stride // 2
    x, y = (left + half_x) // CELL, (top + half_y) // CELL
    across, down = view[0].shape[1] // (4 * CELL), view[0].shape[0] // CELL
    return view[3][ring_cell(x, y, half_x // CELL + 2, half_y // CELL + 2, spoke, across, down)]


@helper
def disparity_behind(view: tuple, window: tuple) -> f32:
    """The lower median around the window. Where all is featureless, any depth will do."""
    median = 0
    for spoke in block_stride(8):
        mine, known, farther = _ring_nearness(view, window, spoke), 0, 0
        for other in range(8):
            theirs = _ring_nearness(view, window, other)
            known += int(theirs >= f32(0))
            farther += int(f32(0) <= theirs < mine)
        if 2 * farther < known:
            median = max(median, floor(mine * view[4] * f32(16)))
    return f32(block_max(median)) / f32(16)


@helper
def find_disparity(
    view: tuple, window: tuple, behind: f32, likely: f32, highest: int, listed: np.ndarray
) -> int:
    """The one that best explains the pixels which moved or which the background does not explain, or -1."""
    left, right, change, _, _ = view
    if is_first_thread():
        listed[SAMPLES] = 0
    syncthreads()
    count = window[2] * window[3]
    for i in block_stride(count):
        x, y = sample(window, i)
        apart = mismatch(left[y], x, right[y], x - 1 - floor(behind)) - NOISE
        weight = min(changed(change, x, y), SURE) + 2 * min(max(apart, 0), SURE)
        # Of a large window, the black squares of a chessboard are enough.
        if weight >= SURE // 2 and (
            count < SAMPLES // 3 or (x + int32(y) - window[0] - window[1]) // window[4] & 1
        ):
            put(listed, atomic_add(listed, SAMPLES, 1), (int(weight) << 12 | int(y)) << 12 | int(x))
    syncthreads()
    best = 0
    for disparity in block_stride(highest + 1):
        score = 0
        for entry in range(listed[SAMPLES]):
            packed = int(at(listed, entry))
            here, there = left[np.uintp(packed >> 12 & 4095)], right[np.uintp(packed >> 12 & 4095)]
            x, partner = packed & 4095, max((packed & 4095) - disparity, 1)
            apart = from_colour(there, partner, colour_at(here, x))
            # Inside a plain object many disparities give the same colour, but only one puts its edge here.
            slope = at(here, 4 * x + 7) - at(here, 4 * x - 1)
            apart += abs(slope - at(there, 4 * partner + 7) + at(there, 4 * partner - 1)) >> 1
            score += (packed >> 24) * max(_ALIKE - int(apart), 0)
        # The tracker's guess only breaks ties, or a false track could go on confirming itself.
        if abs(f32(disparity) - likely) < f32(1) and likely > f32(0):
            score += score >> 3
        put(listed, SAMPLES + 1 + disparity, score)
        best = max(best, score << 8 | MAX_DISPARITY - int(disparity))
    best = block_max(best)
    syncthreads()
    scores, found, most = listed[SAMPLES + 1 :], MAX_DISPARITY - (best & 255), best >> 8
    # A large plain object matches at its own disparity and at many above it.
    large = window[4] > 1
    while large and found > 0 and 32 * int(at(scores, found - 1)) >= 31 * most:
        found -= 1
    rival = 0
    for disparity in block_stride(highest + 1):
        score = int(at(scores, disparity))
        separate = not large or 8 * int(at(scores, (disparity + found) // 2)) < 7 * score
        # The background is no rival: it shows wherever the object has just been.
        if separate and abs(disparity - found) > 2 and abs(f32(disparity) - behind) > f32(1.5):
            rival = max(rival, score)
    clear = 8 * block_max(rival) < 7 * most
    syncthreads()
    return found if clear and most >= 2 * SURE * _ALIKE else -1
