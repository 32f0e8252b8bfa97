"""ArduCopter on optical flow, and PX4 on visual odometry."""

import pytest
from flight.sitl.manoeuvres import WALL, begin_dodge
from flying import mode_names
from jink.runtime.flight.firmware.px4 import PX4


@pytest.fixture
def lacking():
    return "gps"


@pytest.fixture(autouse=True)
def nowhere_on_the_globe(station):
    yield
    place = station.latest.get("GLOBAL_POSITION_INT")
    assert not (place and (place.lat or place.lon))


def test_a_dodge_is_handed_back_to_the_sticks(station, start_jink):
    start_s, origin_m = begin_dodge(station, start_jink())
    station.wait(7)
    print(f"measured: {station.farthest_m(start_s, origin_m):.2f} m")
    assert station.modes_since(start_s) == mode_names(station.info)[:2]
    assert 1 < station.farthest_m(start_s, origin_m) < 3


def test_a_wall_with_the_sticks_centred_ends_in_a_mode_that_needs_no_jink(station, start_jink):
    guided, loiter, park, _ = mode_names(station.info)
    start_s, origin_m = begin_dodge(station, start_jink(), **WALL)
    station.wait(6)
    assert station.modes_since(start_s) == [guided, loiter if station.info is PX4 else park]
    assert station.farthest_m(start_s, origin_m) < 1


def test_a_wall_with_a_stick_held_is_held_off_until_that_moves(station, start_jink):
    guided, loiter, park, _ = mode_names(station.info)
    jink = start_jink()
    station.sticks["pitch"] = 0.4
    station.until(lambda: station.speed_mps > 1.5)
    start_s, origin_m = begin_dodge(station, jink, **WALL)
    station.wait(5)
    held_s, held_m = station.time_s, station.position_m
    station.wait(15)
    stopped_m = station.farthest_m(start_s, origin_m)
    crept_m = max(at[0] for time_s, at in station.track if time_s >= held_s) - held_m[0]
    print(f"measured: stopped in {stopped_m:.2f} m, and crept {crept_m:.2f} m towards it in 15 s")
    holding = [guided] if station.info is PX4 else [guided, park]
    assert station.modes_since(start_s) == holding and crept_m < 0.5
    station.sticks["pitch"] = 0.0
    station.wait(2)
    assert station.modes_since(start_s) == [*holding, loiter]


def test_killed_in_a_dodge_it_stops_within_3_m(station, start_jink):
    jink = start_jink()
    start_s, origin_m = begin_dodge(station, jink)
    station.wait(0.6)
    jink.kill()
    station.wait(7)
    print(f"measured: {station.farthest_m(start_s, origin_m):.2f} m, in {station.mode}")
    assert station.farthest_m(start_s, origin_m) < 3 and station.mode != "LAND"
