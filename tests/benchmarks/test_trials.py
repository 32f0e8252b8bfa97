import numpy as np
import pytest
from jink.benchmarks import envelope
from jink.runtime.perception.threat import Threat
from jink.runtime.settings import Settings
from jink.runtime.sim.trials import closed_loop, demo
from jink.runtime.sim.trials.closed_loop import AirframeResult, DodgeTrial, FlightTrace, TrialSpec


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
