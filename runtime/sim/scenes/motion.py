"""Camera paths and object trajectories, in world axes (north, east, down)."""

from typing import Any, Tuple

import numpy as np

from .geometry import Pose, horizontal, rotation_matrix

GRAVITY_MPS2 = np.array([0.0, 0.0, 9.81])
GROUND_M = 2.0  # below the camera
AIRCRAFT_RADIUS_M = 0.35
_DRAG_PER_S = 0.3
_STEP_S = 0.01


def stopping_distance_m(speed_mps: float) -> float:
    """A conservative stopping distance. No static obstacle on the path is nearer than this, except a wall."""
    return 1.0 + 0.6 * speed_mps + speed_mps**2 / (2 * 2.0)


class CameraPath:
    """A level flight northwards, yawing at a steady rate, with shake and a little drift."""

    def __init__(
        self, rng: np.random.Generator, speed_mps: float, yaw_rate_rps: float, north_s: float
    ) -> None:
        self.speed_mps, self.yaw_rate_rps = speed_mps, yaw_rate_rps
        self._north_s = north_s  # when it faces north
        self._tilt_rad = np.radians(rng.uniform(-2, 2, 3))
        self._shake_rad = np.radians(0.5) * rng.uniform(0.3, 1) * rng.dirichlet((1, 1), 3)
        self._shake_rps = 2 * np.pi * rng.uniform(0.5, 3, (3, 2))
        self._shake_phase = rng.uniform(0, 2 * np.pi, (3, 2))
        self._drift_m = rng.uniform(0, 0.015, 3)
        self._drift_rps = 2 * np.pi * rng.uniform(0.2, 0.7, 3)

    def vibrate(self, rng: np.random.Generator) -> None:
        """Adds the propellers' vibration: 0.05 to 0.2 degrees about each axis, at 40 to 110 Hz."""
        self._shake_rad = np.c_[self._shake_rad, np.radians(rng.uniform(0.05, 0.2, 3))]
        self._shake_rps = np.c_[self._shake_rps, np.full(3, 2 * np.pi * rng.uniform(40, 110))]
        self._shake_phase = np.c_[self._shake_phase, rng.uniform(0, 2 * np.pi, 3)]

    def position(self, time_s: Any) -> np.ndarray:
        time_s = np.asarray(time_s)[..., None]
        return time_s * (self.speed_mps, 0, 0) + self._drift_m * np.sin(self._drift_rps * time_s)

    def velocity(self, time_s: float) -> np.ndarray:
        return self._drift_m * self._drift_rps * np.cos(self._drift_rps * time_s) + (self.speed_mps, 0, 0)

    def heading(self, time_s: float) -> np.ndarray:
        """The unit direction of travel, which is defined in a hover too."""
        return horizontal(0)

    def reach_m(self, duration_s: float) -> float:
        """The path's greatest distance from the origin."""
        return self.speed_mps * duration_s

    def yaw_rad(self, time_s: float) -> float:
        return self.yaw_rate_rps * (time_s - self._north_s)

    def pose(self, time_s: float) -> Pose:
        return Pose(self.position(time_s), self._rotation(time_s))

    def _rotation(self, time_s: float) -> np.ndarray:
        shake = (self._shake_rad * np.sin(self._shake_rps * time_s + self._shake_phase)).sum(axis=1)
        return rotation_matrix((0, 0, self.yaw_rad(time_s))) @ rotation_matrix(self._tilt_rad + shake)


class Circuit(CameraPath):
    """Laps of a circle, at a speed that swings between zero and `speed_mps`, with varying height and yaw."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(rng, rng.uniform(2, 4), np.radians(rng.uniform(10, 30)), 0)
        self.radius_m, self._direction = rng.uniform(14, 20), rng.choice((-1, 1))
        self._surge_rps, self._bob_rps, self._pan_rps = 2 * np.pi / rng.uniform((12, 6, 5), (25, 12, 10))
        self._phase_rad, self._bob_m = rng.uniform(0, 2 * np.pi), rng.uniform(0, 0.4)

    def _bearing_rad(self, time_s: Any) -> Any:
        """The bearing from the circle's centre. Speed follows sin^4, so that it dwells in the hover."""
        surge = self._surge_rps * time_s + self._phase_rad
        flown_s = (3 / 8 * surge - np.sin(surge) / 2 + np.sin(2 * surge) / 16) / self._surge_rps
        return self._direction * self.speed_mps * flown_s / self.radius_m

    def position(self, time_s: Any) -> np.ndarray:
        bearing_rad, down_m = self._bearing_rad(time_s), self._bob_m * np.sin(self._bob_rps * time_s)
        return np.array([self.radius_m * np.cos(bearing_rad), self.radius_m * np.sin(bearing_rad), down_m]).T

    def velocity(self, time_s: float) -> np.ndarray:
        return (self.position(time_s + _STEP_S) - self.position(time_s - _STEP_S)) / (2 * _STEP_S)

    def heading(self, time_s: float) -> np.ndarray:
        return horizontal(self._bearing_rad(time_s) + self._direction * np.pi / 2)

    def reach_m(self, duration_s: float) -> float:
        return self.radius_m

    def yaw_rad(self, time_s: float) -> float:
        pan_rad = self.yaw_rate_rps / self._pan_rps * np.sin(self._pan_rps * time_s)
        return self._bearing_rad(time_s) + self._direction * np.pi / 2 + pan_rad

    def pose(self, time_s: float) -> Pose:
        before, now, after = self.position(time_s + np.array([-_STEP_S, 0, _STEP_S]))
        thrust = (before - 2 * now + after) / _STEP_S**2 + _DRAG_PER_S * (after - before) / (2 * _STEP_S)
        tilt = rotation_matrix(np.array([thrust[1], -thrust[0], 0]) / GRAVITY_MPS2[2])
        return Pose(now, tilt @ self._rotation(time_s))


class Trajectory:
    """At rest until `launch_s`, then constant acceleration. With `launch_s` zero it is never at rest."""

    def __init__(
        self, launch_s: float, start_m: np.ndarray, launch_mps: np.ndarray, acceleration_mps2: np.ndarray
    ) -> None:
        self.launch_s, self.start_m = launch_s, start_m
        self.launch_mps, self.acceleration_mps2 = launch_mps, acceleration_mps2

    def flown_s(self, time_s: Any) -> np.ndarray:
        return np.maximum(np.asarray(time_s) - self.launch_s, 0 if self.launch_s > 0 else -np.inf)

    def position(self, time_s: Any) -> np.ndarray:
        after_s, start_m, start_mps, acceleration_mps2 = self._piece(time_s)
        return start_m + after_s * (start_mps + after_s / 2 * acceleration_mps2)

    def velocity(self, time_s: float) -> np.ndarray:
        after_s, _, start_mps, acceleration_mps2 = self._piece(time_s)
        return (start_mps + after_s * acceleration_mps2) * (time_s >= self.launch_s)

    def _piece(self, time_s: Any) -> Tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The parabola that holds at each time: the time since its start, and its three coefficients."""
        return self.flown_s(time_s)[..., None], self.start_m, self.launch_mps, self.acceleration_mps2
