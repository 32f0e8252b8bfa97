"""The rules of a dodge, flown against the simulated autopilots over MAVLink."""

import math

import pytest
from flying import WALL, aircraft, throw
from jink.runtime.flight.dodge import stopping_m
from jink.runtime.flight.supervisor import State
from jink.runtime.flight.vehicle import Sticks
from jink.runtime.perception.threat import UNSEEN
from jink.runtime.sim.aircraft.airframes import AIRFRAMES


@pytest.mark.parametrize("airframe", AIRFRAMES)
@pytest.mark.parametrize("clear_m", [0.5, 1.0, 3.0, 50.0])
@pytest.mark.parametrize("escape", [(0, 1, 0), (0, 0, -1), (0, -0.6, -0.8)])
def test_a_dodge_stays_in_its_room_and_is_handed_back(take_off, airframe, clear_m, escape):
    flight = take_off(aircraft(airframe), clear_m=clear_m)
    reaction = flight.see(throw(escape, ttc_s=5.0))
    flight.coast(5)
    assert (reaction.action, reaction.acted) == ("dodge", True)
    assert reaction.direction == pytest.approx(escape)
    assert flight.modes == [flight.guided, flight.loiter]
    assert sum(a * b for a, b in zip(flight.track[-1], escape)) > 0.5 * min(clear_m, 3)
    assert flight.farthest_m < min(clear_m, 3)
    assert flight.speed_mps < 0.1


def test_the_escape_turns_with_the_heading(take_off, airframe):
    autopilot = aircraft(airframe)
    autopilot.copter.yaw_rad = math.pi / 2
    flight = take_off(autopilot)
    flight.see(throw((0, 1, 0)))
    flight.coast(4)
    assert flight.track[-1][0] < -1.5
    assert abs(flight.track[-1][1]) < 0.01


@pytest.mark.parametrize("mode", ["loiter", "LAND", "RTL", "park"])
@pytest.mark.parametrize("after_s", [0.1, 0.7, 1.6])
def test_a_mode_change_ends_the_dodge_for_good(hover, mode, after_s):
    mode = getattr(hover, mode, mode)
    hover.see(throw())
    hover.coast(after_s)
    hover.pilot_selects(mode)
    taken_s = hover.time_s
    hover.fly(15, throw())
    assert hover.modes == [hover.guided, mode]
    assert not hover.moves(taken_s + 0.03)


def test_a_request_that_crosses_the_pilots_is_undone(take_off):
    flight = take_off(aircraft("copter-stock"))
    flight.pilot_selects("LAND")
    flight.port.advance(flight.time_s + 0.005)  # the report is on its way, but not yet read
    flight.fly(3, throw())
    assert flight.modes == ["LAND", "GUIDED", "LAND"]
    assert flight.autopilot.modes[2][0] - flight.autopilot.modes[1][0] < 0.05


def fly_until_the_hand_back_is_sent(flight):
    flight.see(throw())
    while flight.interface.supervisor.state is not State.RELEASE:
        flight.advance(flight.time_s + 0.01)


def test_a_hand_back_that_crosses_the_pilots_mode_is_undone(hover):
    fly_until_the_hand_back_is_sent(hover)
    hover.pilot_selects("RTL")
    hover.port.stream()
    hover.coast(3)
    assert hover.modes == [hover.guided, "RTL", hover.loiter, "RTL"]


def test_a_wall_seen_as_the_mission_resumes_still_stops_it(cruise):
    fly_until_the_hand_back_is_sent(cruise)
    cruise.see(WALL)
    cruise.coast(3)
    assert cruise.autopilot.mode_name == cruise.park


