"""The published spotter's features: four channels, a Gaussian pyramid of each, and centre minus surround.

A level is int16 [channel, y, x], six to a grey level. Its sides are half the last one's, rounded up.
Features are float32 [4 * channel + scale, cell], in grey levels. A cell is 8 x 8 pixels.
`rows` and `spare` are int16 [block, 3, x] scratch, a little wider than the rows that they are given.
"""

from typing import List, Sequence

import numpy as np
from numpy import float32, int16, int32

from ..program import KernelLaunch
from ..resampling import linear_taps
from ..simt import (
    at,
    block_index,
    block_stride,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    put,
    syncthreads,
)
from . import forest

INTENSITY, RED_GREEN, BLUE_YELLOW, CONTRAST = range(4)
CHANNELS = 4
PER_LEVEL = 6
CELL_PX = 8


@helper
def _mirrored(index: int, size: int) -> int:
    return max(min(abs(index), 2 * size - 2 - abs(index)), 0)


@helper
def _blur_columns(plane: np.ndarray, y: int, height: int, count: int, sums: np.ndarray) -> None:
    """Filters vertically about row 2y, with the binomial kernel 1 4 6 4 1."""
    a, b, c = plane[_mirrored(2 * y - 2, height)], plane[_mirrored(2 * y - 1, height)], plane[2 * y]
    d, e = plane[_mirrored(2 * y + 1, height)], plane[_mirrored(2 * y + 2, height)]
    for x in block_stride(count):
        put(sums, x, at(a, x) + at(e, x) + 4 * (at(b, x) + at(d, x)) + 6 * at(c, x))
    syncthreads()


@helper
def _blur_along(sums: np.ndarray, width: int, spare: np.ndarray, out: np.ndarray) -> None:
    """Filters and decimates horizontally the `width` sums that begin at sums[2]."""
    even, odd = spare[0], spare[1]
    for x in block_stride(2):
        sums[x] = sums[2 + _mirrored(x - 2, width)]
        sums[width + 2 + x] = sums[2 + _mirrored(width + x, width)]
    syncthreads()
    for x in block_stride(len(out) + 2):  # apart, or the next loop is not vectorised
        put(even, x, at(sums, 2 * x))
        put(odd, x, at(sums, 2 * x + 1))
    syncthreads()
    for x in block_stride(len(out)):
        near, far = at(odd, x) + at(odd, x + 1), at(even, x) + at(even, x + 2)
        put(out, x, int32(int32(far + 4 * near + 6 * at(even, x + 1) + 128) >> 8))
    syncthreads()


@helper
def _sum_columns(plane: np.ndarray, y: int, side: int, count: int, sums: np.ndarray) -> None:
    """Sums the image rows that make up row y of the cells."""
    for step in range(side):
        row, kept = plane[side * y + step], int16(step > 0)
        for x in block_stride(count):
            put(sums, x, kept * at(sums, x) + at(row, x))
    syncthreads()


@helper
def _four(sums: np.ndarray, x: int) -> int:
    return at(sums, x) + at(sums, x + 1) + at(sums, x + 2) + at(sums, x + 3)


@helper
def _average_along(sums: np.ndarray, side: int, means: np.ndarray) -> None:
    share = float32(1 / PER_LEVEL) / float32(side * side)
    if side == 8:  # constants, so that each case is vectorised
        for x in block_stride(len(means)):
            put(means, x, float32(int32(_four(sums, 8 * x) + _four(sums, 8 * x + 4))) * share)
    elif side == 4:
        for x in block_stride(len(means)):
            put(means, x, float32(int32(_four(sums, 4 * x))) * share)
    else:
        for x in block_stride(len(means)):
            put(
                means,
                x,
                float32(int32(at(sums, side * x) + (side - 1) * at(sums, side * x + side - 1))) * share,
            )
    syncthreads()


@helper
def _opponent_colours(colours: np.ndarray, width: int, rows: np.ndarray) -> None:
    """Converts BGR to intensity and two opponent colours, each stored from rows[channel, 2] on."""
    intensity, red_green, blue_yellow = rows[INTENSITY], rows[RED_GREEN], rows[BLUE_YELLOW]
    for x in block_stride(width):
        blue, green, red = at(colours, 3 * x), at(colours, 3 * x + 1), at(colours, 3 * x + 2)
        put(intensity, x + 2, 2 * (blue + green + red))
        put(red_green, x + 2, 6 * (red - green))
        put(blue_yellow, x + 2, 6 * blue - 3 * (red + green))
    syncthreads()


