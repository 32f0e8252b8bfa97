"""Separable filters over float32 [plane, y, x]. Borders are mirrored about their last pixel."""

import numpy as np
from numpy import float32 as f32
from numpy import int32, uintp

from ..program import KernelLaunch
from ..simt import block_index, block_stride, grid_stride, helper, kernel, per_backend, syncthreads

SUM, LEAST, GREATEST = range(3)
_MAX_BLOCKS = 256
_GPU_BAND, _GPU_RUN = 8, 8  # rows and columns over which a running sum runs there


def gaussian(sigma: float, reach: int) -> np.ndarray:
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(f32)


def _scratch(planes: np.ndarray, reach: int) -> np.ndarray:
    count, height, width = planes.shape
    return np.zeros((min(count * height, _MAX_BLOCKS), width + 2 * reach), f32)


def separable_filter(
    planes: np.ndarray, down: np.ndarray, across: np.ndarray, blurred: np.ndarray
) -> KernelLaunch:
    rows = _scratch(planes, len(across) // 2)
    return KernelLaunch(sweep, (planes, down, across, int32(SUM), rows, blurred), len(rows), 256)


def min_max_filter(planes: np.ndarray, how: int, reach: int, out: np.ndarray) -> KernelLaunch:
    """The LEAST or the GREATEST in a square."""
    rows, window = _scratch(planes, reach), np.ones(2 * reach + 1, f32)
    return KernelLaunch(sweep, (planes, window, window, int32(how), rows, out), len(rows), 256)


def box_filter(planes: np.ndarray, reach: int, means: np.ndarray) -> KernelLaunch:
    rows = _scratch(planes, reach)
    return KernelLaunch(box, (planes, int32(reach), rows, means), len(rows), 256)


@helper
def _mirrored(index: int, size: int) -> int:
    """Steps back and forth, as a small picture may be narrower than the filter."""
    while index < 0 or index >= size:
        index = -index if index < 0 else 2 * size - 2 - index
    return index


@helper
def _pad(row: np.ndarray, width: int, reach: int) -> None:
    syncthreads()
    for i in block_stride(reach):
        row[i] = row[reach + _mirrored(i - reach, width)]
        row[reach + width + i] = row[reach + _mirrored(width + i, width)]
    syncthreads()


@helper
def _fold(source: np.ndarray, tap: int, weight: float, how: int, into: np.ndarray, width: int) -> None:
    if tap == 0:
        for x in block_stride(width):
            into[x] = weight * source[x]
    elif how == GREATEST:
        for x in block_stride(width):
            into[x] = source[x] if source[x] > into[x] else into[x]
    elif how == LEAST:
        for x in block_stride(width):
            into[x] = source[x] if source[x] < into[x] else into[x]
    else:
        for x in block_stride(width):
            into[x] += weight * source[x]


@kernel
def sweep(
    planes: np.ndarray, down: np.ndarray, across: np.ndarray, how: int, rows: np.ndarray, out: np.ndarray
) -> None:
    """The SUM weighted by the taps `down` and `across`, or the LEAST or GREATEST under taps of one."""
    count, height, width = planes.shape
    row, reach = rows[block_index()], across.size // 2
    for item in grid_stride(count * height):
        plane, y = item // height, item % height
        for tap in range(down.size):
            source = planes[plane, _mirrored(y + tap - down.size // 2, height)]
            _fold(source, tap, down[tap], how, row[reach:], width)
        _pad(row, width, reach)
        for tap in range(across.size):
            _fold(row[tap:], tap, across[tap], how, out[plane, y], width)
        syncthreads()


@helper
def _run_along(row: np.ndarray, first: int, end: int, side: int, means: np.ndarray) -> None:
    share, window = f32(1) / f32(side * side), f32(0)
    for x in range(first, first + side):
        window += row[uintp(x)]
    means[first] = window * share
    for x in range(first + 1, end):
        window += row[uintp(x + side - 1)] - row[uintp(x - 1)]
        means[uintp(x)] = window * share


@kernel
def box(planes: np.ndarray, reach: int, rows: np.ndarray, means: np.ndarray) -> None:
    """The mean over a square, by running sums."""
    count, height, width = planes.shape
    band, run = (
        per_backend(128, _GPU_BAND),
        per_backend(width, _GPU_RUN),
    )  # rounding errors start afresh in each
    bands, row = (height + band - 1) // band, rows[block_index()]
    columns = row[reach:]
    for item in grid_stride(count * bands):
        plane, top = planes[item // bands], item % bands * band
        for tap in range(2 * reach + 1):
            _fold(plane[_mirrored(top + tap - reach, height)], tap, f32(1), SUM, columns, width)
        for y in range(top, min(top + band, height)):
            _pad(row, width, reach)
            for part in block_stride((width + run - 1) // run):
                _run_along(
                    row, part * run, min(part * run + run, width), 2 * reach + 1, means[item // bands, y]
                )
            syncthreads()
            coming, going = plane[_mirrored(y + reach + 1, height)], plane[_mirrored(y - reach, height)]
            for x in block_stride(width):
                columns[x] += coming[x] - going[x]
