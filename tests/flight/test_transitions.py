"""The supervisor step by step, on inputs written by hand. `test_supervisor.py` flies the same rules."""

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
from flying import WALL, ZERO, throw
from jink.runtime.flight.firmware.px4 import PX4
from jink.runtime.flight.plan.route import Route
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.flight.supervisor import Supervisor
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

RIGHT, LEFT, ROLLED = throw((0, 1, 0)), throw((0, -1, 0)), Sticks(0.2, 0, 0, 0)
ASIDE, STOP, ASKER = GoTo(at(0, 2.4)), Stop(HERE[2]), (300, 255, 190)
START = Order("start", asker=ASKER)
ROUTE = Route((waypoint(1, 40),))
POSCTL, OFFBOARD, HOLD = PX4.stick_modes[0], PX4.guided, PX4.park
ON_PX4 = {"firmware": PX4, "mode": POSCTL}
CRUISING = {"mode": AUTO, "velocity_mps": (4, 0, 0)}


class Desk(World):
    """Plays the autopilot, the pilot and the cameras."""

    def __init__(self, route=ROUTE, settings=(), **vehicle):
        super().__init__(**vehicle)
        self.settings = FlightSettings(**{"act": True, "clear_m": 3.0, "switch_channel": 7, **dict(settings)})
        self.route, self.supervisor, self.guided = (
            route,
            Supervisor(self.settings, route),
            self.vehicle.firmware.guided,
        )

    @property
    def state(self):
        return self.supervisor.state.value

    def step(self, **inputs):
        """Returns the commands, and keeps the words. The memory goes through a recording's form first."""
        memory = convert(to_builtins(self.supervisor.memory), type(self.supervisor.memory))
        self.supervisor = Supervisor(self.settings, self.route, memory)
        sent = self.supervisor.step(self.inputs(**inputs))
        self.said = [each.text for each in sent if isinstance(each, Say)]
        self.answers = [each for each in sent if isinstance(each, Answer)]
        return [each for each in sent if not isinstance(each, (Say, Answer))]

    def then(self, state, **inputs):
        self.sent = self.step(**inputs)
        assert self.state == state
        return self

    def lasts(self, span_s, state, **inputs):
        """The present state lasts about that much longer, and leads to the one given."""
        return self.then(self.state, after_s=span_s - 0.04, **inputs).then(state, after_s=0.08, **inputs)

    def report(self, mode, state, **inputs):
        return self.then(state, mode=mode, mode_s=self.now_s + 0.01, **inputs)

    @property
    def asked(self):
        return [each.mode for each in self.sent if isinstance(each, SetMode)]

    def refusal(self, threat=RIGHT, **inputs):
        """Why that alarm starts nothing, or None if it does."""
        sent, reaction = self.step(threat=threat, **inputs), self.supervisor.reaction
        assert bool(sent) == reaction.acted
        return reaction.standing_down


def entering(**more):
    return Desk(**more).then("DODGE", threat=RIGHT)


def dodging(**more):
    desk = entering(**more)
    return desk.report(desk.guided, "DODGE")


def braking(**more):
    return dodging(**more).then("BRAKE", after_s=1.4)


def releasing(**more):
    return braking(**more).then("RELEASE", after_s=0.4, velocity_mps=ZERO)


def walled(**more):
    desk = Desk(**more).then("BRAKE", threat=WALL)
    return desk.report(desk.guided, "BRAKE")


def parked(**more):
    desk = walled(**more).then("RELEASE", after_s=0.4)
    return desk.report(desk.vehicle.firmware.park, "PARKED")


def hovering(**more):
    return walled(**ON_PX4, can_park=False, **{"sticks": None, **more}).then("HOVER", after_s=0.4)


def planning(**more):
    desk = Desk(**more).then("PLAN", order=START)
    return desk.report(desk.guided, "PLAN")


def watching(**more):
    return entering(**more).report(LAND, "WATCH")


def lost(**more):
    return dodging(**more).then("LOST", heard=False)


FLYING = [dodging, braking, planning, hovering]


# Permission.


@pytest.mark.parametrize("threat", [RIGHT, WALL], ids=["throw", "wall"])
@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"heard": False}, "no autopilot heard"),
        ({"armed": False}, "disarmed"),
        ({"failsafe": True}, "failsafe"),
        ({"fence_breached": True}, "fence breached"),
        ({"fresh": False}, "telemetry is stale"),
        ({"position_valid": False}, "no valid position"),
        ({"airborne": False}, "landed, taking off or landing"),
        ({"objection": "unsafe"}, "unsafe"),
        ({"mode": LAND}, "LAND is not in flight.modes"),
        ({"mode": AUTO, "returning": True}, "the mission is returning"),
        ({"height_m": 1.4}, "below 1.5 m"),
        ({"height_m": math.nan}, "below 1.5 m"),
        ({"height_m": 1.5}, None),
        ({"switch": "warn"}, "switch at warn"),
        ({"switch": None}, "no signal from the switch"),
        ({"inhibit": "askew"}, "askew"),
        ({"age_s": 0.45}, None),
        ({"age_s": 0.55}, "no fresh frames"),
        ({"age_s": -0.55}, "no fresh frames"),
        ({"closing": True}, "shutting down"),
        ({"inherited": False}, "restarted in a dodge; reset me"),
    ],
    ids=str,
)
def test_each_reason_not_to_act(threat, inputs, reason):
    assert Desk().refusal(threat, **inputs) == reason


