"""The geometry of a dodge: which way, how far, and the setpoints that fly it and brake it.

A dodge is a position target, not a velocity or a feed-forward. It is then bounded by what was sent, not
by our survival: the aircraft ends at that target, or near it (see `agility`).
"""

import math
from typing import NamedTuple, Optional, Tuple

import msgspec

from ..perception.threat import Threat, Vector
from . import geometry as g
from .agility import MAX_REACH_M, OVERSHOOT_S, Agility
from .aim import Pass, directions, gap_in_time_m, predict_pass
from .settings import FlightSettings
from .vehicle import GoTo, Perception, Vehicle

MIN_REACH_M = 0.4
ENOUGH_M = 1.0  # clears any object that raises an alarm
USABLE = 0.85  # the share of any free distance that the target may take; the rest is for overshoot
_EDGE = 0.98  # the share beyond which no target lies, whatever the drift
STAND_OFF_M = 0.6  # from the aircraft's centre to anything seen
HOVER_MPS = 0.5
MAX_CRUISE_MPS = 15.0
MAX_ASIDE_MPS = 4.0
MIN_PUSH_S, MAX_PUSH_S = 0.6, 2.0
PASSING_S = 0.3  # how long after contact an object takes to go by
STOPPED_MPS = 0.3
MIN_BRAKE_S, MAX_BRAKE_S = 0.3, 3.0  # the longer, plus the time to lose the speed at 2 m/s2
_ELSEWHERE_M = 1.5  # from where we left it: somebody has flown the aircraft to a new place
_COASTING_S = 0.6  # a brake takes about as far as this long at the same speed
_NEARLY = 0.9  # of the full reach, which is as good
_ASTRAY_M = 5.0
_SLOWER_MPS = 2.0  # than the aircraft is going, which asks for about the braking that a stock one has


class DodgeLimits(NamedTuple):
    clear_m: float
    min_height_m: float
    used_m: Vector  # how far earlier dodges have already moved the aircraft in that zone
    drift_m: Vector = g.ZERO  # and how far it has coasted or drifted between them

    def free_m(self, direction: Vector) -> float:
        """How far a target may lie without leaving the clear zone."""
        free_m = _to_sphere_m(self.used_m, direction, USABLE * self.clear_m)
        if self.drift_m == g.ZERO:
            return free_m
        return min(free_m, _to_sphere_m(g.add(self.used_m, self.drift_m), direction, _EDGE * self.clear_m))


class Dodge(msgspec.Struct, frozen=True):
    start_s: float
    origin_m: Vector
    direction: Vector
    reach_m: float
    track: Vector  # the direction of flight at the start; zero in a hover
    cruise_mps: Vector  # the velocity that is kept up, as the threat's prediction assumes; else it slows
    floor_m: float  # the least height
    overshoot_m: float = 0.0  # of the setpoint: it is this much higher at first, and so chased harder

    def push(self, now_s: float, vehicle: Vehicle) -> GoTo:
        offset_m = g.scale(self.direction, self.reach_m)
        if self.overshoot_m and now_s < self.start_s + OVERSHOOT_S:
            offset_m = g.add(offset_m, g.UP, self.overshoot_m)
        if self.cruise_mps == g.ZERO:
            return self.slow_beside(offset_m, vehicle)
        return GoTo(
            g.add(g.add(self.origin_m, offset_m), self.cruise_mps, now_s - self.start_s), self.cruise_mps
        )

    def slow_beside(self, offset_m: Vector, vehicle: Vehicle) -> GoTo:
        """Slows along the track, at an offset from it.

        A plain stop would spend all the acceleration on the cruise, and let the aircraft slide on sideways.
        """
        gone_m = g.dot(g.subtract(vehicle.position_m, self.origin_m), self.track)
        speed_mps = min(
            max(g.dot(vehicle.velocity_mps, self.track) - _SLOWER_MPS, 0.0), MAX_CRUISE_MPS - _SLOWER_MPS
        )
        beside_m = g.add(self.origin_m, g.across(offset_m, self.track))
        return GoTo(g.add(beside_m, self.track, gone_m), g.scale(self.track, speed_mps))

    def aside_m(self, position_m: Vector) -> Vector:
        """How far the aircraft has left its place or its track."""
        return g.across(g.subtract(position_m, self.origin_m), self.track)

    def under_way(self, vehicle: Vehicle) -> bool:
        """Whether it still flies along the track, and so near it that the position has not jumped."""
        near = g.length(self.aside_m(vehicle.position_m)) < _ASTRAY_M
        return near and g.dot(vehicle.velocity_mps, self.track) > HOVER_MPS

    def must_end(self, now_s: float, vehicle: Vehicle, perception: Optional[Perception]) -> bool:
        """Whether it has gone too far or too fast, is too near the ground, or has something in its way."""
        aside_m = self.aside_m(vehicle.position_m)
        left_m = self.reach_m - g.dot(aside_m, self.direction)
        return (
            g.length(aside_m) > max(self.reach_m, MAX_REACH_M / 2) + 0.1
            or math.dist(self.push(now_s, vehicle).position_m, vehicle.position_m) > _ASTRAY_M
            or g.length(g.across(vehicle.velocity_mps, self.track)) > MAX_ASIDE_MPS
            or (self.direction[2] > 0 and not (vehicle.rangefinder and vehicle.height_m >= self.floor_m))
            or (perception is not None and left_m > 0 and _seen_m(perception, self.direction) < left_m)
        )