@pytest.mark.parametrize("sticks", [(0.3, 0, 0, 0), (0, -0.3, 0, 0), (0, 0, -0.5, 0), (0, 0, 0, 0.3)])
@pytest.mark.parametrize("start", ["hover", "cruise"])
def test_a_moved_stick_gives_the_pilot_the_aircraft(take_off, airframe, start, sticks):
    flight = take_off(aircraft(airframe, cruise_mps=3.0 * (start == "cruise")))
    flight.fly(0.4, throw())
    flight.autopilot.sticks = Sticks(*sticks)
    flight.fly(0.14, throw())
    assert flight.modes == [flight.guided, flight.loiter]
    handed_s = flight.time_s
    flight.fly(3, throw())
    assert not flight.moves(handed_s + 0.03)


def test_a_stick_that_is_only_held_is_no_takeover(hover):
    hover.autopilot.sticks = Sticks(0, 0.4, 0, 0)
    hover.coast(3)
    hover.see(throw())
    hover.coast(1)
    assert hover.modes == [hover.guided]


def test_sticks_are_read_through_the_channel_map(take_off, airframe):
    autopilot = aircraft(airframe)
    autopilot.parameters.update(zip(autopilot.firmware.stick_maps, (2, 3, 1, 4)))
    autopilot.parameters["COM_OBL_RC_ACT"] = 5
    flight = take_off(autopilot)
    autopilot.sticks = Sticks(0.1, 0.2, -0.6, 0.4)
    flight.coast(0.2)
    assert flight.interface.link.vehicle(flight.time_s).sticks == pytest.approx((0.1, 0.2, -0.6, 0.4))


def test_a_low_throttle_is_not_handed_an_aircraft_to_sink(take_off, airframe):
    autopilot = aircraft(airframe)
    autopilot.parameters["COM_OBL_RC_ACT"] = 5
    autopilot.sticks, autopilot.ground_m = Sticks(0, 0, -1, 0), 20
    flight = take_off(autopilot)
    flight.see(throw())
    flight.coast(6)
    assert flight.modes == [flight.guided, flight.park]
    assert flight.speed_mps < 0.05
    assert "throttle is low" in flight.said
    autopilot.sticks = Sticks(0, 0, 0, 0)
    flight.coast(0.3)
    assert autopilot.mode_name == flight.loiter


def test_a_roll_stick_moved_with_the_throttle_parked_low_does_not_sink_it(take_off):
    autopilot = aircraft("copter-stock", cruise_mps=3)
    autopilot.sticks = Sticks(0, 0, -1, 0)
    flight = take_off(autopilot)
    flight.fly(0.4, throw())
    autopilot.sticks = Sticks(0.5, 0, -1, 0)
    flight.coast(4)
    assert flight.modes == ["GUIDED", "BRAKE"]


def test_a_mission_goes_on_at_its_own_speed(cruise):
    cruise.see(throw())
    cruise.coast(10)
    assert cruise.modes == [cruise.guided, cruise.mission]
    assert cruise.speed_mps == pytest.approx(3.0, abs=0.05)
    assert 1.5 < max(math.hypot(*at[1:]) for at in cruise.track) < 3


@pytest.mark.parametrize("airframe", AIRFRAMES)
@pytest.mark.parametrize("cruise_mps", [1.0, 5.0, 9.5])
@pytest.mark.parametrize("ahead_m", [math.inf, 30.0])
@pytest.mark.parametrize("clear_m", [1.5, 3.0])
def test_braking_from_a_cruise_stays_in_the_room(take_off, airframe, cruise_mps, ahead_m, clear_m):
    flight = take_off(aircraft(airframe, cruise_mps), clear_m=clear_m)
    start_m = flight.track[-1][0]
    flight.see(throw(), room=lambda way: ahead_m)
    while len(flight.modes) < 2:
        flight.coast(0.1)
    assert 0.3 * clear_m < max(math.hypot(*at[1:]) for at in flight.track) < clear_m
    assert flight.track[-1][0] - start_m < min(ahead_m, 2 * cruise_mps + stopping_m(cruise_mps))


