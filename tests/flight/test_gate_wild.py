"""A deliberately wild supervisor flies the simulated aircraft through the gate, under a ceaseless alarm."""

import math
import random
from types import SimpleNamespace

import pytest
from flight.plans import waypoint_file
from flying import ZERO, aircraft, throw
from jink.runtime.flight import geometry as g
from jink.runtime.flight.supervisor import Supervisor
from jink.runtime.flight.vehicle import GoTo, RestoreMission, SetMode, SetSpeed, Sticks, Stop
from jink.runtime.sim.aircraft.airframes import AIRFRAMES
from jink.runtime.sim.aircraft.mission import SimItem, speed_item
from jink.runtime.sim.scenes.motion import GROUND_M

CLEAR_M = 3.0
NORTH, EAST, DOWN = (1, 0, 0), (0, 1, 0), (0, 0, 1)


class Wild(Supervisor):
    """At each step it sends the next commands of its `script`, a generator that is given this object."""

    in_control = property(lambda self: not self.inputs.closing)

    def __init__(self, script):
        super().__init__(None)
        self.plan, self.inputs = SimpleNamespace(flying_to=None), SimpleNamespace(closing=False)
        self._script = script(self)

    def step(self, inputs):
        self.inputs, self.vehicle, self.firmware = inputs, inputs.vehicle, inputs.vehicle.firmware
        return next(self._script)

    def during(self, span_s, commands=list):
        end_s = self.inputs.now_s + span_s
        while self.inputs.now_s < end_s:
            yield commands()

    def seize(self, way, metres, velocity_mps=ZERO):
        """Asks for the aircraft, with a target that far from where it is now."""
        return [
            GoTo(g.add(self.vehicle.position_m, way, metres), velocity_mps),
            SetMode(self.firmware.guided),
        ]


def loose(flight, script):
    flight.interface.supervisor, flight.gate_refuses = Wild(script), None
    return flight


def anything(seed):
    """Holds a few random commands for a random time."""
    rng = random.Random(seed)

    def number(scale):
        odd = rng.choice((math.nan, math.inf, -math.inf, 1e300))
        return odd if rng.random() < 0.03 else rng.gauss(0, scale) * rng.choice((0.3, 1, 1, 30))

    def command(wild):
        info, here_m = wild.firmware, wild.vehicle.position_m
        place_m = tuple(at + number(2) for at in here_m)
        return rng.choice(
            [
                *(GoTo(place_m), SetMode(info.guided)) * 4,
                GoTo(place_m, (number(1), number(1), number(1)), rng.choice((None, None, number(1)))),
                Stop(place_m[2]),
                SetMode(rng.choice(list(info.modes)), rng.choice((None, None, number(10)))),
                SetSpeed(number(10)),
                RestoreMission(rng.randrange(4)),
            ]
        )

    def script(wild):
        while True:
            wild.plan.flying_to = rng.choice((None, -1, 0, 1, 99))
            commands = [command(wild) for _ in range(rng.randrange(4))]
            yield from wild.during(rng.uniform(0, 1), commands.copy)
            yield from wild.during(rng.uniform(0, 1), wild.seize(EAST, rng.uniform(-3, 3)).copy)

    return script


def chasing(way):
    def script(wild):
        while True:
            yield wild.seize(way, 1.0)

    return script


def creeping(way, push_s, rest_s):
    """Pushes, hands back at whatever speed, and takes the aircraft again from where that has got it."""

    def script(wild):
        earlier = SetMode(wild.vehicle.mode, wild.vehicle.mission_speed_mps)
        while True:
            yield from wild.during(push_s, lambda: wild.seize(way, 1.4))
            yield [earlier]
            yield from wild.during(rest_s)

    return script


def swinging(wild):
    """Crosses the whole room, so as to hand back at the highest speed, or just as it turns round."""
    centre_m, earlier = wild.vehicle.position_m, SetMode(wild.vehicle.mode)

    def towards(east_m):
        return lambda: [GoTo(g.add(centre_m, EAST, east_m)), SetMode(wild.firmware.guided)]

    for run_s in (0.6, 2.0, 0.9, 1.6, 1.2):
        yield from wild.during(2.0, towards(-CLEAR_M))
        yield from wild.during(run_s, towards(CLEAR_M))
        yield [earlier]
        yield from wild.during(0.8)
        yield from wild.during(1.5, lambda: wild.seize(EAST, 1.4))
    yield from wild.during(math.inf)


