import math

import pytest
from flight.plans import waypoint_file
from flying import mode_names
from jink.runtime.flight.mavlink.protocol import mav
from jink.runtime.flight.plan.steering import OVERRUN_M, leash_m


@pytest.fixture
def begin_plan(station, start_jink, tmp_path):
    """Places are north, east and up from here. Returns jink, and those places in the local frame."""

    def begin(places, speed_mps=2.0, more=()):
        here, (north_m, east_m, down_m) = station.latest["GLOBAL_POSITION_INT"], station.position_m
        rows = [(16, north, east, here.relative_alt / 1000 + up) for north, east, up in places]
        path = tmp_path / "flight.waypoints"
        path.write_text(waypoint_file([*rows, *more], (here.lat / 1e7, here.lon / 1e7)))
        jink = start_jink(plan=str(path), plan_speed_mps=speed_mps)
        station.wait(1)
        station.began_s = station.time_s
        assert station.order(mav.MAV_CMD_MISSION_START) == mav.MAV_RESULT_ACCEPTED
        return jink, [(north_m + north, east_m + east, down_m - up) for north, east, up in places]

    return begin


def test_a_plan_is_flown_nose_first_paused_and_continued(station, begin_plan):
    guided, loiter, _, _ = mode_names(station.info)
    jink, places = begin_plan([(0, 15, 2), (15, 15, 0), (25, 15, 0)])
    station.until(lambda: station.speed_mps > 1.5)
    assert station.latest["ATTITUDE"].yaw == pytest.approx(math.pi / 2, abs=0.2)
    station.until(lambda: station.position_m[0] > places[0][0] + 6)
    speed_mps, paused_m, paused_s = station.speed_mps, station.position_m, station.time_s
    assert station.order(mav.MAV_CMD_DO_PAUSE_CONTINUE, 0) == mav.MAV_RESULT_ACCEPTED
    station.until(lambda: station.mode == loiter)
    station.wait(1)
    stopped_m = station.farthest_m(paused_s, paused_m)
    assert station.order(mav.MAV_CMD_DO_PAUSE_CONTINUE, 1) == mav.MAV_RESULT_ACCEPTED
    station.until(lambda: "plan finished" in jink.said() and station.mode == loiter)
    flown = [at for time_s, at in station.track if time_s > station.began_s]
    missed_m = max(min(math.dist(at, place) for at in flown) for place in places)
    print(f"measured: {speed_mps:.2f} m/s, paused in {stopped_m:.2f} m, missed by {missed_m:.2f} m")
    assert station.modes_since(station.began_s) == [guided, loiter] * 2
    assert missed_m < 0.6 and stopped_m < 3 and speed_mps == pytest.approx(2, abs=0.3)


def test_a_plan_goes_on_after_a_dodge_but_not_into_a_wall(station, begin_plan):
    guided, _, park, _ = mode_names(station.info)
    jink, (goal_m,) = begin_plan([(100, 0, 0)])
    station.until(lambda: station.speed_mps > 1.9)
    start_s = station.time_s
    jink.alarm()
    station.until(lambda: station.position_m[1] > goal_m[1] + 1)
    station.until(lambda: abs(station.position_m[1] - goal_m[1]) < 0.3 and station.speed_mps > 1.8)
    aside_m = station.farthest_m(start_s, goal_m, axes=(1, 2))
    print(f"measured: {aside_m:.2f} m aside, on track at speed after {station.time_s - start_s:.1f} s")
    station.wait(2)
    start_s, origin_m = station.time_s, station.position_m
    jink.alarm(escape=(-1, 0, 0), fixed=True)
    station.wait(6)
    print(f"measured: stopped for a wall in {station.farthest_m(start_s, origin_m):.2f} m")
    assert station.modes_since(station.began_s) == [guided, park]
    assert aside_m < 3 and station.farthest_m(start_s, origin_m) < 2.5


@pytest.mark.parametrize("how", ["switch", "stick"])
def test_the_pilot_ends_a_plan(station, begin_plan, how):
    guided, loiter, _, _ = mode_names(station.info)
    begin_plan([(100, 0, 0)])
    station.until(lambda: station.speed_mps > 1.5)
    taken_s = station.time_s
    if how == "switch":
        station.ask_mode(loiter)
    else:
        station.sticks["roll"] = -0.5
    station.wait(2)
    print(f"measured: the pilot had it after {station.modes[-1][0] - taken_s:.2f} s")
    assert station.order(mav.MAV_CMD_DO_PAUSE_CONTINUE, 1) == mav.MAV_RESULT_TEMPORARILY_REJECTED
    assert station.modes_since(station.began_s) == [guided, loiter]


@pytest.mark.parametrize("dodging", [False, True])
@pytest.mark.parametrize("speed_mps", [2.0, 5.0])
def test_killed_in_a_plan_it_stops_within_the_stated_distance(
    station, begin_plan, start_jink, speed_mps, dodging
):
    jink, _ = begin_plan([(200, 0, 0)], speed_mps)
    station.until(lambda: station.speed_mps > 0.95 * speed_mps)
    station.wait(3)
    if dodging:
        jink.alarm()
        station.wait(0.3)
    start_s, origin_m, flown_mps = station.time_s, station.position_m, station.speed_mps
    jink.kill()
    station.wait(8)
    farthest_m = station.farthest_m(start_s, origin_m)
    print(f"measured: {farthest_m:.2f} m from {flown_mps:.2f} m/s, in {station.mode}")
    carried_m = 3 * (speed_mps - 2) if dodging else 0  # a dodge slows along the track by a velocity
    assert farthest_m < leash_m(speed_mps) + OVERRUN_M + carried_m and station.at_rest
    start_jink(until="not acting")
    station.until(lambda: station.mode == mode_names(station.info)[1], timeout_s=10)


@pytest.mark.parametrize(
    ("name", "changes", "speed_mps"),
    [
        ("px4-tuned", {}, 2.0),
        ("px4-tuned", {"COM_OF_LOSS_T": 0.2}, 2.0),
        ("px4-tuned", {"COM_OF_LOSS_T": 0.2}, 5.0),
        ("px4", {"COM_OF_LOSS_T": 0.2}, 2.0),
        ("px4", {"COM_OF_LOSS_T": 3.0}, 2.0),
        ("px4", {"MPC_ACC_HOR": 2.0, "MPC_JERK_AUTO": 1.0, "COM_OBL_RC_ACT": 5}, 2.0),
        ("px4", {"MPC_ACC_HOR": 2.0, "MPC_VEL_MANUAL": 20.0}, 2.0),
    ],
)
def test_killed_in_a_plan_under_other_parameters_it_stops_as_soon(
    station, tune, begin_plan, name, changes, speed_mps
):
    tune(name, changes)
    jink, _ = begin_plan([(200, 0, 0)], speed_mps)
    station.until(lambda: station.speed_mps > 0.3)
    station.wait(2 + speed_mps)
    start_s, origin_m, flown_mps = station.time_s, station.position_m, station.speed_mps
    jink.kill()
    station.wait(4)
    station.settle()
    farthest_m = station.farthest_m(start_s, origin_m)
    print(f"measured: {name}, {changes}: {farthest_m:.2f} m from {flown_mps:.2f} m/s")
    assert farthest_m < leash_m(speed_mps) + OVERRUN_M


def test_a_plan_may_end_in_a_return(station, begin_plan):
    begin_plan([(4, 0, 0)], more=[(20, None, None, 0)])
    station.until(lambda: station.mode == "RTL")
    station.wait(1)
    assert station.modes_since(station.began_s) == [mode_names(station.info)[0], "RTL"]