@kernel
def first_level(
    image: np.ndarray,
    rows: np.ndarray,
    spare: np.ndarray,
    level: np.ndarray,
    coarser: np.ndarray,
    features: np.ndarray,
) -> None:
    """Computes level 0's intensity from BGR, and level 1 and the finest features of three channels.

    The channels are linear in BGR, so the colours never need storing at full size.
    """
    _, height, width = level.shape
    across = width // CELL_PX
    for y in grid_stride(height // CELL_PX):
        opponent, scratch = rows[block_index()], spare[block_index()]
        for half in range(CELL_PX // 2 * y, CELL_PX // 2 * (y + 1)):
            _blur_columns(image, half, height, 3 * width, scratch[2])
            _opponent_colours(scratch[2], width, opponent)
            for channel in range(CONTRAST):
                _blur_along(opponent[channel], width, scratch, coarser[channel, half])
        _sum_columns(image, y, CELL_PX, 3 * width, scratch[2])
        _opponent_colours(scratch[2], width, opponent)
        for channel in range(CONTRAST):
            _average_along(
                opponent[channel, 2:], CELL_PX, features[4 * channel, y * across : (y + 1) * across]
            )
        for line in range(CELL_PX * y, CELL_PX * (y + 1)):
            row, intensity = image[line], level[INTENSITY, line]
            for x in block_stride(width):
                blue, green, red = int16(at(row, 3 * x)), int16(at(row, 3 * x + 1)), int16(at(row, 3 * x + 2))
                put(intensity, x, 2 * int16(int16(blue + green) + red))


@kernel
def pyramid_down(
    level: np.ndarray, first: int, end: int, rows: np.ndarray, spare: np.ndarray, coarser: np.ndarray
) -> None:
    """Computes the next pyramid level of the channels from `first` to before `end`."""
    _, height, width = level.shape
    for y in grid_stride(coarser.shape[1]):
        sums = rows[block_index(), 0]
        for channel in range(first, end):
            _blur_columns(level[channel], y, height, width, sums[2:])
            _blur_along(sums, width, spare[block_index()], coarser[channel, y])


@kernel
def add_band(
    coarser: np.ndarray, weight: int, rectified: bool, rows: np.ndarray, spare: np.ndarray, level: np.ndarray
) -> None:
    """Sets CONTRAST to the coarser level's, upsampled, plus `weight` / 1024 of this level's intensity.

    From the top of the pyramid down, that filters by the contrast sensitivity function with no FFT.
    """
    plane, width = coarser[CONTRAST], level.shape[2]
    (down, across), sign = plane.shape, int16(-1 if rectified else 1)
    for y in grid_stride(level.shape[1]):
        sums, intensity, out = rows[block_index(), 0], level[INTENSITY, y], level[CONTRAST, y]
        a, b, c = plane[_mirrored((y >> 1) - 1, down)], plane[y >> 1], plane[min((y >> 1) + 1, down - 1)]
        of_a, of_b, of_c = 1 - (y & 1), 6 - 2 * (y & 1), 1 + 3 * (y & 1)
        for x in block_stride(across):
            put(sums, x + 1, of_a * at(a, x) + of_b * at(b, x) + of_c * at(c, x))
        syncthreads()
        if is_first_thread():
            sums[0], sums[across + 1] = sums[min(2, across)], sums[across]
        syncthreads()
        enlarged = spare[block_index(), 0]
        for x in block_stride(across):
            left, middle, right = at(sums, x), at(sums, x + 1), at(sums, x + 2)
            put(enlarged, 2 * x, int32(left + 6 * middle + right + 4) >> 3)
            put(enlarged, 2 * x + 1, int32(middle + right + 1) >> 1)
        syncthreads()
        for x in block_stride(width):
            band = int16(int32(128 * at(enlarged, x) + weight * at(intensity, x) + 512) >> 10)
            put(out, x, max(band, int16(sign * band)))
        syncthreads()


@kernel
def average_cells(centre: np.ndarray, first: int, scale: int, rows: np.ndarray, features: np.ndarray) -> None:
    """Sets feature `scale` (0 to 3) of the channels from `first` on to this level's mean in each cell."""
    side, sums = CELL_PX >> scale, rows[block_index(), 0]
    across = centre.shape[2] // side
    for y in grid_stride(centre.shape[1] // side):
        for channel in range(first, CHANNELS):
            _sum_columns(centre[channel], y, side, centre.shape[2], sums)
            _average_along(sums, side, features[4 * channel + scale, y * across : (y + 1) * across])


@kernel
def subtract_surround(surround: np.ndarray, scale: int, wide: np.ndarray, features: np.ndarray) -> None:
    """Sets feature `scale` of each channel to its absolute difference from this level, interpolated."""
    (_, height, width), across = surround.shape, wide.shape[2]
    down = features.shape[1] // across
    for channel in grid_stride(CHANNELS):
        rows = wide[channel]
        for x in block_stride(across):
            left, right, part = linear_taps(x, across, width)
            for y in range(height):
                a, b = float32(at(surround[channel, y], left)), float32(at(surround[channel, y], right))
                rows[y, x] = (a + part * (b - a)) * float32(1 / PER_LEVEL)
        for y in range(down):
            top, bottom, part = linear_taps(y, down, height)
            upper, lower, out = rows[top], rows[bottom], features[4 * channel + scale, y * across :]
            for x in block_stride(across):
                out[x] = abs(out[x] - upper[x] - part * (lower[x] - upper[x]))


LEVELS = 7
FEATURES = 16
_REJECT_BELOW = 0.1


def contrast_sensitivity(cycles_per_px: np.ndarray) -> np.ndarray:
    """The eagle's contrast sensitivity, at 60 pixels to a degree, scaled to a peak of one."""
    cycles_per_degree = 60 * cycles_per_px
    return (np.exp(-0.25 * cycles_per_degree) - np.exp(-0.32 * cycles_per_degree)) / 0.09058


def band_weights() -> np.ndarray:
    """Least-squares weights of the pyramid levels, in 1024ths, that fit `contrast_sensitivity`."""
    frequencies = np.geomspace(0.003, 0.5, 200)
    passes = [np.cos(np.pi * frequencies * 2**level) ** 8 for level in range(LEVELS - 1)]  # down and up again
    responses = np.cumprod([np.ones_like(frequencies), *passes], axis=0)
    bands = responses[:-1] - responses[1:]
    gains = np.rint(1024 * np.linalg.lstsq(bands.T, contrast_sensitivity(frequencies), rcond=None)[0])
    return np.diff(np.r_[0, gains, 0]).astype(int32)


class PaperPlan:
    """Buffers and launches of the published spotter, for a BGR `image` [y, 3x + channel]."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        self.shape = down, across = image.shape[0] // CELL_PX, image.shape[1] // 3 // CELL_PX
        self.levels = [
            np.zeros((CHANNELS, -(-CELL_PX * down >> level), -(-CELL_PX * across >> level)), int16)
            for level in range(LEVELS + 1)  # the last stays zero
        ]
        self.features = np.zeros((FEATURES, down * across), float32)
        self.scores = np.zeros(down * across, float32)

    def feature_steps(self) -> List[KernelLaunch]:
        levels, (down, across) = self.levels, self.shape
        rows, spare = (np.zeros((down, 3, count * CELL_PX * across + 6), int16) for count in (1, 3))

        def pyramid(level: int, first: int, end: int) -> List[KernelLaunch]:
            return [
                KernelLaunch(pyramid_down, (fine, int32(first), int32(end), rows, spare, coarse), down, 256)
                for fine, coarse in zip(levels[level:], levels[level + 1 : LEVELS])
            ]

        steps = [KernelLaunch(first_level, (self.image, rows, spare, *levels[:2], self.features), down, 256)]
        steps += pyramid(1, 0, CONTRAST)
        for level, weight in reversed(list(enumerate(band_weights()))):
            arguments = (levels[level + 1], weight, np.bool_(level == 0), rows, spare, levels[level])
            steps.append(KernelLaunch(add_band, arguments, down, 256))
        steps += pyramid(0, CONTRAST, CHANNELS)
        for scale, centre in enumerate(levels[:4]):
            averaging = (centre, int32(0 if scale else CONTRAST), int32(scale), rows, self.features)
            steps.append(KernelLaunch(average_cells, averaging, down, 128))
        for scale, surround in enumerate(levels[4:LEVELS]):
            wide = np.zeros((*surround.shape[:2], across), float32)
            steps.append(
                KernelLaunch(subtract_surround, (surround, int32(scale), wide, self.features), CHANNELS, 256)
            )
        return steps

    def classifier_steps(self, trees: Sequence[np.ndarray]) -> List[KernelLaunch]:
        places = np.zeros((self.shape[0], forest.BATCH), int32)
        voting = (self.features, *trees, float32(_REJECT_BELOW), places, self.scores)
        return [KernelLaunch(forest.vote_on_maps, voting, len(places))]
