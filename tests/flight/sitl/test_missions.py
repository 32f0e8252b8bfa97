"""Handing back to the autopilot's own mission, and holding where that must not be done."""

import math
from collections import Counter

import pytest
from flight.sitl.manoeuvres import begin_dodge, begin_mission, only, order, pause, set_off, waypoint
from flying import mode_names
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import PX4
from jink.runtime.flight.interface import FlightInterface
from jink.runtime.flight.mavlink.protocol import mav
from jink.runtime.flight.settings import FlightSettings


def dodge_and_resume(station, jink):
    """Returns when it was handed back."""
    guided, _, _, mission = mode_names(station.info)
    start_s, _ = begin_dodge(station, jink)
    station.until(lambda: len(station.modes_since(start_s)) > 1, timeout_s=30)
    assert station.modes_since(start_s) == [guided, mission]
    return station.modes[-1][0]


def assert_held(station, start_s):
    guided, _, park, _ = mode_names(station.info)
    station.until(lambda: len(station.modes_since(start_s)) > 1, timeout_s=30)
    held_s, held_m = station.time_s, station.position_m
    station.wait(5)
    print(f"measured: moved {station.farthest_m(held_s, held_m):.2f} m in the hold")
    assert station.modes_since(start_s) == [guided, park]
    assert station.farthest_m(held_s, held_m) < 2  # the autopilot's own settling; the mission would fly 10 m


def test_a_finished_mission_is_not_flown_again(station, start_jink):
    jink = start_jink()
    set_off(station, 3, waypoint(20))
    station.until(lambda: station.speed_mps > 2)
    station.settle()
    station.wait(2)
    start_s, origin_m = begin_dodge(station, jink)
    assert_held(station, start_s)
    assert station.farthest_m(start_s, origin_m) < 3
    assert station.info is PX4 or "the mission has finished" in jink.said()


@pytest.mark.parametrize("after_s", [0.6, 1.5, 7], ids=["just slowing", "slowing", "at rest"])
def test_a_paused_mission_stays_paused(station, start_jink, after_s):
    jink = begin_mission(station, start_jink, 5)
    pause(station)
    station.wait(after_s)
    print(f"measured: dodging at {station.speed_mps:.1f} m/s")
    assert_held(station, begin_dodge(station, jink)[0])


def test_a_mission_that_waits_at_a_waypoint_goes_on(station, start_jink):
    jink = start_jink()
    set_off(station, 3, waypoint(20, wait_s=12), waypoint(600))
    station.until(lambda: station.speed_mps > 2)
    station.until(lambda: station.drift_mps() < 0.3)
    station.wait(2)
    origin_m = station.position_m
    back_s = dodge_and_resume(station, jink)
    station.until(lambda: station.position_m[0] > origin_m[0] + 15, timeout_s=40)
    assert min(at[0] for time_s, at in station.track if time_s > back_s) > origin_m[0] - 2
    assert max(station.speeds_mps(back_s)) < 3.5


@only(COPTER)
@pytest.mark.parametrize("wait_s", [0, 2], ids=["flying through", "stopping"])
def test_how_often_a_running_mission_is_not_known_to_run(station, relay, wait_s, only):
    corners = [(40, 0), (40, 12), (0, 12), (0, 24), (40, 24), (40, 36), (0, 36)]
    states = Counter()
    with FlightInterface(FlightSettings(relay.urls[0])) as interface:

        def sample():
            with interface.lock:
                states[interface.link.telemetry.mission.state] += 1

        interface.await_autopilot(20)
        set_off(station, 5, *(waypoint(*corner, wait_s=wait_s) for corner in corners))
        station.until(lambda: station.latest["MISSION_CURRENT"].seq == 5)
        station.until(lambda: station.latest["MISSION_CURRENT"].seq == 3 + len(corners), sample, 0.05)
    shares = {state: round(count / sum(states.values()), 3) for state, count in states.items()}
    print(f"measured: {shares}")
    assert shares["running"] > 0.5 and "finished" not in shares


@pytest.mark.parametrize("late_s", [0.01, 0.1])
def test_a_resumed_mission_keeps_to_its_speed_though_that_comes_late(station, start_jink, relay, late_s):
    relay.up.late_speed_s = late_s
    jink = begin_mission(station, start_jink, 3)
    station.wait(3)
    before_mps = max(station.speeds_mps(station.time_s - 6))
    back_s = dodge_and_resume(station, jink)
    station.wait(10)
    top_mps = max(station.speeds_mps(back_s))
    print(f"measured: at most {before_mps:.2f} m/s before, and {top_mps:.2f} after")
    assert 0.9 * before_mps < top_mps < before_mps + 0.3


