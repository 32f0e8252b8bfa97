"""The gate's rules, one at a time. `test_gate_wild.py` flies them."""

import math

import pytest
from flight.stepping import (
    AUTO,
    BRAKE,
    CENTRED,
    GUIDED,
    HERE,
    LAND,
    LOITER,
    LOW,
    POSHOLD,
    RTL,
    UNFIT,
    World,
    at,
    waypoint,
)
from flying import ZERO, throw
from jink.runtime.flight.firmware.arducopter import COPTER
from jink.runtime.flight.gate import Gate
from jink.runtime.flight.plan.route import Route, Waypoint
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.flight.vehicle import (
    Answer,
    GoTo,
    Order,
    Reaction,
    RestoreMission,
    Say,
    SetMode,
    SetSpeed,
    Sticks,
    Stop,
)
from msgspec import convert, to_builtins

ALARM, ENTER, STAY, STOP = throw(), SetMode(GUIDED), GoTo(HERE), Stop(None)
HALT = Stop(HERE[2])  # which takes the place of a refused target
ROUTE = Route((waypoint(1, 40), waypoint(2, 40, 40, 20.0)), "RTL")


class Gated(World):
    """Plays the supervisor. The room is 3 m."""

    def __init__(self, route=ROUTE, settings=(), **vehicle):
        super().__init__(**vehicle)
        self.settings = FlightSettings(**{"act": True, "clear_m": 3.0, "switch_channel": 7, **dict(settings)})
        self.route, self.gate, self.claim = route, Gate(self.settings, route), None

    def send(self, *commands, **inputs):
        return self.gate.filter(self.inputs(**inputs), commands, self.claim)

    def passes(self, command, **inputs):
        return self.send(command, **inputs) == [command]

    def would_send(self, command):
        """What a gate restored from this one's memory makes of the command."""
        memory = convert(to_builtins(self.gate.memory), type(self.gate.memory))
        inputs = self.inputs(after_s=0)
        return Gate(self.settings, self.route, memory).filter(inputs, [command], self.claim)

    def would_pass(self, command):
        return self.would_send(command) == [command]

    def begins(self, **inputs):
        return self.passes(ENTER, threat=ALARM, **inputs)

    def enter(self, **inputs):
        assert self.passes(ENTER, **(inputs or {"threat": ALARM}))
        assert self.passes(STOP, mode=GUIDED)
        return self

    def keep_sending(self, span_s, **inputs):
        for _ in range(round(span_s / 0.1)):
            self.send(STOP, after_s=0.1, **inputs)

    def leave_for(self, mode, **inputs):
        assert self.passes(SetMode(mode, 4.0 if mode == AUTO else None), **inputs)
        self.send(mode=mode)
        return self

    def modes(self):
        """Those that may be asked for now."""
        return {
            mode for mode in COPTER.modes if self.would_pass(SetMode(mode, 4.0 if mode == AUTO else None))
        }

    def centred_on(self, centre_m):
        """Whether the room ends 3 m east of that point, which is near the aircraft."""
        north, east, down = centre_m
        inside, outside = (GoTo((north, east + more_m, down)) for more_m in (2.95, 3.05))
        return self.would_pass(inside) and not self.would_pass(outside)

    def track_ends_at(self, north_m, east_m=0.0, down_m=0.0):
        """Whether the room ends 3 m north of that point, to which the aircraft is brought."""
        self.vehicle = self.vehicle._replace(position_m=at(north_m - 1.5, east_m, down_m))
        inside, outside = (GoTo(at(north_m + more_m, east_m, down_m)) for more_m in (2.95, 3.05))
        return self.would_pass(inside) and not self.would_pass(outside)


# Taking the aircraft.


@pytest.mark.parametrize("command", [ENTER, STAY, STOP], ids=str)
def test_a_manoeuvre_begins_only_on_an_alarm(command):
    assert Gated().passes(command, threat=ALARM)
    for inputs in ({}, {"frame": False}, {"threat": ALARM._replace(alarm=False)}):
        assert Gated().send(command, **inputs) == [Say(f"the safety gate refused {type(command).__name__}")]


