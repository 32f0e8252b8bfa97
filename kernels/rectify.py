"""Rectification by bilinear remapping: of a whole frame, a downscaled one, or a run of pixels.

Images are [y, 3x + channel]. `source_px` is [y, x, (x, y)]: where each ideal pixel lies in the captured one.
"""

from typing import List, NamedTuple

import numpy as np
from numpy import int32, uint16, uint32

from .program import KernelLaunch
from .simt import at, block_index, block_stride, grid_stride, helper, kernel, put, syncthreads

_BITS = 5  # positions are kept to 1/32 of a pixel
_ONE = 1 << _BITS
_BLUE_AND_RED, _GREEN = 0xFF00FF, 0xFF00
_COLUMN, _ROW, _FRACTIONS = range(3)


class RawEye(NamedTuple):
    """An unrectified image and its remap table, for `rectify_run`."""

    captured: np.ndarray
    taps: np.ndarray


RECTIFIED = RawEye(np.zeros((1, 3), np.uint8), np.zeros((1, 3, 1), uint16))  # for an eye that needs nothing


def taps_of(source_px: np.ndarray, width: int, height: int) -> np.ndarray:
    """Builds the remap table [y, field, x]: the first of four source pixels, and their fractions."""
    taps = np.zeros((len(source_px), 3, source_px.shape[1]), uint16)
    for axis, side in ((_COLUMN, width), (_ROW, height)):
        fixed = (np.fmin(np.fmax(source_px[..., axis], 0), side - 1) * _ONE + 0.5).astype(int32)
        taps[:, axis] = whole = np.minimum(fixed >> _BITS, side - 2)
        taps[:, _FRACTIONS] |= (fixed - whole * _ONE).astype(uint16) << 8 * axis
    return taps


