"""Handing the aircraft back to the autopilot's own mission."""

import math

import pytest
from flying import WALL, ZERO, Flight, aircraft, throw
from jink.runtime.flight.mavlink.protocol import mav
from jink.runtime.flight.vehicle import Sticks
from jink.runtime.sim.aircraft.autopilot_port import on_globe
from jink.runtime.sim.aircraft.mission import SimItem, speed_item

VERSIONS = pytest.mark.parametrize("version", [(4, 4), (4, 6)], ids=["4.4", "4.6"])


def on_mission(*items, version=(4, 6)):
    autopilot = aircraft("copter-stock", cruise_mps=3)
    autopilot.version = version
    autopilot.load_mission(speed_item(3), *items)
    return autopilot


def waypoint(north_m, wait_s=0):
    return SimItem(values=(wait_s, 0), position_m=(north_m, 0, 0))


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
    assert (
        f"holding in BRAKE: the mission {'has finished' if ending == 'finished' else 'is paused'}"
        in flight.said
    )


@VERSIONS
@pytest.mark.parametrize("after_s", [0.6, 1.2, 2.0])
def test_a_pause_is_kept_while_the_aircraft_is_still_slowing(take_off, version, after_s):
    flight = take_off(on_mission(speed_item(8), waypoint(500), version=version))
    flight.coast(8)
    flight.autopilot.mission.paused = True
    flight.coast(after_s)
    assert flight.see(throw()).acted
    flight.coast(10)
    assert flight.modes == ["GUIDED", "BRAKE"]


@VERSIONS
@pytest.mark.parametrize("when_s", [2, 12, 25], ids=["cruising", "waiting", "on the last leg"])
def test_a_running_mission_goes_on(take_off, version, when_s):
    flight = take_off(on_mission(waypoint(20, wait_s=8), waypoint(500), version=version))
    flight.coast(when_s)
    assert flight.see(throw()).acted
    flight.coast(25)
    assert flight.modes == ["GUIDED", "AUTO"] and flight.autopilot.mission.starts == 1
    assert flight.speed_mps == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("wait_s", [0, 2])
def test_a_pause_that_ends_at_a_waypoint_is_not_taken_for_a_wait(take_off, wait_s):
    flight = take_off(on_mission(waypoint(20, wait_s), waypoint(500), version=(4, 4)))
    while flight.track[-1][0] < 19.2:
        flight.coast(0.02)
    flight.autopilot.mission.paused = True
    flight.coast(1 + 2 * wait_s)
    assert flight.see(throw()).acted
    flight.coast(8)
    assert flight.modes == ["GUIDED", "BRAKE"]


def test_a_mission_of_unknown_state_is_held_as_the_pilot_was_told_before_take_off():
    autopilot = on_mission(waypoint(5, wait_s=99), waypoint(500), version=(4, 4))
    autopilot.armed = False
    with Flight(autopilot) as flight:
        flight.port.silent = {"MISSION_ITEM_INT"}
        flight.coast(2)
        assert "ArduCopter 4.4 does not report a mission's state" in flight.said
        autopilot.armed = True
        flight.coast(10)
        assert flight.said.count("does not report") == 2  # a ground station may have come since
        flight.see(throw())
        flight.coast(8)
        assert "holding in BRAKE: the mission's state is unknown" in flight.said


@pytest.mark.parametrize("lost", ["radio_lost", "station_lost"])
@pytest.mark.parametrize("options", [0, 16], ids=["no options", "stock options"])
@pytest.mark.parametrize("threat", [throw(), WALL], ids=["throw", "wall"])
def test_the_link_failsafes_fire_while_holding(take_off, lost, options, threat):
    autopilot = on_mission(waypoint(5))
    autopilot.parameters.update(FS_GCS_ENABLE=1, FS_OPTIONS=options)
    flight = take_off(autopilot)
    flight.coast(8)
    flight.see(threat)
    flight.coast(8)
    assert f"holding in {'GUIDED' if options else 'BRAKE'}" in flight.said
    assert flight.speed_mps < 0.05 and not flight.moves(flight.time_s - 3)
    setattr(autopilot, lost, True)
    flight.fly(3, throw())
    assert autopilot.mode_name == "RTL"


@pytest.fixture
def held_in_guided(take_off):
    autopilot = on_mission(waypoint(5))
    autopilot.parameters["FS_GCS_ENABLE"] = 1
    flight = take_off(autopilot)
    flight.coast(8)
    flight.see(throw())
    flight.fly(8)
    return flight


def test_held_in_guided_it_still_dodges_and_yields_to_the_sticks(held_in_guided):
    flight = held_in_guided
    assert flight.see(None).action == "hold" and flight.see(throw((0, -1, 0))).acted
    flight.fly(8)
    assert flight.modes == ["GUIDED"] and flight.track[-1][1] < 0.5
    flight.autopilot.sticks = Sticks(0.5, 0, 0, 0)
    flight.coast(0.2)
    assert flight.modes == ["GUIDED", "LOITER"]


