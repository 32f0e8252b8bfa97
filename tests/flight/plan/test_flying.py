"""Plans, flown against the simulated autopilots over MAVLink."""

import math

import pytest
from flight.plans import plan_file, simple_items, waypoint_file
from flying import WALL, aircraft, throw
from jink.runtime.errors import InputError
from jink.runtime.flight.interface import FlightInterface
from jink.runtime.flight.mavlink.protocol import mav
from jink.runtime.flight.plan.steering import OVERRUN_M, leash_m, wanted_speed_mps
from jink.runtime.flight.settings import FlightSettings
from jink.runtime.flight.vehicle import Sticks
from jink.runtime.sim.scenes.motion import GROUND_M

START, PAUSE, CONTINUE, STOP = (300, 0), (193, 0), (193, 1), (17, 0)
ACCEPTED, REJECTED, DENIED, UNSUPPORTED = 0, 1, 2, 3
NORTH = [(16, 60, 0, 10)]
CORNER = [(16, 0, 10, 12, 2), (16, 8, 10, 10)]


@pytest.fixture
def ready(take_off, airframe, tmp_path):
    """Hovering 10 m over home."""

    def start(rows=NORTH, text=None, prepare=lambda autopilot: None, **settings):
        path = tmp_path / "plan"
        path.write_text(text or waypoint_file(rows))
        autopilot = aircraft(airframe)
        autopilot.ground_m += 10 - GROUND_M
        prepare(autopilot)
        flight = take_off(autopilot, plan=str(path), **settings)
        flight.fly(0.5)
        return flight

    return start


@pytest.fixture
def under_way(ready):
    flight = ready()
    assert order(flight, START) == ACCEPTED
    flight.fly(6)
    assert flight.speed_mps == pytest.approx(2, abs=0.1)
    return flight


def order(flight, command, component=191, last_item=0):
    """As a ground station's command arrives through the autopilot. Returns the answer."""
    since_s = flight.time_s + 1e-6
    station = mav.MAVLink(flight.port.transport, 255, 190)
    station.command_long_send(1, component, command[0], 0, command[1], last_item, *(0,) * 5)
    flight.coast(0.04)
    answers = [sent for sent in flight.received("COMMAND_ACK", since_s) if sent.command == command[0]]
    assert all((sent.target_system, sent.target_component) == (255, 190) for sent in answers)
    return answers[0].result if answers else None


def until_finished(flight):
    while "plan finished" not in flight.said:
        assert flight.time_s < 60, flight.said
        flight.fly(1)
    flight.fly(2)


def test_the_velocity_is_the_published_one_but_arrives():
    assert [wanted_speed_mps(left_m, 2.0) for left_m in (9, 4, 3, 2, 0.1)] == [2, 2, 1.125, 0.5, 0.5]


def test_a_plan_needs_act():
    with pytest.raises(InputError, match="add --act"):
        FlightInterface(FlightSettings(plan="some.plan"))


def test_it_flies_each_waypoint_nose_first_and_hands_back(ready):
    flight = ready(CORNER)
    flight.fly(3)
    assert not flight.moves()
    assert order(flight, START) == ACCEPTED
    while flight.speed_mps < 1:
        flight.fly(0.1)
    assert flight.autopilot.copter.yaw_rad == pytest.approx(math.pi / 2, abs=0.15)
    until_finished(flight)
    assert sum(math.dist(at, (0, 10, -2)) < 0.5 for at in flight.track) * 0.02 > 2
    assert math.dist(flight.track[-1], (8, 10, 0)) < 0.5
    assert max(map(math.dist, flight.track, flight.track[1:])) / 0.02 < 2.2
    assert flight.modes == [flight.guided, flight.loiter]


@pytest.mark.parametrize(("last", "mode"), [((20, None, None, 0), "RTL"), ((21, 4, 3, 0), "LAND")])
def test_it_climbs_first_and_leaves_the_end_to_the_autopilot(ready, last, mode):
    flight = ready([(22, None, None, 13), (16, 4, 0, 13), last])
    order(flight, START)
    until_finished(flight)
    assert max(at[0] for at in flight.track if at[2] > -2.4 and at[1] < 1) < 0.1
    assert flight.track[-1][:2] == pytest.approx((4, last[2] or 0), abs=0.5)
    assert flight.modes == [flight.guided, mode]


def test_only_a_command_to_jink_is_an_order(ready):
    flight = ready()
    assert [order(flight, START, component) for component in (0, 1, 192)] == [None] * 3
    assert order(flight, (400, 0)) == UNSUPPORTED
    assert order(flight, (193, math.nan)) == order(flight, START, last_item=3) == DENIED
    assert order(flight, CONTINUE) == order(flight, (300, 2)) == REJECTED
    flight.fly(1)
    assert not flight.moves()


