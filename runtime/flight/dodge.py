"""Which way to dodge, how far, and the setpoints that fly it.

A dodge is a position target, not a velocity. An autopilot that stops hearing from us then ends at
that target, however long its time-out: the dodge is bounded by what was sent, not by our survival.
"""

import math
from typing import Iterator, NamedTuple, Optional, Tuple

from ..perception.threat import Threat, Vector
from . import geometry as g
from .vehicle import GoTo, Sighting, Vehicle

MAX_REACH_M = 2.4  # with its overshoot, inside the 3 m in which an abandoned dodge must stop
MIN_REACH_M = 0.4
ENOUGH_M = 1.0  # clears any object that raises an alarm
USABLE = 0.85  # the share of any room that the target may take; the rest is for overshoot
STAND_OFF_M = 0.6  # from the aircraft's centre to anything seen
HOVER_MPS = 0.5
MAX_CRUISE_MPS = 15.0
MIN_PUSH_S, MAX_PUSH_S = 0.6, 2.0
PASSING_S = 0.3  # how long after contact an object takes to go by
_SLOWING_S = 0.8  # a target this far ahead slows both autopilots down


class Limits(NamedTuple):
    clear_m: float
    min_height_m: float
    used_m: Vector  # how far earlier dodges have already moved the aircraft in that room


class Dodge(NamedTuple):
    start_s: float
    origin_m: Vector
    direction: Vector
    reach_m: float
    track: Vector  # the direction of flight at the start; zero in a hover
    cruise_mps: Vector  # the velocity that is kept up, as the threat's prediction assumes
    lead_m: Vector  # how far along the track the target starts

    def setpoint(self, now_s: float) -> GoTo:
        on_track = g.add(g.add(self.origin_m, self.lead_m), self.cruise_mps, now_s - self.start_s)
        return GoTo(g.add(on_track, self.direction, self.reach_m), self.cruise_mps)

    def aside_m(self, position_m: Vector) -> Vector:
        """How far the aircraft has left its place or its track."""
        return g.across(g.subtract(position_m, self.origin_m), self.track)

    def obstructed(self, position_m: Vector, sighting: Sighting) -> bool:
        """The cameras now see something in what is left of the way."""
        left_m = self.reach_m - g.dot(self.aside_m(position_m), self.direction)
        return left_m > 0 and _seen_m(sighting, self.direction) < left_m


def stopping_m(speed_mps: float) -> float:
    """An upper bound for a stock ArduCopter, the slowest airframe measured."""
    return 0.7 * speed_mps + speed_mps**2 / 4.5


def passed_s(seen_s: float, threat: Threat) -> float:
    """When the object will have gone by."""
    known = threat.ttc_s is not None and math.isfinite(threat.ttc_s)
    return seen_s + PASSING_S + ((threat.ttc_s or 0.0) if known else 1.0)


def plan(
    now_s: float, vehicle: Vehicle, sighting: Sighting, threat: Threat, limits: Limits
) -> Optional[Dodge]:
    """The best dodge that there is room for."""
    north, east, down = vehicle.velocity_mps
    velocity = (north, east, min(down, 0.0))  # a descent is never kept up
    speed_mps = g.length(velocity)
    track, cruise, lead, run_m = g.ZERO, g.ZERO, g.ZERO, 0.0
    if speed_mps > HOVER_MPS:
        track, run_m = g.scale(velocity, 1 / speed_mps), stopping_m(speed_mps)
        longest_m = run_m + speed_mps * MAX_PUSH_S
        free_m = min(_seen_m(sighting, track), vehicle.fence.room_m(vehicle.position_m, track, longest_m))
        if free_m < run_m or speed_mps > MAX_CRUISE_MPS:
            return None
        if free_m >= longest_m:
            cruise, run_m = velocity, longest_m
        else:
            lead = g.scale(velocity, _SLOWING_S)

    escape = g.to_world(sighting.rotation, g.unit(threat.escape) or g.UP)
    miss = g.scale(escape, -0.1)
    if threat.miss_m is not None and g.finite(threat.miss_m):
        miss = g.to_world(sighting.rotation, threat.miss_m)
    path = g.to_world(sighting.rotation, g.unit(threat.velocity_mps) or g.FORWARD)

    def gap_m(direction: Vector, step_m: float) -> float:
        return g.length(g.across(g.add(miss, direction, -min(step_m, ENOUGH_M)), path))

    best: Optional[Tuple[Vector, float]] = None
    best_gap_m = gap_m(escape, 0.0) + 0.1
    for direction in _directions(escape, miss, path, vehicle.rangefinder):
        reach_m = _reach_m(direction, vehicle, sighting, limits, g.scale(track, run_m))
        if reach_m >= min(ENOUGH_M, USABLE * limits.clear_m - 1e-6):
            best = direction, reach_m
            break
        if reach_m >= MIN_REACH_M and gap_m(direction, reach_m) > best_gap_m:
            best, best_gap_m = (direction, reach_m), gap_m(direction, reach_m)
    return Dodge(now_s, vehicle.position_m, *best, track, cruise, lead) if best else None


def _directions(escape: Vector, miss: Vector, path: Vector, may_descend: bool) -> Iterator[Vector]:
    """The ways out, best first: the one asked for, then a ring round the object's path."""
    if escape[2] <= 0 or may_descend:
        yield escape
    level = g.unit((escape[0], escape[1], 0.0))
    if level and 0 < escape[2] < 0.7:
        yield level
    side = g.unit(g.cross(path, g.UP)) or g.FORWARD
    over = g.cross(side, path)
    ring = []
    for step in range(12):
        north, east, down = g.add(
            g.scale(over, math.cos(step * math.pi / 6)), side, math.sin(step * math.pi / 6)
        )
        direction = g.unit((north, east, down if may_descend else min(down, 0.0)))
        # Crossing the path of an object that would pass clearly to that side is no way out.
        if direction and abs(g.dot(direction, path)) < 0.7 and g.dot(direction, miss) < 0.15:
            ring.append(direction)
    yield from sorted(ring, key=lambda way: g.dot(way, miss) + 0.02 * way[2])  # upward in doubt


def _reach_m(direction: Vector, vehicle: Vehicle, sighting: Sighting, limits: Limits, run_m: Vector) -> float:
    along_m = g.dot(limits.used_m, direction)
    square_m2 = along_m**2 + (USABLE * limits.clear_m) ** 2 - g.dot(limits.used_m, limits.used_m)
    if square_m2 <= 0:
        return 0.0
    room_m = min(MAX_REACH_M, math.sqrt(square_m2) - along_m) / USABLE
    if direction[2] > 0:
        room_m = min(room_m, (vehicle.height_m - limits.min_height_m) / direction[2])
    room_m = min(room_m, _seen_m(sighting, direction))
    for share in (0.0,) if run_m == g.ZERO else (0.0, 0.25, 0.5, 0.75, 1.0):
        room_m = vehicle.fence.room_m(g.add(vehicle.position_m, run_m, share), direction, room_m)
    return USABLE * room_m


def _seen_m(sighting: Sighting, direction: Vector) -> float:
    room_m = sighting.room(g.to_body(sighting.rotation, direction))
    return room_m - STAND_OFF_M if room_m > STAND_OFF_M else 0.0  # NaN is no room