@pytest.mark.parametrize("mode", [BRAKE, POSHOLD])
def test_an_alarm_alone_allows_no_other_mode(mode):
    assert not Gated().passes(SetMode(mode), threat=ALARM)


@pytest.mark.parametrize(
    "state",
    [
        *UNFIT,
        {"heard": False},
        {"armed": False},
        {"height_m": 1.4},
        {"objection": "unsafe"},
        {"returning": True},
        *({"mode": mode} for mode in (GUIDED, LAND, RTL)),
    ],
    ids=str,
)
def test_the_aircrafts_state_forbids_a_beginning(state):
    gated = Gated(**state)
    assert not gated.passes(STOP, threat=ALARM)
    assert not gated.passes(STOP, **Gated().vehicle._asdict())


def test_the_settings_say_where_it_may_begin():
    assert not Gated(settings={"act": False}).begins()
    assert not Gated(settings={"modes": ("AUTO",)}).begins()
    assert Gated(settings={"switch_channel": None}, switch=None, height_m=1.5).begins()


def test_the_guided_mode_is_asked_for_only_until_it_is_reported():
    gated = Gated()
    assert gated.begins() and gated.passes(ENTER)
    assert not gated.passes(ENTER, switch="warn")
    assert not gated.begins(mode=GUIDED, switch="act")
    assert not Gated(settings={"modes": ("GUIDED",)}, mode=GUIDED).begins()


def test_a_request_that_is_never_granted_lapses():
    gated = Gated()
    gated.begins()
    gated.keep_sending(3.9)
    assert gated.would_pass(STAY) and gated.modes() == {GUIDED, LOITER, POSHOLD, BRAKE}
    gated.keep_sending(0.2)
    assert not gated.would_pass(STOP) and not gated.modes()


@pytest.mark.parametrize(("quiet_s", "steers"), [(0.4, True), (0.6, False)])
def test_a_supervisor_that_falls_silent_has_let_go(quiet_s, steers):
    gated = Gated()
    gated.begins()
    gated.send(after_s=quiet_s)
    assert gated.would_pass(STAY) == gated.would_pass(ENTER) == steers


@pytest.mark.parametrize(("speed_mps", "lasts_s"), [(0, 6), (4, 8)])
def test_steering_ends_a_manoeuvres_time_after_the_last_alarm(speed_mps, lasts_s):
    gated = Gated(velocity_mps=(speed_mps, 0, 0)).enter()
    gated.keep_sending(20, threat=ALARM)
    gated.keep_sending(lasts_s - 0.1, threat=ALARM, switch="warn")  # which do not count
    assert gated.passes(STAY, switch="act")
    assert not gated.passes(STAY, after_s=0.2)
    assert not gated.passes(STAY, threat=ALARM, height_m=1.0)


def test_an_abandoned_dodge_may_be_released_but_not_steered():
    gated = Gated(mode=GUIDED, switch="off")
    assert gated.passes(Stop(-10.0), inherited=True)
    assert gated.modes() == {LOITER, POSHOLD, BRAKE}
    assert not Gated(mode=GUIDED).passes(STAY, inherited=True)
    for other in (Gated(), Gated(mode=GUIDED, armed=False), Gated(mode=GUIDED, settings={"act": False})):
        assert not other.passes(STOP, inherited=True)
    assert not Gated(mode=GUIDED).passes(STOP, inherited=False)


# The room.


@pytest.mark.parametrize("way", [(1, 0, 0), (0, -1, 0), (0, 0, -1), (0, 0.6, 0.8)], ids=str)
def test_a_target_passes_inside_the_zone_is_trimmed_just_outside_and_else_refused(way):
    inside, edge, near, far = (GoTo(at(*(each * metres for each in way))) for metres in (2.9, 3, 4.4, 4.6))
    gated = Gated().enter()
    assert gated.passes(inside)
    (trimmed,) = gated.send(near)
    assert trimmed.position_m == pytest.approx(edge.position_m) and trimmed[1:] == (ZERO, None)
    assert gated.send(far) == [HALT, Say("the safety gate refused GoTo")]


