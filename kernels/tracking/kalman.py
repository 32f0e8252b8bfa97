"""An extended Kalman filter for one motion model of one object.

The state is a position and a velocity relative to the camera, an acceleration, and a drag coefficient, in
steady axes. A fix is some ten times less sure along the line of sight than across it, so it is applied as
two bearings and a log range, and the covariance moves with the estimate as it would in those coordinates.
"""

import math

import numpy as np

from ..simt import helper
from .vectors import Record, Vector, dot, length, plus, scaled, square_to, store, unit, vector

POSITION, VELOCITY, ACCELERATION, DRAG, STATES = 0, 3, 6, 9, 10
ESTIMATE = np.dtype(
    [
        ("state", "f8", STATES),
        ("covariance", "f8", (STATES, STATES)),
        ("probability", "f8"),  # of its motion model
        ("since_s", "f8"),  # when the object took up this motion
        ("fixes", "f8"),  # since then
    ]
)
FIX = np.dtype(
    [
        ("ray", "f8", 3),
        ("range_m", "f8"),
        ("radius_rad", "f8"),
        ("bearing_sigma_rad", "f8"),
        ("range_sigma", "f8"),  # of its logarithm
    ]
)


@helper
def begin(estimate: Record, mode: Record, own: Record, time_s: float) -> None:
    """Gives all but the position the mode's prior."""
    state, covariance, down = estimate.state, estimate.covariance, vector(own.down)
    store(state, VELOCITY, scaled(vector(own.velocity_mps), -1.0))
    store(state, ACCELERATION, scaled(down, mode.fall_mps2))
    state[DRAG], estimate.since_s, estimate.fixes = mode.drag_per_m, time_s, 1
    for row in range(STATES):
        for column in range(VELOCITY if row < VELOCITY else 0, STATES):
            covariance[row, column] = 0.0
    add_spread(covariance, VELOCITY, down, mode.climb_sigma_mps**2, mode.speed_sigma_mps**2)
    add_spread(covariance, ACCELERATION, down, mode.fall_sigma_mps2**2, mode.lift_sigma_mps2**2)
    covariance[DRAG, DRAG] = mode.drag_sigma_per_m**2


@helper
def add_spread(covariance: np.ndarray, first: int, axis: Vector, along: float, across: float) -> None:
    """Adds to one vector's covariance a variance along a unit axis, and another across it."""
    for row in range(3):
        for column in range(3):
            covariance[first + row, first + column] += (along - across) * axis[row] * axis[column]
        covariance[first + row, first + row] += across


@helper
def _step(state: np.ndarray, mode: Record, ground_mps: Vector, step_s: float) -> tuple:
    """Solves one step at a constant damping.

    Returns the share of the velocity that is kept, its first and second integrals, and the speed.
    """
    drag, speed_mps = max(state[DRAG], 0.0), length(plus(ground_mps, vector(state, ACCELERATION), step_s / 2))
    speed_mps /= 1 + drag * speed_mps * step_s / 2
    damping = max(mode.damping_per_s + drag * speed_mps, 1e-3)
    lost = -math.expm1(-damping * step_s)
    return 1 - lost, lost / damping, (step_s - lost / damping) / damping, speed_mps


@helper
def fly(state: np.ndarray, mode: Record, own: Record, after_s: float) -> tuple:
    """The position and the velocity after a time.

    Then how that position depends on the velocity and the acceleration (two scalars) and on the drag.
    """
    own_mps, acceleration = vector(own.velocity_mps), vector(state, ACCELERATION)
    position, ground_mps = plus(vector(state), own_mps, -after_s), plus(vector(state, VELOCITY), own_mps, 1.0)
    by_velocity = by_acceleration = speed_by_acceleration = 0.0
    speed_by_velocity, by_drag, speed_by_drag = 1.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    steps = 3 if state[DRAG] > 0.03 else 1
    for _ in range(steps):
        kept, once, twice, speed_mps = _step(state, mode, ground_mps, after_s / steps)
        position = plus(plus(position, ground_mps, once), acceleration, twice)
        by_velocity += once * speed_by_velocity
        by_acceleration += once * speed_by_acceleration + twice
        by_drag = plus(plus(by_drag, speed_by_drag, once), ground_mps, -speed_mps * twice)
        speed_by_velocity, speed_by_acceleration = (
            kept * speed_by_velocity,
            kept * speed_by_acceleration + once,
        )
        speed_by_drag = plus(scaled(speed_by_drag, kept), ground_mps, -speed_mps * once)
        ground_mps = plus(scaled(ground_mps, kept), acceleration, once)
    return position, plus(ground_mps, own_mps, -1.0), by_velocity, by_acceleration, by_drag


@helper
def variance_after(estimate: Record, flight: tuple, axis: Vector) -> float:
    """Of the position along a unit axis, at the end of a `fly`."""
    slopes = (*axis, *scaled(axis, flight[2]), *scaled(axis, flight[3]), dot(axis, flight[4]))
    variance = 0.0
    for row in range(STATES):
        for column in range(STATES):
            variance += slopes[row] * estimate.covariance[row, column] * slopes[column]
    return max(variance, 0.0)


@helper
def _transpose(matrix: np.ndarray) -> None:
    for row in range(STATES):
        for column in range(row):
            matrix[row, column], matrix[column, row] = matrix[column, row], matrix[row, column]


