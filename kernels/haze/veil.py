"""Estimates the airlight and the atmospheric veil (the light that haze adds, in levels) on a coarse grid.

Each cell keeps the minimum (OFF) and maximum (ON) of each colour. As in the dark channel prior, something
in a textured cell is nearly black, so its minimum there is veil. Flat cells such as sky have little weight,
and take their neighbours' veil by normalised convolution. docs/researcher/haze.md gives the formulas.
"""

import math
from typing import Any, Tuple

import numpy as np
from numpy import float32 as f32
from numpy import int32, uint8, uint16

from ..simt import (
    at,
    block_index,
    block_max,
    block_stride,
    block_sum_rounded,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    put,
    syncthreads,
)

OFF, ON = 0, 3  # the first of three BGR planes of minima, and of maxima
_CELLS_ALONG = 40  # cells on the longer side, so that the result does not depend on the picture's size
_MIN_CELL_PX = 4
_MAX_ROW_PAIRS = 8  # the most that are read in a cell


def grid_shape(width: int, height: int) -> Tuple[int, int]:
    """The number of rows and columns of cells."""
    side_px = max(max(width, height) / _CELLS_ALONG, _MIN_CELL_PX)
    return max(round(height / side_px), 2), max(round(width / side_px), 2)


@helper
def _extremes(offs: np.ndarray, ons: np.ndarray, first: int, end: int) -> Tuple[int, int]:
    off, on = at(offs, first), at(ons, first)
    for i in range(first + 3, end, 3):
        off, on = min(off, at(offs, i)), max(on, at(ons, i))
    return off, on


