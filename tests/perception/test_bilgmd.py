"""The paper's results, and the limits on them that docs/researcher/bilgmd.md explains."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jink.kernels.program import CpuRunner
from jink.runtime.camera.frame import Frame, Rig
from jink.runtime.errors import InputError
from jink.runtime.perception.detectors.lgmd import BiLgmd, LgmdLayer
from jink.runtime.perception.threat import Threat
from jink.runtime.sim.scenes.options import STIMULI
from jink.runtime.sim.scenes.stimuli import LgmdStimulus
from reference import lgmd as reference

SMALL = Rig(40, 9, 30.0, 19.5, 4.0, 0.1)


def paced(kind="paper-approach", focal_px=1200, **options):
    """In the 22 frames that the paper's approach lasts, through a lens that keeps disparity above 15 px."""
    stimulus = LgmdStimulus(kind, focal_px=focal_px, **options)
    stimulus.duration_s = 22 / 30
    return stimulus


def verdicts(stimulus, **options):
    detector = BiLgmd(stimulus.rig, None, CpuRunner, **options)
    return [detector.detect(frame).verdict for frame in stimulus.frames()]


def alarms(stimulus, **options):
    return [verdict.alarm for verdict in verdicts(stimulus, **options)]


def disparities_px(stimulus):
    """Measured and true, for each frame."""
    focal_baseline = stimulus.rig.focal_px * stimulus.rig.baseline_m
    measured = [focal_baseline / (verdict.depth_m or np.inf) for verdict in verdicts(stimulus)]
    return np.array(measured), np.array([focal_baseline / stimulus.depth_m(t) for t in stimulus.times_s])


def first_alarm_ttc_s(stimulus, **options):
    return stimulus.truth(stimulus.times_s[alarms(stimulus, **options).index(True)])[0].ttc_s


@pytest.mark.parametrize("kind", STIMULI)
def test_disparity_matches_the_truth(kind):
    measured, true = disparities_px(LgmdStimulus(kind))
    # P is the change between two frames, so the answer lies between their disparities.
    assert np.all(measured[1:] >= np.minimum(true[1:], true[:-1]) - 1)
    assert np.all(measured[1:] <= np.maximum(true[1:], true[:-1]) + 1)


@pytest.mark.parametrize("grey", [0, 1])
def test_an_approach_alarms_half_a_second_ahead_and_keeps_alarming(grey):
    stimulus = paced(object_grey=grey)
    assert first_alarm_ttc_s(stimulus) == pytest.approx(0.5, abs=0.1)
    assert all(alarms(stimulus)[-10:])


@pytest.mark.parametrize(("grey", "leftward"), [(0, False), (1, True)])
@pytest.mark.parametrize("motion", ["recede", "translate", "elongate", "shorten", "grating"])
def test_nothing_but_approach_alarms(motion, grey, leftward):
    focal_px = 1000 if motion == "recede" else 600  # keeps the object within both views
    seen = verdicts(paced(f"paper-{motion}", focal_px, object_grey=grey, leftward=leftward))
    assert sum(verdict.depth_m is not None for verdict in seen) > len(seen) / 2
    assert not any(verdict.alarm for verdict in seen)


@pytest.mark.parametrize("kind", ["paper-approach-2", "paper-approach-3"])
def test_a_slowing_approach_alarms_only_at_first(kind):
    raised = alarms(LgmdStimulus(kind))
    assert all(raised[2:5])  # the third frame is the first with two depths
    assert not any(raised[20:])


@pytest.mark.parametrize("background_grey", [0.2, 0.1])
def test_contrast_changes_nothing(background_grey):
    assert alarms(paced(background_grey=background_grey)) == alarms(paced())


@pytest.mark.parametrize(("variance", "right_from_frame"), [(0.01, 1), (0.02, 2), (0.05, 13)])
def test_an_approach_alarms_through_noise(variance, right_from_frame):
    stimulus = paced(noise_variance=variance)
    measured, true = disparities_px(stimulus)
    np.testing.assert_allclose(measured[right_from_frame:], true[right_from_frame:], rtol=0.2)
    assert all(alarms(stimulus)[-6:])


def test_a_larger_warning_time_warns_earlier():
    warnings_s = [0.2, 0.35, 0.5]
    ttcs_s = [first_alarm_ttc_s(paced(), warning_s=warning_s) for warning_s in warnings_s]
    assert ttcs_s[0] < ttcs_s[1] < ttcs_s[2]
    assert ttcs_s == pytest.approx(warnings_s, abs=0.1)


