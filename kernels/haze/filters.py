"""Separable filters over float32 [plane, y, x]. Borders are mirrored about their last pixel."""

import numpy as np
from numpy import float32 as f32
from numpy import int32, uintp

from ..program import Step
from ..team import helper, jobs, kernel, lanes, sync, team_number, tuned

SUM, LEAST, GREATEST = range(3)
_MAX_TEAMS = 256
_GPU_BAND, _GPU_RUN = 8, 8  # rows and columns over which a running sum runs there


def gaussian(sigma: float, reach: int) -> np.ndarray:
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(f32)


def _scratch(planes: np.ndarray, reach: int) -> np.ndarray:
    count, height, width = planes.shape
    return np.zeros((min(count * height, _MAX_TEAMS), width + 2 * reach), f32)


def blurring(planes: np.ndarray, down: np.ndarray, across: np.ndarray, blurred: np.ndarray) -> Step:
    rows = _scratch(planes, len(across) // 2)
    return Step(sweep, (planes, down, across, int32(SUM), rows, blurred), len(rows), 256)


def spreading(planes: np.ndarray, how: int, reach: int, out: np.ndarray) -> Step:
    """The LEAST or the GREATEST in a square."""
    rows, window = _scratch(planes, reach), np.ones(2 * reach + 1, f32)
    return Step(sweep, (planes, window, window, int32(how), rows, out), len(rows), 256)


def averaging(planes: np.ndarray, reach: int, means: np.ndarray) -> Step:
    rows = _scratch(planes, reach)
    return Step(box, (planes, int32(reach), rows, means), len(rows), 256)


@helper
def _mirrored(index: int, size: int) -> int:
    """Steps back and forth, as a small picture may be narrower than the filter."""
    while index < 0 or index >= size:
        index = -index if index < 0 else 2 * size - 2 - index
    return index


@helper
def _pad(row: np.ndarray, width: int, reach: int) -> None:
    sync()
    for i in lanes(reach):
        row[i] = row[reach + _mirrored(i - reach, width)]
        row[reach + width + i] = row[reach + _mirrored(width + i, width)]
    sync()


@helper
def _fold(source: np.ndarray, tap: int, weight: float, how: int, into: np.ndarray, width: int) -> None:
    if tap == 0:
        for x in lanes(width):
            into[x] = weight * source[x]
    elif how == GREATEST:
        for x in lanes(width):
            into[x] = source[x] if source[x] > into[x] else into[x]
    elif how == LEAST:
        for x in lanes(width):
            into[x] = source[x] if source[x] < into[x] else into[x]
    else:
        for x in lanes(width):
            into[x] += weight * source[x]


@kernel
def sweep(
    planes: np.ndarray, down: np.ndarray, across: np.ndarray, how: int, rows: np.ndarray, out: np.ndarray
) -> None:
    """The SUM weighted by the taps `down` and `across`, or the LEAST or GREATEST under taps of one."""
    count, height, width = planes.shape
    row, reach = rows[team_number()], across.size // 2
    for job in jobs(count * height):
        plane, y = job // height, job % height
        for tap in range(down.size):
            source = planes[plane, _mirrored(y + tap - down.size // 2, height)]
            _fold(source, tap, down[tap], how, row[reach:], width)
        _pad(row, width, reach)
        for tap in range(across.size):
            _fold(row[tap:], tap, across[tap], how, out[plane, y], width)
        sync()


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
    band, run = tuned(128, _GPU_BAND), tuned(width, _GPU_RUN)  # rounding errors start afresh in each
    bands, row = (height + band - 1) // band, rows[team_number()]
    columns = row[reach:]
    for job in jobs(count * bands):
        plane, top = planes[job // bands], job % bands * band
        for tap in range(2 * reach + 1):
            _fold(plane[_mirrored(top + tap - reach, height)], tap, f32(1), SUM, columns, width)
        for y in range(top, min(top + band, height)):
            _pad(row, width, reach)
            for part in lanes((width + run - 1) // run):
                _run_along(
                    row, part * run, min(part * run + run, width), 2 * reach + 1, means[job // bands, y]
                )
            sync()
            coming, going = plane[_mirrored(y + reach + 1, height)], plane[_mirrored(y - reach, height)]
            for x in lanes(width):
                columns[x] += coming[x] - going[x]
