"""The oracle, the trials that it is compared on, and their summaries."""

from types import SimpleNamespace

import numpy as np
import pytest
from jink.benchmarks import envelope
from jink.benchmarks.envelope import manoeuvres, widest_miss_m
from jink.runtime.perception.threat import Threat
from jink.runtime.settings import Settings
from jink.runtime.sim.aircraft.airframes import AIRFRAMES
from jink.runtime.sim.aircraft.copter import STEP_S, ControlTarget, Copter
from jink.runtime.sim.trials import closed_loop, demo
from jink.runtime.sim.trials.closed_loop import AirframeResult, DodgeTrial, FlightTrace, TrialSpec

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


def trial(plan, hits_unmoved, hit, false_alarms=0):
    result = AirframeResult(0.0, hit, 0.8, false_alarms, 0, [1.0, 2.0, 9.0], 0.2)
    return DodgeTrial(
        plan, 1.0, 0.1, hits_unmoved, {demo.TUNED: result, demo.STOCK: result._replace(hit=True)}
    )


@pytest.mark.parametrize(("margin_m", "hit"), [(-0.01, True), (0.01, False)])
def test_a_hit_at_any_time_counts_with_the_radius(monkeypatch, margin_m, hit):
    scene = TrialSpec("lob", 0).scene()
    body, times_s = scene.objects[0], np.linspace(0, scene.duration_s + 0.5, 200)
    track_m = body.position(times_s) + np.array([0, 2.0, 0])
    track_m[-10, 1] += 0.35 + body.radius_m + margin_m - 2
    alarms = [(time_s, Threat(True, None, None, None)) for time_s in (0.1, body.contact_s - 0.7)]
    monkeypatch.setattr(
        closed_loop, "fly", lambda *_: {"px4": FlightTrace(alarms, [], [], None, times_s, track_m)}
    )
    result = closed_loop.run_trial(scene, ["px4"], Settings()).results["px4"]
    assert (result.hit, result.false_alarms, result.warning_s) == (hit, 1, pytest.approx(0.7))


def test_the_demo_counts_only_throws_that_would_hit_and_every_false_alarm():
    plans = demo.demo_specs(7, 2)
    assert [plan[:2] for plan in plans] == [("lob", 7), ("lob", 8), ("miss", 9), ("cross", 10)]
    fates = [(True, False, 1), (True, True), (False, False, 2), (False, False)]
    summary = demo.summarise([trial(plan, *fate) for plan, fate in zip(plans, fates)])
    names = ("throws", "dodged", "stock_dodged", "false_alarms", "latency_ms")
    assert [summary[name] for name in names] == [2, 1, 0, 3, 2.0]


def test_any_ten_seeds_cover_the_envelope():
    *bands_s, flyer = sorted((plan.flight_s or (9,)) for plan in envelope.trial_specs(range(13, 23)))
    assert flyer == (9,) and (bands_s[0][0], bands_s[-1][1]) == (0.65, 1.5)
    assert all(before[1] == after[0] for before, after in zip(bands_s, bands_s[1:]))


def test_the_ratio_is_of_hits_avoided():
    plans = envelope.trial_specs(range(6, 10))
    fates = [(False, True), (True, True), (True, False), (True, False)]  # jink hit, oracle escaped
    results = [
        envelope.OracleTrial(trial(plan, True, hit), {demo.TUNED: oracle}, {demo.TUNED: False})
        for plan, (hit, oracle) in zip(plans, fates)
    ]
    rows = {row["group"]: row for row in envelope.summarise(results, demo.TUNED)}
    names = ("hits", "dodged", "oracle_dodged", "ratio", "lost_seeds")
    assert [rows["all"][name] for name in names] == [4, 1, 2, 0.5, [7]]
    assert [rows["flyers"][name] for name in names] == [1, 0, 0, None, []]
