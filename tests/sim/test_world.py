"""Balls in air, obstacles with gaps, and the conditions that any scene can have."""

from dataclasses import replace

import numpy as np
import pytest
from jink.runtime.errors import InputError
from jink.runtime.sim.scenes.air import BALL_TABLE, AirTrajectory
from jink.runtime.sim.scenes.clutter import Particles, make_clutter
from jink.runtime.sim.scenes.geometry import centred_rig
from jink.runtime.sim.scenes.obstacles import GAPPED
from jink.runtime.sim.scenes.options import BALLS, CONDITIONS, MIXED, OBSTACLES, SimOptions
from jink.runtime.sim.scenes.scenarios import MISS_M, plan_scenario
from jink.runtime.sim.scenes.scene import make_scene
from scipy.integrate import solve_ivp

RIG = centred_rig(640, 480, 420, 0.12)
SMALL = SimOptions(160, 120, focal_px=105)
STILL = np.zeros(3)


def scenarios(kind, count):
    return [plan_scenario(np.random.default_rng(seed), RIG, kind, SimOptions()) for seed in range(count)]


def flight(kind, launch_mps, wind_mps=STILL, spin_rps=STILL):
    vectors = (np.array(each, float) for each in (launch_mps, wind_mps, spin_rps))
    return AirTrajectory(0.0, STILL, next(vectors), BALL_TABLE[kind], *vectors)


def pictures(scene, times_s=(0.5, 0.75)):
    return np.array([np.stack(scene.render(time_s)[1:]) for time_s in times_s])


def test_a_dropped_tennis_ball_follows_the_closed_form():
    terminal_mps = np.sqrt(2 * 0.057 * 9.81 / (1.2 * 0.55 * np.pi * 0.033**2))
    fallen_m = terminal_mps**2 / 9.81 * np.log(np.cosh(9.81 * 3 / terminal_mps))
    assert flight("tennis", STILL).position(3.0) == pytest.approx((0, 0, fallen_m), rel=0.005)


@pytest.mark.parametrize("kind", BALLS)
def test_a_flight_in_wind_agrees_with_scipy(kind):
    fall_mps2, drag_per_m, _ = BALL_TABLE[kind].coefficients()
    launch_mps, wind_mps = (-12, 1, -4), np.array([3, -2, 0])

    def rates(_, state):
        air_mps = state[3:] - wind_mps
        return [*state[3:], *((0, 0, fall_mps2) - drag_per_m * np.linalg.norm(air_mps) * air_mps)]

    end = solve_ivp(rates, (0, 1.003), [*STILL, *launch_mps], rtol=1e-9).y[:, -1]
    ours = flight(kind, launch_mps, wind_mps)
    assert [*ours.position(1.003), *ours.velocity(1.003)] == pytest.approx(end, abs=0.003)


def test_backspin_holds_a_ball_up():
    heights_m = [
        -flight("tennis", (15, 0, 0), spin_rps=(0, rps, 0)).position(0.7)[2] for rps in (-100, 0, 100)
    ]
    assert heights_m[0] + 0.2 < heights_m[1] < heights_m[2] - 0.2


@pytest.mark.parametrize("kind", [*BALLS, "wide"])
def test_a_ball_passes_when_and_where_its_truth_says(kind):
    for scenario in scenarios(kind, 6):
        for body in scenario.bodies:
            times_s = np.arange(body.launch_s, body.contact_s + 0.3, 1e-4)
            gaps_m = np.linalg.norm(body.position(times_s) - scenario.path.position(times_s), axis=1)
            assert times_s[gaps_m.argmin()] == pytest.approx(body.contact_s, abs=1e-3)
            assert gaps_m.min() == pytest.approx(body.miss_m, abs=2e-3)
            assert body.hits == (kind != "wide") and (body.hits or gaps_m.min() > 1.25)


