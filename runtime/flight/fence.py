"""The geofence in the local frame, the free distance inside it, and the datum that places it."""

import math
from typing import NamedTuple, Tuple, Union

from ..perception.threat import Vector
from .geometry import add

Point = Tuple[float, float]  # north, east

METRES_PER_UNIT = 0.011131884  # a unit is 1e-7 degrees of latitude
MARGIN_M = 0.5
_STEP_M = 0.2


class Circle(NamedTuple):
    centre: Point
    radius_m: float

    def depth_m(self, north: float, east: float) -> float:
        """How far inside the point is; negative outside."""
        return self.radius_m - math.hypot(north - self.centre[0], east - self.centre[1])


class Polygon(NamedTuple):
    corners: Tuple[Point, ...]

    def depth_m(self, north: float, east: float) -> float:
        """How far inside the point is; negative outside."""
        nearest, inside = math.inf, False
        n0, e0 = self.corners[-1]
        for n1, e1 in self.corners:
            dn, de, pn, pe = n1 - n0, e1 - e0, north - n0, east - e0
            share = min(max((pn * dn + pe * de) / (dn * dn + de * de or 1.0), 0.0), 1.0)
            nearest = min(nearest, math.hypot(pn - share * dn, pe - share * de))
            if (e0 > east) != (e1 > east) and pn < pe * dn / de:
                inside = not inside
            n0, e0 = n1, e1
        return nearest if inside else -nearest


Zone = Union[Circle, Polygon]


class Fence(NamedTuple):
    stay_in: Tuple[Zone, ...] = ()
    stay_out: Tuple[Zone, ...] = ()
    top_m: float = -math.inf  # as down coordinates
    bottom_m: float = math.inf

    def depth_m(self, point: Vector) -> float:
        """The distance to the nearest boundary; negative beyond one."""
        north, east, down = point
        depth_m = min(down - self.top_m, self.bottom_m - down)
        for zone in self.stay_in:
            depth_m = min(depth_m, zone.depth_m(north, east))
        for zone in self.stay_out:
            depth_m = min(depth_m, -zone.depth_m(north, east))
        return depth_m

    def free_distance_m(self, start: Vector, direction: Vector, wanted_m: float) -> float:
        """How much of `wanted_m` is free. From within the margin, only what gets no nearer is."""
        depth_m = self.depth_m(start)
        min_depth_m = min(MARGIN_M, depth_m - 1e-6)
        free_m = 0.0
        while free_m + depth_m - min_depth_m < wanted_m:
            next_m = min(free_m + max(depth_m - min_depth_m, _STEP_M), wanted_m)
            depth_m = self.depth_m(add(start, direction, next_m))
            if depth_m < min_depth_m:
                return free_m
            free_m = next_m
        return wanted_m


class Datum(NamedTuple):
    """One place, in global and local coordinates, by which the former are converted."""

    latitude: int
    longitude: int
    position_m: Vector
    above_home_m: float

    @property
    def home_down_m(self) -> float:
        return self.position_m[2] + self.above_home_m

    def local(self, latitude: int, longitude: int) -> Point:
        east = (longitude - self.longitude + 1_800_000_000) % 3_600_000_000 - 1_800_000_000
        return (
            self.position_m[0] + (latitude - self.latitude) * METRES_PER_UNIT,
            self.position_m[1] + east * METRES_PER_UNIT * math.cos(math.radians(self.latitude * 1e-7)),
        )
