"""The rules of a dodge, flown against the simulated autopilots over MAVLink."""

import math

import pytest
from flying import WALL, aircraft, open_air, throw
from jink.runtime.flight.dialects import COPTER, PX4
from jink.runtime.flight.dodge import stopping_m
from jink.runtime.flight.supervisor import Phase
from jink.runtime.flight.vehicle import Sticks
from jink.runtime.sim.airframes import AIRFRAMES

SWITCH, MARK = 7, 8
OFF, WARN, ACT = 1000, 1500, 2000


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


def test_without_act_nothing_is_sent_that_moves(take_off, airframe):
    flight = take_off(aircraft(airframe), act=False, clear_m=None)
    reaction = flight.fly(1, throw())
    assert (reaction.action, reaction.acted, reaction.direction) == ("dodge", False, (0, 1, 0))
    assert flight.fly(3, WALL).action == "brake"
    assert not flight.moves()
    assert "THREAT, would dodge" in flight.said


@pytest.mark.parametrize(
    ("attribute", "value", "reason"),
    [
        ("armed", False, "disarmed"),
        ("landed_state", 1, "landed"),
        ("landed_state", 3, "taking off"),
        ("landed_state", 4, "landing"),
        ("failsafe", True, "failsafe"),
        ("fence_breached", True, "fence breached"),
        ("position_valid", False, "no valid position"),
        ("ground_m", 1.0, "below 1.5 m"),
    ],
)
@pytest.mark.parametrize("threat", [throw(), WALL], ids=["throw", "wall"])
def test_it_stands_down_and_says_why(hover, caplog, attribute, value, reason, threat):
    caplog.set_level("INFO")
    setattr(hover.autopilot, attribute, value)
    hover.coast(2)
    assert reason in hover.fly(0.2, threat).standing_down
    assert not hover.moves()
    assert reason in hover.said
    assert reason in caplog.text


@pytest.mark.parametrize(
    ("airframe", "mode"),
    [
        (airframe, mode)
        for airframe, dialect in (("copter-stock", COPTER), ("px4", PX4))
        for mode in dialect.modes.values()
        if mode != "OFFBOARD"
    ],
)
def test_only_holding_and_mission_modes_are_dodged_in(take_off, airframe, mode):
    flight = take_off(aircraft(airframe))
    flight.autopilot.default_speed_mps = 0
    flight.pilot_selects(mode)
    flight.coast(0.04)
    flight.see(throw())
    flight.coast(5)
    allowed = mode in ("LOITER", "POSHOLD", "BRAKE", "AUTO", "POSCTL", "HOLD", "MISSION")
    assert bool(flight.moves()) == allowed
    assert flight.autopilot.mode_name == mode


def test_guided_may_be_allowed_and_is_then_kept(take_off):
    flight = take_off(aircraft("copter-stock"), modes=("GUIDED",))
    flight.pilot_selects("GUIDED")
    flight.coast(0.1)
    assert flight.see(throw()).acted
    flight.coast(4)
    assert flight.modes == ["GUIDED"]
    assert flight.farthest_m > 1.5
    assert not flight.moves(flight.time_s - 1)


def test_a_mission_that_is_returning_is_left_alone(take_off):
    flight = take_off(aircraft("copter-stock", cruise_mps=3))
    flight.autopilot.mission_command = 20
    flight.coast(1)
    assert flight.see(throw()).standing_down == "the mission is returning"


def test_a_stale_threat_starts_nothing(hover):
    for age_s in (0.4, 1e9, -5, math.nan):
        assert (
            hover.copilot.react(hover.time_s - age_s, throw(), open_air).standing_down
            == "the frame is too old"
        )
    hover.coast(0.1)
    assert not hover.moves()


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


def test_after_a_takeover_and_a_quiet_spell_it_guards_again(hover):
    hover.fly(0.5, throw())
    hover.pilot_selects(hover.loiter)
    hover.fly(9)
    assert hover.see(None).standing_down == "the pilot took over"
    hover.fly(1.2)
    assert hover.see(throw()).acted


def test_a_request_that_crosses_the_pilots_is_undone(take_off):
    flight = take_off(aircraft("copter-stock"))
    flight.pilot_selects("LAND")
    flight.port.advance(flight.time_s + 0.005)  # the report is on its way, but not yet read
    flight.fly(3, throw())
    assert flight.modes == ["LAND", "GUIDED", "LAND"]
    assert flight.autopilot.modes[2][0] - flight.autopilot.modes[1][0] < 0.05


def fly_until_the_hand_back_is_sent(flight):
    flight.see(throw())
    while flight.copilot.supervisor.phase is not Phase.RELEASE:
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
    autopilot.parameters.update(zip(autopilot.dialect.stick_maps, (2, 3, 1, 4)))
    autopilot.parameters["COM_OBL_RC_ACT"] = 5
    flight = take_off(autopilot)
    autopilot.sticks = Sticks(0.1, 0.2, -0.6, 0.4)
    flight.coast(0.2)
    assert flight.copilot.link.vehicle(flight.time_s).sticks == pytest.approx((0.1, 0.2, -0.6, 0.4))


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


def dodge_thrice(flight):
    for escape in ((0, 1, 0), (0, -1, 0), (0, 1, 0)):
        assert flight.see(throw(escape)).acted
        flight.fly(5)


