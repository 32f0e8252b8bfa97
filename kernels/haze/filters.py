"""Separable filters over float32 [plane, y, x]. Borders are mirrored about their last pixel."""

import numpy as np
from numpy import float32 as f32
from numpy import int32, uintp

from ..program import KernelLaunch
from ..simt import block_index, block_stride, grid_stride, helper, kernel, per_backend, syncthreads

SUM, MIN, MAX = range(3)
_MAX_BLOCKS = 256
_GPU_BAND, _GPU_RUN = 8, 8  # the length of a running sum on a GPU, in rows and columns


def gaussian(sigma: float, radius: int) -> np.ndarray:
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(f32)


def _scratch(planes: np.ndarray, radius: int) -> np.ndarray:
    count, height, width = planes.shape
    return np.zeros((min(count * height, _MAX_BLOCKS), width + 2 * radius), f32)


def separable_filter(
    planes: np.ndarray, down: np.ndarray, across: np.ndarray, blurred: np.ndarray
) -> KernelLaunch:
    """The launch of a convolution with the taps `down` and `across`."""
    rows = _scratch(planes, len(across) // 2)
    return KernelLaunch(separable, (planes, down, across, int32(SUM), rows, blurred), len(rows), 256)


def min_max_filter(planes: np.ndarray, operation: int, radius: int, out: np.ndarray) -> KernelLaunch:
    """The launch of an erosion (MIN) or a dilation (MAX) over a square."""
    rows, window = _scratch(planes, radius), np.ones(2 * radius + 1, f32)
    return KernelLaunch(separable, (planes, window, window, int32(operation), rows, out), len(rows), 256)


def box_filter(planes: np.ndarray, radius: int, means: np.ndarray) -> KernelLaunch:
    """The launch of a mean over a square."""
    rows = _scratch(planes, radius)
    return KernelLaunch(box, (planes, int32(radius), rows, means), len(rows), 256)


@helper
def _mirrored(index: int, size: int) -> int:
    """Reflects an index into range, repeatedly, as a small picture may be narrower than the filter."""
    while index < 0 or index >= size:
        index = -index if index < 0 else 2 * size - 2 - index
    return index


@helper
def _pad(row: np.ndarray, width: int, radius: int) -> None:
    syncthreads()
    for i in block_stride(radius):
        row[i] = row[radius + _mirrored(i - radius, width)]
        row[radius + width + i] = row[radius + _mirrored(width + i, width)]
    syncthreads()


@helper
def _accumulate(
    source: np.ndarray, tap: int, weight: float, operation: int, into: np.ndarray, width: int
) -> None:
    if tap == 0:
        for x in block_stride(width):
            into[x] = weight * source[x]
    elif operation == MAX:
        for x in block_stride(width):
            into[x] = source[x] if source[x] > into[x] else into[x]
    elif operation == MIN:
        for x in block_stride(width):
            into[x] = source[x] if source[x] < into[x] else into[x]
    else:
        for x in block_stride(width):
            into[x] += weight * source[x]


@kernel
def separable(
    planes: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    operation: int,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """Filters columns and then rows: a weighted SUM, or the MIN or MAX under taps of one."""
    count, height, width = planes.shape
    row, radius = rows[block_index()], across.size // 2
    for item in grid_stride(count * height):
        plane, y = item // height, item % height
        for tap in range(down.size):
            source = planes[plane, _mirrored(y + tap - down.size // 2, height)]
            _accumulate(source, tap, down[tap], operation, row[radius:], width)
        _pad(row, width, radius)
        for tap in range(across.size):
            _accumulate(row[tap:], tap, across[tap], operation, out[plane, y], width)
        syncthreads()


@helper
def _running_mean(row: np.ndarray, first: int, end: int, side: int, means: np.ndarray) -> None:
    share, window = f32(1) / f32(side * side), f32(0)
    for x in range(first, first + side):
        window += row[uintp(x)]
    means[first] = window * share
    for x in range(first + 1, end):
        window += row[uintp(x + side - 1)] - row[uintp(x - 1)]
        means[uintp(x)] = window * share


@kernel
def box(planes: np.ndarray, radius: int, rows: np.ndarray, means: np.ndarray) -> None:
    """Computes the mean over a square, by running sums."""
    count, height, width = planes.shape
    band, run = (
        per_backend(128, _GPU_BAND),
        per_backend(width, _GPU_RUN),
    )  # rounding errors start afresh in each
    bands, row = (height + band - 1) // band, rows[block_index()]
    columns = row[radius:]
    for item in grid_stride(count * bands):
        plane, top = planes[item // bands], item % bands * band
        for tap in range(2 * radius + 1):
            _accumulate(plane[_mirrored(top + tap - radius, height)], tap, f32(1), SUM, columns, width)
        for y in range(top, min(top + band, height)):
            _pad(row, width, radius)
            for part in block_stride((width + run - 1) // run):
                _running_mean(
                    row, part * run, min(part * run + run, width), 2 * radius + 1, means[item // bands, y]
                )
            syncthreads()
            entering, leaving = plane[_mirrored(y + radius + 1, height)], plane[_mirrored(y - radius, height)]
            for x in block_stride(width):
                columns[x] += entering[x] - leaving[x]