def test_a_refused_target_gives_way_to_a_stop_at_no_height_where_that_is_stale():
    assert Gated().enter().send(STAY, fresh=False)[0] == STOP


def test_a_target_is_near_the_aircraft_however_large_the_zone():
    gated = Gated(settings={"clear_m": 100.0}).enter()
    assert gated.passes(GoTo(at(5.9))) and not gated.passes(GoTo(at(6.1)))


def test_a_moving_target_must_stay_in_the_zone_until_the_autopilot_times_out():
    gated = Gated().enter()
    assert gated.passes(GoTo(at(-2.9), (1.9, 0, 0)))
    (trimmed,) = gated.send(GoTo(HERE, (0, 1.4, 0)))
    assert trimmed.position_m == HERE and trimmed.velocity_mps == pytest.approx((0, 1, 0))
    assert gated.send(GoTo(HERE, (0, 1.6, 0)))[0] == gated.send(GoTo(at(5), (-1, 0, 0)))[0] == HALT


@pytest.mark.parametrize("odd", [math.nan, math.inf, -math.inf, 1e308])
def test_numbers_that_are_no_place_are_refused(odd):
    gated = Gated(mode=AUTO).enter()
    for vector in ((odd, 0, 0), (0, odd, 0), (0, 0, odd)):
        assert gated.send(GoTo(at(*vector)))[0] == gated.send(GoTo(HERE, vector))[0] == HALT
    assert gated.send(Stop(odd)) == [STOP]
    assert not gated.passes(SetMode(AUTO, odd))
    assert not on_a_plan().passes(GoTo(HERE, yaw_rad=odd))


def test_no_descent_ends_below_the_least_height():
    gated = Gated(height_m=2.5).enter()
    assert gated.send(GoTo(at(1, 0, 0.9)), GoTo(at(1, 0, 2.4))) == [GoTo(at(1, 0, 0.9)), GoTo(at(1, 0, 1.0))]
    assert gated.send(GoTo(at(1, 0, 2.6)))[0] == HALT
    assert gated.send(GoTo(at(1, 0, 1.0)), height_m=0.5) == [GoTo(at(1))]  # nor is it made to climb


def test_a_stop_keeps_its_height_only_in_the_zone():
    gated = Gated(height_m=2.5).enter()
    gated.send(position_m=at(5, 5))
    assert [gated.send(Stop(down_m))[0].down_m for down_m in (-12.9, -14, -15, -7)] == [
        -12.9,
        -13,
        None,
        None,
    ]


def test_in_cruise_the_zone_lies_along_the_track_for_as_long_as_a_manoeuvre_takes():
    gated = Gated(mode=AUTO, velocity_mps=(4, 0, 0)).enter()
    assert gated.centred_on(HERE) and not gated.would_pass(GoTo(at(-3.1)))
    assert gated.would_pass(GoTo(at(0, 2.9), (4, 0, 0))) and not gated.would_pass(GoTo(HERE, (4, 2, 0)))
    assert gated.track_ends_at(32)


def test_the_track_follows_a_climb_but_neither_a_descent_nor_a_drift():
    assert Gated(velocity_mps=(3.2, 0, -2.4)).enter().track_ends_at(25.6, 0, -19.2)
    assert Gated(velocity_mps=(3.2, 0, 2.4)).enter().track_ends_at(25.6)
    assert Gated(velocity_mps=(0.45, 0, 0)).enter().track_ends_at(0)
    assert Gated(velocity_mps=(0.6, 0, 0)).enter().track_ends_at(3.78)