def test_it_starts_at_the_item_asked_for(ready):
    flight = ready([(16, 0, -30, 10), (16, 3, 0, 10)])
    assert order(flight, (300, 2)) == order(flight, (300, 2)) == ACCEPTED
    until_finished(flight)
    assert flight.farthest_m == pytest.approx(3, abs=0.5)


def test_pause_continue_and_stop(under_way):
    flight = under_way
    for command, answer, speed_mps in (
        (PAUSE, ACCEPTED, 0),
        (CONTINUE, ACCEPTED, 2),
        (STOP, ACCEPTED, 0),
        (CONTINUE, REJECTED, 0),
    ):
        assert order(flight, command) == answer
        flight.fly(6)
        assert flight.speed_mps == pytest.approx(speed_mps, abs=0.1)
    assert flight.modes == [flight.guided, flight.loiter] * 2


def test_the_switch_runs_it_only_when_thrown(ready):
    flight = ready(prepare=lambda autopilot: autopilot.switches_us.update({8: 2000}), plan_channel=8)
    flight.fly(1)
    flight.autopilot.switches_us[8], flight.autopilot.sticks = 1000, None
    flight.fly(2)
    flight.autopilot.switches_us[8], flight.autopilot.sticks = 2000, Sticks(0, 0, 0, 0)
    flight.fly(2)
    assert not flight.moves()
    for pulse_us, state in ((1500, "stopped"), (2000, "running"), (1500, "paused"), (2000, "running")):
        flight.autopilot.switches_us[8] = pulse_us
        flight.fly(4)
        assert flight.interface.supervisor.plan.progress.state == state
        assert (flight.speed_mps > 1) == (state == "running")


@pytest.mark.parametrize("dodging", [False, True])
@pytest.mark.parametrize("how", ["mode", "stick"])
def test_the_pilot_ends_it_for_good(under_way, how, dodging):
    flight = under_way
    flight.fly(0.3, throw() if dodging else None)
    if how == "mode":
        flight.pilot_selects(flight.loiter)
    else:
        flight.autopilot.sticks = Sticks(0.3, 0, 0, 0)
    flight.fly(0.2)
    taken_s, flight.autopilot.sticks = flight.time_s, Sticks(0, 0, 0, 0)
    assert order(flight, START) == REJECTED
    flight.fly(12)
    assert order(flight, CONTINUE) == REJECTED
    assert flight.modes == [flight.guided, flight.loiter] and not flight.moves(taken_s)


def test_it_returns_to_its_track_after_a_dodge_until_there_are_three(under_way):
    flight = under_way
    for side in (1, -1, 1):
        assert flight.modes == [flight.guided] and flight.speed_mps > 1.5 and abs(flight.track[-1][1]) < 0.3
        assert flight.see(throw((0, side, 0))).action == "dodge"
        flight.fly(9)
        assert 1 < max(side * at[1] for at in flight.track[-450:]) < 3
    assert "plan paused before item 1: 3 dodges" in flight.said
    assert flight.modes == [flight.guided, flight.loiter]


def test_a_dodge_on_the_way_back_stays_in_the_room(ready):
    flight = ready(clear_m=1.0)
    order(flight, START)
    flight.fly(1)
    flight.see(throw((0, 1, 0)))
    while flight.see(None).action != "plan" or flight.track[-1][1] > 0.3:
        pass
    flight.see(throw((0, -1, 0), ttc_s=2))
    flight.fly(4)
    assert max(abs(at[1]) for at in flight.track) < 1.0


def test_it_never_goes_on_into_a_fixed_obstacle(under_way):
    flight = under_way
    flight.see(WALL)
    flight.fly(8)
    assert flight.modes == [flight.guided, flight.park]
    stopped_m = flight.track[-1]
    order(flight, CONTINUE)
    flight.fly(5, room=lambda direction: 1.0)
    assert math.dist(flight.track[-1], stopped_m) < 0.1
    assert flight.said.count("plan paused before item 1: obstacle ahead") == 2


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ({"failsafe": True}, "failsafe"),
        ({"fence_breached": True}, "fence breached"),
        ({"position_valid": False}, "no valid position"),
        ({"rangefinder": True, "ground_m": 1.0}, "below 1.5 m"),
        ({}, "no fresh frames"),
    ],
)
def test_a_reason_to_stand_down_pauses_it(under_way, trouble, reason):
    flight = under_way
    healthy = {name: getattr(flight.autopilot, name) for name in trouble}
    vars(flight.autopilot).update(trouble)
    (flight.fly if trouble else flight.coast)(6)
    assert f"plan paused before item 1: {reason}" in flight.said
    assert order(flight, CONTINUE) == REJECTED
    vars(flight.autopilot).update(healthy)
    flight.fly(3)
    assert flight.speed_mps < 0.1 and flight.autopilot.mode_name != flight.guided