def test_three_dodges_latch_until_the_switch_is_reset_but_never_block_a_brake(take_off, airframe):
    autopilot = aircraft(airframe)
    autopilot.switches_us[SWITCH] = ACT
    flight = take_off(autopilot, switch_channel=SWITCH)
    dodge_thrice(flight)
    flight.coast(35)
    assert "3 dodges" in flight.see(throw()).standing_down
    assert flight.see(WALL).acted
    flight.coast(2)
    for pulse_us, acts in ((0, False), (ACT, False), (WARN, False), (ACT, True)):
        autopilot.switches_us[SWITCH] = pulse_us
        flight.coast(0.2)
        assert flight.see(throw((0, -1, 0))).acted == acts


def test_without_a_switch_disarming_resets_the_latch(hover):
    dodge_thrice(hover)
    assert not hover.see(throw()).acted
    for hover.autopilot.armed in (False, True):
        hover.coast(1.2)
    assert hover.see(throw()).acted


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


@pytest.mark.parametrize(("pulse_us", "warns"), [(OFF, False), (WARN, True), (0, True), (None, True)])
def test_the_switch_forbids(take_off, airframe, pulse_us, warns):
    autopilot = aircraft(airframe)
    autopilot.parameters["COM_OBL_RC_ACT"] = 5
    autopilot.switches_us[SWITCH] = ACT if pulse_us is None else pulse_us
    flight = take_off(autopilot, switch_channel=SWITCH)
    if pulse_us is None:
        autopilot.sticks = None  # the transmitter is turned off with the switch at act
        flight.coast(0.4)
    assert "switch" in flight.fly(0.2, throw()).standing_down
    assert not flight.moves()
    assert ("THREAT" in flight.said) == warns


def test_switching_to_warn_brakes_and_hands_back(take_off, airframe):
    autopilot = aircraft(airframe)
    autopilot.switches_us[SWITCH] = ACT
    flight = take_off(autopilot, switch_channel=SWITCH)
    flight.fly(0.2, throw())
    autopilot.switches_us[SWITCH] = WARN
    flight.fly(3, throw())
    assert flight.modes == [flight.guided, flight.loiter]
    assert flight.farthest_m < 0.8


def test_the_mark_switch_marks_one_frame(take_off, airframe):
    flight = take_off(aircraft(airframe), mark_channel=MARK)
    flight.autopilot.switches_us[MARK] = 2000
    assert sum(flight.see(None).marked for _ in range(50)) == 1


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


@pytest.mark.parametrize("down_s", [0.2, 8])
def test_restarted_it_releases_its_dodge_and_only_warns(hover, down_s, monkeypatch):
    monkeypatch.setattr("time.time", lambda: hover.time_s)
    hover.fly(0.5, throw())
    for _ in range(2):  # a second crash forgets nothing
        hover.kill_jink()
        hover.coast(down_s)
        hover.start_jink()
        hover.coast(5)
        assert hover.autopilot.mode_name == hover.loiter
        assert not hover.see(throw()).acted
    for hover.autopilot.armed in (False, True):
        hover.coast(1.2)
        hover.pilot_selects(hover.loiter)
    hover.coast(1.2)
    assert hover.see(throw()).acted


def test_a_note_from_another_boot_is_ignored(take_off):
    flight = take_off(aircraft("copter-stock"))
    flight.fly(0.5, throw())
    flight.kill_jink()
    flight.port.reboot(uptime_s=5)
    flight.start_jink()
    flight.coast(2)
    assert flight.autopilot.mode_name == "GUIDED"  # somebody else's
    flight.pilot_selects("LOITER")
    flight.coast(2)
    assert flight.see(throw((0, -1, 0))).acted


@pytest.mark.parametrize(
    ("airframe", "name", "value", "sticks", "reason"),
    [
        ("copter-stock", "GUID_TIMEOUT", 10.0, True, "GUID_TIMEOUT is 10; set it to 3 or less"),
        ("copter-stock", "GUID_TIMEOUT", math.nan, True, "GUID_TIMEOUT is nan"),
        ("copter-stock", "GUID_TIMEOUT", None, True, "cannot read GUID_TIMEOUT; it must be 3 or less"),
        ("px4", "COM_OF_LOSS_T", 5.0, True, "COM_OF_LOSS_T is 5; set it to 3 or less"),
        ("px4", "COM_OBL_RC_ACT", None, True, "cannot read COM_OBL_RC_ACT; it must be 5"),
        ("px4", "COM_OBL_RC_ACT", 0, False, "COM_OBL_RC_ACT is 0; set it to 5"),
        *(
            ("px4", "COM_OBL_RC_ACT", n, True, f"COM_OBL_RC_ACT is {n}; set it to 5")
            for n in (-1, 1, 2, 3, 4, 6, 7)
        ),
    ],
)
def test_an_unsafe_loss_setting_is_refused_by_name(take_off, airframe, name, value, sticks, reason):
    autopilot = aircraft(airframe)
    autopilot.parameters[name] = value
    if value is None:
        del autopilot.parameters[name]
    if not sticks:
        autopilot.sticks = None
    flight = take_off(autopilot)
    assert reason in flight.fly(0.2, throw()).standing_down
    assert reason in flight.said
    assert not flight.moves()

    autopilot.parameters[name] = 5 if name == "COM_OBL_RC_ACT" else 1.0
    flight.coast(3)
    assert flight.see(throw()).acted
    assert not flight.received("PARAM_SET")
