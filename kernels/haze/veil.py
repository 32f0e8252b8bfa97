"""The default's one look at the picture: the darkest (OFF) and brightest (ON) of each colour in each cell."""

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

OFF, ON = 0, 3  # the first of each one's three planes
_ALONG = 40  # cells on the longer side, so that the result does not depend on the picture's size
_SMALLEST_PX = 4
_ROW_PAIRS = 8  # the most that are read in a cell


def grid_shape(width: int, height: int) -> Tuple[int, int]:
    """How many cells lie down and across."""
    side_px = max(max(width, height) / _ALONG, _SMALLEST_PX)
    return max(round(height / side_px), 2), max(round(width / side_px), 2)


@helper
def _extremes(offs: np.ndarray, ons: np.ndarray, first: int, end: int) -> Tuple[int, int]:
    off, on = at(offs, first), at(ons, first)
    for i in range(first + 3, end, 3):
        off, on = min(off, at(offs, i)), max(on, at(ons, i))
    return off, on


@kernel
def survey(image: np.ndarray, offs: np.ndarray, ons: np.ndarray, cells: np.ndarray) -> None:
    """Fills uint8 cells[plane, row, column] from means of 2x2 pixels, which noise sways less than one."""
    height, width = image.shape[0], image.shape[1] // 3
    down, across = cells.shape[1], cells.shape[2]
    off, on = offs[block_index()], ons[block_index()]
    for row in grid_stride(down):
        top = row * height // down
        tall = (row + 1) * height // down - top
        pairs = min(tall // 2, _ROW_PAIRS)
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


AIRLIGHT, FLOOR, UNEVENNESS, TRUST, SUMMARY_SIZE = 0, 3, 4, 5, 6
SAY, SAID = range(2)  # planes: how much a cell counts, and that times its veil
BLEND, MAX_STEP, CUT = range(3)  # limits on following the haze; see `settle`
MAX_STRETCH = 1.75  # beyond this there is more noise than scene to bring out

# Tuning constants, mostly in levels. docs/researcher/haze.md says how they were chosen.
_NOISE, _DETAIL = 4.0, 68.0  # contrasts: of no account, and of half account
_BLACK = 6
_SKY_BAND = 20  # levels below the haziest cell that are sky too
_TINT = 0.7  # of the sky's colour, which is partly its own
_UNTINTED = 1 - _TINT  # in a kernel, an Orin would subtract these in float64
_GREY_COLOUR = 20.0  # a grey camera shows none, so it is taken to see this much
_BY_SKY, _BY_WHITEST, _BY_RANGE = 0.27, 0.43, 0.265  # the shares of three guesses at the airlight
_DULLEST = 0.97  # of the sky: the least that the airlight can be
_PER_FLOOR, _SHADOW = 1.1, 29.0  # the veil is so many floors, less the shadows of a fine day
_PER_CONTRAST, _PER_COLOUR, _PER_DARK, _MURK = 0.85, 1.45, 1.05, 33.0  # what tells deep fog
_SOFT = 4.0  # added before the power mean, so that one black cell is not infinitely dark
_WHITE = (_SOFT / (255 + _SOFT)) ** 4  # the least darkness
_FINE, _FINEST = 2.0**20, 2.0**48  # a team adds up in integers


@helper
def _sum(value: Any, scale: Any) -> Any:
    return block_sum_rounded(value * scale) / scale


@helper
def _ramp(value: Any) -> Any:
    return min(max(value, f32(0)), f32(1))


@helper
def _three(cells: np.ndarray, first: int, row: int, column: int) -> Tuple[Any, Any, Any]:
    return (
        int32(cells[first, row, column]),
        int32(cells[first + 1, row, column]),
        int32(cells[first + 2, row, column]),
    )


@helper
def _least(three: Tuple[Any, Any, Any]) -> Any:
    return min(three[0], min(three[1], three[2]))


@helper
def _most(three: Tuple[Any, Any, Any]) -> Any:
    return max(three[0], max(three[1], three[2]))


@helper
def _by_a_bar(cells: np.ndarray, row: int, column: int) -> bool:
    """Whether black here may be a frame or a letterbox, which says nothing of the air."""
    if row == 0 or column == 0 or row == cells.shape[1] - 1 or column == cells.shape[2] - 1:
        return True
    above, below = _most(_three(cells, ON, row - 1, column)), _most(_three(cells, ON, row + 1, column))
    left, right = _most(_three(cells, ON, row, column - 1)), _most(_three(cells, ON, row, column + 1))
    return min(min(above, below), min(left, right)) <= _BLACK


@helper
def _find_airlight(cells: np.ndarray, floor: Any, depth: Any, summary: np.ndarray) -> Any:
    """It has the colour of the haziest cells. Returns how pale they are: a deep blue sky is no haze."""
    across, count = cells.shape[2], cells.shape[1] * cells.shape[2]
    haziest = whitest = brightest = 0
    for i in block_stride(count):
        haziest = max(haziest, _least(_three(cells, OFF, i // across, i % across)))
        whitest = max(whitest, _least(_three(cells, ON, i // across, i % across)))
        brightest = max(brightest, _most(_three(cells, ON, i // across, i % across)))
    haziest, whitest, brightest = block_max(haziest), block_max(whitest), block_max(brightest)
    say = blue = green = red = f32(0)
    for i in block_stride(count):
        off, on = _three(cells, OFF, i // across, i % across), _three(cells, ON, i // across, i % across)
        part = f32(max(_least(off) - haziest + _SKY_BAND, 0))
        say += part
        blue += part * f32(off[0] + on[0])
        green += part * f32(off[1] + on[1])
        red += part * f32(off[2] + on[2])
    each = f32(0.5) / block_sum_rounded(say)
    sky = (
        max(block_sum_rounded(blue) * each, f32(1)),
        max(block_sum_rounded(green) * each, f32(1)),
        max(block_sum_rounded(red) * each, f32(1)),
    )
    grey, black = (sky[0] + sky[1] + sky[2]) / f32(3), max(floor, f32(20))
    # Exact if the scene runs from black to white. Not all do, so it is one of three guesses.
    by_range = f32(255) * black / (f32(255 - brightest) + black)
    level = f32(_BY_SKY) * grey + f32(_BY_WHITEST) * max(f32(whitest), grey) + f32(_BY_RANGE) * by_range
    # Where clear things stand before deep fog, the sky is the airlight, and any other would shade it.
    level += depth * _ramp(f32(1.5) - floor / f32(50)) * (f32(_DULLEST) * grey - level)
    level = min(max(level, f32(_DULLEST) * grey), f32(255))
    if is_first_thread():
        summary[AIRLIGHT] = level * (f32(_UNTINTED) + f32(_TINT) * sky[0] / grey)
        summary[AIRLIGHT + 1] = level * (f32(_UNTINTED) + f32(_TINT) * sky[1] / grey)
        summary[AIRLIGHT + 2] = level * (f32(_UNTINTED) + f32(_TINT) * sky[2] / grey)
    return _ramp((_least(sky) / _most(sky) - f32(0.55)) / f32(0.15))


@kernel
def weigh(cells: np.ndarray, votes: np.ndarray, summary: np.ndarray) -> None:
    """Each cell's vote on the veil round it, and what holds for the whole picture."""
    across, count = cells.shape[2], cells.shape[1] * cells.shape[2]
    for _ in grid_stride(1):
        says = darkness = murk = colours = f32(0)
        for i in block_stride(count):
            row, column = i // across, i % across
            off, on = _three(cells, OFF, row, column), _three(cells, ON, row, column)
            dark, colour = f32(_least(off)), f32(_most(off) - _least(off))
            spread = f32(on[0] + on[1] + on[2] - off[0] - off[1] - off[2]) / f32(3)
            contrast = max(spread - f32(_NOISE), f32(0))
            say = contrast * contrast / (contrast * contrast + f32(_DETAIL**2))
            if _most(off) <= _BLACK and _by_a_bar(cells, row, column):
                say = f32(0)
            votes[SAY, row, column] = say
            votes[SAID, row, column] = say * max(dark - f32(0.25) * colour, f32(0))
            near_black = f32(_SOFT) / (dark + f32(_SOFT))
            says += say
            darkness += say * (near_black * near_black) * (near_black * near_black)
            murk += say * (dark - f32(_PER_CONTRAST) * contrast)
            colours += say * colour
        says, darkness, murk = (
            _sum(says, f32(_FINE)) + f32(1e-6),
            _sum(darkness, f32(_FINEST)),
            _sum(murk, f32(_FINE)),
        )
        # A power mean of order -4: nearly the minimum in clear air, and swayed less by any one cell in haze.
        floor = f32(_SOFT) / f32(math.sqrt(math.sqrt(max(darkness / says, f32(_WHITE))))) - f32(_SOFT)
        colours = _sum(colours, f32(_FINE)) / says
        colours = max(colours, f32(_GREY_COLOUR) * (f32(1) - colours))
        # Detail that is pale and faint, well above the floor, lies deeper in the haze.
        depth = _ramp(
            (murk / says - f32(_PER_COLOUR) * colours - f32(_PER_DARK) * floor) / f32(_MURK) + f32(2)
        )
        pale = _find_airlight(cells, floor, depth, summary)
        if is_first_thread():
            summary[FLOOR] = floor
            summary[UNEVENNESS] = f32(0.15) + depth
            summary[TRUST] = pale * says / (says + f32(0.001) * f32(count))


@helper
def _wanted(votes: np.ndarray, summary: np.ndarray, row: int, column: int) -> Any:
    """The stretch, 1 / transmission - 1, that one cell calls for."""
    floor, faintest = (
        summary[FLOOR],
        _least((summary[AIRLIGHT], summary[AIRLIGHT + 1], summary[AIRLIGHT + 2])),
    )
    nearby = (votes[SAID, row, column] + f32(0.003) * floor) / (votes[SAY, row, column] + f32(0.003))
    veil = max(f32(_PER_FLOOR) * floor - f32(_SHADOW) + summary[UNEVENNESS] * (nearby - floor), f32(0))
    share = min(summary[TRUST] * veil / faintest, f32(MAX_STRETCH / (1 + MAX_STRETCH)))
    return share / (f32(1) - share)


@helper
def _towards(held: Any, wanted: Any, share: Any, step: Any) -> Any:
    return held + min(max(share * (wanted - held), -step), step)


@kernel
def settle(
    votes: np.ndarray,
    summary: np.ndarray,
    limits: np.ndarray,
    by_rows: int,
    wanted: np.ndarray,
    stretch: np.ndarray,
    airlight: np.ndarray,
) -> None:
    """Moves `stretch` and `airlight` a SHARE of the way to what the blurred votes call for.

    That changes no pixel by more than STEP levels, unless the mean change called for is a CUT.
    With `by_rows` a whole row of cells takes the least that any of them calls for.
    """
    down, across = stretch.shape
    for _ in grid_stride(1):
        change = f32(0)
        for i in block_stride(down * across):
            row, column = i // across, i % across
            held, wanted[row, column] = stretch[row, column], _wanted(votes, summary, row, column)
            change += abs(f32(1) / (f32(1) + wanted[row, column]) - f32(1) / (f32(1) + held))
        is_cut = _sum(change, f32(_FINE)) * summary[AIRLIGHT + 1] >= limits[CUT] * f32(down * across)
        share, step = (f32(1), f32(1e6)) if is_cut else (limits[BLEND], limits[MAX_STEP] * f32(0.5))
        syncthreads()
        if by_rows:
            for row in block_stride(down):
                least = wanted[row, 0]
                for column in range(across):
                    least = min(least, wanted[row, column])
                wanted[row, 0] = least
            syncthreads()
        for i in block_stride(down * across):
            row, column = i // across, i % across
            goal = wanted[row, 0 if by_rows else column]
            stretch[row, column] = _towards(stretch[row, column], goal, share, step / f32(255))
        for colour in block_stride(3):
            goal = summary[AIRLIGHT + colour]
            airlight[colour] = _towards(airlight[colour], goal, share, step / f32(MAX_STRETCH))
