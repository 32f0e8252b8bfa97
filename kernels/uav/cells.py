"""Builds a half-size image, and from it a pyramid of cells with colour, brightness and texture planes.

small   int16 [grey or the two opponent colours, y, x]: sums of four pixels
cells   int16 [plane, row, column], 16 to a grey level. A cell is 4 pixels wide, and twice that at each level.
"""

import numpy as np
from numpy import int16

from ..simt import at, block_index, block_stride, grid_stride, helper, kernel, put, syncthreads

GREY, BLUE_YELLOW, RED_GREEN = 0, 1, 2
EDGE_X = 3  # the horizontal gradient's part of EDGE
DARKEST, BRIGHTEST = 4, 5  # the first is negated, so that both pool by their maximum
EDGE, LAPLACIAN = 6, 7  # the magnitudes of the gradient and of the Laplacian
CHANGE, TOLERANT_CHANGE, MOTION_ENERGY = 8, 9, 10  # see `motion.difference_frames`
PLANES = 11
CELL_PX = 4
PER_LEVEL = 16


@helper
def abs_diff(a: int, b: int) -> int16:
    difference = int16(a - b)
    return max(difference, int16(-difference))


@helper
def pair_sum(row: np.ndarray, x: int) -> int16:
    return int16(at(row, 2 * x) + at(row, 2 * x + 1))


@helper
def gradient(plane: np.ndarray, y: int, x: int, step: int) -> int16:
    """The L1 magnitude of the gradient, by central differences."""
    above, row, below = plane[max(y - step, 0)], plane[y], plane[min(y + step, len(plane) - 1)]
    return int16(abs_diff(at(row, x - step), at(row, x + step)) + abs_diff(at(above, x), at(below, x)))


@helper
def edge_at(planes: tuple, y: int, x: int, step: int) -> int16:
    """The edge strength. Colour finds a drone as bright as the sky, but is noisy, so it counts for half."""
    grey, blue_yellow, red_green = planes
    coloured = max(gradient(blue_yellow, y, x, step), gradient(red_green, y, x, step))
    return max(gradient(grey, y, x, step), int16(coloured >> 1))


@kernel
def downsample(image: np.ndarray, sums: np.ndarray, small: np.ndarray) -> None:
    """Halves a BGR image [y, 3x + channel] into grey and two opponent colours."""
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
def pool(small: np.ndarray, gradients: np.ndarray, cells: np.ndarray) -> None:
    """Fills the finest level's colour, brightness and texture. The outermost columns have no gradient."""
    grey, planes = small[GREY], (small[GREY], small[BLUE_YELLOW], small[RED_GREEN])
    height, width = grey.shape
    for y in grid_stride(cells.shape[1]):
        scratch = gradients[block_index()]
        across, edge, fine = scratch[0], scratch[1], scratch[2]
        for half in range(2):
            middle, start = 2 * y + half, half * width + 1
            above, row, below = grey[max(middle - 1, 0)], grey[middle], grey[min(middle + 1, height - 1)]
            for x in block_stride(width - 2):
                left, centre, right = at(row, x), at(row, x + 1), at(row, x + 2)
                up, down = at(above, x + 1), at(below, x + 1)
                put(across, start + x, abs_diff(left, right))
                put(edge, start + x, edge_at(planes, middle, x + 1, 1))
                put(fine, start + x, abs_diff(left + right, 2 * centre) + abs_diff(up + down, 2 * centre))
        syncthreads()
        for kind in range(3):
            halves, row = scratch[kind], cells[EDGE + kind - 1 if kind else EDGE_X, y]
            upper, lower, mean = small[kind, 2 * y], small[kind, 2 * y + 1], cells[kind, y]
            for x in block_stride(width >> 1):
                put(row, x, int16(pair_sum(halves, x) + pair_sum(halves, (width >> 1) + x)))
            for x in block_stride(width >> 1):
                put(mean, x, int16(pair_sum(upper, x) + pair_sum(lower, x)))
        upper = grey[2 * y]
        lower = grey[2 * y + 1]
        darkest = cells[DARKEST, y]
        brightest = cells[BRIGHTEST, y]
        for x in block_stride(width >> 1):
            a, b, c, d = at(upper, 2 * x), at(upper, 2 * x + 1), at(lower, 2 * x), at(lower, 2 * x + 1)
            put(darkest, x, -4 * min(min(a, b), min(c, d)))
            put(brightest, x, 4 * max(max(a, b), max(c, d)))
        syncthreads()


@kernel
def reduce_level(cells: np.ndarray, first: int, count: int, coarser: np.ndarray) -> None:
    """Pools `count` planes 2x2 into the next level: by maximum for the extremes, otherwise by mean."""
    height, width = coarser.shape[1], coarser.shape[2]
    for y in grid_stride(height):
        for plane in range(first, first + count):
            upper, lower, row = cells[plane, 2 * y], cells[plane, 2 * y + 1], coarser[plane, y]
            extreme = DARKEST <= plane <= BRIGHTEST
            for x in block_stride(width):
                a, b, c, d = at(upper, 2 * x), at(upper, 2 * x + 1), at(lower, 2 * x), at(lower, 2 * x + 1)
                most, mean = max(max(a, b), max(c, d)), np.int32(np.int32(a + b + c + d + 2) >> 2)
                put(row, x, most if extreme else mean)
