"""Coarse-to-fine Lucas-Kanade over cells of 4 x 4 pixels, on the network's small grey canvas.

It is separate from `kernels.lucas_kanade` because the shipped weights were trained on exactly this flow.

A plane is one level of the pyramid in float32, with its edge repeated for PAD pixels all round. A flow is
[(x, y, confidence), row, column], in its own level's pixels since the frame before.
"""

from typing import Any

import numpy as np
from numpy import float32, int32, uintp

from ..simt import (
    at,
    block_stride,
    floor,
    grid_stride,
    helper,
    is_first_thread,
    kernel,
    put,
    syncthreads,
    warp_sum,
)

CELL, PAD = 4, 2
# A cell's normal equations, its mean levels in both frames, and the flow at which they were compared.
XX, XY, YY, X, Y, NOW, BEFORE, GUESS_X, GUESS_Y, CELL_FIELDS = range(10)
SHIFT_X, SHIFT_Y, ROLL, ZOOM, CAMERA_TERMS = range(5)
NOISE = 64.0  # a cell with less squared gradient than this counts for little
DAMPING = 0.5  # how hard a flow is held to its guess, of the 16 that a window weighs at most
TOLERANCES_PX = (16.0, 4.0, 2.0, 1.0, 0.5, 0.3, 0.3, 0.3)


@helper
def get(row: np.ndarray, index: int) -> float32:
    return row[uintp(index)]


@helper
def _within(index: int, size: int) -> int:
    return min(max(index, 0), size - 1)


@kernel
def load(canvas: np.ndarray, now: np.ndarray, before: np.ndarray) -> None:
    """Moves `now` to `before`, and fills `now` from the canvas."""
    height, width = canvas.shape[1:]
    for y in grid_stride(now.shape[0]):
        source, row, old = canvas[0, _within(y - PAD, height)], now[y], before[y]
        for x in block_stride(row.size):
            put(old, x, get(row, x))
        syncthreads()
        for x in block_stride(width):
            put(row, x + PAD, float32(at(source, x)))
        for x in block_stride(PAD):
            row[x], row[PAD + width + x] = source[0], source[width - 1]


@kernel
def halve(finer: np.ndarray, now: np.ndarray, before: np.ndarray) -> None:
    """Moves `now` to `before`, and fills `now` from the finer level, filtered with 1, 3, 3, 1 each way."""
    height, width = now.shape[0] - 2 * PAD, now.shape[1] - 2 * PAD
    three = float32(3)
    for y in grid_stride(now.shape[0]):
        top, row, old = 2 * _within(y - PAD, height) + PAD - 1, now[y], before[y]
        a, b, c, d = finer[top], finer[top + 1], finer[top + 2], finer[top + 3]
        for x in block_stride(row.size):
            put(old, x, get(row, x))
        syncthreads()
        for x in block_stride(width):
            level = float32(0)
            for tap in range(4):
                i = 2 * x + PAD - 1 + tap
                column = get(a, i) + get(d, i) + three * (get(b, i) + get(c, i))
                level += column * (three if 0 < tap < 3 else float32(1))
            put(row, x + PAD, level * float32(1 / 64))
        syncthreads()
        for x in block_stride(PAD):
            row[x], row[PAD + width + x] = row[PAD], row[PAD + width - 1]