class Brake(msgspec.Struct, frozen=True):
    """The aircraft's motion when braking began."""

    position_m: Vector = g.ZERO
    velocity_mps: Vector = g.ZERO
    fresh: bool = False

    @classmethod
    def begin(cls, vehicle: Vehicle) -> "Brake":
        return cls(vehicle.position_m, vehicle.velocity_mps, vehicle.fresh)

    @staticmethod
    def stop_down_m(vehicle: Vehicle) -> Optional[float]:
        """The height to stop at, which lets a climb run out."""
        return vehicle.position_m[2] + 0.25 * min(vehicle.velocity_mps[2], 0.0) if vehicle.fresh else None

    def setpoint(self, vehicle: Vehicle, dodge: Optional[Dodge], obstacle_ahead: bool) -> Optional[GoTo]:
        """The braking target. None where a plain stop is as good, or the position cannot be relied on."""
        if vehicle.troubled or not (vehicle.fresh and vehicle.position_valid and self.fresh):
            return None
        if obstacle_ahead:
            return self._pull_up(vehicle)
        if dodge and dodge.under_way(vehicle):
            return dodge.slow_beside(g.limited(dodge.aside_m(self.position_m), dodge.reach_m), vehicle)
        return None

    def over(self, braked_s: float, vehicle: Vehicle, hurried: bool) -> bool:
        slowing_s = 0.0 if hurried else min(g.length(self.velocity_mps), MAX_CRUISE_MPS) / 2
        stopped = vehicle.fresh and g.length(vehicle.velocity_mps) < STOPPED_MPS
        return braked_s >= (MIN_BRAKE_S if stopped else MAX_BRAKE_S + slowing_s)

    def _pull_up(self, vehicle: Vehicle) -> Optional[GoTo]:
        """A harder stop, for an autopilot whose integrator goes on pushing against the drag of a cruise.

        The target trails the aircraft on the way that it has come.
        """
        track = g.unit((*self.velocity_mps[:2], 0.0))
        if not vehicle.firmware.winds_up or track is None or g.dot(vehicle.velocity_mps, track) <= HOVER_MPS:
            return None
        gone_m = g.dot(g.subtract(vehicle.position_m, self.position_m), track)
        north, east, _ = g.add(vehicle.position_m, track, -min(max(gone_m, 0.0), MAX_REACH_M))
        return GoTo((north, east, min(self.position_m[2], vehicle.position_m[2])))


