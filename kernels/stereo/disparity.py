"""An object's disparity: a whole-pixel search in its ROI, then sub-pixel refinement at full size.

Least squares on levels is biased by what lies behind an object's edge, which differs between the eyes. The
refinement matches the phase of the edges instead: each row gives a sum that is zero at the true shift
whatever their contrast, and so also whatever the two cameras' gains.
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..records import CELL
from ..simt import (
    add_narrow,
    at,
    atomic_add,
    block_max,
    block_stride,
    block_sum,
    block_sum_rounded,
    floor,
    helper,
    is_first_thread,
    put,
    syncthreads,
)
from .change import change_at
from .proposals import ring_cell
from .roi import FULL_WEIGHT, NOISE, SAMPLES, colour_at, colour_distance, dissimilarity, sample_pixel

MAX_SPANS = 64
_MIN_CORRELATION = f32(0.25)  # of the two eyes' edges; a true match has about 0.9 and a false one 0.3
# A span is a run of pixels on one row, and then the sums that it gives at five shifts.
ROW, FIRST, LAST, _PHASES = range(4)
SPANS_SHAPE = (MAX_SPANS, _PHASES + 5)


@helper
def _sum_phases(left: np.ndarray, right: np.ndarray, centre: int, step: int, span: np.ndarray) -> int:
    """Stores a span's phase sums at disparities of `centre` + 2, 1, 0, -1 and -2 `step`s.

    Returns how steeply the sum would fall for a perfect match.
    """
    width = left.shape[1] // 3
    first = max(at(span, FIRST) - step // 2, max(2 * step, centre + 3 * step))
    last = min(at(span, LAST) - step // 2, width - 1 - max(2 * step, 4 * step - centre))
    here, there, h = left[at(span, ROW)], right[at(span, ROW)], 3 * step
    p0 = p1 = p2 = p3 = p4 = perfect = int32(0)
    for offset in range(max(3 * (last + 1 - first), 0) & 0xFFFF):
        i = 3 * first + offset
        j = i - 3 * centre
        gradient, next_gradient = at(here, i + h) - at(here, i - h), at(here, i + 2 * h) - at(here, i)
        r0, r1, r2, r3 = at(there, j - 3 * h), at(there, j - 2 * h), at(there, j - h), at(there, j)
        r4, r5, r6, r7 = at(there, j + h), at(there, j + 2 * h), at(there, j + 3 * h), at(there, j + 4 * h)
        p0 = add_narrow(p0, gradient * (r3 - r1) - next_gradient * (r2 - r0))
        p1 = add_narrow(p1, gradient * (r4 - r2) - next_gradient * (r3 - r1))
        p2 = add_narrow(p2, gradient * (r5 - r3) - next_gradient * (r4 - r2))
        p3 = add_narrow(p3, gradient * (r6 - r4) - next_gradient * (r5 - r3))
        own = next_gradient * (next_gradient - (at(here, i) - at(here, i - 2 * h)))
        perfect = add_narrow(perfect, own + (r5 - r3) * ((r5 - r3) - (r3 - r1)))
        p4 = add_narrow(p4, gradient * (r7 - r5) - next_gradient * (r6 - r4))
    span[_PHASES] = p0
    span[_PHASES + 1] = p1
    span[_PHASES + 2] = p2
    span[_PHASES + 3] = p3
    span[_PHASES + 4] = p4
    return int(perfect)


@helper
def _contrast(span: np.ndarray) -> f32:
    steepest = 0
    for shift in range(_PHASES, _PHASES + 4):
        steepest = max(steepest, abs(at(span, shift) - at(span, shift + 1)))
    return f32(steepest)


@helper
def _equalise_spans(spans: np.ndarray, count: int) -> None:
    """Scales down high-contrast spans, so that one bright edge of the background cannot outvote the rest."""
    usual = f32(0)
    for span in block_stride(count):
        usual += math.sqrt(_contrast(spans[span]))
    usual = block_sum_rounded(usual) / f32(count)
    for span in block_stride(count):
        share = f32(1) / (f32(1) + _contrast(spans[span]) / (usual * usual + f32(1)))
        for shift in range(_PHASES, _PHASES + 5):
            spans[span, shift] = int32(f32(2) * share * f32(spans[span, shift]))


@helper
def _zero_crossing(spans: np.ndarray, rows: int) -> tuple:
    """The shift after which the phase falls through zero most steeply, or -1, and that fall."""
    best, steepest, before = -1, 0, 0
    for shift in range(5):
        phase = 0
        for row in block_stride(rows):
            phase += at(spans[row], _PHASES + shift)
        phase = block_sum(phase)
        if before > 0 >= phase and before - phase > steepest:
            best, steepest = shift - 1, before - phase
        before = phase
    return best, steepest


@helper
def _subpixel_offset(spans: np.ndarray, rows: int, shift: int) -> tuple:
    """Where the phase is zero, by reweighted least squares, and its standard error over the rows."""
    fraction, sigma = f32(0.5), f32(0)
    for tolerance in (f32(100), f32(0.2), f32(0.1)):
        phase = slope = residual_sq = square = f32(0)
        for row in block_stride(rows):
            before = f32(spans[row, _PHASES + shift])
            fall = before - f32(spans[row, _PHASES + shift + 1])
            off = before - fraction * fall
            weight = (
                tolerance * fall * fall / (tolerance * fall * fall + off * off + f32(1))
                if fall > f32(0)
                else f32(0)
            )
            phase, slope = phase + weight * before, slope + weight * fall
            residual_sq, square = residual_sq + weight * off * off, square + weight * weight * fall * fall
        phase, slope = block_sum_rounded(phase), block_sum_rounded(slope) + f32(1)
        fraction = phase / slope
        share = block_sum_rounded(square) / (slope * slope)  # one over the number of rows that count
        sigma = f32(
            math.sqrt(block_sum_rounded(residual_sq) / (slope * slope) + f32(0.01) * share + f32(30) / slope)
        )
    return fraction, sigma


@helper
def refine_disparity(
    left: np.ndarray, right: np.ndarray, spans: np.ndarray, rows: int, guess: f32, step: int
) -> tuple:
    """The disparity within two `step`s of `guess` and its standard error, or (0, 0) if there is none.

    The thread that filled a row of `spans` is the one that reads it.
    """
    finest = max(step // 2, 1)  # in a large frame an edge is several pixels wide, and finer steps find noise
    while True:
        centre, perfect = floor(guess + f32(0.5)), 0
        for row in block_stride(rows):
            perfect += _sum_phases(left, right, centre, step, spans[row])
        correlation = f32(2 * _zero_crossing(spans, rows)[1]) / f32(max(block_sum(perfect), 1))
        _equalise_spans(spans, rows)
        shift, _ = _zero_crossing(spans, rows)
        if shift < 0 or correlation < _MIN_CORRELATION:
            return f32(0), f32(0)
        fraction, sigma = _subpixel_offset(spans, rows, shift)
        guess = f32(centre) + (f32(2 - shift) - fraction) * f32(step)
        if step <= finest:
            return guess, f32(step) * sigma / min(correlation + f32(0.1), f32(1))
        step //= 2


MAX_DISPARITY = 255
SCRATCH_SIZE = SAMPLES + 1 + MAX_DISPARITY + 1  # a list of samples, its length, and the scores
_MAX_COLOUR_DISTANCE = 56  # colours further apart than this give a disparity no vote


@helper
def _ring_inverse_depth(view: tuple, roi: tuple, spoke: int) -> f32:
    left, top, columns, rows, stride = roi
    half_x, half_y = columns * stride // 2, rows * stride // 2
    x, y = (left + half_x) // CELL, (top + half_y) // CELL
    across, down = view[0].shape[1] // (4 * CELL), view[0].shape[0] // CELL
    return view[3][ring_cell(x, y, half_x // CELL + 2, half_y // CELL + 2, spoke, across, down)]


@helper
def background_disparity(view: tuple, roi: tuple) -> f32:
    """The lower median of eight disparities around the ROI, or zero where all is featureless."""
    median = 0
    for spoke in block_stride(8):
        mine, known, farther = _ring_inverse_depth(view, roi, spoke), 0, 0
        for other in range(8):
            theirs = _ring_inverse_depth(view, roi, other)
            known += int(theirs >= f32(0))
            farther += int(f32(0) <= theirs < mine)
        if 2 * farther < known:
            median = max(median, floor(mine * view[4] * f32(16)))
    return f32(block_max(median)) / f32(16)


@helper
def find_disparity(
    view: tuple, roi: tuple, background: f32, predicted: f32, highest: int, listed: np.ndarray
) -> int:
    """The whole-pixel disparity that best matches the ROI's foreground, or -1 if none is unique.

    Foreground pixels are those that moved, or that the `background` disparity does not explain.
    """
    left, right, change, _, _ = view
    if is_first_thread():
        listed[SAMPLES] = 0
    syncthreads()
    count = roi[2] * roi[3]
    for i in block_stride(count):
        x, y = sample_pixel(roi, i)
        distance = dissimilarity(left[y], x, right[y], x - 1 - floor(background)) - NOISE
        weight = min(change_at(change, x, y), FULL_WEIGHT) + 2 * min(max(distance, 0), FULL_WEIGHT)
        # Of a large ROI, the black squares of a chessboard are enough.
        if weight >= FULL_WEIGHT // 2 and (
            count < SAMPLES // 3 or (x + int32(y) - roi[0] - roi[1]) // roi[4] & 1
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
            distance = colour_distance(there, partner, colour_at(here, x))
            # Inside a plain object many disparities give the same colour, but only one puts its edge here.
            gradient = at(here, 4 * x + 7) - at(here, 4 * x - 1)
            distance += abs(gradient - at(there, 4 * partner + 7) + at(there, 4 * partner - 1)) >> 1
            score += (packed >> 24) * max(_MAX_COLOUR_DISTANCE - int(distance), 0)
        # The tracker's guess only breaks ties, or a false track could go on confirming itself.
        if abs(f32(disparity) - predicted) < f32(1) and predicted > f32(0):
            score += score >> 3
        put(listed, SAMPLES + 1 + disparity, score)
        best = max(best, score << 8 | MAX_DISPARITY - int(disparity))
    best = block_max(best)
    syncthreads()
    scores, found, best_score = listed[SAMPLES + 1 :], MAX_DISPARITY - (best & 255), best >> 8
    # A large plain object matches at its own disparity and at many above it.
    large = roi[4] > 1
    while large and found > 0 and 32 * int(at(scores, found - 1)) >= 31 * best_score:
        found -= 1
    runner_up = 0
    for disparity in block_stride(highest + 1):
        score = int(at(scores, disparity))
        separate = not large or 8 * int(at(scores, (disparity + found) // 2)) < 7 * score
        # The background is no rival: it shows wherever the object has just been.
        if separate and abs(disparity - found) > 2 and abs(f32(disparity) - background) > f32(1.5):
            runner_up = max(runner_up, score)
    unique = 8 * block_max(runner_up) < 7 * best_score
    syncthreads()
    return found if unique and best_score >= 2 * FULL_WEIGHT * _MAX_COLOUR_DISTANCE else -1
