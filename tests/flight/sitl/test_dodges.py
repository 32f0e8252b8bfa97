import pytest
from flight.sitl.manoeuvres import begin_dodge, begin_mission
from flying import mode_names
from jink.runtime.flight.dodge import stopping_m
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import PX4
from jink.runtime.flight.mavlink.protocol import mav


@pytest.mark.parametrize("escape", [(0, 1, 0), (0, 0, -1)], ids=["right", "up"])
def test_a_dodge_in_a_hover_is_handed_back(station, start_jink, escape):
    guided, loiter, _, _ = mode_names(station.info)
    start_s, origin_m = begin_dodge(station, start_jink(), escape=escape)
    print(f"measured: in {guided} after {station.modes[-1][0] - start_s:.3f} s")
    station.wait(7)
    farthest_m = station.farthest_m(start_s, origin_m)
    print(f"measured: {farthest_m:.2f} m, handed back after {station.modes[-1][0] - start_s:.1f} s")
    assert station.modes_since(start_s) == [guided, loiter]
    assert 1 < farthest_m < 3
    assert station.at_rest


@pytest.mark.parametrize("cruise_mps", [3, 8])
def test_a_dodge_in_a_mission_resumes_it_at_its_speed(station, start_jink, cruise_mps):
    guided, _, _, mission = mode_names(station.info)
    start_s, origin_m = begin_dodge(station, begin_mission(station, start_jink, cruise_mps))
    station.until(lambda: station.mode == mission and station.speed_mps > cruise_mps - 0.3)
    station.wait(5)
    aside_m = station.farthest_m(start_s, origin_m, axes=(1, 2))
    print(f"measured: {aside_m:.2f} m aside, resumed after {station.modes[-1][0] - start_s:.1f} s")
    assert station.modes_since(start_s) == [guided, mission]
    assert 1 < aside_m < 3
    assert station.speed_mps == pytest.approx(cruise_mps, abs=0.3)


def test_a_wall_stops_a_mission_for_good(station, start_jink):
    guided, _, park, _ = mode_names(station.info)
    start_s, origin_m = begin_dodge(
        station, begin_mission(station, start_jink, 3), escape=(-1, 0, 0), fixed=True
    )
    station.wait(8)
    print(f"measured: stopped in {station.farthest_m(start_s, origin_m):.2f} m")
    assert station.modes_since(start_s) == [guided, park]
    assert station.at_rest
    assert station.farthest_m(start_s, origin_m) < stopping_m(3)


@pytest.mark.parametrize("how", ["switch", "stick"])
def test_the_pilot_takes_over(station, start_jink, how):
    guided, loiter, _, _ = mode_names(station.info)
    jink = start_jink()
    start_s, _ = begin_dodge(station, jink)
    station.wait(0.3)
    taken_s = station.time_s
    if how == "switch":
        station.ask_mode(loiter)
    else:
        station.sticks["roll"] = -0.5
    station.wait(4, doing=jink.alarm)
    print(f"measured: the pilot had it after {station.modes[-1][0] - taken_s:.2f} s")
    assert station.modes_since(start_s) == [guided, loiter]


def test_a_low_throttle_does_not_sink_the_hand_back(station, start_jink):
    guided, _, park, _ = mode_names(station.info)
    if station.info is PX4:
        station.set_parameter("COM_OBL_RC_ACT", 5)
    jink = start_jink()
    station.sticks["throttle"] = -0.5
    station.wait(0.6)
    start_s, _ = begin_dodge(station, jink)
    station.wait(5)
    held_m = station.position_m[2]
    station.wait(2)
    assert station.modes_since(start_s) == [guided, park]
    assert station.position_m[2] == pytest.approx(held_m, abs=0.2)


