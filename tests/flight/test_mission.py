"""Handing the aircraft back to the autopilot's own mission."""

import math

import pytest
from flying import aircraft, throw
from jink.runtime.sim.mission import Item, speed_item

VERSIONS = pytest.mark.parametrize("version", [(4, 4), (4, 6)], ids=["4.4", "4.6"])


def on_mission(*items, version=(4, 6)):
    autopilot = aircraft("copter-stock", cruise_mps=3)
    autopilot.version = version
    autopilot.load_mission(speed_item(3), *items)
    return autopilot


def waypoint(north_m, wait_s=0):
    return Item(values=(wait_s, 0), position_m=(north_m, 0, 0))


@VERSIONS
@pytest.mark.parametrize("ending", ["finished", "paused"])
def test_a_mission_that_had_stopped_is_not_set_going_again(take_off, version, ending):
    flight = take_off(
        on_mission(waypoint(10), waypoint(20 if ending == "finished" else 500), version=version)
    )
    flight.coast(20)
    flight.autopilot.mission.paused = ending == "paused"
    flight.coast(5)
    hover_m = flight.track[-1]
    assert flight.see(throw()).acted
    flight.coast(15)
    assert flight.modes == ["GUIDED", "BRAKE"]
    assert math.dist(flight.track[-1], hover_m) < 3