@helper
def trace_back(seen: np.ndarray, row: int, column: int, flow_x: float32, flow_y: float32) -> Any:
    """Where a cell was in the plane before: 1 if it was in view, else 0; its corner; and the fractions."""
    x, y = float32(int32(CELL * column + PAD)) - flow_x, float32(int32(CELL * row + PAD)) - flow_y
    left, top = floor(x), floor(y)
    inside_x, inside_y = _within(left, CELL * seen.shape[1]), _within(top, CELL * seen.shape[0])
    in_view = seen[row, column] * seen[inside_y // CELL, inside_x // CELL]
    if inside_x != left or inside_y != top:
        in_view = float32(0)
    return in_view, inside_x, inside_y, x - float32(left), y - float32(top)


@helper
def bilinear(upper: np.ndarray, lower: np.ndarray, x: int, across: float32, down: float32) -> float32:
    above = get(upper, x) + across * (get(upper, x + 1) - get(upper, x))
    below = get(lower, x) + across * (get(lower, x + 1) - get(lower, x))
    return above + down * (below - above)


@helper
def _upsampled(coarser: np.ndarray, row: int, column: int) -> float32:
    """One component of the coarser level's flow, at a cell of this one and in this one's pixels."""
    near, far = coarser[row >> 1], coarser[_within((row >> 1) + 2 * (row & 1) - 1, coarser.shape[0])]
    x, other = column >> 1, _within((column >> 1) + 2 * (column & 1) - 1, coarser.shape[1])
    mixed = float32(9) * get(near, x) + float32(3) * (get(near, other) + get(far, x)) + get(far, other)
    return mixed * float32(1 / 8)


@kernel
def compare(
    now: np.ndarray,
    before: np.ndarray,
    seen: np.ndarray,
    coarser: np.ndarray,
    gain: np.ndarray,
    cells: np.ndarray,
    residual: np.ndarray,
) -> None:
    """Compares each cell with where the coarser flow says that it was. Every cell weighs at most 1."""
    half, brighter = float32(0.5), gain[0]
    for row in grid_stride(seen.shape[0]):
        for column in block_stride(seen.shape[1]):
            guess_x, guess_y = _upsampled(coarser[0], row, column), _upsampled(coarser[1], row, column)
            in_view, left, top, across, down = trace_back(seen, row, column, guess_x, guess_y)
            xx = xy = yy = along_x = along_y = unexplained = sum_now = sum_before = float32(0)
            for j in range(CELL):
                y, upper, lower = (
                    uintp(CELL * row + PAD + j),
                    before[uintp(top + j)],
                    before[uintp(top + j + 1)],
                )
                above, here, below = now[y - uintp(1)], now[y], now[y + uintp(1)]
                left_over = residual[uintp(CELL * row + j)]
                for i in range(CELL):
                    x = CELL * column + PAD + i
                    was = bilinear(upper, lower, left + i, across, down)
                    change = get(here, x) - brighter * was
                    gradient_x = half * (get(here, x + 1) - get(here, x - 1))
                    gradient_y = half * (get(below, x) - get(above, x))
                    xx, xy, yy = (
                        xx + gradient_x * gradient_x,
                        xy + gradient_x * gradient_y,
                        yy + gradient_y * gradient_y,
                    )
                    along_x, along_y = along_x + gradient_x * change, along_y + gradient_y * change
                    unexplained += change * change
                    sum_now, sum_before = sum_now + get(here, x), sum_before + was
                    put(left_over, x - PAD, change * in_view)
            weight, mean = (
                in_view / (xx + yy + half * unexplained + float32(NOISE)),
                in_view * float32(1 / 16),
            )
            cell = cells[uintp(row), uintp(column)]
            cell[XX], cell[XY], cell[YY] = weight * xx, weight * xy, weight * yy
            cell[X] = weight * (xx * guess_x + xy * guess_y - along_x)
            cell[Y] = weight * (xy * guess_x + yy * guess_y - along_y)
            cell[NOW], cell[BEFORE] = mean * sum_now, mean * sum_before
            cell[GUESS_X], cell[GUESS_Y] = guess_x, guess_y


@kernel
def solve(cells: np.ndarray, flow: np.ndarray) -> None:
    """Solves each cell's flow from the normal equations of the 3 x 3 cells round it."""
    rows, columns = cells.shape[:2]
    damping = float32(DAMPING)
    for row in grid_stride(rows):
        for column in block_stride(columns):
            own = cells[uintp(row), uintp(column)]
            xx, xy, yy, x, y = damping, float32(0), damping, damping * own[GUESS_X], damping * own[GUESS_Y]
            for j in range(3):
                for i in range(3):
                    cell = cells[uintp(_within(row + j - 1, rows)), uintp(_within(column + i - 1, columns))]
                    weight = float32(int32((1 + (j & 1)) * (1 + (i & 1))))
                    xx, xy, yy = xx + weight * cell[XX], xy + weight * cell[XY], yy + weight * cell[YY]
                    x, y = x + weight * cell[X], y + weight * cell[Y]
            determinant = xx * yy - xy * xy
            put(flow[0, row], column, (yy * x - xy * y) / determinant)
            put(flow[1, row], column, (xx * y - xy * x) / determinant)
            put(flow[2, row], column, (determinant / (xx + yy) - float32(0.5) * damping) * float32(1 / 4))


@kernel
def estimate_gain(cells: np.ndarray, gain: np.ndarray) -> None:
    """Estimates, robustly, how much brighter this frame is than the one before."""
    for _ in grid_stride(1):
        ratio = float32(1)
        for attempt in range(4):
            tolerance = float32(1e6) if attempt == 0 else float32(4)
            now = before = float32(0)
            for row in range(cells.shape[0]):
                for column in block_stride(cells.shape[1]):
                    cell = cells[row, column]
                    error = cell[NOW] - ratio * cell[BEFORE]
                    weight = tolerance / (tolerance + error * error)
                    now, before = now + weight * cell[NOW], before + weight * cell[BEFORE]
            ratio = (warp_sum(now) + float32(1)) / (warp_sum(before) + float32(1))
        if is_first_thread():
            gain[0] = min(max(ratio, float32(0.5)), float32(2))


@kernel
def fit_camera_motion(
    flow: np.ndarray,
    basis: np.ndarray,
    tolerances: np.ndarray,
    residual: np.ndarray,
    camera_motion: np.ndarray,
) -> None:
    """Fits shift, roll and zoom to a half-size flow, by robust coordinate descent.

    `basis` is [term, (x, y), cell], and `residual` is scratch for the flow that is still unexplained.
    """
    rows, columns = flow.shape[1:]
    residual_x, residual_y, confidence = residual[0], residual[1], residual[2]
    for _ in grid_stride(1):
        for row in range(rows):
            for column in block_stride(columns):
                i = row * columns + column
                residual_x[i], residual_y[i] = (
                    float32(2) * flow[0, row, column],
                    float32(2) * flow[1, row, column],
                )
                confidence[i] = flow[2, row, column]
        for term in block_stride(CAMERA_TERMS):
            camera_motion[term] = 0
        syncthreads()
        for attempt in range(tolerances.size):
            squared = tolerances[attempt] * tolerances[attempt]
            for term in range(CAMERA_TERMS):
                along_x, along_y = basis[term, 0], basis[term, 1]
                information = hessian = float32(0)
                for i in block_stride(confidence.size):
                    x, y, by_x, by_y = (
                        get(residual_x, i),
                        get(residual_y, i),
                        get(along_x, i),
                        get(along_y, i),
                    )
                    weight = get(confidence, i) * squared / (squared + x * x + y * y)
                    information += weight * (x * by_x + y * by_y)
                    hessian += weight * (by_x * by_x + by_y * by_y)
                step = warp_sum(information) / (warp_sum(hessian) + float32(0.1))
                for i in block_stride(confidence.size):
                    put(residual_x, i, get(residual_x, i) - step * get(along_x, i))
                    put(residual_y, i, get(residual_y, i) - step * get(along_y, i))
                if is_first_thread():
                    camera_motion[term] += step
