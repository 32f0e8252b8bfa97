"""The delay's estimate, from a made-up screen and camera."""

import numpy as np
import pytest
from jink.runtime.camera.settings import CameraSettings
from jink.runtime.service.hil.delay import FLIPS_S, MAX_LAG_S, DelayMeasurement, find_lag_s, judge_delay

FLIPPED_S = np.ceil(np.multiply(FLIPS_S, 60)) / 60


def filmed(rng, rate_hz, lag_s, contrast=0.35):
    """With an 8 ms exposure, noise, lost frames, and an automatic exposure that answers each flip."""
    times_s = np.arange(rng.random() / rate_hz, FLIPS_S[-1] + MAX_LAG_S, 1 / rate_hz)
    times_s = times_s[rng.random(len(times_s)) > 0.05]
    exposed_s = np.add.outer(times_s - lag_s, np.linspace(-0.004, 0.004, 9))
    light = 1 - contrast * (np.searchsorted(FLIPPED_S, exposed_s) % 2).mean(axis=1)
    gain, levels = 120.0, []
    for each in light:
        levels.append(gain * each + rng.normal(0, 1))
        gain *= (120 / levels[-1]) ** (2 / rate_hz)
    return times_s, levels


@pytest.mark.parametrize(
    ("rate_hz", "error_s"), [(15, 0.02), (30, 0.013), (50, 0.006), (60, 0.009), (120, 0.005)]
)
def test_a_known_lag_is_found(rate_hz, error_s):
    rng = np.random.default_rng(0)
    for lag_s in rng.uniform(-0.4, 0.8, 20):
        assert find_lag_s(FLIPPED_S, *filmed(rng, rate_hz, lag_s)) == pytest.approx(lag_s, abs=error_s)


def test_no_lag_is_made_up_for_a_camera_that_does_not_see_the_screen():
    rng = np.random.default_rng(0)
    for _ in range(50):
        times_s, steady = filmed(rng, 30, 0, contrast=0)
        for levels in (
            steady,
            rng.normal(120, 20, len(steady)),
            120 + 30 * np.sin(rng.uniform(5, 60) * times_s),
        ):
            assert find_lag_s(FLIPPED_S, times_s, levels) is None
    assert find_lag_s(FLIPPED_S, [], []) is None


def judged(lags_s, screen_lag_ms=None, assumed_s=0.0, **settings):
    delay = DelayMeasurement(lags_s, assumed_s, 0.005, 0.02, 0.02, 0.004)
    return list(judge_delay(delay, CameraSettings(**settings), screen_lag_ms))


def test_the_screens_share_is_stated_and_can_be_given():
    (finding,) = judged([0.07], assumed_s=0.03)
    assert "50 ms, give or take 32: 100 ms measured, less 50 ms assumed" in finding.text
    assert finding.level == "warn" and "`delay_ms = 50` under [camera]" in finding.fix
    assert "`delay_ms = 30`" in judged([0.1], screen_lag_ms=40)[0].fix
    assert "`delay_ms = 0`" in judged([0.02])[0].fix


@pytest.mark.parametrize(
    ("delay_ms", "lag_s", "level"), [(40, 0.06, "ok"), (0, 0.1, "warn"), (140, 0.07, "fail")]
)
def test_the_setting_is_checked(delay_ms, lag_s, level):
    assert judged([lag_s], assumed_s=delay_ms / 1000, delay_ms=delay_ms)[0].level == level


def test_an_eye_that_is_a_frame_behind_fails():
    assert len(judged([0.1, 0.105])) == 1
    _, finding = judged([0.12, 0.1])
    assert finding.level == "fail" and "the left eye is 20 ms behind" in finding.text