def test_only_a_plan_turns_the_aircraft():
    assert not Gated().enter().passes(GoTo(HERE, yaw_rad=0.0))
    assert on_a_plan().passes(GoTo(HERE, yaw_rad=-math.pi))
    assert on_a_plan().send(GoTo(at(0, 4), yaw_rad=1.0))[0].yaw_rad == 1.0


def dodged(to=LOITER, speed_mps=0.0, **vehicle):
    """Handed back 1 m east of where it began, and going on east at that speed."""
    gated = Gated(mode=LOITER if to == GUIDED else to, **vehicle).enter()
    gated.send(STOP, position_m=at(0, 1), velocity_mps=(0, speed_mps, 0))
    return gated if to == GUIDED else gated.leave_for(to)


@pytest.mark.parametrize(("moved_m", "centre_m"), [(0.9, HERE), (1.1, at(0, 1.1))])
def test_dodges_share_one_zone_until_somebody_flies_elsewhere(moved_m, centre_m):
    gated = dodged()
    gated.send(after_s=0.6, position_m=at(moved_m, 1))
    gated.send(after_s=60, position_m=at(0, 1.1))
    assert gated.enter().centred_on(centre_m)


@pytest.mark.parametrize(("east_m", "kept"), [(2.9, True), (3.1, False)])
def test_a_new_zone_that_begins_inside_the_last_keeps_that_one_too(east_m, kept):
    gated = dodged()
    gated.send(after_s=1, position_m=at(0, east_m))
    assert gated.enter().centred_on(at(0, east_m)) and gated.would_pass(GoTo(at(0, -2))) == kept


def test_the_first_zone_has_nothing_to_do_with_the_origin():
    gated = Gated(position_m=(0, 0, -2), height_m=2.0).enter()
    assert not gated.passes(GoTo((2.9, 0, -0.6)))


def test_after_a_cruise_the_zone_is_still_measured_from_the_track():
    gated = Gated(mode=AUTO, velocity_mps=(4, 0, 0)).enter()
    gated.leave_for(BRAKE, position_m=at(10, 1), velocity_mps=ZERO).send(after_s=5)
    assert gated.enter().centred_on(at(10)) and gated.track_ends_at(10)


@pytest.mark.parametrize(("after_s", "centre_m"), [(2.3, HERE), (2.7, at(0, 2.5))])
def test_speed_that_we_gave_a_mission_earns_no_zone_until_it_can_have_been_lost(after_s, centre_m):
    gated = dodged(AUTO, 4.0)
    gated.send(after_s=after_s, position_m=at(0, 2.5), velocity_mps=(0, 4 * (after_s < 2.5), 0))
    assert gated.enter().centred_on(centre_m)


@pytest.mark.parametrize(
    ("mode", "sticks", "speed_mps", "ours"),
    [
        (LOITER, CENTRED, 0.6, True),
        (BRAKE, None, 0.6, True),
        (GUIDED, None, 0.6, True),
        (LOITER, CENTRED, 0.4, False),
        (LOITER, Sticks(0, -0.15, 0, 0), 0.6, False),
        (LOITER, None, 0.6, False),
        (AUTO, CENTRED, 0.6, False),
    ],
)
def test_an_aircraft_that_nobody_flies_is_coasting_for_as_long_as_it_moves(mode, sticks, speed_mps, ours):
    gated = dodged(mode, speed_mps, sticks=sticks)
    for _ in range(10):
        gated.send(after_s=0.4)
    gated.send(position_m=at(0, 2.5), velocity_mps=ZERO)
    gated.send(GoTo(at(0, 2.5)), threat=ALARM)
    assert gated.centred_on(HERE if ours else at(0, 2.5))


def test_a_gust_after_it_has_settled_is_not_our_doing():
    gated = dodged()
    gated.send(after_s=1, velocity_mps=(1, 0, 0))
    assert gated.enter().track_ends_at(6.5)


