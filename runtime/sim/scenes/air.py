"""Wind, and the flight of real balls through it."""

from typing import Any, NamedTuple, Tuple

import numpy as np
from numpy.random import Generator

from ....kernels.render.ballistics import integrate_flight
from .geometry import horizontal
from .motion import GRAVITY_MPS2, Trajectory

_AIR_KG_PER_M3 = 1.2
_MAX_WIND_MPS = 5.0
_STEP_S, _STEPS = 0.005, 900


class Ball(NamedTuple):
    """A kind of ball, and how people launch it."""

    mass_kg: float  # as scales show it
    radius_m: float
    drag_coefficient: float
    max_spin_rps: float
    speed_mps: Tuple[float, float]
    flight_s: Tuple[float, float]
    range_m: Tuple[float, float]
    kicked: bool = False  # from the ground

    def coefficients(self) -> Tuple[float, float, float]:
        """The `ball` of `integrate_flight`."""
        # It accelerates the air that it holds, and half as much around it. That slows a beach ball's fall.
        inertia_kg = self.mass_kg + 1.5 * _AIR_KG_PER_M3 * 4 / 3 * np.pi * self.radius_m**3
        lift_per_m = 0.5 * _AIR_KG_PER_M3 * np.pi * self.radius_m**2 / inertia_kg
        return (
            float(GRAVITY_MPS2[2] * self.mass_kg / inertia_kg),
            self.drag_coefficient * lift_per_m,
            lift_per_m,
        )


BALL_TABLE = {
    "tennis": Ball(0.057, 0.033, 0.55, 100, (7, 16), (0.65, 1.0), (4, 11)),
    "golf": Ball(0.046, 0.0213, 0.45, 60, (6, 13), (0.65, 1.0), (3.5, 9)),
    "foam": Ball(0.02, 0.05, 0.5, 40, (6, 16), (0.65, 1.1), (3, 8)),
    "beach": Ball(0.08, 0.2, 0.5, 10, (5, 15), (0.7, 1.3), (2.5, 6)),
    "kick": Ball(0.43, 0.11, 0.25, 60, (18, 22), (0.6, 0.8), (11, 13), kicked=True),
}


def random_wind(rng: Generator) -> np.ndarray:
    """Draws a steady, level wind. Every other one blows at a camera that faces north."""
    bearing_rad = np.pi + rng.uniform(-1, 1) * (0.3 if rng.random() < 0.5 else np.pi)
    return rng.uniform(0, _MAX_WIND_MPS) * horizontal(bearing_rad)


class AirTrajectory(Trajectory):
    """A ball's flight with drag and lift. `acceleration_mps2` is its acceleration at launch."""

    def __init__(
        self,
        launch_s: float,
        start_m: np.ndarray,
        launch_mps: np.ndarray,
        ball: Ball,
        wind_mps: np.ndarray,
        spin_rps: np.ndarray,
    ) -> None:
        self._states = np.empty((_STEPS + 1, 2, 3))
        self._states[0] = start_m, launch_mps
        integrate_flight(self._states, _STEP_S, wind_mps, spin_rps * ball.radius_m, ball.coefficients())
        self._accelerations_mps2 = np.diff(self._states[:, 1], axis=0) / _STEP_S
        super().__init__(launch_s, start_m, self._states[0, 1], self._accelerations_mps2[0])

    def _piece(self, time_s: Any) -> Tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        flown_s = self.flown_s(time_s)
        step = np.clip(flown_s // _STEP_S, 0, _STEPS - 1).astype(int)
        after_s = (flown_s - step * _STEP_S)[..., None]
        return after_s, self._states[step, 0], self._states[step, 1], self._accelerations_mps2[step]
