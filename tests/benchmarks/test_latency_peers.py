import itertools
import tracemalloc

import cv2
import numpy as np
import pytest
from jink.benchmarks.latency_peers import OpenCvBiLgmd, OpenCvSgbm
from jink.kernels.program import CpuRunner
from jink.runtime.camera.frame import Frame, Rig
from jink.runtime.perception.detectors.lgmd import BiLgmd, disparity_count
from jink.runtime.sim.scenes.scene import SimOptions, make_scene
from reference import lgmd as reference

SMALL = SimOptions(width=213, height=161, fps=30, focal_px=280)


def frames_of(scene, count=40):
    return [Frame(t, left.copy(), right.copy()) for t, left, right in itertools.islice(scene.frames(), count)]


@pytest.mark.parametrize("kind", ["throw", "turn", "cross"])
def test_the_opencv_model_and_ours_decide_as_the_reference_does(kind):
    scene = make_scene(kind, 1, SMALL)
    frames, rig = frames_of(scene), scene.rig
    greys = ([cv2.cvtColor(frame[eye], cv2.COLOR_BGR2GRAY) for frame in frames] for eye in (1, 2))
    expected = reference.disparities(*greys, disparity_count(rig))
    assert np.count_nonzero(expected) > len(frames) / 2

    ours = BiLgmd(rig, None, CpuRunner)
    for step in (OpenCvBiLgmd(rig).step, lambda frame: ours.detect(frame).verdict):
        verdicts = [step(frame) for frame in frames]
        found = [round(rig.focal_px * rig.baseline_m / (verdict.depth_m or np.inf)) for verdict in verdicts]
        # Rounding may turn a near tie between two disparities.
        assert np.mean(np.equal(found, expected)) >= 0.9
        assert [verdict.alarm for verdict in verdicts] == reference.alarms(found)


def test_the_opencv_model_finds_no_match_beyond_its_search():
    rig = Rig(200, 20, 100.0, 99.5, 9.5, 0.1)
    peer = OpenCvBiLgmd(rig)
    left, right = np.zeros((2, 20, 200, 3), np.uint8)
    peer.step(Frame(0, left, right))
    left[5:15, 0:10] = right[5:15, 190:200] = 255  # would match if the transform wrapped round
    assert peer.step(Frame(0.1, left, right))[:3] == (False, (0, 5, 10, 10), None)


def test_sgbm_measures_a_shift():
    texture = np.random.default_rng(0).integers(0, 256, (40, 200, 3), np.uint8)
    frame = Frame(0, texture[:, :160].copy(), texture[:, 17:177].copy())
    sixteenths_px = OpenCvSgbm(Rig(160, 40, 100.0, 79.5, 19.5, 0.1)).step(frame)
    assert np.median(sixteenths_px[:, 64:]) == 17 * 16


@pytest.mark.parametrize("peer", [OpenCvBiLgmd, OpenCvSgbm])
def test_peers_write_into_their_own_buffers(peer):
    scene = make_scene("turn", 1, SMALL)
    frames, step = frames_of(scene, 4), peer(scene.rig).step
    tracemalloc.start()
    for frame in frames:
        step(frame)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < SMALL.width * SMALL.height / 4
