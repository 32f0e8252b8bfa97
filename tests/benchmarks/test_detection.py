"""Scoring, shown on detectors whose behaviour is known; false alarms an hour; and cameras' flaws."""

import json
from itertools import islice

import numpy as np
import pytest
from jink.benchmarks import detection
from jink.benchmarks.detection import NoisyAttitude, score_scene, summarise
from jink.runtime.perception.threat import Threat
from jink.runtime.sim.scenes.geometry import unit
from jink.runtime.sim.scenes.options import HARMLESS, SimOptions
from jink.runtime.sim.scenes.scene import make_scene
from jink.runtime.sim.trials.scoring import DetectionScore, score_alarms

SMALL = SimOptions(96, 72, focal_px=63)
BARE = Threat(True, None, None, None)


def perfect(scene, time_s, index=0, depth_scale=1.0, side=1):
    body, truth = scene.objects[index], scene.truth(time_s)[index]
    escape = scene.pose(time_s).rotation.T @ unit(-side * body.pass_m)
    return time_s, Threat(True, truth.box, truth.depth_m * depth_scale, truth.ttc_s, tuple(escape))


def test_a_throw_is_measured_at_its_first_alarm():
    scene = next(s for s in (make_scene("throw", seed) for seed in range(9)) if s.objects[0].miss_m > 0.1)
    launch_s, contact_s = scene.objects[0].launch_s, scene.objects[0].contact_s
    outcome = score_alarms(
        scene, [perfect(scene, launch_s + 0.1, depth_scale=1.04), perfect(scene, launch_s + 0.2)]
    )
    assert outcome.in_time and outcome.escape_away and outcome.false_alarms == 0
    assert (outcome.delay_s, outcome.depth_error, outcome.escape_off_deg) == pytest.approx(
        (0.1, 0.04, 0), abs=0.01
    )
    assert score_alarms(scene, [perfect(scene, launch_s + 0.1, side=-1)]).escape_away is False
    assert [score_alarms(scene, [(contact_s - ahead_s, BARE)]).in_time for ahead_s in (0.41, 0.39)] == [
        True,
        False,
    ]
    along = scene.pose(launch_s + 0.1).rotation.T @ unit(scene.objects[0].closing_mps)
    assert score_alarms(
        scene, [(launch_s + 0.1, BARE._replace(escape=along))]
    ).escape_off_deg == pytest.approx(90, abs=0.01)


def test_an_alarm_before_the_release_is_false_and_warns_of_nothing():
    outcome = score_alarms(make_scene("throw", 0), [(0.1, BARE), (0.12, BARE)])
    assert (outcome.false_alarms, outcome.in_time, outcome.delay_s) == (1, False, None)


def test_of_two_throws_the_one_in_the_box_is_measured():
    scene = make_scene("double", 0)
    time_s = scene.objects[1].launch_s + 0.01
    assert [score_alarms(scene, [perfect(scene, time_s, index)]).depth_error for index in range(2)] == [0, 0]


def test_an_alarm_for_a_bystander_is_false_and_warns_of_nothing():
    scene = make_scene("throw", 0, SimOptions(bystanders=1))
    time_s = scene.objects[0].launch_s + 0.1
    right, wrong = (score_alarms(scene, [perfect(scene, time_s, index)]) for index in range(2))
    assert (right.in_time, right.false_alarms, wrong.in_time, wrong.false_alarms) == (True, 0, False, 1)


def test_every_separate_alarm_in_a_harmless_scene_is_false():
    scene = make_scene("miss", 0)
    assert score_alarms(scene, [(0.1, BARE), (0.2, BARE), (0.9, BARE)]) == DetectionScore(
        "miss", 0, 2, scene.duration_s
    )


def test_a_wall_needs_braking_neither_late_nor_far_too_early():
    scene = min(
        (make_scene("wall", seed) for seed in range(9)), key=lambda s: s.wall.speed_mps - s.wall.contact_s
    )
    contact_s, speed_mps = scene.wall[:2]
    needed_s = (0.35 + 0.5 * speed_mps + speed_mps**2 / 5) / speed_mps
    brake, climb = BARE._replace(escape=(-1, 0, 0)), BARE._replace(escape=(0, 0, -1))
    assert score_alarms(scene, [(contact_s - needed_s - 0.02, brake)]).in_time
    assert not score_alarms(scene, [(contact_s - needed_s + 0.02, brake)]).in_time
    assert not score_alarms(scene, [(contact_s - needed_s - 0.02, climb)]).in_time
    assert score_alarms(scene, [(0.0, brake)]).false_alarms == 1