@pytest.mark.parametrize("takeover", [{"mode": POSHOLD}, {"sticks": Sticks(0.15, 0, 0, 0)}], ids=str)
@pytest.mark.parametrize(("east_m", "centre_m"), [(1.9, HERE), (2.1, at(0, 2.1))])
def test_the_motion_is_the_pilots_from_a_takeover_on(takeover, east_m, centre_m):
    gated = Gated().enter()
    gated.send(STOP, velocity_mps=(0, 4, 0))
    gated.send(position_m=at(0, 1), **takeover)
    gated.send(position_m=at(0, east_m), velocity_mps=ZERO, mode=LOITER)
    gated.send(after_s=10)
    assert gated.enter().centred_on(centre_m)


def test_a_request_that_was_refused_leaves_no_speed_of_ours():
    gated = Gated(mode=AUTO, velocity_mps=(4, 0, 0))
    gated.begins()
    gated.send(after_s=1, position_m=at(4))
    assert gated.enter().track_ends_at(36)


def test_disarming_forgets_the_grant_and_the_zone():
    gated = Gated().enter()
    assert not gated.passes(STOP, armed=False, position_m=at(0, 0.5))
    assert not gated.passes(STOP, armed=True)
    gated.send(mode=LOITER)
    assert gated.enter().centred_on(at(0, 0.5))


# Braking and handing back.


@pytest.mark.parametrize("state", UNFIT, ids=str)
def test_whatever_goes_wrong_it_may_stop_and_hand_back_but_not_push(state):
    gated = Gated().enter()
    assert not gated.passes(GoTo(at(0, 1)), **state)
    assert gated.passes(STOP) and gated.modes() == {LOITER, POSHOLD, BRAKE}


def test_with_the_switch_off_a_target_passes_only_to_brake():
    gated = Gated(velocity_mps=(2, 2, -1)).enter()
    gated.send(switch="off")
    assert gated.would_pass(GoTo(at(0.3, 0.3, -0.2), (1.8, 1.8, -0.9)))
    assert not gated.would_pass(GoTo(at(0.3, 0.3, -0.4)))
    assert not gated.would_pass(GoTo(HERE, (2, 2, -1)))
    assert not gated.passes(STAY, position_valid=False)
    assert not gated.passes(STAY, position_valid=True, velocity_mps=(0.4, 0, 0))


def test_nothing_is_sent_into_a_silence_and_the_grant_outlasts_it():
    gated = Gated().enter().leave_for(LOITER)
    assert not gated.passes(STOP, after_s=30, heard=False)
    assert gated.passes(STOP, after_s=1.9, heard=True)
    assert not gated.passes(STOP, after_s=0.2)


def test_a_hand_back_ends_the_steering_and_is_not_begun_again_by_its_own_stops():
    gated = Gated().enter()
    assert gated.passes(SetMode(LOITER)) and gated.passes(STOP, threat=ALARM)
    assert gated.send(STAY) == [HALT, Say("the safety gate refused GoTo")]
    gated.send(mode=LOITER)
    assert not gated.modes()


@pytest.mark.parametrize(("resumes", "modes"), [(True, {AUTO}), (False, set())])
def test_a_mission_is_resumed_only_where_it_was_left(resumes, modes):
    gated = Gated(mode=AUTO).enter()
    gated.send(mission_resumes=resumes)
    assert gated.modes() == {LOITER, POSHOLD, BRAKE} | modes


def test_the_earlier_mode_passes_whatever_the_throttle_and_the_mission():
    assert Gated(sticks=LOW, mission_resumes=False).enter().modes() == {LOITER, BRAKE}


def test_a_mission_gets_its_own_speed_and_item_and_may_still_be_held():
    gated = Gated(mode=AUTO, mission_item=3).enter()
    wrong = [
        SetMode(AUTO),
        SetMode(AUTO, 5.0),
        SetMode(BRAKE, 4.0),
        SetSpeed(5.0),
        RestoreMission(2),
        Order("run"),
    ]
    right = [SetSpeed(4.0), RestoreMission(3)]
    assert not any(map(gated.would_pass, wrong + right))
    gated.leave_for(AUTO)
    assert all(map(gated.would_pass, right)) and not any(map(gated.would_pass, wrong))
    assert gated.modes() == {BRAKE}
    gated.send(after_s=2.1)
    assert not any(map(gated.would_pass, right)) and not gated.modes()