def test_copter_gets_the_missions_speed_in_the_same_write_as_the_mode(take_off):
    flight, writes = take_off(aircraft("copter-stock", cruise_mps=3)), []
    transport = flight.interface.link.transport
    write, transport.write = transport.write, lambda data: (writes.append(data), write(data))
    flight.see(throw())
    flight.coast(6)
    batches = [
        [
            (sent.command, sent.param2)
            for sent in flight.port.wire.parse(data)
            if sent.get_type() == "COMMAND_LONG"
        ]
        for data in writes
    ]
    assert [(176, 3), (178, 3.0)] in batches


def test_a_mission_speed_that_was_never_seen_is_warned_of(hover):
    hover.pilot_selects(hover.mission)
    hover.coast(0.5)
    hover.see(throw())
    hover.coast(6)
    assert "check its speed" in hover.said


def test_a_mission_that_would_start_again_is_not_resumed(take_off):
    autopilot = aircraft("copter-stock", cruise_mps=3)
    autopilot.parameters["MIS_RESTART"] = 1
    flight = take_off(autopilot)
    flight.see(throw())
    flight.coast(6)
    assert flight.modes == ["GUIDED", "BRAKE"]


@pytest.mark.parametrize("dodging_s", [0, 0.5, 1.6])
def test_a_wall_is_never_flown_into(cruise, dodging_s):
    if dodging_s:
        cruise.see(throw())
        cruise.coast(dodging_s)
    assert cruise.see(WALL).action == "brake"
    cruise.coast(6)
    cruise.fly(1, WALL)
    assert cruise.see(throw()).acted
    cruise.coast(20)
    assert cruise.modes == [cruise.guided, cruise.park] * 2
    assert cruise.speed_mps < 0.05
    assert "obstacle ahead" in cruise.said


def test_the_height_is_held_while_braking(cruise):
    cruise.see(WALL)
    cruise.coast(5)
    assert max(abs(at[2]) for at in cruise.track) < 0.01


def test_something_seen_in_the_way_ends_the_push(hover):
    hover.fly(0.3, throw())
    assert hover.fly(0.1, throw(), room=lambda direction: 1.5).action == "brake"
    hover.coast(4)
    assert hover.farthest_m < 1


def test_a_run_of_dodges_shares_the_room(hover):
    for _ in range(3):
        assert hover.see(throw((0, 1, 0))).acted
        hover.fly(5)
    assert hover.farthest_m < 3


def test_a_second_object_is_dodged_while_braking_from_the_first(hover):
    hover.see(throw((0, 1, 0)))
    hover.fly(1.5)
    assert hover.see(throw((0, 0, -1))).action == "dodge"
    hover.coast(5)
    assert hover.modes == [hover.guided, hover.loiter]
    assert hover.track[-1][2] < -0.8
    assert hover.farthest_m < 3


@pytest.mark.parametrize("trouble", ["failsafe", "fence_breached"])
def test_the_autopilot_is_left_time_for_its_failsafe(cruise, trouble):
    cruise.fly(0.2, throw())
    setattr(cruise.autopilot, trouble, True)
    cruise.coast(1.0)
    assert cruise.modes == [cruise.guided]
    cruise.coast(6)
    assert cruise.modes == [cruise.guided, cruise.park]


def test_a_refused_mode_is_reported_and_given_up(hover):
    hover.autopilot.refused_modes = [hover.guided]
    hover.see(throw())
    hover.coast(4)
    assert f"could not enter {hover.guided}" in hover.said
    assert not hover.modes
    assert not hover.moves(hover.time_s - 2.5)


@pytest.mark.parametrize("needed_s", [0.02, 1.0])
def test_a_px4_that_wants_a_longer_stream_is_asked_again(take_off, needed_s):
    flight = take_off(aircraft("px4"))
    flight.autopilot.stream_needed_s = needed_s
    flight.see(throw())
    flight.coast(4)
    assert flight.modes == ["OFFBOARD", "POSCTL"]
    assert flight.autopilot.modes[0][0] < 1 + needed_s + 0.05


