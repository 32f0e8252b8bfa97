"""Fixed obstacles: the surfaces of the depth map that lie in the aircraft's way."""

import math

import numpy as np

from ....kernels.records import CELL
from ....kernels.simt import helper, kernel
from ..threat import Vector
from .danger import SLOWEST_MPS, stopping_distance_m
from .vectors import Record, dot, length, scaled, store, turned_back, unit, vector

MAX_SURFACES = 3
MAX_SWEEPS = 256
BINS = 128  # of disparity, each a search pixel wide
SWEEP = np.dtype(
    [("time_s", "f8"), ("travelled_m", "f8"), ("range_m", "f8", MAX_SURFACES)],
    align=True,
)

_PROOF_S, _PROOF_M = 0.25, 0.3  # a surface must be watched for this long and this far


@helper
def _sweep(
    lens: Record,
    inverse_depth: np.ndarray,
    heading: Vector,
    radius_m: float,
    bins: np.ndarray,
    ranges_m: np.ndarray,
) -> None:
    """The distances to the nearest surfaces within `radius_m` of a line, nearest first, then infinity."""
    side_px = CELL * lens.search_scale
    px_m = lens.focal_px * lens.baseline_m / lens.search_scale
    bins[:] = 0.0
    for row in range(inverse_depth.shape[0]):
        down = ((row + 0.5) * side_px - 0.5 - lens.centre_y_px) / lens.focal_px
        for column in range(inverse_depth.shape[1]):
            near = inverse_depth[row, column]
            ray = (((column + 0.5) * side_px - 0.5 - lens.centre_x_px) / lens.focal_px, down, 1.0)
            along = dot(ray, heading)
            if dot(ray, ray) - along * along < (radius_m * near) ** 2 and along > 0 and near * px_m > 1:
                place = min(int(px_m * near), BINS - 2)
                bins[0, place] += 1
                bins[1, place] += near / along
    ranges_m[:] = math.inf
    found = 0
    for place in range(BINS - 3, 0, -1):
        cells = bins[0, place - 1] + bins[0, place] + bins[0, place + 1]
        # Enough cells for a pole across the path. Stray matches come in smaller patches.
        enough = max(2 * radius_m * (place + 0.5) / lens.baseline_m / CELL, 4.0)
        if (
            cells >= enough
            and bins[0, place + 1] <= bins[0, place] > bins[0, place - 1]
            and found < len(ranges_m)
        ):
            ranges_m[found] = cells / (bins[1, place - 1] + bins[1, place] + bins[1, place + 1])
            found += 1


@kernel
def free_metres(
    lenses: np.ndarray, inverse_depth: np.ndarray, heading: Vector, radius_m: float, bins: np.ndarray
) -> float:
    """How far the aircraft could go along `heading`, in the camera's axes, before it touches what is seen."""
    _sweep(lenses[0], inverse_depth, heading, radius_m, bins[:2], bins[2, :1])
    return max(bins[2, 0] - radius_m, 0.0)


@helper
def _stands_still(lens: Record, sweeps: np.ndarray, count: int, range_m: float) -> bool:
    """Whether a surface has come nearer by as much as the aircraft has flown. A false match does not."""
    now, agreeing = sweeps[(count - 1) % MAX_SWEEPS], 0
    for age in range(1, min(count, MAX_SWEEPS)):
        then = sweeps[(count - 1 - age) % MAX_SWEEPS]
        flown_m = now.travelled_m - then.travelled_m
        depth_error_m = 0.2 * lens.search_scale * (range_m + flown_m) ** 2 / (lens.focal_px * lens.baseline_m)
        for earlier_m in then.range_m:
            if abs(earlier_m - flown_m - range_m) < 0.35 * flown_m + depth_error_m:
                agreeing += 1
                break
        if now.time_s - then.time_s >= _PROOF_S and flown_m >= _PROOF_M:
            return agreeing >= 0.75 * age
    return False


@helper
def watch_path(state: Record, lens: Record, inverse_depth: np.ndarray, danger: Record) -> None:
    """Fills in `danger` for the nearest proven obstacle along the aircraft's velocity."""
    limits, own, sweeps = state.limits, state.own, state.sweeps
    velocity, was_alarming = vector(own.velocity_mps), danger.alarm
    speed_mps, heading = length(velocity), unit(velocity)
    danger.known = danger.alarm = False
    if speed_mps < SLOWEST_MPS:
        own.sweeps = 0
        return
    sweep = sweeps[own.sweeps % MAX_SWEEPS]
    own.sweeps += 1
    sweep.time_s, sweep.travelled_m = state.time_s, own.travelled_m
    _sweep(
        lens,
        inverse_depth,
        turned_back(own.to_steady, heading),
        limits.radius_m,
        state.bins[:2],
        sweep.range_m,
    )
    stopping_m = stopping_distance_m(limits, speed_mps) * (1.2 if was_alarming else 1.0)
    for range_m in sweep.range_m:
        if range_m < 2 * stopping_m and _stands_still(lens, sweeps, own.sweeps, range_m):
            danger.known, danger.fixed, danger.alarm = True, True, range_m < stopping_m
            danger.ttc_s, danger.radius_m = range_m / speed_mps, limits.radius_m
            store(danger.position_m, 0, scaled(heading, range_m))
            store(danger.miss_m, 0, (0.0, 0.0, 0.0))
            store(danger.velocity_mps, 0, scaled(velocity, -1.0))
            store(danger.escape, 0, scaled(heading, -1.0))
            return
