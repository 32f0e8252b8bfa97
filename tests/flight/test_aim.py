import math
import random

import numpy as np
import pytest
from flying import aircraft, throw
from jink.runtime.flight import geometry as g
from jink.runtime.flight.aim import directions, predict_pass
from jink.runtime.flight.vehicle import Vehicle
from jink.runtime.sim.aircraft.airframes import AIRFRAMES
from jink.runtime.sim.aircraft.copter import STEP_S, ControlTarget, Copter


def ways(vehicle, miss_m, velocity_mps=(-8, 0, 0), ttc_s=0.8, hovering=True):
    threat = throw(ttc_s=ttc_s, miss_m=miss_m, velocity_mps=velocity_mps)
    return list(directions(predict_pass(threat, g.LEVEL), vehicle, hovering))


def flown_m(airframe, direction, span_s):
    copter = Copter(AIRFRAMES[airframe])
    copter.steer(ControlTarget(g.scale(direction, 2.4)))
    for _ in range(round(span_s / STEP_S)):
        copter.step()
    return copter.state.position_m


@pytest.mark.parametrize(
    ("airframe", "climb_deg"), [("copter-stock", (30, 60)), ("copter-tuned", (30, 60)), ("px4", (90, 90))]
)
def test_a_dead_centre_hit_is_left_by_the_airframes_quickest_way(take_off, airframe, climb_deg):
    _, _, down = take_off(aircraft(airframe)).see(throw(miss_m=g.ZERO, velocity_mps=(-8, 0, 0))).direction
    assert climb_deg[0] <= round(math.degrees(math.asin(-down))) <= climb_deg[1]


@pytest.mark.parametrize("airframe", AIRFRAMES)
def test_its_choice_is_nearly_the_best_that_the_airframe_flies(take_off, airframe):
    flight, rng = take_off(aircraft(airframe)), random.Random(0)
    vehicle, ttc_s = flight.interface.link.vehicle(flight.time_s), 0.55 if "px4" in airframe else 0.7
    everywhere = [g.unit((rng.gauss(0, 1), rng.gauss(0, 1), -abs(rng.gauss(0, 1)))) for _ in range(60)]
    moves_m = [flown_m(airframe, way, ttc_s) for way in everywhere]
    shortfalls_m = []
    for _ in range(40):
        path = g.unit((-1, rng.uniform(-1, 1), rng.uniform(0, 1)))
        miss_m = g.across([rng.uniform(-0.3, 0.3) for _ in range(3)], path)
        passing = predict_pass(throw(miss_m=miss_m, velocity_mps=path), g.LEVEL)
        chosen = ways(vehicle, miss_m, path, ttc_s)[0]
        shortfalls_m.append(
            max(map(passing.gap_m, moves_m)) - passing.gap_m(flown_m(airframe, chosen, ttc_s))
        )
    assert np.median(shortfalls_m) < 0.04


def test_no_way_descends_crosses_the_path_or_runs_along_it():
    rng = random.Random(1)
    for _ in range(500):
        path = g.unit([rng.gauss(0, 1) for _ in range(3)])
        miss_m = g.across([rng.uniform(-0.5, 0.5) for _ in range(3)], path)
        found = ways(Vehicle(), miss_m, path, rng.uniform(-1, 9))
        assert found
        for way in found:
            assert g.length(way) == pytest.approx(1)
            assert way[2] <= 0 and abs(g.dot(way, path)) < 0.7 and g.dot(way, miss_m) < 0.3


def test_in_a_cruise_it_goes_square_to_the_path():
    assert all(abs(north) < 1e-9 for north, _, _ in ways(Vehicle(), g.ZERO, (-8, 0, 5), hovering=False))


def test_an_object_that_falls_straight_down_is_sidestepped():
    north, east, down = ways(Vehicle(), (0, 0.2, 0), (0, 0, 8))[0]
    assert east < -0.8 and (north, down) == pytest.approx((0, 0), abs=0.51)
