from types import SimpleNamespace

import numpy as np
import pytest
from jink.benchmarks.envelope import manoeuvres, widest_miss_m
from jink.runtime.sim.aircraft.airframes import AIRFRAMES
from jink.runtime.sim.aircraft.copter import STEP_S, ControlTarget, Copter

STILL = SimpleNamespace(position=lambda times_s: np.zeros((len(times_s), 3)))


def shot(flight_s, offset_m=(0, 0, 0), velocity_mps=(-8, 0, 0)):
    return SimpleNamespace(
        launch_s=0.0,
        contact_s=flight_s,
        position=lambda times_s: np.outer(times_s - flight_s, velocity_mps) + offset_m,
    )


def flown_miss_m(airframe, body, target):
    copter, track_m = Copter(AIRFRAMES[airframe]), []
    copter.steer(target)
    times_s = np.arange(0, body.contact_s + 1, STEP_S)
    for _ in times_s:
        track_m.append(copter.state.position_m)
        copter.step()
    return np.linalg.norm(body.position(times_s) - track_m, axis=1).min()


@pytest.mark.parametrize("airframe", AIRFRAMES)
def test_no_dodge_to_a_point_beats_it(airframe):
    rng = np.random.default_rng(0)
    for _ in range(5):
        body = shot(rng.uniform(0.5, 1.2), rng.uniform(-0.3, 0.3, 3), (-6, *rng.uniform(0, 5, 2)))
        widest_m = widest_miss_m(body, STILL, airframe, 3.0, 0.0)
        for north, east, down in rng.normal(size=(6, 3)):
            point_m = np.multiply((north, east, -abs(down)), 2.4 / np.linalg.norm((north, east, down)))
            assert flown_miss_m(airframe, body, ControlTarget(tuple(point_m))) < widest_m + 0.01


@pytest.mark.parametrize("airframe", AIRFRAMES)
def test_level_and_upward_moves_add_up_as_it_assumes(airframe):
    copters = [Copter(AIRFRAMES[airframe]) for _ in range(3)]
    for copter, point_m in zip(copters, [(0.9, -1.2, -1.0), (1.5, 0, 0), (0, 0, -1.0)]):
        copter.steer(ControlTarget(point_m))
        for _ in range(160):
            copter.step()
    both, (level_m, _, _), (_, _, down_m) = (copter.state.position_m for copter in copters)
    assert both == pytest.approx((0.6 * level_m, -0.8 * level_m, down_m), abs=0.01)


@pytest.mark.parametrize("airframe", AIRFRAMES)
def test_it_stops_within_the_room_and_never_descends(airframe):
    levels_m, rises_m, allowed = manoeuvres(airframe, 1.5)
    assert 1.2 < np.hypot(levels_m[:, None], rises_m)[allowed].max() <= 1.5
    assert rises_m.min() >= 0
    for moves_m in (levels_m, rises_m):
        assert np.abs(moves_m[:, -1] - moves_m[:, -2]).max() < 0.1 * STEP_S
    assert widest_miss_m(shot(3.0), STILL, airframe, 1.5, 0.0) <= 1.5


def test_told_too_late_it_can_do_nothing():
    assert widest_miss_m(shot(1.0, (0, 0.2, 0)), STILL, "px4", 3.0, 1.0) == pytest.approx(0.2)