def test_a_cut_link_leaves_it_holding(station, start_jink, relay):
    jink = start_jink()
    start_s, origin_m = begin_dodge(station, jink)
    station.wait(0.5)
    relay.cut = True
    station.wait(6)
    print(f"measured: {station.farthest_m(start_s, origin_m):.2f} m, in {station.mode}")
    relay.cut = False
    station.wait(4)
    assert station.farthest_m(start_s, origin_m) < 3
    assert station.mode == mode_names(station.info)[1]


@pytest.mark.parametrize(
    ("after_s", "escape"),
    [(0.1, (0, 1, 0)), (0.6, (0, 1, 0)), (1.2, (0, 1, 0)), (0.22, (0, 0, -1)), (0.6, (0, 0, -1))],
)
def test_killed_in_a_dodge_it_stops_within_3_m(station, start_jink, after_s, escape):
    jink = start_jink()
    start_s, origin_m = begin_dodge(station, jink, escape=escape)
    station.wait(after_s)
    jink.kill()
    station.wait(7)
    print(f"measured: {station.farthest_m(start_s, origin_m):.2f} m, in {station.mode}")
    assert station.farthest_m(start_s, origin_m) < 3
    assert station.at_rest

    again = start_jink(until="not acting")
    station.wait(2, doing=again.alarm)
    assert station.mode == mode_names(station.info)[1]
    assert station.farthest_m(start_s, origin_m) < 3


@pytest.mark.parametrize(
    ("name", "changes", "deaths_s"),
    [
        ("copter-tuned", {}, (0.1, 0.6, 1.2)),
        ("px4", {"COM_OBL_RC_ACT": 5}, (0.6, 0.9, 1.2)),
        ("px4", {}, (0.9, 1.2)),
        ("px4", {"COM_OBL_RC_ACT": 5, "COM_OF_LOSS_T": 0.2}, (0.08, 0.25)),
        ("px4", {"COM_OBL_RC_ACT": 5, "COM_OF_LOSS_T": 0.5}, (0.08, 0.25)),
        ("px4-tuned", {}, (0.08, 1.2)),
        ("px4-tuned", {"COM_OF_LOSS_T": 1.0}, (0.08, 0.3)),
        ("px4-tuned", {"COM_OF_LOSS_T": 0.5}, (0.08, 0.25)),
    ],
)
def test_killed_under_other_parameters_it_stops_within_3_m(
    station, tune, start_jink, tmp_path_factory, name, changes, deaths_s
):
    tune(name, changes)
    farthest_m = []
    for after_s, escape in [*((after_s, (0, 1, 0)) for after_s in deaths_s), (deaths_s[0], (0, 0, -1))]:
        jink = start_jink(state_folder=str(tmp_path_factory.mktemp("jink")))
        station.wait(1)
        start_s, origin_m = begin_dodge(station, jink, escape=escape)
        station.wait(after_s)
        jink.kill()
        station.wait(6)
        farthest_m.append(round(station.farthest_m(start_s, origin_m), 2))
        station.steady()
    print(f"measured: {name}, {changes}: {farthest_m} m")
    assert all(0.15 < each_m < 3 for each_m in farthest_m)


def test_a_dodge_turns_away_from_the_fence(station, start_jink):
    corners = [(-30, -30), (-30, 1), (30, 1), (30, -30)]
    vertex = mav.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_EXCLUSION
    station.upload([(vertex, 4, 0, north, east + 31) for north, east in corners], mav.MAV_MISSION_TYPE_FENCE)
    if station.info is COPTER:
        station.set_parameter("FENCE_TYPE", 4)
        station.set_parameter("FENCE_ENABLE", 1)
    try:
        start_s, origin_m = begin_dodge(station, start_jink())
        station.wait(5)
    finally:
        station.upload([], mav.MAV_MISSION_TYPE_FENCE)
    print(f"measured: {station.farthest_m(start_s, origin_m):.2f} m")
    assert station.modes_since(start_s) == mode_names(station.info)[:2]
    assert station.position_m[1] - origin_m[1] < 0.7
    assert station.farthest_m(start_s, origin_m) > 1
