"""The fixed obstacle in the way, as the ring of distances that an autopilot's own avoidance takes."""

import math
from typing import List, Optional

from ..perception.threat import Vector
from . import geometry as g
from .vehicle import Perception, Vehicle

SECTORS = 72  # clockwise from the nose
NEAREST_M, FARTHEST_M = 0.2, 30.0
_PERIOD_S = 0.1
_PROOF_S = 0.3  # it must stand still on the map for this long, as nothing thrown does
_HALF_WIDTH_M, _HALF_HEIGHT_M = 0.5, 1.5


def _slack_m(range_m: float) -> float:
    return 0.3 + 0.05 * range_m


class Proximity:
    def __init__(self) -> None:
        self._suspect_m: Optional[Vector] = None
        self._obstacle_m: Optional[Vector] = None
        self._suspected_s = self._sent_s = -math.inf

    def ring_m(self, vehicle: Vehicle, perception: Perception) -> Optional[List[float]]:
        """For each frame. Infinity is a sector of which nothing is known, and None that no ring is due."""
        if perception.inhibit_reason or not (vehicle.heard and vehicle.fresh):
            self._suspect_m = self._obstacle_m = None
            return None
        self._watch(vehicle, perception)
        if perception.time_s < self._sent_s + _PERIOD_S - 1e-6:
            return None
        self._sent_s, ring_m = perception.time_s, [math.inf] * SECTORS
        if self._obstacle_m is None:
            return ring_m
        # The tracker loses an obstacle once the aircraft stops, so it is kept while a surface is seen there.
        north, east, down = offset_m = g.subtract(self._obstacle_m, vehicle.position_m)
        range_m = max(math.hypot(north, east), NEAREST_M)
        if not perception.free_m(g.unit(offset_m) or g.FORWARD) < g.length(offset_m) + _slack_m(range_m):
            self._obstacle_m = None
        elif abs(down) < _HALF_HEIGHT_M and range_m < FARTHEST_M:
            bearing_rad = math.atan2(east, north) - g.heading_rad(vehicle.rotation)
            half_rad = math.atan2(_HALF_WIDTH_M, range_m)
            first, last = (round((bearing_rad + side * half_rad) / math.tau * SECTORS) for side in (-1, 1))
            for sector in range(first, last + 1):
                ring_m[sector % SECTORS] = range_m
        return ring_m

    def _watch(self, vehicle: Vehicle, perception: Perception) -> None:
        threat = perception.threat
        if not (threat and threat.fixed and threat.velocity_mps and threat.ttc_s):
            self._suspect_m = None
            return
        offset_m = g.add(threat.miss_m or g.ZERO, threat.velocity_mps, -threat.ttc_s)
        place_m = g.add(vehicle.position_m, g.to_world(perception.rotation, offset_m))
        if self._suspect_m is None or not math.dist(place_m, self._suspect_m) < _slack_m(g.length(offset_m)):
            self._suspect_m, self._suspected_s = place_m, perception.time_s
        elif perception.time_s >= self._suspected_s + _PROOF_S:
            self._obstacle_m = place_m