def test_a_mission_that_the_pilot_selected_is_not_touched():
    gated = Gated().enter()
    assert not gated.passes(SetSpeed(4.0), mode=AUTO)


def test_asking_again_does_not_make_our_speed_the_pilots():
    gated = dodged(speed_mps=4.0)
    gated.send(after_s=0.6)
    assert gated.begins(position_m=at(0, 1)) and gated.passes(ENTER)
    gated.send(after_s=0.6, position_m=at(0, 2.5))
    assert gated.enter().centred_on(HERE)


def test_a_hold_lasts_and_leads_only_to_the_sticks_or_another_dodge():
    gated = Gated(mode=AUTO, settings={"modes": ("AUTO",)}).enter().leave_for(BRAKE)
    gated.send(after_s=600)
    assert gated.modes() == {LOITER, POSHOLD}
    assert AUTO in gated.enter().modes()


def test_a_hold_that_the_pilot_selected_is_the_pilots():
    gated = Gated().enter()
    gated.send(mode=BRAKE)
    assert not gated.modes()
    assert not gated.passes(STOP, after_s=2.1)
    assert not gated.passes(STOP, mode=GUIDED)


def test_the_earlier_mode_is_that_of_the_latest_flight():
    gated = Gated(mode=AUTO).enter().leave_for(LOITER)
    gated.send(after_s=1)
    assert AUTO not in gated.enter().modes()


@pytest.mark.parametrize(
    ("before", "now", "allowed"),
    [
        (LOW, {}, False),
        (Sticks(0, 0, -0.3, 0), {"sticks": Sticks(0.5, 0, -0.35, 0)}, False),
        (Sticks(0, 0, -0.3, 0), {"sticks": Sticks(0, 0, -0.45, 0)}, True),
        (LOW, {"sticks": Sticks(0, 0, -0.15, 0)}, True),
        (LOW, {"sticks": None}, True),
        (None, {}, True),
        (LOW, {"can_park": False}, True),
    ],
)
def test_a_throttle_that_was_left_low_is_not_handed_the_aircraft(before, now, allowed):
    gated = Gated(mode=AUTO, sticks=before).enter()
    assert gated.passes(SetMode(LOITER), **now) == allowed


def test_a_hand_back_may_be_repeated_though_the_throttle_has_dropped_again():
    gated = Gated(mode=AUTO, sticks=LOW).enter()
    assert gated.passes(SetMode(LOITER), sticks=CENTRED) and gated.passes(SetMode(LOITER), sticks=LOW)


# The pilot.


@pytest.mark.parametrize("mode", [LAND, RTL, LOITER, AUTO, BRAKE])
def test_a_change_of_mode_silences_it(mode):
    gated = Gated().enter()
    assert gated.send(STAY, mode=mode, threat=ALARM) == [Say("the safety gate refused GoTo")]
    assert not gated.would_pass(STOP) and not gated.modes()


@pytest.mark.parametrize("takeover", [{"mode": POSHOLD}, {"sticks": Sticks(0, 0, 0, -0.4)}], ids=str)
def test_a_takeover_bars_it_for_a_time(takeover):
    gated = Gated().enter()
    assert not gated.passes(STAY, threat=ALARM, **takeover)
    assert not gated.begins(after_s=7.9, mode=LOITER)
    assert gated.begins(after_s=0.2)


@pytest.mark.parametrize(
    ("reset", "lifted"),
    [
        ({"switch": "off"}, True),
        ({"switch": "warn"}, True),
        ({"armed": False}, True),
        ({"switch": None}, False),
    ],
    ids=str,
)
def test_the_pilot_may_lift_the_bar(reset, lifted):
    gated = Gated().enter()
    gated.send(mode=LOITER, **reset)
    assert gated.begins(switch="act", armed=True) == lifted