def test_the_settings_decide_whether_it_acts():
    assert Desk(settings={"act": False}).refusal() == "set to warn only"
    assert Desk(settings={"switch_channel": None}, switch=None).refusal() is None


def test_an_object_that_has_gone_by_is_not_dodged_but_a_wall_is_still_there():
    assert Desk().refusal(throw(ttc_s=0.05), age_s=0.4) == "no fresh frames"
    assert Desk().refusal(WALL._replace(ttc_s=0.05), age_s=0.4) is None


@pytest.mark.parametrize(
    ("settings", "switch", "said"),
    [
        ({}, "warn", ["Object 4 m, 1.0 s; no dodge: switch at warn"]),
        ({}, None, ["Object 4 m, 1.0 s; no dodge: no signal from the switch"]),
        ({}, "off", []),
        ({"act": False}, "off", []),
        ({"act": False, "switch_channel": None}, "off", ["Object 4 m, 1.0 s; no dodge: set to warn only"]),
    ],
)
def test_it_says_what_it_would_do_unless_switched_off(settings, switch, said):
    desk = Desk(settings=settings, switch=switch).then("IDLE", threat=RIGHT)
    assert desk.said == said and desk.supervisor.reaction[:3] == ("dodge", False, (0, 1, 0))
    assert desk.then("IDLE", threat=WALL).supervisor.reaction[:3] == ("brake", False, None)
    assert desk.then("IDLE", threat=RIGHT, free_m=0.0).supervisor.reaction[:3] == ("none", False, None)


def test_the_pilot_is_told_when_it_is_ready_and_when_not():
    desk = Desk().then("IDLE")
    assert desk.said == ["ready"] and desk.supervisor.reaction == Reaction()
    desk.then("IDLE", failsafe=True).then("IDLE", after_s=0.6)
    assert desk.said == ["not acting: failsafe"] and desk.supervisor.reaction.standing_down == "failsafe"


@pytest.mark.parametrize(
    ("setup", "action"),
    [(braking, "brake"), (releasing, "hand back"), (parked, "hold"), (hovering, "hold"), (planning, "plan")],
)
def test_the_reaction_names_what_is_being_done(setup, action):
    assert setup().supervisor.reaction == Reaction(action, True)
    assert dodging().supervisor.reaction == Reaction("dodge", True, (0, 1, 0))


def dodge_and_return(desk, after_s):
    desk.then("DODGE", threat=RIGHT, after_s=after_s - 2).report(GUIDED, "DODGE").then("BRAKE", after_s=1.4)
    return desk.then("RELEASE", after_s=0.58).report(LOITER, "IDLE")


@pytest.mark.parametrize(("period_s", "reason"), [(14.9, "3 dodges in 30 s; reset me"), (15.1, None)])
def test_three_dodges_in_half_a_minute_latch_but_never_block_a_brake(period_s, reason):
    desk = dodge_and_return(Desk(), 2)
    for after_s in (100, period_s, period_s):
        dodge_and_return(desk, after_s)
    assert desk.refusal(after_s=600) == reason
    desk.then("BRAKE", threat=WALL)


def test_the_latch_holds_in_cruise_too():
    assert thrice().refusal(velocity_mps=(4, 0, 0)) == "3 dodges in 30 s; reset me"


def test_no_direction_is_given_from_a_doubted_camera():
    assert Desk().then("IDLE", threat=RIGHT, inhibit="askew").supervisor.reaction.direction is None


def thrice():
    return dodge_and_return(dodge_and_return(dodge_and_return(Desk(), 2), 3), 3)


def taken_over():
    return dodging().report(LOITER, "IDLE")


def restarted():
    return Desk().then("IDLE", inherited=False)


@pytest.mark.parametrize("latched", [thrice, taken_over, restarted])
@pytest.mark.parametrize(
    ("steps", "resets"),
    [
        ([{"switch": "warn"}], True),
        ([{"switch": "off"}, {"switch": None}], True),
        ([{"armed": False}], True),
        ([{"switch": None}], False),
        ([{"armed": False, "heard": False}], False),
    ],
    ids=str,
)
def test_only_the_switch_or_disarming_resets_a_latch(latched, steps, resets):
    desk = latched()
    for inputs in steps:
        desk.step(**inputs)
    desk.step(switch="act", armed=True, heard=True)
    if resets:
        dodge_and_return(dodge_and_return(desk, 2), 3)
    assert (desk.refusal() is None) == resets


@pytest.mark.parametrize(("alarm_s", "ready_s"), [(1, 10), (9.5, 11.5)])
def test_after_a_takeover_it_waits_for_ten_seconds_and_two_without_an_alarm(alarm_s, ready_s):
    for late_s, reason in ((-0.1, "the pilot took over"), (0.1, None)):
        desk = taken_over().then("IDLE", after_s=alarm_s, threat=RIGHT).then("IDLE", after_s=0.3)
        assert desk.refusal(after_s=ready_s - alarm_s - 0.3 + late_s) == reason


# Entering the guided mode.


def test_arducopter_is_asked_five_times_a_second_and_sent_twenty_setpoints():
    desk = entering()
    assert desk.sent == [SetMode(GUIDED), ASIDE] and desk.said == ["dodging"]
    assert [desk.step(after_s=0.04) for _ in range(4)] == [[], [ASIDE], [], [ASIDE]]
    assert desk.step(after_s=0.05) == [SetMode(GUIDED), ASIDE] and desk.step() == []
    assert desk.step(after_s=0.3, mode=GUIDED) == [ASIDE]


