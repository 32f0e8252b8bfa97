"""A point-mass copter that follows setpoints with a delay, and with limited jerk and acceleration."""

import math
from bisect import bisect_right
from collections import deque
from typing import Deque, List, NamedTuple, Optional, Tuple

import numpy as np

from ...flight import geometry as g
from ...perception.threat import Vector
from ..scenes.geometry import Pose
from ..scenes.motion import GRAVITY_MPS2
from .airframes import Airframe, AxisResponse

STEP_S = 0.005
_MIN_THRUST_MPS2 = 2.0
_HISTORY_STEPS = 1000  # steps that `pose` can look back on, at the least


class ControlTarget(NamedTuple):
    """The position controller's input. With no position, only the velocity is controlled."""

    position_m: Optional[Vector] = None
    velocity_mps: Vector = g.ZERO
    acceleration_mps2: Vector = g.ZERO
    level_position: bool = True  # false where only the position's height counts
    failsafe_limits: Optional[Tuple[float, float]] = None  # jerk and braking of a PX4 without setpoints


class CopterState(NamedTuple):
    time_s: float
    position_m: Vector
    velocity_mps: Vector
    acceleration_mps2: Vector


def _sqrt_controller(error: complex, gain: float, braking: float) -> complex:
    """The square-root controller: proportional near the target, and limited by `braking` further off."""
    size, near = abs(error), braking / gain**2
    return error * (gain if size <= near else math.sqrt(braking * (2 * size - near)) / size)


def _limit_norm(value: complex, limit: float) -> complex:
    size = abs(value)
    return value if size <= limit else value * (limit / size)


class _AxisController:
    """Controller and dynamics of the horizontal plane (as north + i east), or of the vertical axis."""

    def __init__(self, response: AxisResponse, vertical: bool, state: CopterState) -> None:
        self._nominal, self._vertical = response, vertical
        self._delayed: Deque[Tuple[float, ControlTarget]] = deque()
        self.position, self.velocity, self.acceleration = map(self._component, state[1:])
        self._apply(ControlTarget(velocity_mps=state.velocity_mps))

    def steer(self, time_s: float, target: ControlTarget) -> None:
        self._delayed.append((time_s + self._nominal.delay_s, target))

    def step(self, time_s: float) -> None:
        while self._delayed and self._delayed[0][0] <= time_s + 1e-9:
            self._apply(self._delayed.popleft()[1])
        response, velocity = self._response, self._velocity
        if self._position is not None:
            # The delay is compensated, so that a cruise has no steady-state error.
            error = self._position - self.position + velocity * response.delay_s
            velocity += _sqrt_controller(error, response.position_gain, response.approach_mps2)
        error = _limit_norm(velocity, response.speed_mps) - self.velocity
        demand = _limit_norm(
            _sqrt_controller(error, response.speed_gain, response.jerk_mps3), response.acceleration_mps2
        )
        demand = _limit_norm(
            demand + self._acceleration, response.acceleration_mps2 + response.feed_forward_mps2
        )
        change = _limit_norm(demand - self.acceleration, response.jerk_mps3 * STEP_S)
        delta_v = (self.acceleration + change / 2) * STEP_S
        self.position += (self.velocity + delta_v / 2) * STEP_S
        self.velocity += delta_v
        self.acceleration += change

    def _component(self, a: Vector) -> complex:
        return a[2] if self._vertical else complex(a[0], a[1])

    def _apply(self, target: ControlTarget) -> None:
        position_m = target.position_m if target.level_position or self._vertical else None
        self._position = None if position_m is None else self._component(position_m)
        self._velocity, self._acceleration = map(
            self._component, (target.velocity_mps, target.acceleration_mps2)
        )
        self._response = (
            self._failsafe_response(*target.failsafe_limits) if target.failsafe_limits else self._nominal
        )

    def _failsafe_response(self, jerk_mps3: float, braking_mps2: float) -> AxisResponse:
        response = self._nominal._replace(jerk_mps3=jerk_mps3, acceleration_mps2=3.0)
        if self._vertical:
            return response
        return response._replace(acceleration_mps2=braking_mps2, speed_gain=min(response.speed_gain, 1.4))


class Copter:
    """The simulated aircraft, in NED axes. It holds its heading, and tilts to accelerate."""

    def __init__(
        self,
        airframe: Airframe,
        position_m: Vector = g.ZERO,
        velocity_mps: Vector = g.ZERO,
        yaw_rad: float = 0.0,
        time_s: float = 0.0,
    ) -> None:
        self.airframe, self.yaw_rad = airframe, yaw_rad
        self.state = CopterState(time_s, position_m, velocity_mps, g.ZERO)
        self._states: List[CopterState] = [self.state]
        self._times_s = [time_s]
        self._axes = (
            _AxisController(airframe.level, False, self.state),
            _AxisController(airframe.vertical, True, self.state),
        )
        self._target: Optional[ControlTarget] = None

    def steer(self, target: ControlTarget) -> None:
        if target != self._target:
            self._target = target
            for axis in self._axes:
                axis.steer(self.state.time_s, target)

    def step(self) -> None:
        time_s, (level, vertical) = self.state.time_s, self._axes
        level.step(time_s)
        vertical.step(time_s)
        self.state = CopterState(
            time_s + STEP_S,
            (level.position.real, level.position.imag, vertical.position.real),
            (level.velocity.real, level.velocity.imag, vertical.velocity.real),
            (level.acceleration.real, level.acceleration.imag, vertical.acceleration.real),
        )
        self._states.append(self.state)
        self._times_s.append(self.state.time_s)
        if len(self._states) > 2 * _HISTORY_STEPS:
            self._states, self._times_s = self._states[_HISTORY_STEPS:], self._times_s[_HISTORY_STEPS:]

    def at(self, time_s: float) -> CopterState:
        """Returns the state at a time in the last five seconds, or extrapolates a little, for an exposure."""
        states = self._states
        then_s, position_m, velocity_mps, acceleration = states[
            max(bisect_right(self._times_s, time_s) - 1, 0)
        ]
        return CopterState(
            time_s, g.add(position_m, velocity_mps, time_s - then_s), velocity_mps, acceleration
        )

    def attitude(self, time_s: float) -> g.Quaternion:
        """Returns the attitude that points the thrust along the acceleration."""
        before, after = self.at(time_s - STEP_S / 2), self.at(time_s + STEP_S / 2)
        share = (time_s + STEP_S / 2 - self._times_s[0]) / STEP_S % 1
        north, east, down = g.add(
            g.scale(before.acceleration_mps2, 1 - share), after.acceleration_mps2, share
        )
        cos = math.cos(self.yaw_rad)
        sin = math.sin(self.yaw_rad)
        thrust = max(float(GRAVITY_MPS2[2]) - down, _MIN_THRUST_MPS2)
        forward, right = north * cos + east * sin, east * cos - north * sin
        return g.from_euler(
            math.atan2(right, math.hypot(forward, thrust)), math.atan2(-forward, thrust), self.yaw_rad
        )

    def pose(self, time_s: float) -> Pose:
        """Returns the pose of a camera fixed to the body."""
        return Pose(np.array(self.at(time_s).position_m), np.array(g.to_rotation(self.attitude(time_s))))