def test_leaving_a_hold_is_no_takeover():
    gated = Gated().enter().leave_for(BRAKE)
    assert not gated.begins(mode=LAND)
    assert gated.begins(mode=LOITER, sticks=Sticks(1, 0, 0, 0))


def test_sticks_are_judged_from_where_they_were_first_seen():
    gated = Gated(sticks=None).enter()
    assert gated.passes(STAY, sticks=Sticks(0.6, 0, 0, 0)) and gated.passes(STAY, sticks=None)
    assert gated.passes(STAY, sticks=Sticks(0.9, 0, 0, 0), threat=ALARM)
    assert not gated.passes(STAY, sticks=Sticks(1, 0, 0, 0))
    at_once = Gated()
    assert at_once.begins() and not at_once.passes(STAY, sticks=Sticks(1, 0, 0, 0))


@pytest.mark.parametrize("pilots", [LAND, AUTO])
@pytest.mark.parametrize("ours", [GUIDED, BRAKE])
def test_a_request_that_crossed_the_pilots_may_be_undone(ours, pilots):
    gated = Gated(mission_resumes=False)
    assert gated.begins() and gated.passes(SetMode(ours))
    gated.send(mode=pilots)
    gated.send(after_s=1.9, mode=ours)
    assert gated.modes() == {pilots, LOITER, POSHOLD, BRAKE} - {ours}
    assert not gated.would_pass(STAY)
    assert pilots not in gated.leave_for(pilots).modes()


@pytest.mark.parametrize(("after_s", "ours"), [(0.4, True), (0.6, False)])
def test_its_own_late_request_does_not_pass_for_the_pilots(after_s, ours):
    gated = Gated(mode=AUTO).enter()
    assert gated.passes(SetMode(BRAKE)) and gated.passes(STAY, after_s=after_s, threat=ALARM)
    assert not gated.passes(STAY, mode=BRAKE)
    assert gated.would_pass(SetMode(LOITER)) == ours


# Plans.


def on_a_plan(claim=0, order=("start",), **more):
    gated = Gated(**more)
    gated.claim = claim
    return gated.enter(order=Order(*order))


def test_only_an_order_to_set_off_begins_a_plan():
    for verb in ("start", "run", "continue", "pause", "stop"):
        assert Gated().passes(ENTER, order=Order(verb)) == (verb not in ("pause", "stop"))
    assert not Gated(route=None).passes(ENTER, order=Order("start"))


def test_the_zone_of_a_plan_lies_along_its_leg_for_as_long_as_it_is_flown():
    gated = on_a_plan()
    gated.keep_sending(30)
    assert gated.passes(GoTo(at(13.9))) and not gated.passes(GoTo(at(14.1)))
    assert gated.passes(STAY, position_m=at(5, 1)) and gated.centred_on(at(5))
    assert gated.passes(GoTo(at(10)), datum=None) and gated.track_ends_at(40)


@pytest.mark.parametrize(
    ("claim", "order", "allowed"),
    [
        (1, ("start", 2), True),
        (0, ("start", 1), True),
        *((claim, ("start",), False) for claim in (None, 1, -1)),
        (0, ("start", 2), False),
        (2, ("start", 3), False),
        (1, ("continue",), False),
    ],
)
def test_a_plan_sets_off_only_for_the_item_ordered(claim, order, allowed):
    assert on_a_plan(claim, order).passes(GoTo(HERE, yaw_rad=0.0)) == allowed


def test_a_claim_without_an_order_or_a_place_on_the_globe_gains_no_zone():
    gated = Gated()
    gated.claim = 0
    gated.enter().send(order=Order("pause"))
    assert gated.track_ends_at(0) and not on_a_plan(datum=None).passes(GoTo(at(5)))