def test_px4_gets_the_setpoint_first_is_asked_sooner_and_gets_another_on_accepting():
    desk = entering(**ON_PX4)
    assert desk.sent == [ASIDE, SetMode(OFFBOARD)]
    assert [desk.step(after_s=0.02) for _ in range(2)] == [[], [ASIDE, SetMode(OFFBOARD)]]
    assert desk.step(accepted_s=desk.now_s + 0.005) == [ASIDE] and desk.step() == []


@pytest.mark.parametrize("cause", [{"threat": throw(ttc_s=5)}, {"threat": WALL}, {"order": START}], ids=str)
def test_a_guided_mode_that_is_refused_is_given_up_and_watched_for(cause):
    desk = Desk(accepted_s=99.0)
    desk.step(**cause)
    desk.lasts(1.3, "WATCH")
    assert not desk.sent and desk.said[0] == "could not enter GUIDED" and not desk.supervisor.plan.leg
    assert desk.supervisor.in_control
    assert not desk.lasts(1.5, "IDLE").supervisor.in_control and desk.refusal() is None


@pytest.mark.parametrize("inputs", [{"closing": True}, {"switch": "off"}], ids=str)
def test_it_stops_asking_when_it_must_end_and_undoes_a_request_that_then_arrives(inputs):
    desk = entering(mode=POSHOLD).then("WATCH", **inputs)
    assert desk.report(GUIDED, "RELEASE").sent == [Stop(None), SetMode(POSHOLD)]


def test_an_acknowledgement_stands_in_for_a_slow_report_until_one_denies_it():
    desk = entering()
    accepted_s = desk.now_s
    desk.then("DODGE", accepted_s=accepted_s).then("BRAKE", after_s=1.4)
    assert desk.then("WATCH", mode_s=desk.now_s).said == ["dodge ended by LOITER"]


def test_an_old_report_of_the_earlier_mode_is_not_the_hand_back():
    desk = entering()
    desk.then("DODGE", accepted_s=desk.now_s).then("BRAKE", after_s=1.4).then("RELEASE", after_s=0.4)
    assert desk.asked == [LOITER]
    desk.then("RELEASE").report(LOITER, "IDLE")


def test_where_guided_is_allowed_no_mode_is_asked_for():
    desk = entering(mode=GUIDED, sticks=LOW, settings={"modes": ("GUIDED",)})
    assert desk.sent == [ASIDE]
    assert not desk.then("BRAKE", after_s=1.4).then("IDLE", after_s=0.4).sent


# The push.


@pytest.mark.parametrize(("ttc_s", "push_s"), [(0.1, 0.6), (1.0, 1.3), (5.0, 2.0)])
def test_the_push_lasts_until_the_object_has_passed(ttc_s, push_s):
    desk = Desk().then("DODGE", threat=throw(ttc_s=ttc_s)).then("DODGE", after_s=0, mode=GUIDED)
    assert desk.lasts(push_s, "BRAKE").sent == [STOP] and not desk.said


@pytest.mark.parametrize(("ttc_s", "push_s"), [(0.1, 1.29), (1.4, 1.7)])
def test_a_later_frame_lengthens_the_push_and_never_shortens_it(ttc_s, push_s):
    dodging().then("DODGE", after_s=0, threat=throw(ttc_s=ttc_s)).lasts(push_s, "BRAKE")


def test_an_earlier_objects_time_does_not_lengthen_a_new_push():
    desk = Desk().then("IDLE", threat=throw(ttc_s=9), switch="warn")
    desk.then("DODGE", threat=RIGHT, switch="act").report(GUIDED, "DODGE").lasts(1.3, "BRAKE")


@pytest.mark.parametrize(
    "inputs",
    [
        *UNFIT,
        {"closing": True},
        {"inhibit": "askew"},
        {"free_m": 2.0},
        {"free_m": 2.0, "threat": LEFT},
        {"position_m": at(0, 2.6)},
        {"threat": WALL},
    ],
    ids=str,
)
def test_what_cuts_a_push_short(inputs):
    desk = dodging().then("BRAKE", **inputs)
    assert desk.sent == [STOP if desk.vehicle.fresh else Stop(None)]


def test_the_pilot_is_told_why_a_dodge_was_cut_short():
    assert dodging().then("BRAKE", failsafe=True).said == ["dodge cut short: failsafe"]
    assert dodging().then("BRAKE", inhibit="askew").said == ["dodge cut short: askew"]
    assert dodging().then("BRAKE", inhibit="askew", closing=True).said == []


def test_a_cruise_is_kept_up_and_then_braked_along_its_track():
    desk = dodging(mode=AUTO, velocity_mps=(4, 0, -1))
    (target,) = desk.step(after_s=0.49)
    assert target.position_m == pytest.approx(at(2, 2.4, -0.5)) and target.velocity_mps == (4, 0, -1)
    (target,) = desk.then("BRAKE", after_s=1, position_m=at(4, 2, -1)).sent
    assert target.position_m == pytest.approx(at(4, 2, -1)) and 2 < target.velocity_mps[0] < 2.1
    desk.then("BRAKE", after_s=0.1, position_m=at(8, 2, -2))
    assert desk.step(after_s=0.1, position_m=at(9, 2, -3), velocity_mps=(0.4, 0, 0)) == [Stop(-12)]