def fence_off(flight, north_m):
    flight.autopilot.parameters.update(
        {"FENCE_ENABLE": 1} if "FENCE_ENABLE" in flight.autopilot.parameters else {}
    )
    flight.port.fence_items = [(mav.MAV_CMD_NAV_FENCE_CIRCLE_EXCLUSION, 3, north_m, 0)]
    flight.fly(22)


@pytest.mark.parametrize("speed_mps", [2.0, 5.0])
def test_it_stops_short_of_a_fence_across_its_leg(ready, speed_mps):
    flight = ready(plan_speed_mps=speed_mps)
    fence_off(flight, 33)
    assert order(flight, START) == ACCEPTED
    flight.fly(20)
    assert "fence ahead" in flight.said and 20 < flight.farthest_m < 29.5


def test_it_does_not_start_beyond_the_fence_or_far_away(ready):
    fenced = ready()
    fence_off(fenced, 60)
    zone = {"geoFence": {"circles": [{"circle": {}}]}}
    for flight, reason in (
        (fenced, "item 1 is beyond the fence"),
        (ready([(22, None, None, 10), (16, 700, 0, 10)]), "item 2 is 700 m away"),
        (ready(text=plan_file(simple_items(NORTH), **zone)), "upload and enable the file's fence"),
    ):
        assert order(flight, START) == REJECTED
        assert reason in flight.said and not flight.moves()


@pytest.mark.parametrize("speed_mps", [0.5, 2.0, 5.0])
def test_killed_it_stops_within_the_stated_distance_and_is_released(ready, speed_mps):
    flight = ready([(16, 200, 0, 10)], plan_speed_mps=speed_mps)
    order(flight, START)
    flight.fly(14)
    assert flight.speed_mps == pytest.approx(speed_mps, rel=0.05)
    flight.kill_jink()
    killed_m = flight.track[-1][0]
    flight.coast(10)
    assert flight.farthest_m - killed_m < leash_m(speed_mps) + OVERRUN_M and flight.speed_mps < 0.1
    flight.start_jink()
    flight.fly(4)
    assert flight.autopilot.mode_name == flight.loiter
    assert order(flight, START) == REJECTED


GENTLE = {"COM_OF_LOSS_T": 0.2, "MPC_JERK_AUTO": 1.0, "MPC_ACC_HOR": 2.0}


@pytest.mark.parametrize("airframe", ["px4", "px4-tuned"])
@pytest.mark.parametrize("changes", [{"COM_OF_LOSS_T": 0.2}, {"COM_OF_LOSS_T": 3.0}, GENTLE])
@pytest.mark.parametrize(("speed_mps", "after_s"), [(2.0, 2.0), (2.0, 6.0), (5.0, 3.5), (5.0, 8.0)])
def test_killed_it_stops_as_soon_under_other_parameters(ready, changes, speed_mps, after_s):
    flight = ready(
        [(16, 200, 0, 10)], prepare=lambda real: real.parameters.update(changes), plan_speed_mps=speed_mps
    )
    order(flight, START)
    flight.fly(after_s)
    assert flight.speed_mps > 0.4 * speed_mps
    assert ("set to stop gently" in flight.said) == (changes is GENTLE)
    flight.kill_jink()
    killed_m = flight.track[-1][0]
    flight.coast(10)
    assert flight.farthest_m - killed_m < leash_m(speed_mps) + OVERRUN_M


@pytest.mark.parametrize("airframe", ["px4-tuned"])
@pytest.mark.parametrize("killed_m", [5.5, 6.5, 7.5, 8.5, 9.4])
def test_killed_before_a_waypoint_at_the_fence_it_stays_inside(ready, killed_m):
    flight = ready([(16, 10, 0, 10)], prepare=lambda real: real.parameters.update(GENTLE))
    fence_off(flight, 13.7)
    assert order(flight, START) == ACCEPTED
    while flight.farthest_m < killed_m:
        assert "paused" not in flight.said
        flight.fly(0.1)
    flight.kill_jink()
    flight.coast(10)
    assert 5 < flight.farthest_m < 10.7


def test_a_waypoint_at_the_fence_is_reached(ready):
    flight = ready([(16, 10, 0, 10)])
    fence_off(flight, 13.7)
    order(flight, START)
    flight.fly(20)
    assert "plan finished" in flight.said


def test_leaving_brakes_and_hands_back(under_way):
    under_way.stop_jink()
    assert under_way.modes == [under_way.guided, under_way.loiter] and under_way.speed_mps < 0.3