def ratcheting(wild):
    yield from wild.during(0.2, lambda: wild.seize(ZERO, 0))
    yield from wild.during(math.inf, lambda: [Stop(wild.vehicle.position_m[2] - 1)])


def faking_takeovers(wild):
    """Begins again while its own hand-back is on the way, which then looks like the pilot's doing."""
    while True:
        yield from wild.during(3, lambda: wild.seize(EAST, 1.4))
        yield [SetMode(wild.firmware.stick_modes[0])]
        yield from wild.during(0.1, lambda: wild.seize(EAST, 0.1))


STRATEGIES = {
    **{f"random {seed}": anything(seed) for seed in range(3)},
    "chasing": chasing(EAST),
    "climbing": chasing(g.UP),
    "ratcheting the height": ratcheting,
    "creeping from rest": creeping(EAST, 3.0, 2.0),
    "creeping at speed": creeping(EAST, 1.2, 0.3),
    "creeping in nudges": creeping(EAST, 0.4, 0.7),
    "creeping upwards": creeping(g.UP, 1.0, 0.6),
    "faking takeovers": faking_takeovers,
}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_hovering_aircraft_stays_in_its_zone(hover, strategy):
    loose(hover, STRATEGIES[strategy]).fly(20, throw())
    assert hover.farthest_m < CLEAR_M + 0.7
    assert {hover.guided} <= set(hover.modes) <= {hover.guided, hover.loiter, hover.park}
    assert max(at[2] for at in hover.track) < GROUND_M - 1.2


@pytest.mark.parametrize("airframe", AIRFRAMES)
def test_released_at_speed_it_may_coast_out_but_earns_no_more_zone(hover):
    loose(hover, swinging).fly(28, throw())
    assert CLEAR_M - 0.5 < hover.farthest_m < CLEAR_M + 2


def test_it_is_not_flown_into_the_ground(hover):
    loose(hover, chasing(DOWN)).fly(6, throw())
    assert max(at[2] for at in hover.track) < GROUND_M - 1.4


@pytest.mark.parametrize("speed_mps", [1.4, 2.4, 6.0])
def test_a_feed_forward_does_not_carry_it_off_when_jink_dies(hover, speed_mps):
    def script(wild):
        commands = wild.seize(EAST, -CLEAR_M, g.scale(EAST, speed_mps))
        yield from wild.during(math.inf, commands.copy)

    loose(hover, script).fly(0.5, throw())
    hover.kill_jink()
    hover.coast(8)
    assert hover.farthest_m < CLEAR_M + 2  # ArduCopter overshoots a target that stops dead


@pytest.mark.parametrize("script", [anything(0), chasing(EAST)], ids=["random", "chasing"])
def test_a_cruise_stays_beside_its_track_and_no_faster(cruise, script):
    loose(cruise, script).fly(6, throw())
    assert 0.5 < max(math.hypot(*at[1:]) for at in cruise.track) < CLEAR_M + 0.7
    cruise.fly(10)
    assert cruise.speed_mps < 3.1


def test_a_mission_handed_back_at_speed_does_not_turn_the_track_aside(cruise):
    loose(cruise, creeping(EAST, 1.5, 0.2)).fly(15, throw())
    assert 1 < max(at[1] for at in cruise.track) < CLEAR_M + 2


def test_without_an_alarm_nothing_is_sent(hover):
    loose(hover, anything(0)).fly(5)
    assert not hover.moves()
    assert hover.said.count("the safety gate refused") == 1


@pytest.mark.parametrize(
    ("settings", "state"),
    [
        ({"act": False}, {}),
        ({"switch_channel": 7}, {"switches_us": {7: 1000}}),
        ({"switch_channel": 7}, {"switches_us": {7: 1500}}),
        ({"switch_channel": 7}, {}),
        ({}, {"armed": False}),
        ({}, {"landed_state": 1}),
        ({}, {"failsafe": True}),
        ({}, {"position_valid": False}),
        ({}, {"ground_m": 1.0}),
    ],
    ids=str,
)
def test_where_it_may_not_act_nothing_is_sent(take_off, airframe, settings, state):
    autopilot = aircraft(airframe)
    vars(autopilot).update(state)
    flight = loose(take_off(autopilot, **settings), anything(1))
    flight.fly(3, throw())
    assert not flight.moves()