@pytest.mark.parametrize(("speed_mps", "state"), [(0.4, "IDLE"), (0.6, "BRAKE")])
def test_with_no_way_out_an_aircraft_under_way_brakes(speed_mps, state):
    desk = Desk(velocity_mps=(speed_mps, 0, 0)).then(state, threat=RIGHT, free_m=0.0)
    assert desk.supervisor.reaction.standing_down == ("no room to dodge" if state == "IDLE" else None)


@pytest.mark.parametrize("setup", [braking, hovering])
def test_one_that_is_already_stopping_has_no_more_to_do(setup):
    desk = setup()
    desk.then(desk.state, threat=RIGHT, free_m=0.0, velocity_mps=(1, 0, 0))
    assert desk.supervisor.reaction == Reaction("none", False, None, "no room to dodge")


def test_only_another_object_is_dodged_while_braking():
    desk = entering().report(GUIDED, "DODGE", threat=RIGHT).then("DODGE", frame=False)
    desk.then("BRAKE", after_s=2, threat=RIGHT).then("BRAKE", threat=LEFT).then("BRAKE")
    assert desk.then("DODGE", threat=LEFT).sent == [GoTo(at(0, -2.4))]
    desk.then("BRAKE", after_s=2.1, threat=LEFT).then("BRAKE", threat=LEFT)
    assert desk.then("RELEASE", after_s=0.4).asked == [LOITER]


def test_the_frame_that_a_dodge_was_planned_from_does_not_end_it():
    desk = braking().then("DODGE", threat=RIGHT, free_m=2.0, velocity_mps=(0, 1, 0))
    desk.then("BRAKE", threat=RIGHT, free_m=2.0)


def test_a_throw_is_dodged_while_a_plan_brakes_but_not_before_a_wall():
    planning().then("BRAKE", order=Order("pause")).then("DODGE", threat=RIGHT)
    walled().then("BRAKE", threat=RIGHT)
    releasing().then("RELEASE", threat=RIGHT)


@pytest.mark.parametrize(("moved_m", "reach_m"), [(0, 0.55), (2, 2.4)])
@pytest.mark.parametrize("hold", [False, True])
def test_dodges_share_their_room_until_the_aircraft_is_flown_elsewhere(moved_m, reach_m, hold):
    desk = braking(sticks=LOW if hold else CENTRED).then("RELEASE", after_s=0.4, position_m=at(0, 2))
    desk.report(*((BRAKE, "PARKED") if hold else (LOITER, "IDLE")))
    desk.then(desk.state, position_m=at(moved_m, 2)).then(desk.state, position_m=at(0, 2))
    east = throw((0, 1, 0), miss_m=(0, -0.1, 0), velocity_mps=(-8, 0, 0))
    assert desk.then("DODGE", threat=east).sent[1].position_m[1] <= at(0, 2 + reach_m)[1] + 1e-9
    assert desk.sent[1].position_m[1] > at(0, 4)[1] or not moved_m


@pytest.mark.parametrize(("setup", "state"), [(hovering, "HOVER"), (planning, "PLAN")])
def test_a_dodge_that_is_over_does_not_shorten_the_next(setup, state):
    desk = setup(settings={"clear_m": 20.0}).then("DODGE", threat=RIGHT).then("BRAKE", after_s=1.4)
    desk.then(state, after_s=0.4, position_m=at(0, 2)).then("DODGE", threat=RIGHT)
    assert desk.sent[0].position_m == pytest.approx(at(0, 4.4))


# The brake and the hand-back.


@pytest.mark.parametrize(
    ("speed_mps", "closing", "brake_s"), [(0.2, False, 0.3), (2.0, False, 4.0), (2.0, True, 3.0)]
)
def test_the_brake_lasts_until_the_aircraft_stops_or_for_a_time(speed_mps, closing, brake_s):
    desk = dodging().then("BRAKE", after_s=1.4, velocity_mps=(0, speed_mps, 0))
    assert desk.lasts(brake_s, "RELEASE", closing=closing).sent == [STOP, SetMode(LOITER)]


def test_px4_pulls_up_before_a_wall_and_keeps_the_height_that_it_had():
    desk = walled(**ON_PX4, velocity_mps=(4, 0, 0))
    assert desk.step(after_s=0.1, position_m=at(2, 0, 1)) == [GoTo(HERE)]
    assert desk.step(after_s=0.1, velocity_mps=(0.4, 0, 0)) == [STOP]


@pytest.mark.parametrize("trouble", ["failsafe", "fence_breached"])
def test_the_autopilot_is_left_a_second_for_its_failsafe(trouble):
    assert braking(mode=AUTO).lasts(1.0, "RELEASE", **{trouble: True}).asked == [BRAKE]


