"""A point mass that follows setpoints as a real copter does: late, and with limited jerk and acceleration."""

import math
from bisect import bisect_right
from collections import deque
from typing import Deque, List, NamedTuple, Optional, Tuple

import numpy as np

from ..flight import geometry as g
from ..perception.threat import Vector
from .airframes import Airframe, Response
from .motion import GRAVITY_MPS2, Pose

STEP_S = 0.005
_IDLE_MPS2 = 2.0  # the least thrust
_HISTORY = 1000  # steps that `pose` can look back on, at the least


class Target(NamedTuple):
    """A position of None is not controlled."""

    position_m: Optional[Vector] = None
    velocity_mps: Vector = g.ZERO
    acceleration_mps2: Vector = g.ZERO
    level_position: bool = True  # false where only the position's height counts
    gentle: Optional[Tuple[float, float]] = None  # the jerk and the braking of a PX4 without setpoints


class State(NamedTuple):
    time_s: float
    position_m: Vector
    velocity_mps: Vector
    acceleration_mps2: Vector


def _closing(error: Vector, gain: float, braking: float) -> Vector:
    """The rate at which to close an error: in proportion when near, and within `braking` from afar."""
    size, near = g.length(error), braking / gain**2
    return g.scale(error, gain if size <= near else math.sqrt(braking * (2 * size - near)) / size)


class _Loop:
    """The level plane or the vertical line, which is chosen by `axes`."""

    def __init__(self, response: Response, axes: Vector, target: Target) -> None:
        self._response, self._axes, self._target = response, axes, target
        self._coming: Deque[Tuple[float, Target]] = deque()

    def steer(self, time_s: float, target: Target) -> None:
        self._coming.append((time_s + self._response.delay_s, target))

    def _part(self, a: Vector) -> Vector:
        return (a[0] * self._axes[0], a[1] * self._axes[1], a[2] * self._axes[2])

    def _gentle(self, jerk_mps3: float, braking_mps2: float) -> Response:
        response = self._response._replace(jerk_mps3=jerk_mps3, acceleration_mps2=3.0)
        if self._axes[2]:
            return response
        return response._replace(acceleration_mps2=braking_mps2, speed_gain=min(response.speed_gain, 1.4))

    def acceleration(self, state: State) -> Vector:
        while self._coming and self._coming[0][0] <= state.time_s + 1e-9:
            self._target = self._coming.popleft()[1]
        target = self._target
        response = self._gentle(*target.gentle) if target.gentle else self._response
        velocity = self._part(target.velocity_mps)
        if target.position_m is not None and (target.level_position or self._axes[2]):
            # It sees where it was going when the target was sent, so a cruise has no standing error.
            error = g.add(g.subtract(target.position_m, state.position_m), velocity, response.delay_s)
            velocity = g.add(
                velocity, _closing(self._part(error), response.position_gain, response.approach_mps2)
            )
        error = g.subtract(g.limited(velocity, response.speed_mps), self._part(state.velocity_mps))
        wanted = g.limited(
            _closing(error, response.speed_gain, response.jerk_mps3), response.acceleration_mps2
        )
        wanted = g.add(wanted, self._part(target.acceleration_mps2))
        wanted = g.limited(wanted, response.acceleration_mps2 + response.feed_forward_mps2)
        present = self._part(state.acceleration_mps2)
        return g.add(present, g.limited(g.subtract(wanted, present), response.jerk_mps3 * STEP_S))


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
        self._states: List[State] = [State(time_s, position_m, velocity_mps, g.ZERO)]
        self._times_s = [time_s]
        steady = Target(velocity_mps=velocity_mps)
        self._loops = (_Loop(airframe.level, (1, 1, 0), steady), _Loop(airframe.vertical, (0, 0, 1), steady))

    @property
    def state(self) -> State:
        return self._states[-1]

    def steer(self, target: Target) -> None:
        for loop in self._loops:
            loop.steer(self.state.time_s, target)

    def step(self) -> None:
        state = self.state
        acceleration = g.add(self._loops[0].acceleration(state), self._loops[1].acceleration(state))
        velocity = g.add(state.velocity_mps, g.add(acceleration, state.acceleration_mps2), STEP_S / 2)
        position = g.add(state.position_m, g.add(velocity, state.velocity_mps), STEP_S / 2)
        self._states.append(State(state.time_s + STEP_S, position, velocity, acceleration))
        self._times_s.append(self.state.time_s)
        if len(self._states) > 2 * _HISTORY:
            self._states, self._times_s = self._states[_HISTORY:], self._times_s[_HISTORY:]

    def at(self, time_s: float) -> State:
        """Within the last five seconds, or a little ahead, as an exposure needs."""
        states = self._states
        state = states[max(min(bisect_right(self._times_s, time_s), len(states)) - 1, 0)]
        ahead_s = time_s - state.time_s
        return state._replace(time_s=time_s, position_m=g.add(state.position_m, state.velocity_mps, ahead_s))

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