def test_a_speed_that_was_never_reached_is_restored(station, start_jink, relay):
    relay.up.late_speed_s = 0.01
    jink = start_jink()
    set_off(station, 3, waypoint(600))
    station.until(lambda: station.speed_mps > 1)
    back_s = dodge_and_resume(station, jink)
    station.wait(10)
    top_mps = max(station.speeds_mps(back_s))
    print(f"measured: at most {top_mps:.2f} m/s")
    assert top_mps == pytest.approx(3, abs=0.5)


def test_a_speed_that_the_ground_station_set_is_restored(station, start_jink, relay):
    relay.up.late_speed_s = 0.01
    jink = begin_mission(station, start_jink, 4)
    station.command(mav.MAV_CMD_DO_CHANGE_SPEED, 1, 2, -1)
    station.wait(9)
    before_mps = max(station.speeds_mps(station.time_s - 3))
    back_s = dodge_and_resume(station, jink)
    station.wait(10)
    top_mps = max(station.speeds_mps(back_s))
    print(f"measured: at most {before_mps:.2f} m/s before, and {top_mps:.2f} after")
    assert 0.9 * before_mps < top_mps < before_mps + 0.3 < 3


@only(COPTER)
def test_the_region_of_interest_and_the_climb_speed_are_restored(station, start_jink, relay, only):
    relay.up.late_speed_s = 0.01
    region = (mav.MAV_CMD_DO_SET_ROI, 0, 0, 0, 2000)
    climb = order(mav.MAV_CMD_DO_CHANGE_SPEED, 2, 0.5)
    jink = start_jink()
    set_off(station, 3, region, climb, waypoint(0, wait_s=1), waypoint(60, up_m=30))
    station.until(lambda: station.speed_mps > 0.9)
    station.wait(3)
    assert station.latest["ATTITUDE"].yaw == pytest.approx(math.pi / 2, abs=0.1)
    dodge_and_resume(station, jink)
    climbs_mps = []
    station.wait(8, lambda: climbs_mps.append(-station.latest["LOCAL_POSITION_NED"].vz))
    print(f"measured: climbing at {max(climbs_mps):.2f} m/s at most")
    assert station.latest["ATTITUDE"].yaw == pytest.approx(math.pi / 2, abs=0.1)
    assert 0.45 < climbs_mps[-1] <= max(climbs_mps) < 0.6
    assert "could not restore" not in jink.said()


@only(COPTER)
@pytest.mark.parametrize("command", [mav.MAV_CMD_DO_MOUNT_CONTROL, mav.MAV_CMD_DO_GIMBAL_MANAGER_PITCHYAW])
def test_the_gimbal_is_restored(station, start_jink, command, only):
    def pitch_deg():
        w, x, y, z = station.latest["GIMBAL_DEVICE_ATTITUDE_STATUS"].q
        return math.degrees(math.asin(2 * (w * y - x * z)))

    station.stream("GIMBAL_DEVICE_ATTITUDE_STATUS", 4)
    jink = begin_mission(
        station, start_jink, 3, order(command, -60), waypoint(0, wait_s=1), waypoint(400, 400)
    )
    before_deg = pitch_deg()
    dodge_and_resume(station, jink)
    station.wait(7)
    print(f"measured: {before_deg:.0f} degrees before, and {pitch_deg():.0f} after")
    assert station.latest["ATTITUDE"].yaw == pytest.approx(math.pi / 4, abs=0.2)
    assert before_deg < -45 and pitch_deg() == pytest.approx(before_deg, abs=3)
    assert "could not restore" not in jink.said()


@only(PX4)
def test_the_pilot_is_told_when_a_survey_line_is_flown_again(station, start_jink, only):
    line = waypoint(8), order(mav.MAV_CMD_DO_SET_CAM_TRIGG_DIST, 5), waypoint(300)
    jink = begin_mission(station, start_jink, 3, *line)
    station.wait(2)
    origin_m = station.position_m
    back_s = dodge_and_resume(station, jink)
    station.wait(8)
    back_m = origin_m[0] - min(at[0] for time_s, at in station.track if time_s > back_s)
    print(f"measured: flew {max(back_m, 0):.1f} m back")
    assert ("goes back to item 4" in jink.said()) == (back_m > 2)
