"""Dehazing in the loop."""

import math

import numpy as np
import pytest
from jink.kernels.program import CpuRunner, Program
from jink.runtime.camera.frame import Frame
from jink.runtime.perception.preprocess import Preprocessor
from jink.runtime.sim.scenes.geometry import centred_rig
from reference.haze import landscape, under_haze

RIG = centred_rig(160, 120, 105, 0.12)
CLEAR = landscape(0, 160, 120)
HAZY = under_haze(CLEAR, 0.4, 0.7)


def seeing(rig=RIG, count=2):
    eyes = Preprocessor(rig, dehaze=True, count=count)
    run = CpuRunner(Program(eyes.steps, eyes.inputs, []))

    def see(time_s, left, right=None):
        run(*eyes.of(Frame(time_s, left, right)))
        return [eye.reshape(left.shape).astype(int) for eye in (eyes.left, eyes.right)]

    see(-math.inf, 0 * CLEAR, 0 * CLEAR)  # as a Reflex warms up
    return see


def test_a_point_gets_one_correction_at_any_disparity_from_the_first_frame():
    hazy = HAZY.copy()
    hazy[:, :40] = under_haze(CLEAR, 0.3, 0.5)[:, :40]
    left, right = seeing()(0.0, hazy, np.roll(hazy, -31, axis=1))
    assert np.abs(left - hazy).max() > 60
    assert np.array_equal(np.roll(right, 31, axis=1), left)


@pytest.mark.parametrize("fps", [30, 60])
def test_what_stands_still_changes_by_a_level_at_most_whatever_comes_into_view(fps):
    see, cleared = seeing(), HAZY.copy()
    cleared[30:110, 20:120] = CLEAR[30:110, 20:120]
    seen = np.array([see(frame / fps, cleared if frame else HAZY, HAZY)[1] for frame in range(fps)])
    assert np.abs(np.diff(seen, axis=0)).max() == 1
    assert 3 <= np.abs(seen[-1] - seen[0]).max() <= 30


def test_one_eye_is_rectified_and_then_dehazed():
    mirrored = np.float32(np.dstack(np.meshgrid(np.arange(160)[::-1], np.arange(120))))[None]
    left, _ = seeing(RIG._replace(source_px=mirrored), count=1)(0.0, HAZY[:, ::-1])
    assert np.array_equal(left, seeing()(0.0, HAZY, HAZY)[0])