@pytest.mark.parametrize("kind", GAPPED)
def test_the_aircraft_cannot_fly_through_an_obstacles_gaps(kind):
    for seed in range(10):
        obstacle = GAPPED[kind](np.random.default_rng(seed), np.array([9.0, 0, 0]), np.array([1.0, 0, 0]))
        starts_m, ends_m = obstacle.ends_m.swapaxes(0, 1)
        points_m = starts_m + np.linspace(0, 1, 200)[:, None, None] * (ends_m - starts_m)
        assert np.linalg.norm(points_m[..., 1:], axis=-1).min() < 0.35


@pytest.mark.parametrize("kind", OBSTACLES)
def test_an_obstacles_truth_is_its_place_on_the_path(kind):
    scene = make_scene(kind, 1, SMALL)
    (truth,) = scene.truth(scene.wall.contact_s - 1)
    assert truth.ttc_s == pytest.approx(1, abs=0.02)
    assert truth.depth_m == pytest.approx(scene.path.speed_mps, abs=0.3)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_changes_the_pictures_repeatably_and_leaves_the_throw(condition):
    times_s = np.arange(20, 65) / 60 if condition == "repeats" else (0.5, 0.75)
    options = replace(SMALL, conditions=(condition,))
    plain, first, second = (make_scene("throw", 3, each) for each in (SMALL, options, options))
    changed = pictures(first, times_s)
    assert np.array_equal(changed, pictures(second, times_s[::-1])[::-1])
    assert not np.array_equal(changed, pictures(plain, times_s))
    assert np.array_equal(first.objects[0].position(0.9), plain.objects[0].position(0.9))
    assert first.metadata()["conditions"] == [condition]


def test_a_grey_sensor_has_no_colour():
    assert not np.ptp(pictures(make_scene("throw", 2, replace(SMALL, conditions=("grey",)))), axis=-1).any()


@pytest.mark.parametrize("seed", range(4))
def test_an_isoluminant_ball_is_as_bright_as_what_it_hides(seed):
    scene = make_scene("throw", seed, SimOptions(clean=True, conditions=("isoluminant",)))
    (body,) = scene.objects
    time_s = max(body.launch_s + 0.15, body.contact_s - 0.8)
    with_ball = scene.render(time_s).left.astype(float)
    body.appears_s = np.inf
    difference = with_ball - scene.render(time_s).left
    difference = difference[difference.any(axis=-1)]
    assert abs(difference.mean(axis=0) @ (0.114, 0.587, 0.299)) < 5 < np.abs(difference).mean()


@pytest.mark.parametrize("condition", ["birds", "crowd", "trees"])
def test_nothing_large_comes_near_the_path(condition):
    for seed, scenario in enumerate(scenarios("fly", 5)):
        (things,) = make_clutter({condition: np.random.default_rng(seed)}, scenario, np.array([-5.0, 0, 0]))
        assert not isinstance(things, Particles)
        for time_s in np.arange(0, scenario.duration_s, 0.1):
            camera_m = scenario.path.position(time_s)
            ends_m = things.at(np.array([time_s]), camera_m)[0]
            assert np.linalg.norm(ends_m - camera_m, axis=-1).min() > MISS_M - 0.3


def test_mixed_scenes_differ_in_their_conditions():
    options = replace(SMALL, conditions=(MIXED,))
    drawn = [tuple(make_scene("hover", seed, options).conditions) for seed in range(12)]
    assert len(set(drawn)) > 8 and 1 < np.mean([len(each) for each in drawn]) < 4


def test_an_unknown_condition_is_refused_with_the_choices():
    with pytest.raises(InputError, match="there is no condition 'hail': choose from snow, rain"):
        SimOptions(conditions=("hail",))


def test_conditions_are_typed_in_any_letter_case(jink):
    status, out, _ = jink(
        "score", "--kind", "Beach", "--condition", "SNOW", "--seeds", 1, "--size", "160x120", "--jobs", 1
    )
    assert status == 0 and "beach" in out