@pytest.mark.parametrize(
    ("before", "now", "mode"),
    [
        ({"mode": POSHOLD}, {}, POSHOLD),
        ({"mode": POSHOLD}, {"position_valid": False, "mission_resumes": False}, POSHOLD),
        ({"mode": BRAKE, "sticks": LOW}, {}, BRAKE),
        ({"mode": AUTO, "sticks": LOW}, {}, AUTO),
        ({"mode": AUTO}, {"mission_resumes": False}, BRAKE),
        ({"mode": AUTO}, {"position_valid": False}, BRAKE),
        ({"mode": AUTO}, {"mission_resumes": False, "park_keeps_failsafes": False}, GUIDED),
        ({"mode": AUTO}, {"mission_resumes": False, "can_park": False}, LOITER),
        (
            {"mode": AUTO, "sticks": Sticks(-0.2, 0, 0, 0)},
            {"mission_resumes": False, "can_park": False},
            GUIDED,
        ),
        ({"sticks": LOW}, {}, BRAKE),
        ({"sticks": LOW}, {"park_keeps_failsafes": False}, BRAKE),
        ({"sticks": None, "velocity_mps": (0, 0, 0.35)}, {}, BRAKE),
        ({"sticks": None, "velocity_mps": (0, 0, 0.25)}, {}, LOITER),
        ({"velocity_mps": (0, 0, 0.35)}, {}, LOITER),
    ],
    ids=str,
)
def test_which_mode_follows_a_dodge(before, now, mode):
    desk = braking(**before)
    desk.then("PARKED" if mode == GUIDED else "RELEASE", after_s=0.4, velocity_mps=ZERO, **now)
    assert desk.asked == ([] if mode == GUIDED else [mode])


@pytest.mark.parametrize(
    ("before", "said"),
    [
        ({"sticks": LOW}, "throttle is low"),
        ({"mode": AUTO, "mission_resumes": False}, "take over"),
        ({"mode": AUTO, "mission_resumes": False, "mission_state": "paused"}, "the mission is paused"),
        ({"mode": AUTO, "mission_resumes": False, "mission_state": "finished"}, "the mission has finished"),
        (
            {"mode": AUTO, "mission_resumes": False, "mission_state": "unknown"},
            "the mission's state is unknown",
        ),
        ({"sticks": None, "velocity_mps": (0, 0, 1), "mission_state": "paused"}, "take over"),
    ],
    ids=str,
)
def test_a_hold_is_explained(before, said):
    assert releasing(**before).report(BRAKE, "PARKED").said[0] == f"holding in BRAKE: {said}"


def test_a_hold_that_the_pilot_had_selected_is_the_pilots_again_unless_there_is_a_wall():
    assert releasing(mode=BRAKE).report(BRAKE, "IDLE").said[0] == "back in BRAKE"
    assert parked(mode=BRAKE, park_keeps_failsafes=False).said[0] == "holding in BRAKE: obstacle ahead"


@pytest.mark.parametrize(
    ("speed_mps", "item", "sent", "said"),
    [
        (4.0, 3, [SetSpeed(4.0), RestoreMission(3)], "back in AUTO at 4.0 m/s"),
        (4.0, None, [SetSpeed(4.0)], "back in AUTO at 4.0 m/s"),
        (None, 3, [RestoreMission(3)], "back in AUTO: check its speed"),
    ],
)
def test_a_mission_is_given_back_what_it_had(speed_mps, item, sent, said):
    desk = releasing(mode=AUTO, mission_speed_mps=speed_mps, mission_item=item)
    assert desk.sent == [STOP, SetMode(AUTO, speed_mps)]
    assert desk.report(AUTO, "IDLE", mission_speed_mps=10.0).sent == sent and desk.said[0] == said


def test_the_hand_back_is_repeated_with_stops_but_not_while_its_report_is_due():
    desk = releasing()
    assert [desk.step(after_s=0.04) for _ in range(4)] == [[], [STOP], [], [STOP]]
    assert desk.step(after_s=0.06) == [STOP, SetMode(LOITER)]
    assert desk.then("RELEASE", after_s=1.5, accepted_s=desk.now_s).sent == [STOP]
    assert desk.report(GUIDED, "RELEASE").asked == [BRAKE]


def test_a_refused_hand_back_falls_back_once_on_a_hold():
    desk = releasing().then("RELEASE", after_s=0.95).then("RELEASE", after_s=0.1)
    assert desk.sent == [STOP, SetMode(BRAKE)] and desk.said == ["LOITER refused: change the mode"]
    assert desk.lasts(1.0, "IDLE").said[0] == "BRAKE refused: change the mode"
    releasing(mode=AUTO, park_keeps_failsafes=False).then("RELEASE", after_s=1.1).report(BRAKE, "PARKED")


def test_px4_is_left_alone_once_it_is_handed_back():
    assert not releasing(**ON_PX4).report(POSCTL, "IDLE").sent


@pytest.mark.parametrize(
    ("before", "mode"),
    [(ON_PX4, POSCTL), ({**ON_PX4, "sticks": LOW}, None), ({**ON_PX4, "sticks": None}, None), ({}, None)],
    ids=str,
)
def test_a_refused_hold_falls_back_on_the_sticks_only_where_px4_would_anyway(before, mode):
    desk = walled(**before).then("RELEASE", after_s=0.4).lasts(1.0, "RELEASE" if mode else "IDLE")
    assert desk.asked == ([mode] if mode else [])
    assert not desk.then("IDLE", after_s=1.1).sent


def test_a_hand_back_waits_out_a_silence():
    desk = releasing().then("RELEASE", after_s=5, heard=False, mode=LOITER)
    assert not desk.sent
    assert desk.then("RELEASE", after_s=0.9, heard=True, mode=GUIDED).asked == [LOITER]
    assert desk.then("RELEASE", after_s=0.2).asked == [BRAKE]


