"""Between the globe and the autopilot's local frame."""

import math
from typing import NamedTuple

from ..perception.threat import Vector
from .fence import Point

METRES_PER_UNIT = 0.011131884  # a unit is 1e-7 degrees of latitude


class Datum(NamedTuple):
    """One place, in both frames."""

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