class DisplacementBudget(msgspec.Struct):
    """The displacement budget: how much of the clear zone a run of dodges has used."""

    dodge: Optional[Dodge] = None  # the one being flown or braked
    used_m: Vector = g.ZERO  # by those before it
    drift_m: Vector = g.ZERO  # between those
    left_at_m: Vector = g.ZERO

    def plan(
        self, settings: FlightSettings, now_s: float, vehicle: Vehicle, perception: Perception, threat: Threat
    ) -> Optional[Dodge]:
        clear_m, used_m = settings.clear_m or MAX_REACH_M / USABLE, self.used_m
        drift_m = self._drift_m(vehicle.position_m)
        if self.dodge:  # from where this one will come to rest, and both together within one reach
            sideways_mps = g.across(vehicle.velocity_mps, self.dodge.track)
            rest_m = g.add(vehicle.position_m, sideways_mps, _COASTING_S)
            vehicle = vehicle._replace(
                position_m=rest_m,
                velocity_mps=g.subtract(vehicle.velocity_mps, sideways_mps),
                agility=vehicle.agility._replace(overshoot=0.0),
            )
            clear_m = min(clear_m, vehicle.agility.reach_m / USABLE)
            used_m = g.add(used_m, self.dodge.aside_m(rest_m))
        return plan(
            now_s, vehicle, perception, threat, DodgeLimits(clear_m, settings.min_height_m, used_m, drift_m)
        )

    def begin(self, dodge: Dodge) -> None:
        self.drift_m = self._drift_m(dodge.origin_m)
        self.end(dodge.origin_m)
        self.dodge = dodge

    def end(self, position_m: Vector) -> None:
        if self.dodge:
            self.used_m = g.add(self.used_m, self.dodge.aside_m(position_m))
            self.left_at_m, self.dodge = position_m, None

    def follow(self, vehicle: Vehicle) -> None:
        """Renews the budget once somebody else has flown the aircraft elsewhere, or disarmed it."""
        moved = vehicle.fresh and math.dist(vehicle.position_m, self.left_at_m) > _ELSEWHERE_M
        if moved or (vehicle.heard and not vehicle.armed):
            self.used_m = self.drift_m = g.ZERO

    def keep_to_leg(self, aside_m: Vector, position_m: Vector) -> None:
        """In a plan the clear zone is measured from the leg, to which the aircraft returns."""
        self.used_m, self.drift_m, self.left_at_m = aside_m, g.ZERO, position_m

    def _drift_m(self, position_m: Vector) -> Vector:
        if self.dodge or self.used_m == g.ZERO:
            return self.drift_m
        return g.add(self.drift_m, g.subtract(position_m, self.left_at_m))


def stopping_m(speed_mps: float) -> float:
    """The stopping distance: a little over that of a stock ArduCopter, the slowest airframe measured."""
    return 0.7 * speed_mps + speed_mps**2 / 4.5


def passed_s(seen_s: float, threat: Threat) -> float:
    """When the object will have gone by."""
    known = threat.ttc_s is not None and math.isfinite(threat.ttc_s)
    return seen_s + PASSING_S + ((threat.ttc_s or 0.0) if known else 1.0)


