"""Reduces a picture to a half-size one, and that to pyramids of cells.

small   int16 [grey or the two opponent colours, y, x]: sums of four pixels
cells   int16 [plane, row, column], 16 to a grey level. A cell is 4 pixels wide, and twice that at each level.
"""

import numpy as np
from numpy import int16

from ..simt import at, block_index, block_stride, grid_stride, helper, kernel, put, syncthreads

GREY, BLUE_YELLOW, RED_GREEN = 0, 1, 2
ACROSS = 3  # the horizontal slope's share of EDGE
DARKEST, BRIGHTEST = 4, 5  # the first is negated, so that both pool by their maximum
EDGE, FINE = 6, 7  # the size of the slopes, and of the Laplacian
CHANGE, NEW, STIR = 8, 9, 10  # see `motion.compare`
PLANES = 11
CELL_PX = 4
PER_LEVEL = 16


@helper
def distance(a: int, b: int) -> int16:
    difference = int16(a - b)
    return max(difference, int16(-difference))


@helper
def pair(row: np.ndarray, x: int) -> int16:
    return int16(at(row, 2 * x) + at(row, 2 * x + 1))


@helper
def slope(plane: np.ndarray, y: int, x: int, step: int) -> int16:
    """The size of the horizontal slope plus that of the vertical one."""
    above, row, below = plane[max(y - step, 0)], plane[y], plane[min(y + step, len(plane) - 1)]
    return int16(distance(at(row, x - step), at(row, x + step)) + distance(at(above, x), at(below, x)))


@helper
def edge_at(planes: tuple, y: int, x: int, step: int) -> int16:
    """A colour's edge counts for half, as it is noisier, and shows a drone that is as bright as the sky."""
    grey, blue_yellow, red_green = planes
    coloured = max(slope(blue_yellow, y, x, step), slope(red_green, y, x, step))
    return max(slope(grey, y, x, step), int16(coloured >> 1))


@kernel
def shrink(image: np.ndarray, sums: np.ndarray, small: np.ndarray) -> None:
    """From BGR [y, 3x + channel]."""
    width = small.shape[2]
    for y in grid_stride(small.shape[1]):
        upper, lower, both = image[2 * y], image[2 * y + 1], sums[block_index()]
        grey, blue_yellow, red_green = small[GREY, y], small[BLUE_YELLOW, y], small[RED_GREEN, y]
        for i in block_stride(6 * width):
            put(both, i, at(upper, i) + at(lower, i))
        syncthreads()
        for x in block_stride(width):
            blue = int16(at(both, 6 * x) + at(both, 6 * x + 3))
            green = int16(at(both, 6 * x + 1) + at(both, 6 * x + 4))
            red = int16(at(both, 6 * x + 2) + at(both, 6 * x + 5))
            put(grey, x, int16(blue + green + green + red + 2) >> 2)
            put(blue_yellow, x, blue - (int16(red + green) >> 1))
            put(red_green, x, red - green)
        syncthreads()


@kernel
def pool(small: np.ndarray, slopes: np.ndarray, cells: np.ndarray) -> None:
    """Fills the planes of colour, brightness and texture. The outermost columns have no slopes."""
    grey, planes = small[GREY], (small[GREY], small[BLUE_YELLOW], small[RED_GREEN])
    height, width = grey.shape
    for y in grid_stride(cells.shape[1]):
        mine = slopes[block_index()]
        across, edge, fine = mine[0], mine[1], mine[2]
        for half in range(2):
            middle, start = 2 * y + half, half * width + 1
            above, row, below = grey[max(middle - 1, 0)], grey[middle], grey[min(middle + 1, height - 1)]
            for x in block_stride(width - 2):
                left, centre, right = at(row, x), at(row, x + 1), at(row, x + 2)
                up, down = at(above, x + 1), at(below, x + 1)
                put(across, start + x, distance(left, right))
                put(edge, start + x, edge_at(planes, middle, x + 1, 1))
                put(fine, start + x, distance(left + right, 2 * centre) + distance(up + down, 2 * centre))
        syncthreads()
        for kind in range(3):
            halves, row = mine[kind], cells[EDGE + kind - 1 if kind else ACROSS, y]
            upper, lower, mean = small[kind, 2 * y], small[kind, 2 * y + 1], cells[kind, y]
            for x in block_stride(width >> 1):
                put(row, x, int16(pair(halves, x) + pair(halves, (width >> 1) + x)))
            for x in block_stride(width >> 1):
                put(mean, x, int16(pair(upper, x) + pair(lower, x)))
        upper, lower, darkest, brightest = (
            grey[2 * y],
            grey[2 * y + 1],
            cells[DARKEST, y],
            cells[BRIGHTEST, y],
        )
        for x in block_stride(width >> 1):
            a, b, c, d = at(upper, 2 * x), at(upper, 2 * x + 1), at(lower, 2 * x), at(lower, 2 * x + 1)
            put(darkest, x, -4 * min(min(a, b), min(c, d)))
            put(brightest, x, 4 * max(max(a, b), max(c, d)))
        syncthreads()


@kernel
def halve(cells: np.ndarray, first: int, count: int, coarser: np.ndarray) -> None:
    """Makes `count` planes of the next level."""
    height, width = coarser.shape[1], coarser.shape[2]
    for y in grid_stride(height):
        for plane in range(first, first + count):
            upper, lower, row = cells[plane, 2 * y], cells[plane, 2 * y + 1], coarser[plane, y]
            extreme = DARKEST <= plane <= BRIGHTEST
            for x in block_stride(width):
                a, b, c, d = at(upper, 2 * x), at(upper, 2 * x + 1), at(lower, 2 * x), at(lower, 2 * x + 1)
                most, mean = max(max(a, b), max(c, d)), np.int32(np.int32(a + b + c + d + 2) >> 2)
                put(row, x, most if extreme else mean)
