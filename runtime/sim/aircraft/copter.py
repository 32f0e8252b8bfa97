"""A point mass that follows setpoints as a real copter does: late, and with limited jerk and acceleration."""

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
_IDLE_MPS2 = 2.0  # the least thrust
_HISTORY = 1000  # steps that `pose` can look back on, at the least


class ControlTarget(NamedTuple):
    """A position of None is not controlled."""

    position_m: Optional[Vector] = None
    velocity_mps: Vector = g.ZERO
    acceleration_mps2: Vector = g.ZERO
    level_position: bool = True  # false where only the position's height counts
    gentle: Optional[Tuple[float, float]] = None  # the jerk and the braking of a PX4 without setpoints


class CopterState(NamedTuple):
    time_s: float
    position_m: Vector
    velocity_mps: Vector
    acceleration_mps2: Vector


def _closing(error: complex, gain: float, braking: float) -> complex:
    """The rate at which to close an error: in proportion when near, and within `braking` from afar."""
    size, near = abs(error), braking / gain**2
    return error * (gain if size <= near else math.sqrt(braking * (2 * size - near)) / size)


def _limited(value: complex, most: float) -> complex:
    size = abs(value)
    return value if size <= most else value * (most / size)


class _Loop:
    """The level plane, as north + i east, or else the vertical line."""

    def __init__(self, response: AxisResponse, vertical: bool, state: CopterState) -> None:
        self._usual, self._vertical = response, vertical
        self._coming: Deque[Tuple[float, ControlTarget]] = deque()
        self.position, self.velocity, self.acceleration = map(self._part, state[1:])
        self._obey(ControlTarget(velocity_mps=state.velocity_mps))

    def steer(self, time_s: float, target: ControlTarget) -> None:
        self._coming.append((time_s + self._usual.delay_s, target))

    def step(self, time_s: float) -> None:
        while self._coming and self._coming[0][0] <= time_s + 1e-9:
            self._obey(self._coming.popleft()[1])
        response, velocity = self._response, self._velocity
        if self._position is not None:
            # It sees where it was going when the target was sent, so a cruise has no standing error.
            error = self._position - self.position + velocity * response.delay_s
            velocity += _closing(error, response.position_gain, response.approach_mps2)
        error = _limited(velocity, response.speed_mps) - self.velocity
        wanted = _limited(
            _closing(error, response.speed_gain, response.jerk_mps3), response.acceleration_mps2
        )
        wanted = _limited(
            wanted + self._acceleration, response.acceleration_mps2 + response.feed_forward_mps2
        )
        change = _limited(wanted - self.acceleration, response.jerk_mps3 * STEP_S)
        gain = (self.acceleration + change / 2) * STEP_S
        self.position += (self.velocity + gain / 2) * STEP_S
        self.velocity += gain
        self.acceleration += change

    def _part(self, a: Vector) -> complex:
        return a[2] if self._vertical else complex(a[0], a[1])

    def _obey(self, target: ControlTarget) -> None:
        position_m = target.position_m if target.level_position or self._vertical else None
        self._position = None if position_m is None else self._part(position_m)
        self._velocity, self._acceleration = map(self._part, (target.velocity_mps, target.acceleration_mps2))
        self._response = self._gentle(*target.gentle) if target.gentle else self._usual

    def _gentle(self, jerk_mps3: float, braking_mps2: float) -> AxisResponse:
        response = self._usual._replace(jerk_mps3=jerk_mps3, acceleration_mps2=3.0)
        if self._vertical:
            return response
        return response._replace(acceleration_mps2=braking_mps2, speed_gain=min(response.speed_gain, 1.4))


class Copter:
    """World axes are north, east and down. It keeps its heading, and tilts to accelerate."""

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
        self._loops = _Loop(airframe.level, False, self.state), _Loop(airframe.vertical, True, self.state)
        self._target: Optional[ControlTarget] = None

    def steer(self, target: ControlTarget) -> None:
        if target != self._target:
            self._target = target
            for loop in self._loops:
                loop.steer(self.state.time_s, target)

    def step(self) -> None:
        time_s, (level, vertical) = self.state.time_s, self._loops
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
        if len(self._states) > 2 * _HISTORY:
            self._states, self._times_s = self._states[_HISTORY:], self._times_s[_HISTORY:]

    def at(self, time_s: float) -> CopterState:
        """Within the last five seconds, or a little ahead, as an exposure needs."""
        states = self._states
        then_s, position_m, velocity_mps, acceleration = states[
            max(bisect_right(self._times_s, time_s) - 1, 0)
        ]
        return CopterState(
            time_s, g.add(position_m, velocity_mps, time_s - then_s), velocity_mps, acceleration
        )

    def attitude(self, time_s: float) -> g.Quaternion:
        before, after = self.at(time_s - STEP_S / 2), self.at(time_s + STEP_S / 2)
        share = (time_s + STEP_S / 2 - self._times_s[0]) / STEP_S % 1
        north, east, down = g.add(
            g.scale(before.acceleration_mps2, 1 - share), after.acceleration_mps2, share
        )
        cos, sin, lift = (
            math.cos(self.yaw_rad),
            math.sin(self.yaw_rad),
            max(float(GRAVITY_MPS2[2]) - down, _IDLE_MPS2),
        )
        forward, right = north * cos + east * sin, east * cos - north * sin
        return g.from_euler(
            math.atan2(right, math.hypot(forward, lift)), math.atan2(-forward, lift), self.yaw_rad
        )

    def pose(self, time_s: float) -> Pose:
        """For a camera to ride on."""
        return Pose(np.array(self.at(time_s).position_m), np.array(g.to_rotation(self.attitude(time_s))))
