"""The default's one look at the picture: the darkest (OFF) and brightest (ON) of each colour in each cell."""

from typing import Tuple

import numpy as np
from numpy import uint8, uint16

from ..simt import at, block_index, block_stride, grid_stride, helper, kernel, put, syncthreads

OFF, ON = 0, 3  # the first of each one's three planes
_ALONG = 40  # cells on the longer side, so that the result does not depend on the picture's size
_SMALLEST_PX = 4
_ROW_PAIRS = 8  # the most that are read in a cell


def grid_of(width: int, height: int) -> Tuple[int, int]:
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