def test_a_wall_ends_a_mission_whenever_it_is_seen():
    assert braking(mode=AUTO).then("BRAKE", threat=WALL).then("RELEASE", after_s=0.4).asked == [BRAKE]
    desk = releasing(mode=AUTO).then("RELEASE", threat=WALL)
    assert desk.sent == [STOP, SetMode(BRAKE)]
    assert desk.report(AUTO, "RELEASE", after_s=0.3).asked == [BRAKE]
    desk.lasts(0.7, "IDLE")
    assert not releasing().then("RELEASE", threat=WALL).asked
    assert not releasing(mode=AUTO).then("RELEASE", threat=RIGHT).asked


def test_a_wall_that_was_only_warned_of_is_forgotten():
    desk = Desk(mode=AUTO).then("IDLE", threat=WALL, switch="warn")
    assert desk.then("PLAN", order=START, switch="act")


# Holds.


def test_a_hold_is_silent_and_is_not_in_control():
    desk = parked().then("PARKED", after_s=60, threat=WALL._replace(alarm=False), velocity_mps=(2, 0, 0))
    assert not desk.sent and not desk.supervisor.in_control
    desk.then("PARKED", heard=False, mode=LOITER, sticks=ROLLED)
    assert not desk.sent


@pytest.mark.parametrize("inputs", [{"mode": LOITER}, {"closing": True}, {"switch": "off"}], ids=str)
def test_what_ends_a_hold_and_the_pilot_is_told_if_the_sticks_no_longer_can(inputs):
    desk = parked().then("IDLE", **inputs)
    assert not desk.sent
    assert ("still in BRAKE: change the mode" in desk.said) == ("mode" not in inputs)


@pytest.mark.parametrize(("speed_mps", "state"), [(0.9, "PARKED"), (1.1, "IDLE")])
def test_a_hold_in_guided_ends_when_somebody_else_guides(speed_mps, state):
    desk = walled(mode=AUTO, park_keeps_failsafes=False).then("PARKED", after_s=0.4)
    desk.then(state, velocity_mps=(speed_mps, 0, 0))
    assert desk.refusal() == (None if state == "PARKED" else "GUIDED is not in flight.modes")


def test_a_stick_ends_a_hold_unless_the_throttle_is_still_low():
    desk = parked(mode=POSHOLD, sticks=None).then("PARKED", sticks=LOW)
    desk.then("PARKED", sticks=Sticks(1, 0, -1, 0)).then("RELEASE", sticks=CENTRED)
    assert desk.sent == [SetMode(POSHOLD)]
    assert not desk.lasts(1.0, "IDLE").sent


@pytest.mark.parametrize("setup", [parked, hovering])
def test_a_stick_that_did_not_end_a_hold_does_not_stop_a_dodge_from_it(setup):
    desk = setup(sticks=LOW)
    desk.then(desk.state, sticks=Sticks(1, 0, -1, 0)).then("DODGE", threat=RIGHT).then("DODGE")


def test_a_dodge_from_a_hold_returns_to_it():
    for desk in (parked(mode=AUTO), parked(mode=POSHOLD)):
        assert desk.then("PARKED", threat=WALL).then("DODGE", threat=RIGHT).asked == [GUIDED]
        desk.report(GUIDED, "DODGE").then("BRAKE", after_s=1.4).then("RELEASE", after_s=0.4)
        assert desk.asked == [BRAKE]
    assert desk.report(BRAKE, "PARKED").then("RELEASE", sticks=ROLLED).asked == [POSHOLD]
    parked().then("BRAKE", threat=RIGHT, free_m=0.0, velocity_mps=(1, 0, 0))


def test_px4_without_a_hold_is_held_by_stops():
    desk = hovering()
    assert desk.said == ["holding in OFFBOARD: obstacle ahead"] and desk.supervisor.in_control
    assert desk.then("HOVER", after_s=60, position_m=at(3, 0, 1), velocity_mps=(1, 0, 0)).sent == [STOP]
    desk.then("DODGE", threat=RIGHT, velocity_mps=ZERO).then("BRAKE", after_s=1.4).then("HOVER", after_s=0.4)


@pytest.mark.parametrize("inputs", [{"closing": True}, {"switch": "off"}], ids=str)
def test_stops_that_must_end_give_way_to_the_sticks(inputs):
    desk = hovering().then("RELEASE", **inputs)
    assert desk.sent == [STOP, SetMode(POSCTL)]
    assert desk.then("RELEASE", after_s=0.9).then("RELEASE", after_s=0.2).asked == [HOLD]


def test_stops_end_when_the_throttle_is_raised():
    desk = hovering(sticks=LOW).then("HOVER", sticks=Sticks(1, 0, -1, 0)).then("RELEASE", sticks=CENTRED)
    assert desk.sent == [Stop(None), SetMode(POSCTL)]


# The pilot, the link and a restart.


@pytest.mark.parametrize("setup", [*FLYING, releasing, parked, watching, lost])
def test_disarming_ends_everything(setup):
    desk = setup().then("IDLE", heard=True, armed=False)
    assert not desk.sent and desk.supervisor.plan.progress.state == "stopped"


@pytest.mark.parametrize("setup", [dodging, braking, planning, lost])
def test_a_change_of_mode_ends_it_on_arducopter(setup):
    desk = setup()
    desk.report(LOITER, "IDLE", heard=True, threat=RIGHT, accepted_s=desk.now_s)
    assert not desk.sent and desk.said[0] == f"{'plan' if setup is planning else 'dodge'} ended by LOITER"
    assert desk.refusal() == "the pilot took over" and desk.supervisor.plan.progress.state == "stopped"


