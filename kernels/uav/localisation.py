"""Refines the position and size of each proposal that the forest accepts, to a fraction of a pixel."""

import math

import numpy as np
from numpy import float32

from ..simt import at, atomic_add, block_stride, floor, grid_stride, helper, is_first_thread, kernel, warp_sum
from .cells import BLUE_YELLOW, CHANGE, EDGE, GREY, RED_GREEN, edge_at
from .features import CELL, MIN_CHANGE, MIN_EDGE, X, Y
from .proposals import DRONES, PROPOSALS

DRONE_FIELDS = 5  # centre x and y from the picture's corner, half width, half height, score
MIN_SCORE = 0.08  # a track can raise this score above the threshold
_ITERATIONS = 4


@helper
def _cell_at(position: float32, size: int) -> int:
    return min(max(floor(position), 0), size - 1) >> 1


@helper
def _half_size_px(sigma: float32) -> float32:
    """Converts sigma to a half size, less the filters' blur, which would hide a far drone's growth."""
    return float32(4) * float32(math.sqrt(max(sigma * sigma - float32(0.5), float32(0.25))))


@kernel
def localise(
    small: np.ndarray,
    cells: np.ndarray,
    proposals: np.ndarray,
    scores: np.ndarray,
    counts: np.ndarray,
    drones: np.ndarray,
) -> None:
    """Mean shift with an adaptive window (CamShift) on the edges in each proposal's ROI.

    Among clutter, only edges that moved count.
    """
    planes, edges = (small[GREY], small[BLUE_YELLOW], small[RED_GREEN]), cells[EDGE]
    _, height, width = small.shape
    half = float32(0.5)
    for number in grid_stride(min(counts[PROPOSALS], len(scores))):
        if scores[number] < float32(MIN_SCORE):
            continue
        proposal = proposals[number]
        start_x, start_y, cell = half * proposal[X], half * proposal[Y], half * proposal[CELL]
        min_edge, min_change = float32(0.25) * proposal[MIN_EDGE], proposal[MIN_CHANGE]
        step, roi_radius = max(floor(cell) >> 3, 1), float32(3.5) * cell
        west, east = _cell_at(start_x - roi_radius, width), _cell_at(start_x + roi_radius, width)
        north = edges[_cell_at(start_y - roi_radius, height)]
        south = edges[_cell_at(start_y + roi_radius, height)]
        x, y, sigma_x, sigma_y = start_x, start_y, float32(0.6) * cell, float32(0.5) * cell
        mass = float32(0)
        for _ in range(_ITERATIONS):
            radius_x, radius_y = float32(2.6) * sigma_x + float32(1), float32(2.6) * sigma_y + float32(1)
            left = max(floor(max(x - radius_x, start_x - roi_radius)), step)
            top = max(floor(max(y - radius_y, start_y - roi_radius)), step)
            right = min(floor(min(x + radius_x, start_x + roi_radius)) + 1, width - step)
            bottom = min(floor(min(y + radius_y, start_y + roi_radius)) + 1, height - step)
            mass = sum_x = sum_y = sum_xx = sum_yy = float32(0)
            for v in range(top, bottom, step):
                # A horizon or a treeline goes on to both sides, and a pole above and below.
                beside = min(at(edges[v >> 1], west), at(edges[v >> 1], east))
                moved = cells[CHANGE, v >> 1]
                for i in block_stride(max(right - left + step - 1, 0) // step):
                    u = left + i * step
                    edge = edge_at(planes, v, u, step)
                    background_edge = max(beside, min(at(north, u >> 1), at(south, u >> 1)))
                    weight = max(
                        float32(edge) - max(min_edge, float32(0.6) * float32(background_edge)), float32(0)
                    )
                    if min_change >= float32(0):
                        weight *= max(float32(at(moved, u >> 1)) - min_change, float32(0))
                    dx, dy = float32(u) + half - x, float32(v) + half - y
                    mass, sum_x, sum_y = mass + weight, sum_x + weight * dx, sum_y + weight * dy
                    sum_xx, sum_yy = sum_xx + weight * dx * dx, sum_yy + weight * dy * dy
            mass = warp_sum(mass)
            if mass <= float32(0):
                break
            dx, dy = warp_sum(sum_x) / mass, warp_sum(sum_y) / mass
            x, y = x + dx, y + dy
            sigma_x = float32(math.sqrt(max(warp_sum(sum_xx) / mass - dx * dx, half)))
            sigma_y = float32(math.sqrt(max(warp_sum(sum_yy) / mass - dy * dy, half)))
        if is_first_thread() and mass > float32(
            0
        ):  # with no edges it is only the place that a drone has left
            position = atomic_add(counts, DRONES, 1)
            if position < len(drones):
                drone = drones[position]
                drone[0], drone[1], drone[4] = x + x, y + y, scores[number]
                drone[2], drone[3] = _half_size_px(sigma_x), _half_size_px(sigma_y)
