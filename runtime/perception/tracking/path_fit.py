"""Fits a path to an object's recent fixes: a position, a velocity, and an acceleration straight down.

A stereo fix is some ten times less sure along the line of sight than across it, so each one counts as
three measurements with their own errors. All vectors are in steady axes, from the camera.
"""

import math

import numpy as np

from ....kernels.simt import helper
from ..threat import Vector
from .vectors import Record, dot, length, plus, scaled, square_to, unit, vector

GRAVITY_MPS2 = 9.81
UPTHRUST_MPS2 = 1.0  # the most upward acceleration that a fit allows
MAX_FIXES = 48
_MEMORY_S = 0.6

FIX = np.dtype(
    [
        ("time_s", "f8"),
        ("position_m", "f8", 3),
        ("across_sigma_m", "f8"),
        ("along_sigma_m", "f8"),
        ("radius_px", "f8"),
    ],
    align=True,
)
PATH = np.dtype(
    [
        ("time_s", "f8"),
        ("state", "f8", 7),  # position, velocity, downward acceleration
        ("covariance", "f8", (7, 7)),
        ("span_s", "f8"),
        ("across_scatter", "f8"),  # the variance of its fixes, over what they claim
        ("along_scatter", "f8"),
        ("step_s", "f8"),  # the shortest time between two of its fixes
        ("agreeing", "f8"),  # how many fixes lie on it
    ],
    align=True,
)

_SPEED_SIGMA_MPS = 12.0
_FALL_SIGMA_MPS2 = 10.0


@helper
def position_at(state: np.ndarray, down: Vector, after_s: float) -> Vector:
    return plus(plus(vector(state), vector(state, 3), after_s), down, 0.5 * state[6] * after_s * after_s)


@helper
def _slopes(axis: Vector, down: Vector, after_s: float) -> tuple:
    """How the position along `axis`, `after_s` from now, depends on the state."""
    return (*axis, *scaled(axis, after_s), 0.5 * dot(axis, down) * after_s * after_s)


@helper
def variance_along(covariance: np.ndarray, axis: Vector, down: Vector, after_s: float) -> float:
    slopes, variance = _slopes(axis, down, after_s), 0.0
    for row in range(7):
        for column in range(7):
            variance += slopes[row] * covariance[row, column] * slopes[column]
    return max(variance, 0.0)


@helper
def _invert(matrix: np.ndarray) -> None:
    """In place, for a positive definite one."""
    for pivot in range(7):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(7):
            matrix[pivot, column] *= scale
        for row in range(7):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(7):
                    matrix[row, column] -= factor * matrix[pivot, column]


@helper
def seen_from_fit(position: Vector, fitted: Vector) -> tuple:
    """A fix placed by size, as errors of bearing and of size about the fit: its place, axis and scale.

    Its distance is too rough to measure by. A path that fitted badly would shrink towards the camera, and
    a blob that was too large would count for the most.
    """
    ray, zoom = unit(fitted), length(fitted) / length(position)
    if not (0.2 < zoom < 5 and dot(ray, unit(position)) > 0.9):
        return position, unit(position), 1.0
    return plus(scaled(position, zoom), fitted, -math.log(zoom)), ray, zoom