@pytest.mark.parametrize(("north_m", "allowed"), [(38.9, False), (39.1, True)])
def test_the_next_leg_begins_at_the_waypoint(north_m, allowed):
    gated = on_a_plan()
    gated.claim = 1
    gated.send(STOP, position_m=at(north_m))
    gated.send(STOP, position_m=at(40, 20, -5))
    assert gated.would_pass(GoTo(at(42.9, 20, -5))) == gated.would_pass(GoTo(at(37.1, 20, -5))) == allowed


def test_a_waypoint_may_be_held_at():
    gated = on_a_plan()
    assert gated.passes(GoTo(at(40), yaw_rad=0.0), position_m=at(40)) and gated.would_pass(GoTo(at(30)))


@pytest.mark.parametrize(("verb", "allowed"), [("continue", True), ("run", True), ("start", False)])
def test_a_paused_plan_goes_on_to_the_same_waypoint(verb, allowed):
    gated = on_a_plan(1, ("start", 2))
    gated.leave_for(LOITER).send(after_s=5, position_m=at(0, 40))
    assert gated.enter(order=Order(verb)).passes(GoTo(at(12, 40, -3))) == allowed


@pytest.mark.parametrize(("claim", "order"), [(None, None), (0, Order("pause")), (0, Order("stop"))], ids=str)
def test_a_plan_that_ends_keeps_only_the_zone_to_stop_in(claim, order):
    gated = on_a_plan()
    gated.send(STOP, order=Order("run"))
    gated.claim = claim
    gated.send(STOP, order=order, position_m=at(5, 1), velocity_mps=(2, 0, 0))
    gated.claim = 0
    assert gated.track_ends_at(19)


@pytest.mark.parametrize(
    ("first", "end_m"),
    [
        (Waypoint(1, None, 15.0, 2.0), (0, 0, -5)),
        (Waypoint(1, None, 5.0, 2.0), (0, 0, 0)),
        (waypoint(1, 20, 0, None), (20, 0, 0)),
        (waypoint(1, 0.2), (0.2, 0, 0)),
    ],
    ids=["a take-off climbs", "and never descends", "a landing's leg is level", "a short leg"],
)
def test_where_a_leg_ends(first, end_m):
    gated = on_a_plan(route=Route((first,)))
    assert gated.track_ends_at(*end_m) and not gated.would_pass(GoTo(at(end_m[0], 0, 3.1)))


def test_the_plans_last_mode_passes_only_at_its_end():
    early, gated, plain = (
        on_a_plan(),
        *(on_a_plan(1, ("start", 2), route=each) for each in (ROUTE, Route(ROUTE[0]))),
    )
    assert not early.passes(SetMode(RTL), position_m=at(40)) and RTL not in gated.modes()
    gated.claim = None
    assert not plain.passes(SetMode(RTL), position_m=at(40, 40, -10))
    gated.send(STOP, position_m=at(40, 40, -10))
    assert gated.modes() == {RTL, LOITER, POSHOLD, BRAKE}
    gated.send(mode=LAND)
    assert not gated.passes(SetMode(RTL), mode=GUIDED)
    held = on_a_plan(route=Route((waypoint(1, 0),), "RTL")).leave_for(BRAKE)
    assert RTL not in held.modes() and not Gated().enter().passes(SetMode(None))


# What it tells.


def test_words_always_pass_and_a_run_of_refusals_is_told_once():
    gated, words = Gated(), [Say("hello"), Answer((300, 255, 190), True)]
    assert gated.send(*words, ENTER, ENTER) == [*words, Say("the safety gate refused SetMode")]
    assert gated.send(ENTER) == []
    assert gated.begins() and gated.send(SetSpeed(1.0)) == [Say("the safety gate refused SetSpeed")]


def test_a_refused_dodge_is_not_reported_as_flown():
    gated, dodge, warning = Gated(), Reaction("dodge", True), Reaction("dodge", False, None, "disarmed")
    assert gated.gate.amend(dodge) == dodge
    gated.send(ENTER)
    assert gated.gate.amend(dodge) == Reaction("dodge", False, None, "the safety gate refused")
    assert gated.gate.amend(warning) == warning