def test_limit_a_far_object_alarms_at_each_step_of_one_pixel():
    assert first_alarm_ttc_s(LgmdStimulus("paper-approach")) > 2
    assert any(alarms(LgmdStimulus("paper-recede")))


def test_limit_an_object_little_wider_than_the_baseline_matches_its_other_edge():
    measured, true = disparities_px(paced(focal_px=600, baseline_m=0.3))
    assert np.median(measured[1:8] / true[1:8]) == pytest.approx((0.3 + 0.5) / 0.3, rel=0.05)


def test_limit_an_edge_that_enters_the_view_alarms():
    raised = alarms(paced("paper-translate"))
    assert any(raised[:4]) and not any(raised[4:])


def test_limit_a_contrast_of_seven_levels_is_unseen():
    assert all(verdict.box is None for verdict in verdicts(paced(background_grey=7 / 255)))


def test_limit_noise_alone_alarms():
    assert any(alarms(paced(object_grey=0.5, noise_variance=0.01)))


@settings(deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 40), max_size=30), st.sampled_from([30, 60]), st.floats(0, 1e6))
def test_the_rule_is_the_papers_in_seconds(disparities, fps, start_s):
    layer = LgmdLayer(SMALL)
    raised = [layer.decide(start_s + index / fps, px, None).alarm for index, px in enumerate(disparities)]
    assert raised == reference.alarms(disparities, warning_frames=fps // 2)


def test_a_repeated_time_gives_no_speed():
    layer = LgmdLayer(SMALL)
    layer.decide(1.0, 10, None)
    assert layer.decide(1.0, 20, None)[:4] == (False, None, pytest.approx(0.15), None)


def flash(time_s, disparity_px):
    """A white patch at x = 20 to 25, y = 2 to 7 in the left eye; all black when the disparity is None."""
    left, right = np.zeros((2, SMALL.height, SMALL.width, 3), np.uint8)
    if disparity_px is not None:
        left[2:7, 20:25] = right[2:7, 20 - disparity_px : 25 - disparity_px] = 255
    return Frame(time_s, left, right)


def last_verdict(detector, *disparities):
    return [detector.detect(flash(index / 30, px)).verdict for index, px in enumerate(disparities)][-1]


def test_the_verdict(backend):
    assert last_verdict(BiLgmd(SMALL, None, backend), 6) == Threat(False, None, None, None)
    verdict = last_verdict(BiLgmd(SMALL, None, backend), None, 6)
    assert verdict[:5] == (False, (20, 2, 5, 5), pytest.approx(0.5), None, None)


@pytest.mark.parametrize("before_s", [-np.inf, -1.5])
def test_a_frame_after_a_gap_has_no_past(before_s):
    detector = BiLgmd(SMALL, None, CpuRunner)
    detector.detect(flash(before_s, None))
    detector.detect(flash(before_s, 3))
    assert last_verdict(detector, 6, 6).box is None


def test_the_escape_is_upward():
    verdict = verdicts(paced())[-1]
    assert verdict.alarm and verdict.escape == (0, 0, -1)
    assert verdict.ttc_s == pytest.approx(0.15, abs=0.05)


def test_frames_are_rectified_first(backend):
    source_px = np.stack([np.dstack(np.meshgrid(np.arange(40), np.arange(9)))] * 2).astype(np.float32)
    source_px[0, ..., 0] += 2
    verdict = last_verdict(BiLgmd(SMALL._replace(source_px=source_px), None, backend), None, 6)
    assert (verdict.box, verdict.depth_m) == ((18, 2, 5, 5), pytest.approx(3 / 4))


def test_a_mask_hides(backend):
    mask = np.zeros((2, SMALL.height, SMALL.width), np.uint8)
    mask[:, :4] = 1
    assert last_verdict(BiLgmd(SMALL, mask, backend), None, 6).box == (20, 4, 5, 3)


def test_too_wide_an_image_is_refused():
    with pytest.raises(InputError, match="up to 4096 px wide"):
        BiLgmd(SMALL._replace(width=4097), None, CpuRunner)


def test_no_array_is_allocated_per_frame():
    stimulus = paced()
    detector = BiLgmd(stimulus.rig, None, CpuRunner)
    frames = [Frame(t, left.copy(), right.copy()) for t, left, right in map(stimulus.render, (0, 0.1, 0.2))]
    detector.detect(frames[0])
    tracemalloc.start()
    for frame in frames[1:]:
        detector.detect(frame)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4000