def plan(
    now_s: float, vehicle: Vehicle, perception: Perception, threat: Threat, limits: DodgeLimits
) -> Optional[Dodge]:
    """The best dodge that there is room for."""
    north, east, down = vehicle.velocity_mps
    velocity = (north, east, min(down, 0.0))  # a descent is never kept up
    speed_mps = g.length(velocity)
    track, cruise, run_m = g.ZERO, g.ZERO, 0.0
    if speed_mps > HOVER_MPS:
        track, run_m = g.scale(velocity, 1 / speed_mps), stopping_m(speed_mps)
        longest_m = run_m + speed_mps * MAX_PUSH_S
        free_m = min(
            _seen_m(perception, track), vehicle.fence.free_distance_m(vehicle.position_m, track, longest_m)
        )
        if free_m < run_m or speed_mps > MAX_CRUISE_MPS:
            return None
        if free_m >= longest_m and _cruising(vehicle):
            cruise, run_m = velocity, longest_m

    passing = predict_pass(threat, perception.rotation)
    full_m = max(_NEARLY * min(USABLE * limits.clear_m, vehicle.agility.reach_m), MIN_REACH_M)
    enough_m = min(ENOUGH_M, full_m)
    ways = []
    for direction in directions(passing, vehicle, hovering=track == g.ZERO):
        reach_m = _reach_m(direction, vehicle, perception, limits, g.scale(track, run_m))
        if reach_m >= enough_m or (
            reach_m >= MIN_REACH_M
            and passing.gap_m(g.scale(direction, reach_m)) > passing.gap_m(g.ZERO) + 0.1
        ):
            ways.append((direction, reach_m))
        if reach_m >= full_m:  # those that follow are slower still
            break
    if not ways:
        return None

    direction, reach_m = ways[0]
    if len(ways) > 1:
        direction, reach_m = max(ways, key=lambda way: _worth(passing, vehicle.agility, enough_m, *way))
    # Only with room for the full reach, since the overshoot is worked out for that.
    raised = track == g.ZERO and reach_m > vehicle.agility.reach_m - 1e-6
    overshoot_m = vehicle.agility.overshoot * reach_m * max(-direction[2], 0.0) if raised else 0.0
    if overshoot_m:  # the raised target too must lie within the clear zone and the fence
        end_m = g.scale(direction, reach_m)
        overshoot_m = min(
            overshoot_m,
            _to_sphere_m(g.add(g.add(limits.used_m, limits.drift_m), end_m), g.UP, limits.clear_m - 1e-9),
        )
        overshoot_m = vehicle.fence.free_distance_m(g.add(vehicle.position_m, end_m), g.UP, overshoot_m)
    return Dodge(
        now_s, vehicle.position_m, direction, reach_m, track, cruise, limits.min_height_m, overshoot_m
    )


def _worth(
    passing: Pass, agility: Agility, enough_m: float, direction: Vector, reach_m: float
) -> Tuple[bool, float]:
    """Ranks a direction anew at its own reach, since the first ranking assumed the full one."""
    if reach_m < enough_m:
        return False, passing.gap_m(g.scale(direction, reach_m))
    return True, gap_in_time_m(passing, agility, direction, reach_m)


def _cruising(vehicle: Vehicle) -> bool:
    """Whether the mission or the pilot means to keep this speed, rather than slow down."""
    if vehicle.mode == vehicle.firmware.mission:
        return math.hypot(*vehicle.velocity_mps[:2]) > 0.9 * (vehicle.mission_speed_mps or math.inf)
    steering = vehicle.sticks is not None and max(map(abs, vehicle.sticks[:3])) > 0.15
    return steering and vehicle.mode in vehicle.firmware.stick_modes


def _reach_m(
    direction: Vector, vehicle: Vehicle, perception: Perception, limits: DodgeLimits, run_m: Vector
) -> float:
    budget_m = limits.free_m(direction)
    if budget_m <= 0:
        return 0.0
    free_m = min(vehicle.agility.reach_m, budget_m) / USABLE
    if direction[2] > 0:
        free_m = min(free_m, (vehicle.height_m - limits.min_height_m) / direction[2])
    free_m = min(free_m, _seen_m(perception, direction))
    for share in (0.0,) if run_m == g.ZERO else (0.0, 0.25, 0.5, 0.75, 1.0):
        free_m = vehicle.fence.free_distance_m(g.add(vehicle.position_m, run_m, share), direction, free_m)
    return USABLE * free_m


def _to_sphere_m(offset_m: Vector, direction: Vector, radius_m: float) -> float:
    """How far along `direction` a point at that offset from a sphere's centre leaves the sphere."""
    along_m = g.dot(offset_m, direction)
    square_m2 = along_m**2 + radius_m**2 - g.dot(offset_m, offset_m)
    return math.sqrt(square_m2) - along_m if square_m2 > 0 else 0.0


def _seen_m(perception: Perception, direction: Vector) -> float:
    free_m = perception.free_m(direction)
    return free_m - STAND_OFF_M if free_m > STAND_OFF_M else 0.0  # NaN is no room