@helper
def fit_path(
    fixes: np.ndarray, first: int, count: int, down: Vector, lens: Record, path: Record, pull: np.ndarray
) -> None:
    """`fixes` is a ring that has taken `count` entries. Fixes far from the last fit count for little."""
    now_s = fixes[(count - 1) % MAX_FIXES].time_s
    state, matrix = path.state, path.covariance
    for attempt in range(2):
        matrix[:] = 0.0
        pull[:] = 0.0
        used = agreeing = across_misfit = along_misfit = 0.0
        for age in range(min(count - first, MAX_FIXES)):
            fix = fixes[(count - 1 - age) % MAX_FIXES]
            if now_s - fix.time_s > _MEMORY_S and age >= 6:
                break
            position, zoom = vector(fix.position_m), 1.0
            fitted, ray = position_at(state, down, fix.time_s - path.time_s), unit(position)
            if lens.by_size and count - first > 2 - attempt:
                position, ray, zoom = seen_from_fit(position, fitted)
            across_variance = path.across_scatter * (zoom * fix.across_sigma_m) ** 2
            along_variance = path.along_scatter * (zoom * fix.along_sigma_m) ** 2
            side, up = square_to(ray, down)
            off = plus(position, fitted, -1.0)
            across = (dot(off, side) ** 2 + dot(off, up) ** 2) / across_variance
            along = dot(off, ray) ** 2 / along_variance
            if attempt == 0 and (age == 0 or count - first < 5):
                across = along = 0.0  # the last fit is too rough to judge by
            across_weight, along_weight = 1 / (1 + across / 8), 1 / (1 + along / 4)
            used, agreeing = used + 1, agreeing + (across < 16 and along < 12)
            across_misfit += across * across_weight
            along_misfit += along * along_weight
            path.step_s = min(path.step_s, now_s - fix.time_s - path.span_s) if age else math.inf
            path.span_s = now_s - fix.time_s
            across_weight /= across_variance
            for axis, weight in (
                (side, across_weight),
                (up, across_weight),
                (ray, along_weight / along_variance),
            ):
                slopes, measured = _slopes(axis, down, fix.time_s - now_s), dot(axis, position)
                for row in range(7):
                    pull[row] += weight * slopes[row] * measured
                    for column in range(7):
                        matrix[row, column] += weight * slopes[row] * slopes[column]
        for axis_number in range(3, 6):
            matrix[axis_number, axis_number] += _SPEED_SIGMA_MPS**-2
        matrix[6, 6] += _FALL_SIGMA_MPS2**-2
        pull[6] += 0.5 * GRAVITY_MPS2 * _FALL_SIGMA_MPS2**-2
        _invert(matrix)
        for row in range(7):
            state[row] = 0.0
            for column in range(7):
                state[row] += matrix[row, column] * pull[column]
        # Nothing falls faster than a stone or keeps rising ever faster.
        excess = (state[6] - min(max(state[6], -UPTHRUST_MPS2), lens.most_fall_mps2)) / matrix[6, 6]
        for row in range(7):
            state[row] -= excess * matrix[row, 6]
        path.time_s, path.agreeing = now_s, agreeing
        if attempt and used > 4:
            # A flapping bird scatters more than its fixes claim. Four imagined ones steady the estimate.
            path.across_scatter = max(1.0, path.across_scatter * (across_misfit / 1.4 + 4) / (used + 1.5))
            path.along_scatter = max(1.0, path.along_scatter * (along_misfit / 0.65 + 4) / (used + 2))


@helper
def assume_fall(path: Record, fall_mps2: float, doubt_mps2: float, assumed: Record) -> float:
    """Writes the path given that acceleration, and returns the log likelihood of it, up to a constant."""
    variance, off = path.covariance[6, 6], fall_mps2 - path.state[6]
    loose = variance + doubt_mps2**2
    for row in range(7):
        assumed.state[row] = path.state[row] + path.covariance[row, 6] * off / loose
        for column in range(7):
            shared = path.covariance[row, 6] * path.covariance[6, column] / loose
            assumed.covariance[row, column] = path.covariance[row, column] - shared
    assumed.time_s = path.time_s
    return -0.5 * off * off / (2 * variance + 1.0)


@helper
def closest_approach(state: np.ndarray, down: Vector) -> float:
    """Seconds from the fit until the object is nearest, or infinity if it is not coming."""
    position, velocity = vector(state), vector(state, 3)
    level_position = plus(position, down, -dot(position, down))
    level_velocity = plus(velocity, down, -dot(velocity, down))
    # A lob climbs away at first, so start from when it is overhead.
    if abs(state[6]) > 0.5 * GRAVITY_MPS2 and length(level_velocity) > 0.5:
        position, velocity = level_position, level_velocity
    after_s = -dot(position, velocity) / max(dot(velocity, velocity), 1e-9)
    if after_s <= 0:
        return math.inf
    for _ in range(4):
        velocity = plus(vector(state, 3), down, state[6] * after_s)
        after_s -= dot(position_at(state, down, after_s), velocity) / max(dot(velocity, velocity), 1e-9)
    return after_s if after_s > 0 else math.inf