def rectifying(
    captured: np.ndarray, source_px: np.ndarray, ideal: np.ndarray, scale: int = 1
) -> List[KernelLaunch]:
    """The steps that rectify `captured` into `ideal`, which is smaller by `scale`.

    The result is close to rectifying first and box-filtering after. Gathering scattered pixels is what costs,
    so the boxes are averaged first, about half a box apart.
    """
    spacing = max(3 * scale // 5, 1)
    rows, columns = ((side - scale) // spacing + 1 for side in (len(captured), captured.shape[1] // 3))
    places = source_px[: len(ideal) * scale, : ideal.shape[1] // 3 * scale]
    before, after = (places[middle::scale, middle::scale] for middle in ((scale - 1) // 2, scale // 2))
    taps = taps_of((before + after - (scale - 1)) / (2 * spacing), columns, rows)
    packed = np.zeros(rows * columns, uint32)
    sums = np.zeros((rows, captured.shape[1] if scale > 1 else 1), uint16)
    return [
        KernelLaunch(pack, (captured, int32(scale), int32(spacing), sums, packed), rows, 256),
        KernelLaunch(resample, (packed, int32(columns), taps, ideal), len(ideal), 256),
    ]


@helper
def _word(row: np.ndarray, x: int) -> int:
    return at(row, 3 * x) | at(row, 3 * x + 1) << 8 | at(row, 3 * x + 2) << 16


@helper
def _pack_boxes(
    captured: np.ndarray, y: int, scale: int, spacing: int, sums: np.ndarray, packed: np.ndarray
) -> None:
    for down in range(scale):
        row = captured[spacing * y + down]
        for i in block_stride(row.size):
            put(sums, i, at(row, i) + (at(sums, i) if down else 0))
    syncthreads()
    share = 65536 // (int(scale) * int(scale))
    for x in block_stride(packed.size):
        blue = green = red = int32(0)
        for across in range(scale):
            i = 3 * (spacing * x + across)
            blue, green, red = (
                int32(blue + at(sums, i)),
                int32(green + at(sums, i + 1)),
                int32(red + at(sums, i + 2)),
            )
        blue, green, red = (
            int32(blue * share + 32768),
            int32(green * share + 32768),
            int32(red * share + 32768),
        )
        put(packed, x, blue >> 16 | green >> 16 << 8 | red >> 16 << 16)
    syncthreads()


@helper
def _pack_fours(upper: np.ndarray, lower: np.ndarray, means: np.ndarray, packed: np.ndarray) -> None:
    """Packs 2 x 2 means, summed in 16 bits, which takes a Nano half the time."""
    for i in block_stride(upper.size - 3):
        put(means, i, uint16(at(upper, i) + at(lower, i) + at(upper, i + 3) + at(lower, i + 3) + 2) >> 2)
    syncthreads()
    for x in block_stride(packed.size):
        put(packed, x, _word(means, x))
    syncthreads()


@kernel
def pack(captured: np.ndarray, scale: int, spacing: int, sums: np.ndarray, packed: np.ndarray) -> None:
    """Packs the mean of each box of `scale` pixels a side into a word, so that one gather fetches it."""
    width = packed.size // len(sums)
    for y in grid_stride(len(sums)):
        row, mine = packed[y * width : (y + 1) * width], sums[block_index()]
        if scale == 1:
            for x in block_stride(row.size):
                put(row, x, _word(captured[y], x))
        elif scale == 2:
            _pack_fours(captured[y], captured[y + 1], mine, row)
        elif scale == 3:  # as a constant it is vectorised
            _pack_boxes(captured, y, 3, 1, mine, row)
        else:
            _pack_boxes(captured, y, scale, spacing, mine, row)


@helper
def _mix(pixels: tuple, weights: tuple, channels: int) -> uint32:
    """The weighted sum of four pixels. The weights add up to 256, so a word can hold two channels."""
    upper = uint32(uint32(pixels[0] & channels) * weights[0] + uint32(pixels[1] & channels) * weights[1])
    lower = uint32(uint32(pixels[2] & channels) * weights[2] + uint32(pixels[3] & channels) * weights[3])
    return uint32(upper + lower + uint32(channels & 0x808080))


@helper
def _blend(pixels: tuple, fractions: int, row: np.ndarray, x: int) -> None:
    """Writes the bilinear blend of four packed pixels."""
    across, down = fractions & 255, fractions >> 8
    both = (across * down + 2) >> 2
    right, below = 8 * across - both, 8 * down - both
    weights = uint32(256 - right - below - both), uint32(right), uint32(below), uint32(both)
    blue_and_red = _mix(pixels, weights, _BLUE_AND_RED)
    put(row, 3 * x, blue_and_red >> 8 & 255)
    put(row, 3 * x + 1, _mix(pixels, weights, _GREEN) >> 16 & 255)
    put(row, 3 * x + 2, blue_and_red >> 24 & 255)


@kernel
def resample(packed: np.ndarray, width: int, taps: np.ndarray, ideal: np.ndarray) -> None:
    """Fills `ideal` from the packed image, through the remap table."""
    for y in grid_stride(len(ideal)):
        for x in block_stride(taps.shape[2]):
            i = int32(at(taps[y, _ROW], x) * width + at(taps[y, _COLUMN], x))
            pixels = at(packed, i), at(packed, i + 1), at(packed, i + width), at(packed, i + width + 1)
            _blend(pixels, at(taps[y, _FRACTIONS], x), ideal[y], x)


@helper
def rectify_run(
    captured: np.ndarray, taps: np.ndarray, y: int, first: int, last: int, ideal: np.ndarray
) -> None:
    """Fills pixels `first` to `last` of one full-size row, in one thread. Does nothing for RECTIFIED."""
    if len(taps) > 1:
        for x in range(max(first, 0), min(last + 1, taps.shape[2])):
            column, row = at(taps[y, _COLUMN], x), at(taps[y, _ROW], x)
            upper, lower = captured[row], captured[row + 1]
            pixels = (
                _word(upper, column),
                _word(upper, column + 1),
                _word(lower, column),
                _word(lower, column + 1),
            )
            _blend(pixels, at(taps[y, _FRACTIONS], x), ideal[y], x)
