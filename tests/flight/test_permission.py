"""When jink may act and when it may not, flown against the simulated autopilots over MAVLink."""

import math

import pytest
from flying import WALL, aircraft, throw
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.firmware.px4 import PX4
from jink.runtime.perception.threat import UNSEEN
from jink.runtime.sim.aircraft.mission import SimItem

SWITCH, MARK = 7, 8
OFF, WARN, ACT = 1000, 1500, 2000


def test_without_act_nothing_is_sent_that_moves(take_off, airframe):
    flight = take_off(aircraft(airframe), act=False, clear_m=None)
    reaction = flight.fly(1, throw())
    assert (reaction.action, reaction.acted, reaction.direction) == ("dodge", False, (0, 1, 0))
    assert flight.fly(3, WALL).action == "brake"
    assert not flight.moves()
    assert "Object 4 m, 1.0 s; no dodge" in flight.said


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
        for airframe, info in (("copter-stock", COPTER), ("px4", PX4))
        for mode in info.modes.values()
        if mode != "OFFBOARD"
    ],
)
def test_only_holding_and_mission_modes_are_dodged_in(take_off, airframe, mode):
    flight = take_off(aircraft(airframe))
    flight.autopilot.mission.default_mps = 0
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
    flight.autopilot.mission.items.append(SimItem(20, position_m=(900, 0, 0)))
    flight.autopilot.mission.go_to(3)
    flight.coast(1)
    assert flight.see(throw()).standing_down == "the mission is returning"


def test_a_stale_threat_starts_nothing(hover):
    for age_s in (0.6, 1e9, -5, math.nan):
        assert hover.interface.react(hover.time_s - age_s, throw(), UNSEEN).standing_down == "no fresh frames"
    assert not hover.interface.react(hover.time_s - 0.4, throw(ttc_s=0.05), UNSEEN).acted  # it has gone by
    hover.coast(0.1)
    assert not hover.moves()


def test_after_a_takeover_and_a_quiet_spell_it_guards_again(hover):
    hover.fly(0.5, throw())
    hover.pilot_selects(hover.loiter)
    hover.fly(9)
    assert hover.see(None).standing_down == "the pilot took over"
    hover.fly(1.2)
    assert hover.see(throw()).acted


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
    assert ("Object" in flight.said) == warns


def test_switching_to_warn_brakes_and_hands_back(take_off, airframe):
    autopilot = aircraft(airframe)
    autopilot.switches_us[SWITCH] = ACT
    flight = take_off(autopilot, switch_channel=SWITCH)
    flight.fly(0.2, throw())
    autopilot.switches_us[SWITCH] = WARN
    flight.fly(3, throw())
    assert flight.modes == [flight.guided, flight.loiter]
    assert flight.farthest_m < 0.8


def test_the_mark_switch_marks_one_frame(take_off, airframe, caplog):
    flight = take_off(aircraft(airframe), mark_channel=MARK)
    flight.autopilot.switches_us[MARK] = 2000
    caplog.set_level("INFO")
    assert sum(flight.see(None).marked for _ in range(50)) == 1
    assert caplog.messages.count("mark 1") == 1


@pytest.mark.parametrize("down_s", [0.2, 8])
def test_restarted_it_releases_its_dodge_and_only_warns(hover, down_s, monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: hover.time_s)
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