def test_a_flyer_alarm_far_too_early_is_false():
    scene = next(s for s in (make_scene("flyer", seed) for seed in range(9)) if s.duration_s > 2.1)
    outcome = score_alarms(scene, [(scene.duration_s - 2, BARE), (scene.duration_s - 1, BARE)])
    assert outcome.false_alarms == 1 and outcome.warning_s == pytest.approx(1, abs=0.01)


def test_the_summary_counts_unseen_throws_against_the_detector():
    outcomes = [
        DetectionScore("throw", 1, 0, 0.5, True, 0.6, 0.1),
        DetectionScore("throw", 2, 0, 0.5, True, 0.5, 0.2),
        DetectionScore("throw", 3, 0, 0.5, False),
        DetectionScore("lob", 4, 0, 0.5, True, 0.9, 0.01),
        DetectionScore("hover", 5, 2, 2.0),
    ]
    summary = summarise(outcomes)
    overall = summary["all"]
    assert list(summary) == ["throw", "lob", "hover", "all"]
    assert (overall["throws_warned"], overall["quick_delay_s"], overall["walls_braked"]) == (0.75, 0.2, None)
    assert (overall["false_alarm_scenes"], overall["false_alarms_per_hour"]) == (1, 1800)
    assert (overall["late_seeds"], overall["false_alarm_seeds"]) == ([3], [5])


def test_detectors_get_the_same_frames_mask_and_attitude():
    seen = {True: [], False: []}

    class Fake:
        def __init__(self, mask, alarm):
            self.mask, self.alarm = mask, alarm

        def step(self, frame, attitude=None):
            seen[self.alarm].append((frame.left.tobytes(), self.mask.tobytes(), attitude.tobytes()))
            return BARE._replace(alarm=self.alarm)

    makers = {"jumpy": lambda rig, mask: Fake(mask, True), "calm": lambda rig, mask: Fake(mask, False)}
    outcomes = score_scene(makers, SimOptions(96, 72, focal_px=63, propellers=True), None, True, ("throw", 0))
    assert seen[True] == seen[False] and len(seen[True]) > 50
    assert (outcomes["jumpy"].false_alarms, outcomes["calm"].false_alarms, outcomes["calm"].in_time) == (
        1,
        0,
        False,
    )


def test_the_attitude_is_a_rotation_close_to_the_true_tilt():
    scene = make_scene("turn", 0, SMALL)
    estimate = NoisyAttitude(scene)(0.5)
    assert np.allclose(estimate @ estimate.T, np.eye(3))
    assert 0.01 < np.degrees(np.arccos(estimate[2] @ scene.pose(0.5).rotation[2])) < 3


@pytest.mark.parametrize(("alarms", "bound"), [(0, 2.996), (1, 4.744), (5, 10.513)])
def test_the_bound_is_poissons(alarms, bound):
    figures = detection.false_alarm_rate(
        [DetectionScore("tour", 1, alarms, 3600), DetectionScore("tour", 2, 0, 3600)]
    )
    assert figures["false_alarms_per_hour"] == alarms / 2
    assert figures["upper_bound_per_hour"] == pytest.approx(bound / 2, abs=1e-3)


def test_an_hour_is_half_tours_and_has_no_seed_twice():
    options = SimOptions(tour_s=120)
    scenes = detection.take_seconds(3600, detection.harmless_scenes(7, options), options)
    tours = [seed for kind, seed in scenes if kind == "tour"]
    assert {kind for kind, _ in scenes} == {*HARMLESS, "tour"} - {"wide"} and len(tours) == 15
    assert len({seed for _, seed in scenes}) == len(scenes)
    assert sum(map(detection.has_attitude, tours)) == 10
    assert "tour" not in dict(islice(detection.harmless_scenes(0, SimOptions(hovering=True)), 100))


def test_each_row_is_the_same_scenes_with_one_flaw(jink, monkeypatch):
    seen = {}

    def score_scene(_makers, options, _backdrop, _attitude, scene):
        seen.setdefault((options.rolling_shutter_s, options.skew_s), []).append(scene)
        return {"jink": DetectionScore(*scene, 0, 1.0, in_time=not options.skew_s)}

    monkeypatch.setattr(detection, "score_scene", score_scene)
    options = ("score", "cameras", "--rolling-ms", 10, "--skew-ms", 4, "--seeds", 6, "--jobs", 1)
    rows = map(json.loads, jink(*options, "--json")[1].splitlines())
    assert [(row["skew_ms"], row["throws_warned"]) for row in rows] == [(0, 1), (0, 1), (4, 0)]
    assert seen[0, 0] == seen[0.01, 0] == seen[0, 0.004] and len(seen[0, 0]) == 6
    assert jink(*options)[1].splitlines()[-1].split() == ["0", "4", "0%", "never", "-", "-", "0"]
