"""Integrates a ball's flight through air: gravity, quadratic drag and Magnus lift."""

import math
from typing import Any

import numpy as np

from ..simt import helper, kernel


@helper
def _acceleration(velocity: Any, wind_mps: np.ndarray, spin_mps: np.ndarray, ball: Any) -> Any:
    fall_mps2, drag_per_m, lift_per_m = ball
    x, y, z = velocity[0] - wind_mps[0], velocity[1] - wind_mps[1], velocity[2] - wind_mps[2]
    airspeed_mps = math.sqrt(x * x + y * y + z * z)
    rim_mps = math.sqrt(spin_mps[0] ** 2 + spin_mps[1] ** 2 + spin_mps[2] ** 2)
    drag = drag_per_m * airspeed_mps
    # Stepanek's lift coefficient, roughly: 1 / (2 + airspeed / rim speed).
    lift = lift_per_m * airspeed_mps / (2 * rim_mps + airspeed_mps + 1e-9)
    return (
        lift * (spin_mps[1] * z - spin_mps[2] * y) - drag * x,
        lift * (spin_mps[2] * x - spin_mps[0] * z) - drag * y,
        lift * (spin_mps[0] * y - spin_mps[1] * x) - drag * z + fall_mps2,
    )


@kernel
def integrate_flight(
    states: np.ndarray, step_s: float, wind_mps: np.ndarray, spin_mps: np.ndarray, ball: Any
) -> None:
    """Fills states[step, (position, velocity), axis] from the first, by the midpoint method.

    `spin_mps` is the angular velocity times the radius. `ball` is its acceleration at rest, and its drag and
    its lift at a coefficient of one, each over the squared airspeed.
    """
    for step in range(1, len(states)):
        velocity = states[step - 1, 1]
        start = velocity[0], velocity[1], velocity[2]
        x, y, z = _acceleration(start, wind_mps, spin_mps, ball)
        middle = start[0] + x * step_s / 2, start[1] + y * step_s / 2, start[2] + z * step_s / 2
        acceleration = _acceleration(middle, wind_mps, spin_mps, ball)
        for axis in range(3):
            states[step, 1, axis] = start[axis] + acceleration[axis] * step_s
            mean_mps = (start[axis] + states[step, 1, axis]) / 2
            states[step, 0, axis] = states[step - 1, 0, axis] + mean_mps * step_s
