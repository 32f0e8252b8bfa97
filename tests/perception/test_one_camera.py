"""One camera from pictures to threats, on seeds that nothing was tuned on."""

from functools import lru_cache

import numpy as np
import pytest
from jink.benchmarks.inputs import left_only
from jink.benchmarks.mono import WARNING_S
from jink.runtime.camera.frame import Frame, Rig
from jink.runtime.errors import InputError
from jink.runtime.perception.detectors.mono import Flow, perpendicular_to_flow
from jink.runtime.perception.reflex import Reflex
from jink.runtime.settings import load_settings
from jink.runtime.sim.scenes.scene import SimOptions, make_scene
from jink.runtime.sim.scenes.stimuli import LgmdStimulus
from jink.runtime.sim.trials.scoring import score_alarms
from perception import hostile
from perception.test_allocation import numba_allocations, numpy_arrays

SEED = 60000
SMALL = SimOptions(320, 240, 30, 210)


def settings(**detector):
    detector = {"backend": "cpu", "network": False, **detector}
    return load_settings(flags={f"detector.{key}": value for key, value in detector.items()})


@lru_cache(maxsize=None)
def filmed(kind, options=SMALL):
    scene = make_scene(kind, SEED, options)
    return scene, [Frame(time_s, left.copy(), right.copy()) for time_s, left, right in scene.frames()]


def alarms_of(reflex, frames):
    threats = [(frame.time_s, reflex.step(frame)) for frame in frames]
    for _, threat in threats:
        if threat:
            hostile.assert_sound(threat, reflex.rig)
    return [(time_s, threat) for time_s, threat in threats if threat and threat.alarm]


def one_camera(rig, **detector):
    return Reflex(rig._replace(baseline_m=0.0), settings(**detector))


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize("kind", ["throw", "lob", "miss", "cross", "fly", "flicker"])
def test_throws_alarm_in_time_and_nothing_else_does(kind, network):
    scene, frames = filmed(kind)
    alarms = alarms_of(one_camera(scene.rig, network=network), frames)
    outcome = score_alarms(scene, alarms)
    assert outcome.false_alarms == 0
    if kind in ("throw", "lob"):
        threat = alarms[0][1]
        assert outcome.warning_s >= WARNING_S and outcome.escape_off_deg < 25
        assert threat.ttc_s == pytest.approx(outcome.warning_s, rel=0.5)
        assert threat.depth_m is threat.miss_m is None and np.linalg.norm(threat.path) == pytest.approx(1)


def test_a_wall_is_braked_for():
    scene, frames = filmed("wall")
    alarms = alarms_of(one_camera(scene.rig), frames)
    outcome = score_alarms(scene, alarms)
    assert outcome.in_time and not outcome.false_alarms and alarms[0][1].fixed


def test_a_fast_camera_is_watched_at_a_share_of_its_rate():
    scene = make_scene("throw", SEED, SimOptions(320, 240, 240, 210))
    reflex, looked, alarms = Reflex(left_only(scene), settings()), [], []
    for frame in scene.frames():
        alarms += alarms_of(reflex, [frame])
        looked.append(reflex.evidence.motion is not None)
    assert np.mean(looked) == pytest.approx(1 / 3, abs=0.01)
    assert score_alarms(scene, alarms).warning_s >= WARNING_S
    assert len(alarms) >= 240 * WARNING_S  # the skipped frames repeat the alarm


@pytest.mark.parametrize("lost", ["left", "right"])
def test_a_pair_that_loses_an_eye_warns_with_the_other_and_says_so(lost):
    scene, frames = filmed("throw")
    reflex = Reflex(scene.rig, settings())
    assert not alarms_of(reflex, frames[:4]) and (reflex.name, reflex.inhibit_reason) == ("stereo", None)
    outcome = score_alarms(
        scene, alarms_of(reflex, [frame._replace(**{lost: None}) for frame in frames[4:-1]])
    )
    assert outcome.warning_s >= WARNING_S and not outcome.false_alarms
    assert reflex.inhibit_reason == f"{lost} camera lost"
    reflex.step(frames[-1])
    assert reflex.inhibit_reason is None and reflex.evidence.inverse_depth is not None
    with pytest.raises(InputError, match="picture is None"):
        reflex.step(Frame(9.0, None, None))


def test_acting_on_one_camera_takes_a_setting():
    rig = filmed("throw")[0].rig
    assert (
        one_camera(rig).inhibit_reason
        == Reflex(rig, settings(name="mono")).inhibit_reason
        == "act_on_one_camera is off"
    )
    assert one_camera(rig, act_on_one_camera=True).inhibit_reason is None


@pytest.mark.parametrize("name", ["stereo", "bilgmd"])
def test_a_detector_for_two_cameras_refuses_one(name):
    with pytest.raises(InputError, match=f"{name} needs two cameras"):
        one_camera(filmed("throw")[0].rig, name=name)


def test_frames_that_are_too_small_or_of_another_size_are_refused():
    with pytest.raises(InputError, match="too small; give at least 16 px"):
        Flow(Rig(64, 15, 42.0, 31.5, 7.0, 0.0))
    with pytest.raises(InputError, match=r"shape \(16, 16, 3\)"):
        Flow(Rig(16, 16, 42.0, 7.5, 7.5, 0.0)).update(Frame(0.0, np.zeros((16, 15, 3), np.uint8), None))


@pytest.mark.parametrize(("kind", "fires"), [("paper-approach", True), ("paper-shorten", False)])
def test_the_classic_lgmd_fires_as_an_approach_ends(kind, fires):
    stimulus = LgmdStimulus(kind)
    alarms = alarms_of(one_camera(stimulus.rig, name="lgmd"), stimulus.frames())
    assert bool(alarms) == fires
    assert all(time_s > 0.6 * stimulus.duration_s for time_s, _ in alarms)


def test_the_papers_pipeline_escapes_square_to_the_flow_and_upward():
    assert perpendicular_to_flow(3, 4, (0, -1)) == pytest.approx((0.8, -0.6))
    assert perpendicular_to_flow(-3, 4, (0, -1)) == pytest.approx((-0.8, -0.6))
    scene, frames = filmed("throw")
    alarms = alarms_of(one_camera(scene.rig, name="net"), frames)
    assert any(threat.box for _, threat in alarms)
    assert all(threat.escape[0] == 0 and threat.escape[2] <= 0 for _, threat in alarms)


def test_nothing_is_allocated():
    scene, frames = filmed("throw")
    reflex = one_camera(scene.rig)
    for count in (numpy_arrays, numba_allocations):
        assert not count(lambda: [reflex.step(frame) for frame in frames[-14:-4]])


@pytest.mark.parametrize("seed", range(12))
def test_hostile_pictures_times_and_lost_eyes(seed):
    rng = np.random.default_rng(seed)
    rig = hostile.make_rig(rng)
    reflex, time_s = Reflex(rig, settings(), hostile.make_mask(rng, rig)), 0.0
    for left, right in hostile.make_pairs(rng, rig, 20):
        time_s += hostile.pick(rng, hostile.STEPS_S) if rng.random() < 0.15 else 1 / 30
        eyes = hostile.pick(rng, [(left, None)] * 8 + [(None, right), (left, right)])
        threat = reflex.step(Frame(time_s, *eyes), hostile.make_attitude(rng) if seed % 2 else None)
        if threat:
            hostile.assert_sound(threat, rig)
        assert all(np.isfinite(each).all() for each in reflex.evidence if isinstance(each, np.ndarray))
        assert np.isfinite(reflex.tracker._expected).all()
