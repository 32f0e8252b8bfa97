"""A pair at 60 Hz on a made-up clock. A restart takes 2.5 s, and measuring the skew 0.35 s."""

import numpy as np
import pytest
from jink.runtime.camera.health import RESTARTING, SEEKING_STEP, UNPLUGGED, out_of_step
from jink.runtime.camera.live.pairing import QUICK_TRIES, SLOW_PAUSE_S, PhaseAligner

PERIOD_S, LIMIT_S = 1 / 60, 0.002


def fly(duration_s, drift, phases_s):
    """What is told in each 0.1 s, and the times of the restarts."""
    restarts_s, told = [], []
    phasing = PhaseAligner(lambda: restarts_s.append(now_s) or True)
    in_step = False
    for now_s in np.arange(0, duration_s, 0.1):
        running_s = now_s - (restarts_s[-1] + 2.5 if restarts_s else 0)
        skew_s = (phases_s[len(restarts_s)] + drift * running_s + PERIOD_S / 2) % PERIOD_S - PERIOD_S / 2
        in_step = running_s >= 0 and abs(skew_s) <= LIMIT_S * (1 if in_step else 0.8)
        fault = RESTARTING.of("right", "b") if running_s < 0 else out_of_step(skew_s, LIMIT_S)
        told.append(phasing.steer(now_s, None if in_step else fault, running_s > 0.35))
    return told, restarts_s


@pytest.mark.parametrize(("drift", "share"), [(5e-6, 0.9), (20e-6, 0.8), (100e-6, 0.5)])
def test_free_running_cameras_are_mostly_in_step(drift, share):
    told, _ = fly(3600, drift, np.random.default_rng(0).uniform(0, PERIOD_S, 2000))
    assert told.count(None) / len(told) > share


def test_a_skew_that_no_restart_changes_is_told_and_seldom_tried():
    told, restarts_s = fly(200, 0, [0.005] * 100)
    texts = [fault.text for fault in told]
    assert list(dict.fromkeys(texts)) == [SEEKING_STEP.text, "cameras out of step"]
    assert texts == sorted(texts) and texts.count(SEEKING_STEP.text) < 630
    assert min(np.diff(restarts_s[QUICK_TRIES:])) > SLOW_PAUSE_S


def test_another_fault_is_told_as_it_is_and_restarts_nothing():
    fault = UNPLUGGED.of("right", "b")
    assert PhaseAligner(pytest.fail).steer(0, fault, True) is fault
