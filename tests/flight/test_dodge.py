import math
import random

import pytest
from flying import Flight, Space, aircraft, throw
from jink.runtime.flight import geometry as g
from jink.runtime.flight.dodge import DodgeLimits, plan
from jink.runtime.flight.fence import Circle, Fence, Polygon
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import Px4
from jink.runtime.flight.mavlink.parameters import Parameters
from jink.runtime.flight.vehicle import Perception, Vehicle

OVERHEAD = throw((0, 0, 1), miss_m=(0, -0.02, -0.25), velocity_mps=(-8, 0, 0))


def planned(threat, room=lambda _: math.inf, rotation=g.LEVEL, **vehicle):
    vehicle = Vehicle(**{"height_m": 10.0, **vehicle})
    return plan(
        0.0, vehicle, Perception(0.0, threat, Space(room), rotation), threat, DodgeLimits(3.0, 1.5, g.ZERO)
    )


def test_it_descends_only_with_a_rangefinder_and_height_to_spare():
    assert planned(OVERHEAD, rangefinder=True).direction[2] > 0.4
    assert planned(OVERHEAD).direction[2] <= 0
    low = planned(OVERHEAD, rangefinder=True, height_m=2.0)
    assert low.direction[1] > 0.8
    assert low.reach_m * low.direction[2] <= 0.5


def test_a_bank_does_not_turn_a_sideways_escape_into_a_descent():
    banked = g.to_rotation(g.from_euler(0.3, 0, 0))
    assert planned(throw((0, 1, 0)), rotation=banked).direction == pytest.approx((0, 1, 0))


def test_it_goes_round_what_the_cameras_see():
    dodge = planned(throw((0, 1, 0)), room=lambda way: 1.0 if way[1] > 0.1 else math.inf)
    assert dodge.direction == pytest.approx((0, 0, -1))
    assert planned(throw(), room=lambda way: 0.8) is None


@pytest.mark.parametrize("fence_m", [0.9, 1.0])
def test_a_way_that_is_cut_short_gives_place_to_a_whole_one(fence_m):
    in_background = Fence((Circle((0, fence_m - 500), 500),))
    for threat in (throw((0, 1, 0)), throw(miss_m=(0, -0.05, 0), velocity_mps=(-8, 0, 0))):
        assert planned(threat, fence=in_background).reach_m > 2.1


def test_a_quick_way_that_is_a_little_short_is_kept():
    in_background = Fence((Circle((0, -498.7), 500),))  # and a stock ArduCopter climbs slowly
    assert 1.5 < planned(throw((0, 1, 0)), fence=in_background).reach_m < 2.1
    threat = throw(ttc_s=0.6, miss_m=g.ZERO, velocity_mps=(-8, 0, 0))
    dodge = planned(threat, agility=Parameters(Px4()).agility, fence=Fence(top_m=-2.5))
    assert dodge.direction[2] < -0.8 and dodge.reach_m < 2.1


def test_it_never_crosses_the_objects_path():
    passing_left = throw((0, 1, 0), miss_m=(0, -0.35, 0), velocity_mps=(-8, 0, 0))
    assert planned(passing_left, room=lambda way: math.inf if way[1] < -0.6 else 0.0) is None


@pytest.mark.parametrize(("ahead_m", "keeps_speed"), [(30, True), (9, False), (4, None)])
def test_a_cruise_is_kept_up_only_with_room_ahead(ahead_m, keeps_speed):
    for limit in (
        {"room": lambda way: ahead_m if way[0] > 0.9 else math.inf},
        {"fence": Fence((Circle((ahead_m - 500, 0), 500),))},
    ):
        dodge = planned(throw(), velocity_mps=(4, 0, 0), mode=COPTER.mission, mission_speed_mps=4, **limit)
        assert (dodge and dodge.cruise_mps == (4, 0, 0)) is keeps_speed


def test_an_aircraft_that_was_slowing_down_is_not_sent_on():
    for flying in ({"mode": COPTER.mission, "mission_speed_mps": 8}, {"mode": COPTER.stick_modes[0]}):
        assert planned(throw(), velocity_mps=(4, 0, 0), **flying).cruise_mps == g.ZERO


def test_the_fences_room_agrees_with_walking_it():
    notch = Polygon(((-9, -9), (-9, 9), (9, 9), (9, 2), (1, 0), (9, -2), (9, -9), (9, -9)))
    fence = Fence((notch,), (Circle((-4, 3), 2),), top_m=-4, bottom_m=4)
    assert [notch.depth_m(*point) > 0 for point in ((0, 0), (5, 0), (5, 5), (-10, 0))] == [
        True,
        False,
        True,
        False,
    ]
    rng = random.Random(1)
    for _ in range(500):
        start = (rng.uniform(-9, 9), rng.uniform(-9, 9), rng.uniform(-4, 4))
        way = g.unit((rng.gauss(0, 1), rng.gauss(0, 1), rng.gauss(0, 0.3)))
        free_m, min_depth_m = fence.free_distance_m(start, way, 6.0), min(0.5, fence.depth_m(start))
        assert all(fence.depth_m(g.add(start, way, free_m * n / 20)) > min_depth_m - 0.11 for n in range(21))
        assert free_m == 6.0 or fence.depth_m(g.add(start, way, free_m)) < min_depth_m + 0.21


FENCES = {
    "keep-out polygon": [(5002, 4, north, east) for north, east in ((-9, 1), (9, 1), (9, 9), (-9, 9))],
    "keep-in polygon": [(5001, 4, north, east) for north, east in ((-9, -9), (9, -9), (9, 1), (-9, 1))],
    "keep-out circle": [(5004, 5, 0, 6)],
    "keep-in circle": [(5003, 20, 0, -19)],
}


@pytest.mark.parametrize("zones", FENCES)
def test_the_autopilots_fence_is_read_and_kept_to(take_off, airframe, zones):
    autopilot = aircraft(airframe)
    autopilot.parameters.update(FENCE_ENABLE=1, FENCE_ALT_MAX=3.0, GF_MAX_VER_DIST=3.0)
    flight = take_off(autopilot)
    flight.port.fence_items = FENCES[zones]  # drawn after jink has started
    flight.coast(10)
    assert flight.see(throw((0, 0.6, -0.8))).acted
    flight.coast(4)
    assert flight.farthest_m > 0.8
    assert all(east < 1 and down > -1 for _, east, down in flight.track)


@pytest.mark.parametrize("late", ["MISSION_COUNT", "FENCE_ENABLE"])
def test_it_does_not_act_before_it_knows_the_fence(late):
    with Flight(aircraft("copter-stock")) as flight:
        flight.port.silent = {late}
        flight.autopilot.parameters.pop(late, None)
        flight.coast(0.2)
        assert flight.see(throw()).standing_down == "still reading the fence"


def test_the_fence_round_home_is_kept_to(take_off, airframe):
    autopilot = aircraft(airframe)
    autopilot.parameters.update(FENCE_ENABLE=1, FENCE_RADIUS=1.2, GF_MAX_HOR_DIST=1.2)
    flight = take_off(autopilot)
    flight.see(throw((0, 1, 0)))
    flight.coast(4)
    assert flight.track[-1][1] < 1.2
    assert flight.farthest_m > 0.8


def test_a_rangefinder_that_leaves_its_range_ends_a_descent(take_off, airframe):
    autopilot = aircraft(airframe)
    autopilot.rangefinder, autopilot.ground_m = True, 8.0
    flight = take_off(autopilot)
    assert flight.see(OVERHEAD).direction[2] > 0.4
    autopilot.ground_m = 50.0
    flight.coast(0.3)
    assert flight.see(None).action == "brake"
