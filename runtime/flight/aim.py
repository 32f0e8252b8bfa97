"""Ranks the ways out by the gap that each opens before the object arrives."""

import math
from typing import Iterator, NamedTuple, Optional

from ..perception.threat import Threat, Vector
from . import geometry as g
from .agility import CLIMBS_RAD, Agility
from .vehicle import Vehicle

_LATENCY_S = 0.03  # from the frame until the autopilot has the target
_HEIGHT_SIGMA_M = 0.15  # a first alarm places the pass about this well in height, and twice as well sideways
_CROSSING_M = 0.15  # an object that passes this far to one side rules that side out
_ALONG_PATH = 0.7  # a cosine; nearer to the path than this, a move meets the object or its thrower
_SLANT = 0.5**0.5
_BEARINGS = ((1.0, 0.0), (_SLANT, _SLANT), (_SLANT, -_SLANT))  # their parts across the path and along it
# To one side: the climb's index and sine, the bearing, and the direction's parts across and along.
_WAYS = tuple(
    (index, math.sin(climb_rad), aside, along, run * aside, run * along)
    for index, climb_rad in enumerate(CLIMBS_RAD)
    for run in [round(math.cos(climb_rad), 12)]
    for aside, along in (_BEARINGS if run else _BEARINGS[:1])
)


class Pass(NamedTuple):
    """How the object will go by, in world axes."""

    miss_m: Vector
    path: Vector
    after_s: float
    escape: Optional[Vector]  # from a detector that gives no more than this

    def gap_m(self, move_m: Vector) -> float:
        return g.length(g.across(g.subtract(self.miss_m, move_m), self.path))


def predict_pass(threat: Threat, rotation: g.Rotation) -> Pass:
    path = g.to_world(rotation, g.unit(threat.velocity_mps) or g.unit(threat.path) or g.FORWARD)
    after_s = threat.ttc_s if threat.ttc_s is not None and math.isfinite(threat.ttc_s) else 1.0
    if threat.miss_m is not None and math.isfinite(sum(threat.miss_m)):
        return Pass(g.to_world(rotation, threat.miss_m), path, after_s, None)
    escape = g.to_world(rotation, g.unit(threat.escape) or g.UP)
    return Pass(g.scale(escape, -0.1), path, after_s, escape)


def gap_in_time_m(passing: Pass, agility: Agility, direction: Vector, reach_m: float) -> float:
    """The gap at contact, for a target that may be short of the full reach, and is then chased less hard."""
    north, east, down = direction
    climb = min(range(len(CLIMBS_RAD)), key=lambda index: abs(math.sin(CLIMBS_RAD[index]) + down))
    run_m, rise_m = agility.moves_m(passing.after_s - _LATENCY_S)[climb]
    move_m = g.add(g.scale(g.unit((north, east, 0.0)) or g.ZERO, run_m), g.UP, rise_m)
    return passing.gap_m(g.scale(move_m, reach_m / agility.reach_m))


def directions(passing: Pass, vehicle: Vehicle, hovering: bool) -> Iterator[Vector]:
    """Unit vectors, the best first. The far side is ranked only if the first is turned down."""
    (miss_north, miss_east, miss_down), (north, east, drop), after_s, escape = passing
    if escape:
        if escape[2] <= 0 or vehicle.rangefinder:
            yield escape
        level = g.unit((escape[0], escape[1], 0.0))
        if level and 0 < escape[2] < 0.7:
            yield level

    # Seen along its path, the object is a point. Under a steep path, a level move shifts it up or down.
    flat = math.hypot(north, east)
    north, east = (north / flat, east / flat) if flat > 1e-6 else (1.0, 0.0)
    side_m = north * miss_east - east * miss_north
    over_m = drop * (north * miss_north + east * miss_east) - flat * miss_down
    over_m -= math.copysign(min(abs(over_m) / 2, _HEIGHT_SIGMA_M), over_m)
    moves_m = vehicle.agility.moves_m(after_s - _LATENCY_S)

    ranked = []
    away = -math.copysign(1.0, side_m)
    for side in (away, -away):
        for index, rise, aside, along, sideways, onward in _WAYS:
            if rise < 0 and not vehicle.rangefinder:
                break
            towards_m = side * sideways * side_m + (onward * drop + rise * flat) * over_m
            lost = (along and not hovering) or (side != away and not sideways)  # in the cruise, or a repeat
            if not lost and towards_m < _CROSSING_M and abs(onward * flat - rise * drop) < _ALONG_PATH:
                run_m, rise_m = moves_m[index]
                gap_m = math.hypot(
                    side * run_m * aside - side_m, run_m * along * drop + rise_m * flat - over_m
                )
                trusted = not escape or towards_m < 1e-9  # a bare escape tells only the side
                ranked.append((trusted, gap_m, rise, side * sideways, onward))
        ranked.sort()
        while ranked:
            _, _, rise, sideways, onward = ranked.pop()
            yield (onward * north - sideways * east, onward * east + sideways * north, -rise)
            if side == away:  # its mirror image opens a smaller gap, so the first is the best of all
                break
