"""The velocity controller, which flies one straight leg.

The velocity is not sent. It moves a position target along the leg, on a leash, so that an autopilot
that stops hearing from us ends at that target.
"""

import math
from functools import lru_cache
from typing import Optional

import msgspec

from ...perception.threat import Vector
from .. import geometry as g
from ..agility import Runout
from ..vehicle import GoTo, Vehicle

SLOWING_M, SMOOTH_FACTOR = 4.0, 2  # the published controller's
CREEP_MPS = 0.5  # without a least speed, that controller never arrives
CLIMB_MPS, DESCENT_MPS = 1.5, 1.0
OVERRUN_M = 2.0  # beyond the leash, for an autopilot that gives up the target and brakes gently
_ACCELERATION_MPS2 = 1.5
_OVERSHOOT = 1.1  # of the cruise speed, as it is reached
_TURN_RADPS = math.radians(45)
_FACING_RAD = math.radians(15)
_ON_TRACK_M = 1.0
_UPRIGHT_M = 1.0  # a leg that is shorter than this on the map has no bearing


def leash_m(cruise_mps: float) -> float:
    """A little more than the lead at which a stock ArduCopter, the slowest measured, keeps that speed."""
    return 1.0 + 0.4 * cruise_mps**2


@lru_cache(maxsize=64)
def safe_speed_mps(cruise_mps: float, runout: Optional[Runout]) -> float:
    """As much of the cruise speed as stops within its leash and overrun, should jink die."""
    if runout is None:
        return cruise_mps
    longest_m = leash_m(cruise_mps)

    def overruns(speed_mps: float) -> bool:
        # At the peak of its speed, and on the way there.
        moments = ((_OVERSHOOT * speed_mps, 0.0), (0.75 * speed_mps, min(_ACCELERATION_MPS2, speed_mps / 2)))
        return any(
            runout.farthest_m(min(runout.lead_m(*moment), longest_m), *moment) > longest_m + OVERRUN_M
            for moment in moments
        )

    speeds_mps = (cruise_mps * share / 20 for share in range(20, 0, -1))
    return next((speed_mps for speed_mps in speeds_mps if not overruns(speed_mps)), 0.0)


def wanted_speed_mps(distance_m: float, cruise_mps: float) -> float:
    share = min(distance_m / max(SLOWING_M, leash_m(cruise_mps)), 1.0) ** SMOOTH_FACTOR
    return max(cruise_mps * share, min(CREEP_MPS, cruise_mps))


def _turn_rad(from_rad: float, to_rad: float) -> float:
    return math.remainder(to_rad - from_rad, math.tau)


class Leg(msgspec.Struct):
    """The target waits, turning the aircraft to face the way, until `cleared` is set."""

    start_m: Vector
    goal_m: Vector  # a place on the globe, which moves a little in the local frame
    cruise_mps: float
    cleared: bool = False
    speed_mps: float = 0.0
    yaw_rad: float = 0.0
    along_m: float = 0.0  # the target's place

    @property
    def leash_m(self) -> float:
        return leash_m(self.cruise_mps)

    @property
    def length_m(self) -> float:
        return math.dist(self.goal_m, self.start_m)

    @property
    def direction(self) -> Vector:
        return g.unit(g.subtract(self.goal_m, self.start_m)) or g.ZERO

    def rejoin(self, vehicle: Vehicle) -> None:
        """From rest, at the nearest point of the leg."""
        self.cleared, self.speed_mps, self.yaw_rad = False, 0.0, g.heading_rad(vehicle.rotation)
        self.along_m = self._gone_m(vehicle)

    @property
    def target(self) -> GoTo:
        return GoTo(g.add(self.start_m, self.direction, self.along_m), yaw_rad=self.yaw_rad)

    def aside_m(self, vehicle: Vehicle) -> Vector:
        return g.across(g.subtract(vehicle.position_m, self.start_m), self.direction)

    def left_m(self, vehicle: Vehicle) -> float:
        return math.dist(self.goal_m, vehicle.position_m)

    def top_mps(self, vehicle: Vehicle) -> float:
        return safe_speed_mps(self.cruise_mps, vehicle.agility.runout)

    def runout_m(self, vehicle: Vehicle) -> float:
        """How far the aircraft would fly on, if jink died now."""
        lead_m, runout = self.along_m - self._gone_m(vehicle), vehicle.agility.runout
        return runout.farthest_m(lead_m, g.dot(vehicle.velocity_mps, self.direction)) if runout else lead_m

    def lined_up(self, vehicle: Vehicle) -> bool:
        off_rad = self._off_rad(g.heading_rad(vehicle.rotation))
        return abs(off_rad) < _FACING_RAD and g.length(self.aside_m(vehicle)) < _ON_TRACK_M

    def advance(self, elapsed_s: float, vehicle: Vehicle) -> None:
        max_turn_rad = _TURN_RADPS * elapsed_s
        rotation_rad = min(max(self._off_rad(self.yaw_rad), -max_turn_rad), max_turn_rad)
        self.yaw_rad = math.remainder(self.yaw_rad + rotation_rad, math.tau)
        if not self.cleared:
            return
        down = self.direction[2]
        self.speed_mps = min(
            wanted_speed_mps(self.left_m(vehicle), self.cruise_mps),
            self.top_mps(vehicle),
            (DESCENT_MPS if down > 0 else CLIMB_MPS) / max(abs(down), 1e-6),
            self.speed_mps + _ACCELERATION_MPS2 * elapsed_s,
        )
        self.along_m = min(
            self.along_m + self.speed_mps * elapsed_s, self._gone_m(vehicle) + self.leash_m, self.length_m
        )

    def _gone_m(self, vehicle: Vehicle) -> float:
        gone_m = g.dot(g.subtract(vehicle.position_m, self.start_m), self.direction)
        return min(max(gone_m, 0.0), self.length_m)

    def _off_rad(self, yaw_rad: float) -> float:
        north, east, _ = g.subtract(self.goal_m, self.start_m)
        return _turn_rad(yaw_rad, math.atan2(east, north)) if math.hypot(north, east) > _UPRIGHT_M else 0.0