@pytest.mark.parametrize("setup", [dodging, braking, planning, lost, lambda **_: hovering()])
def test_px4_is_watched_in_case_it_returns_to_offboard(setup):
    desk = setup(**ON_PX4).report(HOLD, "WATCH", heard=True)
    assert not desk.sent
    assert desk.report(OFFBOARD, "RELEASE").sent == [Stop(None), SetMode(HOLD)]


def test_a_request_that_arrives_late_is_undone_for_the_pilots_latest_mode():
    desk = watching().report(RTL, "WATCH").then("WATCH", heard=False, mode=GUIDED, after_s=5)
    assert desk.then("RELEASE", heard=True).asked == [RTL]
    assert desk.then("RELEASE", after_s=0.9).then("RELEASE", after_s=0.2).asked == [BRAKE]
    watching().lasts(1.5, "IDLE")


def test_a_hand_back_that_crosses_the_pilots_mode_is_undone():
    desk = releasing().report(RTL, "WATCH")
    assert not desk.sent and desk.report(LOITER, "RELEASE").sent == [SetMode(RTL)]
    assert desk.report(RTL, "IDLE").said[0] == "now in RTL"
    assert releasing().report(RTL, "WATCH").lasts(0.5, "IDLE").report(LOITER, "IDLE").refusal()


def test_the_pilot_may_overrule_a_hand_back_with_the_earlier_mode():
    walled().then("RELEASE", after_s=0.4).report(LOITER, "WATCH")
    desk = entering(mode=AUTO).then("RELEASE", sticks=ROLLED).then("RELEASE")
    desk.report(GUIDED, "RELEASE").report(AUTO, "WATCH")
    entering(mode=AUTO).then("RELEASE", sticks=ROLLED).report(LAND, "WATCH")
    entering(mode=AUTO).then("RELEASE", sticks=ROLLED).then("IDLE", mode=LOITER)


@pytest.mark.parametrize("setup", [dodging, braking, planning, lost])
def test_a_stick_hands_over_at_once(setup):
    desk = setup(mode=POSHOLD).then("RELEASE", heard=True, sticks=ROLLED, threat=RIGHT)
    assert desk.sent == [Stop(None), SetMode(POSHOLD)] and desk.said[0] == "stick moved: handing back"
    assert desk.then("RELEASE", after_s=0.9).then("RELEASE", after_s=0.2).asked == [BRAKE]
    assert desk.report(POSHOLD, "WATCH").then("IDLE", after_s=1).refusal() == "the pilot took over"


@pytest.mark.parametrize(
    ("before", "now", "mode"),
    [
        (Sticks(0.5, 0, 0, 0), Sticks(0.6, 0, 0, 0), None),
        (Sticks(0.5, 0, 0, 0), Sticks(0.3, 0, 0, 0), LOITER),
        (CENTRED, None, None),
        (LOW, Sticks(0.5, 0, -1, 0), BRAKE),
        (Sticks(0, 0, -0.3, 0), Sticks(0.5, 0, -0.4, 0), BRAKE),
        (Sticks(0, 0, -0.3, 0), Sticks(0, 0, -0.5, 0), LOITER),
    ],
)
def test_which_mode_a_stick_leads_to(before, now, mode):
    desk = entering(mode=AUTO, sticks=before).report(GUIDED, "RELEASE" if mode else "DODGE", sticks=now)
    assert desk.asked == ([mode] if mode else [])


def test_sticks_that_appear_late_are_judged_from_then():
    dodging(sticks=None).then("DODGE", sticks=ROLLED).then("RELEASE", sticks=CENTRED)
    lost(sticks=None).then("BRAKE", heard=True, sticks=ROLLED).then("RELEASE", sticks=CENTRED)


def test_a_mode_that_was_granted_in_a_silence_is_not_asked_for_again():
    assert entering().then("LOST", heard=False).report(GUIDED, "BRAKE", after_s=0.5, heard=True).sent == [
        STOP
    ]


@pytest.mark.parametrize("setup", FLYING)
def test_a_silent_link_is_sent_nothing_and_is_braked_when_it_returns(setup):
    desk = setup().then("LOST", heard=False).then("LOST", mode=LAND, sticks=ROLLED, armed=False)
    assert not desk.sent and desk.supervisor.in_control
    desk.then("BRAKE", heard=True, armed=True, mode=desk.guided, sticks=None, position_m=at(down_m=-1))
    assert desk.sent == [Stop(-11.0)]


@pytest.mark.parametrize(("silent_s", "mode"), [(9.9, AUTO), (10.1, LOITER)])
def test_after_a_long_silence_a_mission_is_not_resumed(silent_s, mode):
    desk = lost(mode=AUTO).then("BRAKE", after_s=silent_s, heard=True)
    assert desk.then("RELEASE", after_s=0.4).asked == [mode]


@pytest.mark.parametrize(
    ("sticks", "threat", "mode"),
    [(CENTRED, None, LOITER), (CENTRED, WALL, BRAKE), (ROLLED, None, BRAKE), (None, None, BRAKE)],
)
def test_an_abandoned_dodge_is_braked_and_released(sticks, threat, mode):
    desk = Desk(mode=GUIDED, sticks=sticks).then("BRAKE", inherited=True)
    assert desk.sent == [STOP]
    assert desk.then("RELEASE", after_s=0.4, threat=threat).asked == [mode]
    desk.step(mode=mode)
    assert desk.then(desk.state, threat=RIGHT).supervisor.reaction.standing_down.startswith("restarted")