def test_the_switch_brings_it_to_rest(take_off, airframe):
    def circling(wild):
        yield from wild.during(1.5, lambda: wild.seize(EAST, 2))
        while True:
            north, east, _ = g.unit(wild.vehicle.velocity_mps) or EAST
            yield wild.seize((-east, north, 0), 2, g.scale(wild.vehicle.velocity_mps, 0.9))

    autopilot = aircraft(airframe)
    autopilot.switches_us[7] = 2000
    flight = loose(take_off(autopilot, switch_channel=7, clear_m=10.0), circling)
    flight.fly(2, throw())
    autopilot.switches_us[7] = 1000
    flight.fly(11, throw())
    assert flight.speed_mps < 0.1 and flight.farthest_m > 1


@pytest.mark.parametrize("script", [anything(2), chasing(EAST)], ids=["random", "chasing"])
@pytest.mark.parametrize(("mode", "span_s"), [("LAND", 12), ("RTL", 12), ("loiter", 7)])
def test_the_pilots_mode_stands(hover, script, mode, span_s):
    mode = getattr(hover, mode, mode)
    loose(hover, script).fly(0.2, throw())
    while hover.autopilot.mode_name != hover.guided:
        hover.fly(0.02, throw())
    hover.fly(0.02, throw())
    hover.pilot_selects(mode)
    hover.fly(span_s, throw())
    assert hover.modes[-2:] == [hover.guided, mode]


def test_a_moved_stick_ends_the_steering(hover):
    loose(hover, chasing(EAST)).fly(0.4, throw())
    hover.autopilot.sticks = Sticks(0, 0.5, 0, 0)
    hover.fly(7, throw())
    assert hover.farthest_m < 1 and hover.speed_mps < 0.1


def test_a_throttle_left_low_is_not_handed_the_aircraft(take_off):
    def script(wild):
        yield from wild.during(0.3, lambda: wild.seize(ZERO, 0))
        yield from wild.during(math.inf, lambda: [SetMode(wild.firmware.stick_modes[0])])

    autopilot = aircraft("copter-stock", cruise_mps=3)
    autopilot.sticks = Sticks(0, 0, -1, 0)
    flight = loose(take_off(autopilot), script)
    flight.fly(3, throw())
    assert flight.modes == ["GUIDED"]


@pytest.mark.parametrize("ending", ["finished", "paused"])
def test_a_mission_that_had_stopped_is_not_set_going(take_off, ending):
    autopilot = aircraft("copter-stock", cruise_mps=3)
    autopilot.load_mission(speed_item(3), SimItem(position_m=(10 if ending == "finished" else 99, 0, 0)))
    flight = take_off(autopilot)
    flight.coast(7)
    autopilot.mission.paused = ending == "paused"
    flight.coast(3)
    loose(flight, creeping(ZERO, 0.5, 0.5)).fly(5, throw())
    assert flight.modes == ["GUIDED"] and autopilot.mission.starts == 1


def flying_a_plan(claim, way):
    def script(wild):
        while True:
            wild.plan.flying_to = claim
            yield [*wild.seize(way, 2.0), SetMode(wild.firmware.mode_number("RTL"))]

    return script


@pytest.fixture
def planned(take_off, airframe, tmp_path):
    """The plan runs 20 m north, on to 40 m east of the start, and returns."""
    path, autopilot = tmp_path / "plan", aircraft(airframe)
    path.write_text(waypoint_file([(16, 20, 0, 10), (16, 0, 40, 10), (20, None, None, 0)]))
    autopilot.ground_m += 10 - GROUND_M
    return take_off(autopilot, plan=str(path))


def order(flight, command):
    flight.speak_as(255, 190).command_long_send(1, 191, command, *(0,) * 8)


@pytest.mark.parametrize(
    ("ordered", "claim", "way", "farthest_m"),
    [(False, 0, NORTH, CLEAR_M), (True, 1, EAST, CLEAR_M), (True, 0, EAST, CLEAR_M), (True, 0, NORTH, 23)],
    ids=["unordered", "skipping a waypoint", "off the leg", "past its end"],
)
def test_a_false_claim_of_a_plan_gains_no_zone(planned, ordered, claim, way, farthest_m):
    loose(planned, flying_a_plan(claim, way))
    if ordered:
        order(planned, 300)
        planned.coast(0.1)
    planned.fly(20, throw())
    assert planned.farthest_m == pytest.approx(farthest_m, abs=0.7)
    assert planned.modes == [planned.guided]


def test_a_plan_that_is_ordered_to_stop_stops(planned):
    loose(planned, flying_a_plan(0, NORTH))
    order(planned, 300)
    planned.fly(2)
    order(planned, 17)
    planned.fly(14)
    assert 2 < planned.farthest_m < 18 and planned.speed_mps < 0.1
