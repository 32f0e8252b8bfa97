"""Computes the default network's inputs. None of them shows what things look like, only how they move.

picture  [(change, residual, trail), y, x]: the frame difference after the camera's motion, that after the
         local flow, and a fading record of where both were large (a motion history image)
field    [FIELD_PLANES, row, column]: the derotated flow, its running mean, that mean's stretch along x and
         y, its confidence, what is in view, and each cell's place
camera   [CAMERA_FIELDS]: the time since the last run, then the camera's shift, roll and zoom
"""

import numpy as np
from numpy import float32, uintp

from ..simt import block_stride, grid_stride, helper, kernel, put
from .flow import CAMERA_TERMS, CELL, PAD, ROLL, SHIFT_X, SHIFT_Y, ZOOM, bilinear, get, trace_back

CHANGE, RESIDUAL, TRAIL, PICTURE_PLANES = range(4)
FLOW, MEAN_FLOW, STRETCH, CONFIDENCE, SEEN, PLACE, FIELD_PLANES = 0, 2, 4, 6, 7, 8, 10
CAMERA_FIELDS = 1 + CAMERA_TERMS
ELAPSED_S, FOLLOWS, TICK_FIELDS = range(3)  # FOLLOWS is 0 for a frame that has none before it, else 1
MEMORY_S = 0.1
HALF_SCALE_PX_PER_S, HALF_SCALE_PER_S = 60.0, 2.0  # the flow and the stretch that map to 0.5


@helper
def _softsign(value: float32, half: float32) -> float32:
    return value / (abs(value) + half)


@helper
def _rotation_flow(basis: np.ndarray, camera_motion: np.ndarray, axis: int, cell: int) -> float32:
    shifted = camera_motion[SHIFT_X] * get(basis[SHIFT_X, axis], cell) + camera_motion[SHIFT_Y] * get(
        basis[SHIFT_Y, axis], cell
    )
    return shifted + camera_motion[ROLL] * get(basis[ROLL, axis], cell)


@kernel
def align(
    now: np.ndarray,
    before: np.ndarray,
    trail: np.ndarray,
    seen: np.ndarray,
    basis: np.ndarray,
    camera_motion: np.ndarray,
    gain: np.ndarray,
    change: np.ndarray,
    carried: np.ndarray,
) -> None:
    """Warps the frame before, and the trail, by the camera's motion."""
    brighter = gain[0]
    for row in grid_stride(seen.shape[0]):
        for column in block_stride(seen.shape[1]):
            cell = row * seen.shape[1] + column
            flow_x = _rotation_flow(basis, camera_motion, 0, cell) + camera_motion[ZOOM] * get(
                basis[ZOOM, 0], cell
            )
            flow_y = _rotation_flow(basis, camera_motion, 1, cell) + camera_motion[ZOOM] * get(
                basis[ZOOM, 1], cell
            )
            in_view, left, top, across, down = trace_back(seen, row, column, flow_x, flow_y)
            for j in range(CELL):
                y, upper, lower = uintp(CELL * row + j), uintp(top + j), uintp(top + j + 1)
                for i in range(CELL):
                    x = CELL * column + i
                    was = brighter * bilinear(before[upper], before[lower], left + i, across, down)
                    put(change[y], x, in_view * (get(now[y + uintp(PAD)], x + PAD) - was))
                    put(carried[y], x, in_view * bilinear(trail[upper], trail[lower], left + i, across, down))


@kernel
def write_picture(
    now: np.ndarray,
    change: np.ndarray,
    residual: np.ndarray,
    carried: np.ndarray,
    tick: np.ndarray,
    trail: np.ndarray,
    picture: np.ndarray,
) -> None:
    """Writes the `picture` input, and updates the trail."""
    follows, kept = tick[FOLLOWS], float32(MEMORY_S) / (float32(MEMORY_S) + tick[ELAPSED_S])
    for y in grid_stride(picture.shape[1]):
        above, here, below = now[y + PAD - 1], now[y + PAD], now[y + PAD + 1]
        changes, residuals, old, new = change[y], residual[y], carried[y], trail[y + PAD]
        first, second, third = picture[CHANGE, y], picture[RESIDUAL, y], picture[TRAIL, y]
        for x in block_stride(changes.size):
            across = abs(get(here, x + PAD + 1) - get(here, x + PAD - 1))
            # A slight misalignment leaves most where the picture is steep.
            slack = float32(5) + float32(0.2) * (across + abs(get(below, x + PAD) - get(above, x + PAD)))
            least = min(abs(get(changes, x)), abs(get(residuals, x)))
            marked = follows * max(least * least / (least * least + slack * slack), kept * get(old, x))
            put(first, x, follows * _softsign(get(changes, x), float32(16)))
            put(second, x, follows * _softsign(get(residuals, x), slack))
            put(third, x, marked)
            put(new, x + PAD, marked)


@kernel
def derotate(
    flow: np.ndarray, basis: np.ndarray, camera_motion: np.ndarray, tick: np.ndarray, speeds: np.ndarray
) -> None:
    """Keeps the flow less the camera's rotation, in pixels a second, and its running mean."""
    follows, per_s = tick[FOLLOWS], float32(1) / tick[ELAPSED_S]
    kept = float32(MEMORY_S) / (float32(MEMORY_S) + tick[ELAPSED_S])
    for row in grid_stride(flow.shape[1]):
        for axis in range(2):
            moved, latest, mean_flow = (
                flow[axis, row],
                speeds[FLOW + axis, row],
                speeds[MEAN_FLOW + axis, row],
            )
            for column in block_stride(moved.size):
                speed = (
                    get(moved, column) - _rotation_flow(basis, camera_motion, axis, row * moved.size + column)
                ) * per_s
                put(latest, column, follows * speed)
                put(mean_flow, column, follows * (speed + kept * (get(mean_flow, column) - speed)))


@kernel
def write_field(
    speeds: np.ndarray,
    flow: np.ndarray,
    camera_motion: np.ndarray,
    tick: np.ndarray,
    field: np.ndarray,
    camera: np.ndarray,
) -> None:
    """Writes the `field` and `camera` inputs."""
    rows, columns = field.shape[1:]
    half_scale, per_px = float32(HALF_SCALE_PER_S), float32(0.5 / CELL)
    for row in grid_stride(rows):
        seen, along_x = field[SEEN, row], speeds[MEAN_FLOW, row]
        above, below = speeds[MEAN_FLOW + 1, max(row - 1, 0)], speeds[MEAN_FLOW + 1, min(row + 1, rows - 1)]
        for plane in range(STRETCH):
            speed, output = speeds[plane, row], field[plane, row]
            for x in block_stride(columns):
                put(output, x, get(seen, x) * _softsign(get(speed, x), float32(HALF_SCALE_PX_PER_S)))
        for x in block_stride(columns):
            wider = get(along_x, min(x + 1, columns - 1)) - get(along_x, max(x - 1, 0))
            taller = get(below, x) - get(above, x)
            put(field[STRETCH, row], x, get(seen, x) * _softsign(wider * per_px, half_scale))
            put(field[STRETCH + 1, row], x, get(seen, x) * _softsign(taller * per_px, half_scale))
            put(field[CONFIDENCE, row], x, get(seen, x) * get(flow[2, row], x))
    for _ in grid_stride(1):
        for i in block_stride(CAMERA_FIELDS):
            speed = tick[FOLLOWS] * camera_motion[max(i - 1, 0)] / tick[ELAPSED_S]
            camera[i] = _softsign(speed, float32(HALF_SCALE_PX_PER_S)) if i else float32(10) * tick[ELAPSED_S]