@pytest.mark.parametrize("jump_m", [(15, 0, 0), (0, -15, 0), (0, 0, 15)])
def test_a_jump_in_the_position_estimate_is_not_chased(cruise, jump_m):
    cruise.fly(0.3, throw())
    cruise.gate_refuses = jump_m[0] > 0  # the brake's targets are then far outside the room
    cruise.port.origin_m = tuple(a + b for a, b in zip(cruise.port.origin_m, jump_m))
    cruise.coast(0.1)
    assert cruise.see(None).action == "brake"
    cruise.coast(3)
    assert max(math.hypot(*at[1:]) for at in cruise.track) < 1.5


def test_a_refused_hand_back_falls_back_on_holding(hover):
    hover.autopilot.refused_modes = [hover.loiter]
    hover.see(throw())
    hover.coast(6)
    assert hover.modes == [hover.guided, hover.park]
    assert f"{hover.loiter} refused" in hover.said


@pytest.mark.parametrize("airframe", AIRFRAMES)
@pytest.mark.parametrize("after_s", [0.08, 0.5, 1.0, 1.9, 2.2])
@pytest.mark.parametrize("escape", [(0, 1, 0), (0, 0, -1)])
def test_killed_in_a_dodge_the_aircraft_stops_within_3_m(take_off, airframe, after_s, escape):
    flight = take_off(aircraft(airframe), clear_m=100)
    flight.see(throw(escape, ttc_s=5))
    flight.coast(after_s)
    flight.kill_jink()
    flight.coast(6)
    assert flight.farthest_m < 3
    assert flight.speed_mps < 0.1


def test_px4_gets_a_setpoint_as_soon_as_it_has_granted_the_mode(take_off):
    flight = take_off(aircraft("px4"))
    flight.see(throw())
    flight.coast(0.1)
    granted_s = flight.autopilot.modes[0][0]
    assert (
        min(t for t, sent in flight.port.received if t > granted_s and hasattr(sent, "vx")) < granted_s + 0.02
    )


def doubting(flight, span_s, threat):
    for _ in range(round(span_s / 0.02)):
        reaction = flight.interface.react(flight.time_s, threat, UNSEEN, "camera is askew")
        flight.coast(0.02)
    return reaction


def test_a_doubted_camera_starts_neither_a_dodge_nor_a_brake(cruise, caplog):
    reaction = doubting(cruise, 1, throw())
    assert (reaction.acted, reaction.standing_down) == (False, "camera is askew")
    assert "not acting: camera is askew" in cruise.said and "not acting: camera is askew" in caplog.text
    assert doubting(cruise, 1, WALL).standing_down == "camera is askew"
    assert not cruise.moves() and not cruise.modes


def test_doubt_ends_a_dodge(hover):
    hover.see(throw())
    assert doubting(hover, 0.1, throw()).action == "brake"


def test_a_fixed_obstacle_in_a_hover_is_held_before_and_moves_nothing(hover):
    hover.fly(3, WALL)
    assert hover.modes == [hover.guided, hover.park] and hover.farthest_m < 0.02
    assert "obstacle ahead" in hover.said
    assert hover.see(throw()).action == "dodge"


def test_what_the_aircraft_coasts_after_a_takeover_counts_against_the_room(hover):
    hover.fly(0.5, throw((0, 1, 0)))
    hover.pilot_selects(hover.loiter)
    hover.fly(11)
    hover.see(throw((0, 1, 0), ttc_s=2))
    hover.coast(5)
    assert all(math.hypot(sent.x, sent.y) < 3 for sent in hover.received("SET_POSITION_TARGET_LOCAL_NED"))


def test_a_raised_target_stays_in_the_room(take_off):
    flight = take_off(aircraft("px4"), clear_m=2.85)
    flight.see(throw((0, 0, -1)))
    flight.coast(3)
    heights_m = [-2 - sent.z for sent in flight.received("SET_POSITION_TARGET_LOCAL_NED")]
    assert max(heights_m) == pytest.approx(2.85, abs=1e-5)