@helper
def predict(estimate: Record, mode: Record, own: Record, turn_noise_rad2ps: float, step_s: float) -> None:
    state, covariance = estimate.state, estimate.covariance
    own_mps, acceleration = vector(own.velocity_mps), vector(state, ACCELERATION)
    ground_mps = plus(vector(state, VELOCITY), own_mps, 1.0)
    kept, once, twice, speed_mps = _step(state, mode, ground_mps, step_s)
    position = plus(plus(plus(vector(state), own_mps, -step_s), ground_mps, once), acceleration, twice)
    store(state, POSITION, position)
    store(state, VELOCITY, plus(plus(scaled(ground_mps, kept), acceleration, once), own_mps, -1.0))
    for side in range(2):  # F P F', as rows and then as columns
        for axis in range(3):
            by_drag = -speed_mps * ground_mps[axis]
            for i in range(STATES):
                push = covariance[ACCELERATION + axis, i] + by_drag * covariance[DRAG, i]
                covariance[axis, i] += once * covariance[VELOCITY + axis, i] + twice * push
                covariance[VELOCITY + axis, i] = kept * covariance[VELOCITY + axis, i] + once * push
        if side == 0:
            _transpose(covariance)
    noise = mode.velocity_noise_m2ps3 * step_s
    for axis in range(3):
        covariance[axis, axis] += noise * step_s**2 / 3 + turn_noise_rad2ps * step_s * dot(position, position)
        covariance[axis, VELOCITY + axis] += noise * step_s / 2
        covariance[VELOCITY + axis, axis] += noise * step_s / 2
        covariance[VELOCITY + axis, VELOCITY + axis] += noise
        covariance[ACCELERATION + axis, ACCELERATION + axis] += mode.acceleration_noise_m2ps5 * step_s


@helper
def innovation(estimate: Record, fix: Record, down: Vector) -> tuple:
    """The range, the three axes of measurement, and how far off the fix lies on each, over the range."""
    range_m, ray = max(length(vector(estimate.state)), 1e-3), unit(vector(estimate.state))
    side, up = square_to(ray, down)
    seen = vector(fix.ray)
    return range_m, (side, up, ray), (dot(seen, side), dot(seen, up), math.log(fix.range_m / range_m))


@helper
def position_variance(estimate: Record, axis: Vector) -> float:
    covariance = estimate.covariance
    rows = (
        dot(vector(covariance[0]), axis),
        dot(vector(covariance[1]), axis),
        dot(vector(covariance[2]), axis),
    )
    return dot(rows, axis)


@helper
def update(
    estimate: Record, fix: Record, noise: Vector, tails: float, down: Vector, scratch: np.ndarray
) -> tuple:
    """Applies a fix whose three variances are `noise`. One that lies far off counts for less.

    Returns its log likelihood, and by how much its bearing and its range exceeded their variance.
    """
    state, covariance, shift, cross = estimate.state, estimate.covariance, scratch[0], scratch[1]
    range_m, axes, offsets = innovation(estimate, fix, down)
    shift[:] = 0.0
    misfit = spread = 1.0
    across_excess = along_excess = 0.0
    for number in range(3):
        axis, variance = axes[number], noise[number] * range_m**2
        for i in range(STATES):
            cross[i] = axis[0] * covariance[0, i] + axis[1] * covariance[1, i] + axis[2] * covariance[2, i]
        prior, off_m = (
            max(dot(vector(cross), axis), 0.0),
            offsets[number] * range_m - dot(vector(shift), axis),
        )
        nis = off_m**2 / (prior + variance)
        misfit, spread = misfit * (1 + nis / tails), spread * (prior + variance) / range_m**2
        along_excess = (min(nis, 9.0) - 1) * variance / (prior + variance)
        across_excess += along_excess / 2 if number < 2 else 0.0
        weight = 1 / (prior + variance * max((tails + nis) / (tails + 1), 1.0))
        for row in range(STATES):
            gain = cross[row] * weight
            shift[row] += gain * off_m
            for i in range(STATES):
                covariance[row, i] -= gain * cross[i]
    _retract(state, covariance, shift, axes[2], range_m)
    estimate.fixes += 1
    return -0.5 * ((tails + 1) * math.log(misfit) + math.log(spread)), across_excess, along_excess


@helper
def _retract(
    state: np.ndarray, covariance: np.ndarray, shift: np.ndarray, ray: Vector, range_m: float
) -> None:
    """Applies a correction as a turn and a change of scale, so that bearings never seem to give a range."""
    growth = min(max(dot(vector(shift), ray) / range_m, -1.0), 1.0)
    zoom, velocity = math.exp(growth), vector(state, VELOCITY)
    turn = plus(scaled(vector(shift), 1 / range_m), ray, -dot(vector(shift), ray) / range_m)
    change = plus(vector(shift, VELOCITY), velocity, -growth)
    store(state, POSITION, scaled(unit(plus(ray, turn, 1.0)), range_m * zoom))
    store(state, VELOCITY, scaled(plus(velocity, change, 1.0), zoom))
    for i in range(ACCELERATION, STATES):
        state[i] += shift[i]
    slopes = (*turn, *scaled(change, 1 / range_m))
    for side in range(2):
        for i in range(STATES):
            outward = ray[0] * covariance[0, i] + ray[1] * covariance[1, i] + ray[2] * covariance[2, i]
            for row in range(ACCELERATION):
                covariance[row, i] = zoom * (covariance[row, i] + slopes[row] * outward)
        if side == 0:
            _transpose(covariance)