@kernel
def cell_extremes(image: np.ndarray, offs: np.ndarray, ons: np.ndarray, cells: np.ndarray) -> None:
    """Fills uint8 cells[plane, row, column] with the extremes of 2x2 means, which resist noise."""
    height, width = image.shape[0], image.shape[1] // 3
    down, across = cells.shape[1], cells.shape[2]
    off, on = offs[block_index()], ons[block_index()]
    for row in grid_stride(down):
        top = row * height // down
        tall = (row + 1) * height // down - top
        pairs = min(tall // 2, _MAX_ROW_PAIRS)
        for i in block_stride(3 * width - 3):
            put(off, i, 255)
            put(on, i, 0)
        for pair in range(pairs):
            upper, lower = image[top + pair * tall // pairs], image[top + pair * tall // pairs + 1]
            for i in block_stride(3 * width - 3):
                four = uint16(at(upper, i) + at(lower, i) + at(upper, i + 3) + at(lower, i + 3) + 2)
                put(off, i, min(uint8(at(off, i)), uint8(four >> 2)))
                put(on, i, max(uint8(at(on, i)), uint8(four >> 2)))
        syncthreads()
        for column in block_stride(across):
            first, end = 3 * (column * width // across), 3 * ((column + 1) * width // across - 1)
            for colour in range(3):
                darkest, brightest = _extremes(off, on, first + colour, end)
                cells[OFF + colour, row, column], cells[ON + colour, row, column] = darkest, brightest
        syncthreads()


AIRLIGHT, BLACK_LEVEL, UNEVENNESS, CONFIDENCE, SUMMARY_SIZE = 0, 3, 4, 5, 6
WEIGHT, WEIGHTED_VEIL = range(2)  # the planes of `votes`
BLEND, MAX_STEP, CUT = range(3)  # the elements of `limits`; see `update_gain`
MAX_GAIN = 1.75  # beyond this there is more noise than scene to bring out

# Tuning constants, mostly in levels. docs/researcher/haze.md says how they were chosen.
_NOISE, _DETAIL = 4.0, 68.0  # the contrasts at which a cell's weight is zero, and half
_BLACK = 6
_SKY_BAND = 20  # levels below the haziest cell that are sky too
_TINT = 0.7  # of the sky's colour, which is partly its own
_UNTINTED = 1 - _TINT  # in a kernel, an Orin would subtract these in float64
_GREY_COLOUR = 20.0  # a grey camera shows none, so it is taken to see this much
_BY_SKY, _BY_WHITEST, _BY_RANGE = 0.27, 0.43, 0.265  # the shares of three guesses at the airlight
_MIN_AIRLIGHT = 0.97  # as a fraction of the sky's level
_PER_BLACK_LEVEL, _SHADOW = 1.1, 29.0  # veil = slope * black level - clear-day shadow
_PER_CONTRAST, _PER_COLOUR, _PER_DARK, _FOG_SCALE = 0.85, 1.45, 1.05, 33.0  # the score of deep fog
_SOFT = 4.0  # added before the power mean, so that one black cell is not infinitely dark
_WHITE = (_SOFT / (255 + _SOFT)) ** 4  # the least darkness
_FIXED_POINT, _FINE_FIXED_POINT = 2.0**20, 2.0**48  # a thread block sums in integers


@helper
def _fixed_point_sum(value: Any, scale: Any) -> Any:
    return block_sum_rounded(value * scale) / scale


@helper
def _clip01(value: Any) -> Any:
    return min(max(value, f32(0)), f32(1))


@helper
def _bgr(cells: np.ndarray, first: int, row: int, column: int) -> Tuple[Any, Any, Any]:
    return (
        int32(cells[first, row, column]),
        int32(cells[first + 1, row, column]),
        int32(cells[first + 2, row, column]),
    )


@helper
def _min3(bgr: Tuple[Any, Any, Any]) -> Any:
    return min(bgr[0], min(bgr[1], bgr[2]))


@helper
def _max3(bgr: Tuple[Any, Any, Any]) -> Any:
    return max(bgr[0], max(bgr[1], bgr[2]))


@helper
def _is_beside_letterbox(cells: np.ndarray, row: int, column: int) -> bool:
    """Whether black in this cell may be a border or a letterbox, which says nothing of the haze."""
    if row == 0 or column == 0 or row == cells.shape[1] - 1 or column == cells.shape[2] - 1:
        return True
    above, below = _max3(_bgr(cells, ON, row - 1, column)), _max3(_bgr(cells, ON, row + 1, column))
    left, right = _max3(_bgr(cells, ON, row, column - 1)), _max3(_bgr(cells, ON, row, column + 1))
    return min(min(above, below), min(left, right)) <= _BLACK


@helper
def _find_airlight(cells: np.ndarray, black_level: Any, depth: Any, summary: np.ndarray) -> Any:
    """Estimates the airlight from the haziest cells. Returns how pale they are: a blue sky is no haze."""
    across, count = cells.shape[2], cells.shape[1] * cells.shape[2]
    haziest = whitest = brightest = 0
    for i in block_stride(count):
        haziest = max(haziest, _min3(_bgr(cells, OFF, i // across, i % across)))
        whitest = max(whitest, _min3(_bgr(cells, ON, i // across, i % across)))
        brightest = max(brightest, _max3(_bgr(cells, ON, i // across, i % across)))
    haziest, whitest, brightest = block_max(haziest), block_max(whitest), block_max(brightest)
    weight = blue = green = red = f32(0)
    for i in block_stride(count):
        off, on = _bgr(cells, OFF, i // across, i % across), _bgr(cells, ON, i // across, i % across)
        sky_weight = f32(max(_min3(off) - haziest + _SKY_BAND, 0))
        weight += sky_weight
        blue += sky_weight * f32(off[0] + on[0])
        green += sky_weight * f32(off[1] + on[1])
        red += sky_weight * f32(off[2] + on[2])
    normaliser = f32(0.5) / block_sum_rounded(weight)
    sky = (
        max(block_sum_rounded(blue) * normaliser, f32(1)),
        max(block_sum_rounded(green) * normaliser, f32(1)),
        max(block_sum_rounded(red) * normaliser, f32(1)),
    )
    grey, black = (sky[0] + sky[1] + sky[2]) / f32(3), max(black_level, f32(20))
    # Exact if the scene runs from black to white. Not all do, so it is one of three guesses.
    by_range = f32(255) * black / (f32(255 - brightest) + black)
    level = f32(_BY_SKY) * grey + f32(_BY_WHITEST) * max(f32(whitest), grey) + f32(_BY_RANGE) * by_range
    # Where clear things stand before deep fog, the sky is the airlight, and any other would shade it.
    level += depth * _clip01(f32(1.5) - black_level / f32(50)) * (f32(_MIN_AIRLIGHT) * grey - level)
    level = min(max(level, f32(_MIN_AIRLIGHT) * grey), f32(255))
    if is_first_thread():
        summary[AIRLIGHT] = level * (f32(_UNTINTED) + f32(_TINT) * sky[0] / grey)
        summary[AIRLIGHT + 1] = level * (f32(_UNTINTED) + f32(_TINT) * sky[1] / grey)
        summary[AIRLIGHT + 2] = level * (f32(_UNTINTED) + f32(_TINT) * sky[2] / grey)
    return _clip01((_min3(sky) / _max3(sky) - f32(0.55)) / f32(0.15))


@kernel
def estimate_haze(cells: np.ndarray, votes: np.ndarray, summary: np.ndarray) -> None:
    """Fills `votes` with each cell's weighted estimate of the veil, and `summary` with the global ones."""
    across, count = cells.shape[2], cells.shape[1] * cells.shape[2]
    for _ in grid_stride(1):
        weight_sum = darkness = fog = colours = f32(0)
        for i in block_stride(count):
            row, column = i // across, i % across
            off, on = _bgr(cells, OFF, row, column), _bgr(cells, ON, row, column)
            dark, colour = f32(_min3(off)), f32(_max3(off) - _min3(off))
            spread = f32(on[0] + on[1] + on[2] - off[0] - off[1] - off[2]) / f32(3)
            contrast = max(spread - f32(_NOISE), f32(0))
            weight = contrast * contrast / (contrast * contrast + f32(_DETAIL**2))
            if _max3(off) <= _BLACK and _is_beside_letterbox(cells, row, column):
                weight = f32(0)
            votes[WEIGHT, row, column] = weight
            votes[WEIGHTED_VEIL, row, column] = weight * max(dark - f32(0.25) * colour, f32(0))
            near_black = f32(_SOFT) / (dark + f32(_SOFT))
            weight_sum += weight
            darkness += weight * (near_black * near_black) * (near_black * near_black)
            fog += weight * (dark - f32(_PER_CONTRAST) * contrast)
            colours += weight * colour
        weight_sum = _fixed_point_sum(weight_sum, f32(_FIXED_POINT)) + f32(1e-6)
        darkness = _fixed_point_sum(darkness, f32(_FINE_FIXED_POINT))
        fog = _fixed_point_sum(fog, f32(_FIXED_POINT))
        # A power mean of order -4: nearly the minimum in clear air, and swayed less by any one cell in haze.
        mean_darkness = max(darkness / weight_sum, f32(_WHITE))
        black_level = f32(_SOFT) / f32(math.sqrt(math.sqrt(mean_darkness))) - f32(_SOFT)
        colours = _fixed_point_sum(colours, f32(_FIXED_POINT)) / weight_sum
        colours = max(colours, f32(_GREY_COLOUR) * (f32(1) - colours))
        # Detail that is pale and faint, well above the black level, lies deeper in the haze.
        depth = _clip01(
            (fog / weight_sum - f32(_PER_COLOUR) * colours - f32(_PER_DARK) * black_level) / f32(_FOG_SCALE)
            + f32(2)
        )
        pale = _find_airlight(cells, black_level, depth, summary)
        if is_first_thread():
            summary[BLACK_LEVEL] = black_level
            summary[UNEVENNESS] = f32(0.15) + depth
            summary[CONFIDENCE] = pale * weight_sum / (weight_sum + f32(0.001) * f32(count))


@helper
def _target_gain(votes: np.ndarray, summary: np.ndarray, row: int, column: int) -> Any:
    """The gain, 1 / transmission - 1, that one cell calls for."""
    black_level = summary[BLACK_LEVEL]
    faintest = _min3((summary[AIRLIGHT], summary[AIRLIGHT + 1], summary[AIRLIGHT + 2]))
    nearby = (votes[WEIGHTED_VEIL, row, column] + f32(0.003) * black_level) / (
        votes[WEIGHT, row, column] + f32(0.003)
    )
    veil = max(
        f32(_PER_BLACK_LEVEL) * black_level - f32(_SHADOW) + summary[UNEVENNESS] * (nearby - black_level),
        f32(0),
    )
    share = min(summary[CONFIDENCE] * veil / faintest, f32(MAX_GAIN / (1 + MAX_GAIN)))
    return share / (f32(1) - share)


@helper
def _rate_limited(current: Any, target: Any, share: Any, step: Any) -> Any:
    return current + min(max(share * (target - current), -step), step)


@kernel
def update_gain(
    votes: np.ndarray,
    summary: np.ndarray,
    limits: np.ndarray,
    by_rows: int,
    target: np.ndarray,
    gain: np.ndarray,
    airlight: np.ndarray,
) -> None:
    """The temporal filter: moves `gain` and `airlight` by the fraction BLEND towards their targets.

    No pixel changes by more than MAX_STEP levels, unless the mean change exceeds CUT. With `by_rows` each
    row of cells takes its least gain, so that both cameras correct a point alike at any disparity.
    """
    down, across = gain.shape
    for _ in grid_stride(1):
        change = f32(0)
        for i in block_stride(down * across):
            row, column = i // across, i % across
            current, target[row, column] = gain[row, column], _target_gain(votes, summary, row, column)
            change += abs(f32(1) / (f32(1) + target[row, column]) - f32(1) / (f32(1) + current))
        change = _fixed_point_sum(change, f32(_FIXED_POINT))
        is_cut = change * summary[AIRLIGHT + 1] >= limits[CUT] * f32(down * across)
        share, step = (f32(1), f32(1e6)) if is_cut else (limits[BLEND], limits[MAX_STEP] * f32(0.5))
        syncthreads()
        if by_rows:
            for row in block_stride(down):
                least = target[row, 0]
                for column in range(across):
                    least = min(least, target[row, column])
                target[row, 0] = least
            syncthreads()
        for i in block_stride(down * across):
            row, column = i // across, i % across
            goal = target[row, 0 if by_rows else column]
            gain[row, column] = _rate_limited(gain[row, column], goal, share, step / f32(255))
        for colour in block_stride(3):
            goal = summary[AIRLIGHT + colour]
            airlight[colour] = _rate_limited(airlight[colour], goal, share, step / f32(MAX_GAIN))
