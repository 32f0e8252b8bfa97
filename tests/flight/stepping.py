"""Inputs for the supervisor and the gate, written by hand, with no link and no simulated aircraft."""

import math

from flying import Space
from jink.runtime.flight.fence import METRES_PER_UNIT, Datum
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.geometry import LEVEL
from jink.runtime.flight.plan.route import Waypoint
from jink.runtime.flight.vehicle import Inputs, Perception, Sticks, Vehicle

AUTO, GUIDED, LOITER, RTL, LAND, POSHOLD, BRAKE = 3, 4, 5, 6, 9, 16, 17  # ArduCopter's
HERE = (100.0, 200.0, -10.0)
CENTRED, LOW = Sticks(0, 0, 0, 0), Sticks(0, 0, -1, 0)
HOVERING = Vehicle(
    COPTER,
    heard=True,
    mode=LOITER,
    armed=True,
    airborne=True,
    fresh=True,
    position_valid=True,
    position_m=HERE,
    height_m=10.0,
    sticks=CENTRED,
    switch="act",
    mission_speed_mps=4.0,
    datum=Datum(0, 0, HERE, 10.0),
)
UNFIT = [
    {"airborne": False},
    {"fresh": False},
    {"position_valid": False},
    {"failsafe": True},
    {"fence_breached": True},
    *({"switch": switch} for switch in ("off", "warn", None)),
]


def at(north_m=0.0, east_m=0.0, down_m=0.0):
    """A place, from where the aircraft starts."""
    return HERE[0] + north_m, HERE[1] + east_m, HERE[2] + down_m


def waypoint(number, north_m, east_m=0.0, height_m=10.0):
    return Waypoint(
        number, (round(north_m / METRES_PER_UNIT), round(east_m / METRES_PER_UNIT)), height_m, 2.0
    )


class World:
    """A clock, and a vehicle that changes only as a test says."""

    def __init__(self, **vehicle):
        self.now_s, self.vehicle = 100.0, HOVERING._replace(**vehicle)

    def inputs(
        self,
        after_s=0.01,
        threat=None,
        frame=True,
        age_s=0.0,
        free_m=math.inf,
        inhibit=None,
        order=None,
        closing=False,
        inherited=None,
        **changes,
    ):
        """Those of the next step. Changes to the vehicle last; the rest is for this step alone."""
        self.now_s += after_s
        self.vehicle = self.vehicle._replace(**changes)
        seen = Perception(self.now_s - age_s, threat, Space(lambda way: free_m), LEVEL, inhibit)
        return Inputs(self.now_s, self.vehicle, seen if frame else None, order, closing, inherited)