def test_held_in_guided_it_leaves_a_ground_stations_target_alone(held_in_guided):
    flight = held_in_guided
    flight.autopilot.take_setpoint(1528, (90, 0, 0), ZERO, ZERO)
    flight.fly(3)
    assert flight.see(throw()).standing_down == "GUIDED is not in flight.modes"


@VERSIONS
@pytest.mark.parametrize("reads_per_step", [None, 1], ids=["together", "in turn"])
def test_a_resumed_mission_never_exceeds_its_speed(take_off, version, reads_per_step):
    flight = take_off(on_mission(waypoint(500), version=version))
    flight.port.reads_per_step = reads_per_step
    flight.see(throw())
    assert top_speed_mps(flight) < 3.2


@pytest.mark.parametrize("airframe", ["copter-stock", "px4"])
def test_a_speed_that_the_mission_has_since_lowered_is_not_restored(take_off, airframe):
    autopilot = aircraft(airframe, cruise_mps=6)
    autopilot.load_mission(speed_item(6), waypoint(30), speed_item(2), waypoint(500))
    flight = take_off(autopilot)
    while autopilot.mission.current < 4:
        flight.coast(0.1)
    flight.coast(0.6)
    flight.see(throw())
    assert top_speed_mps(flight) < 2.2


def test_a_speed_that_the_ground_station_has_lowered_is_restored(take_off, airframe):
    flight = take_off(aircraft(airframe, cruise_mps=4))
    flight.autopilot.mission.obey(speed_item(2))
    flight.coast(8)
    flight.see(throw())
    assert top_speed_mps(flight) < 2.2


def test_dodges_do_not_slow_a_px4_mission_more_and_more(take_off):
    autopilot = aircraft("px4", cruise_mps=3)
    autopilot.load_mission(waypoint(500))
    autopilot.mission.obey(speed_item(3))
    flight = take_off(autopilot)
    flight.coast(3)
    for _ in range(2):
        flight.see(throw())
        autopilot.mission.drag_lag = 0.25
        flight.coast(11)
    assert flight.modes == ["OFFBOARD", "MISSION"] * 2 and autopilot.mission.speed_mps == pytest.approx(3)


def top_speed_mps(flight):
    """After the hand-back."""
    while len(flight.modes) < 2:
        flight.coast(0.02)
    speeds_mps = []
    for _ in range(100):
        flight.coast(0.1)
        speeds_mps.append(flight.speed_mps)
    assert flight.modes[1] == flight.mission and speeds_mps[-1] > 1.9
    return max(speeds_mps)


@VERSIONS
def test_the_gimbal_the_region_of_interest_and_the_climb_speed_are_restored(take_off, version):
    roi = SimItem(mav.MAV_CMD_DO_SET_ROI, position_m=(50, 50, 0))
    pitch = SimItem(mav.MAV_CMD_DO_MOUNT_CONTROL, (-90, 0))
    later = SimItem(mav.MAV_CMD_DO_MOUNT_CONTROL, (-10, 0))
    items = roi, pitch, speed_item(0.5, kind=2), waypoint(500), later, waypoint(600)
    flight = take_off(on_mission(*items, version=version))
    flight.coast(2)
    flight.see(throw())
    flight.coast(10)
    in_force = flight.autopilot.mission.in_force
    assert in_force[mav.MAV_CMD_DO_MOUNT_CONTROL].values == (-90, 0)
    assert in_force[mav.MAV_CMD_DO_CHANGE_SPEED].values == (2, 0.5)
    assert in_force[mav.MAV_CMD_DO_SET_ROI].position_m[:2] == on_globe(50, 50)
    assert not flight.autopilot.mission.heading_fixed and flight.speed_mps == pytest.approx(3, abs=0.05)


def test_a_condition_on_the_leg_is_not_skipped_by_planning_it_anew(take_off):
    flight = take_off(on_mission(SimItem(mav.MAV_CMD_CONDITION_DELAY, (60, 0)), waypoint(500)))
    flight.coast(2)
    flight.see(throw())
    flight.coast(10)
    jumps = [sent for sent in flight.received("COMMAND_LONG") if sent.command == 224]
    assert [sent.param1 for sent in jumps] == [2]


def test_the_pilot_is_told_when_px4_flies_a_survey_line_again(take_off, caplog):
    autopilot = aircraft("px4", cruise_mps=3)
    autopilot.load_mission(
        speed_item(3), waypoint(0), SimItem(mav.MAV_CMD_DO_SET_CAM_TRIGG_DIST), waypoint(500)
    )
    flight = take_off(autopilot)
    flight.coast(5)
    flight.see(throw())
    flight.coast(8)
    assert "PX4 goes back to item 2" in flight.said and "goes back" in caplog.text