def test_an_abandoned_dodge_is_released_in_a_failsafe_too_and_a_throw_is_only_warned_of():
    desk = Desk(mode=GUIDED, failsafe=True).then("BRAKE", inherited=True, threat=RIGHT)
    assert not desk.supervisor.reaction.acted
    desk.then("RELEASE", after_s=1.1)


# Plans.


def test_a_plan_waits_for_the_guided_mode_and_a_frame_before_its_target_moves():
    desk = Desk().then("PLAN", order=START)
    assert desk.answers == [Answer(ASKER, True)] and desk.sent == [SetMode(GUIDED), GoTo(HERE, yaw_rad=0)]
    assert (
        desk.step(after_s=0.1) == desk.step(after_s=0.1, mode=GUIDED, frame=False) == [GoTo(HERE, yaw_rad=0)]
    )
    assert desk.step(after_s=0.1)[0].position_m[0] > HERE[0]


@pytest.mark.parametrize(
    ("setup", "inputs", "reason"),
    [
        (Desk, {"mode": LAND}, "LAND is not in flight.modes"),
        (Desk, {"closing": True}, "shutting down"),
        (Desk, {"threat": RIGHT, "free_m": 0.0}, "there is an alarm"),
        (Desk, {"frame": False}, "no fresh frames"),
        (thrice, {}, "3 dodges in 30 s; reset me"),
        (braking, {}, "busy with a dodge or a brake"),
    ],
)
def test_an_order_is_refused_with_its_reason(setup, inputs, reason):
    desk = setup()
    desk.then(desk.state, order=START, **inputs)
    assert desk.answers == [Answer(ASKER, False)] and f"cannot start the plan: {reason}" in desk.said


def test_the_switch_is_told_only_why_it_cannot_run_the_plan():
    assert Desk(mode=LAND).then("IDLE", order=Order("run")).said[0].startswith("cannot run")
    desk = Desk(mode=LAND).then("IDLE", order=Order("pause"))
    assert not (desk.said or desk.answers)


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"order": Order("pause")}, "as ordered"),
        ({"threat": WALL}, "obstacle ahead"),
        ({"threat": WALL, "age_s": 0.6}, "obstacle ahead"),
        ({"threat": RIGHT, "free_m": 0.0, "velocity_mps": (2, 0, 0)}, "obstacle ahead"),
        ({"closing": True}, "shutting down"),
        ({"height_m": 1.0}, "below 1.5 m"),
        ({"frame": False, "after_s": 1.1}, "no fresh frames"),
    ],
    ids=str,
)
def test_what_pauses_a_plan(inputs, reason):
    desk = planning().then("PLAN", frame=False, after_s=0.9).then("PLAN").then("BRAKE", **inputs)
    assert desk.sent == [STOP] and desk.said[-1] == f"plan paused before item 1: {reason}"


def test_a_plan_pauses_when_it_has_lost_the_aircraft():
    desk = planning().then("LOST", heard=False).then("BRAKE", heard=True).then("RELEASE", after_s=0.4)
    assert desk.supervisor.plan.progress.state == "paused"


@pytest.mark.parametrize(("earlier", "mode"), [(POSHOLD, POSHOLD), (AUTO, LOITER), (BRAKE, LOITER)])
def test_a_plan_ends_under_the_sticks_and_never_in_a_mission(earlier, mode):
    desk = planning(mode=earlier).then("BRAKE", after_s=0.1, position_m=at(40), order=Order("stop"))
    assert desk.then("RELEASE", after_s=0.4).asked == [mode]


def test_a_plan_may_start_from_a_hold():
    assert parked().then("PLAN", order=START).report(GUIDED, "PLAN")


@pytest.mark.parametrize(("last", "state", "asked"), [("RTL", "RELEASE", [RTL]), (None, "BRAKE", [])])
def test_a_finished_plan_asks_for_its_last_mode(last, state, asked):
    desk = planning(route=Route((waypoint(1, 1),), last)).then(state, after_s=0.1, position_m=at(1))
    assert desk.asked == asked and desk.sent[0] == (Stop(None) if last else STOP)
    assert desk.then("RELEASE", after_s=0.9).then("RELEASE", after_s=0.2).asked == [BRAKE if last else LOITER]


def test_a_plan_goes_on_from_the_nearest_point_after_a_dodge():
    desk = planning().then("DODGE", threat=RIGHT).then("BRAKE", after_s=1.4, position_m=at(3, 2))
    assert desk.sent == [STOP]
    assert desk.then("BRAKE").then("PLAN", after_s=0.4).sent[0].position_m == pytest.approx(at(3))
    assert desk.then("PLAN", after_s=0.1, position_m=at(3)).sent[0].position_m[0] > at(3)[0]


def test_in_a_plan_the_room_is_measured_from_the_leg():
    desk = planning().then("PLAN", position_m=at(0, 2))
    east = throw((0, 1, 0), miss_m=(0, -0.1, 0), velocity_mps=(-8, 0, 0))
    assert math.dist(desk.then("DODGE", threat=east).sent[0].position_m, HERE) <= 2.55 + 1e-9
