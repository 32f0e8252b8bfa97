"""Two cameras on a made-up clock."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jink.runtime.camera.health import BLACK, FROZEN, LATE, RESTARTING, SEEKING_STEP, UNPLUGGED, out_of_step
from jink.runtime.camera.live.capture import FrameQueue, RawFrame
from jink.runtime.camera.live.device import FrameGrid, StampClock
from jink.runtime.camera.live.pairing import QUICK_TRIES, SLOW_PAUSE_S, LivePairing, PhaseAligner

PERIOD_S = 1 / 30


def run(
    skew_s=lambda _: 0.0, delays_s=(0.0, 0.0), sends=lambda *_: True, fault=lambda *_: None, jitter_s=0.0
):
    """What is taken in each 2 ms of two seconds. An eye's picture is the time at which it was truly taken."""
    rng, cameras, events = np.random.default_rng(0), [FrameQueue(), FrameQueue()], []
    for eye in (0, 1):
        for number in range(60):
            time_s = number * PERIOD_S + eye * skew_s(number * PERIOD_S)
            if sends(eye, time_s):
                stamp_s, arrived_s = time_s + rng.uniform(0, jitter_s), time_s + jitter_s + delays_s[eye]
                events.append(
                    (arrived_s, eye, RawFrame(number, stamp_s, arrived_s, [[time_s]], [fault(eye, time_s)]))
                )
    events.sort(reverse=True)
    pairing, taken = LivePairing(cameras, ["a", "b"], 2, 0.002), []
    for now_s in np.arange(0, 2, 0.002):
        while events and events[-1][0] <= now_s:
            _, eye, raw = events.pop()
            cameras[eye].recent.append(raw)
        taken.append((now_s, pairing.take(now_s)))
    return taken


def frames(taken, after_s=0.3):
    return [each for now_s, each in taken if each.frame and now_s > after_s]


@pytest.mark.parametrize("delays_s", [(0, 0), (0, 0.02), (0.05, 0), (0, 0.03)])
def test_frames_are_paired_by_time_and_not_by_arrival(delays_s):
    pairs = frames(run(lambda _: 0.0005, delays_s, jitter_s=0.002))
    assert len(pairs) >= 50 and not any(each.fault for each in pairs)
    assert all(each.frame.right[0] - each.frame.left[0] == pytest.approx(0.0005) for each in pairs)


@pytest.mark.parametrize("skew_ms", [3, -5, 10, 16, -16])
def test_free_running_cameras_are_measured_and_refused(skew_ms):
    """The left eye goes on alone."""
    alone = frames(run(lambda _: skew_ms / 1000), after_s=0.1)
    assert len(alone) >= 55
    for each in alone:
        assert each.frame.right is None and each.fault.text == "cameras out of step"
        assert each.skew_s == pytest.approx(skew_ms / 1000) and f"{abs(skew_ms)}.0 ms" in each.fault.fix


def test_cameras_that_drift_into_step_are_used_and_out_of_it_refused():
    stereo = [each.frame.right is not None for each in frames(run(lambda time_s: 0.006 * (time_s - 1)))]
    assert [now for was, now in zip([None, *stereo], stereo) if now != was] == [False, True, False]


@pytest.mark.parametrize("lost", [0, 1])
def test_a_silent_eye_is_named_in_time_and_the_other_goes_on(lost):
    taken = run(sends=lambda eye, time_s: eye != lost or not 1.01 < time_s < 1.5)
    noticed_s, first = next((now_s, each) for now_s, each in taken if now_s > 0.5 and each.fault)
    assert noticed_s - 1.0 < 0.25 - 0.02  # the loop asks every 20 ms
    assert first.fault.text == f"{('left', 'right')[lost]} camera sends no frames"
    alone = [each.frame for each in frames(taken) if each.fault]
    assert len(alone) >= 9 and all(frame[1 + lost] is None and frame[2 - lost] for frame in alone)
    assert all(frames(taken)[-1].frame[1:]) and not taken[-1][1].fault


@pytest.mark.parametrize("fault", [BLACK, FROZEN, LATE])
def test_a_bad_eye_is_left_out(fault):
    for each in frames(run(fault=lambda eye, _: None if eye else fault)):
        assert each.frame.left is None and each.frame.right and each.fault.text == f"left camera {fault.text}"


def test_late_frames_are_never_given():
    taken = run(fault=lambda *_: LATE)
    assert not frames(taken, 0) and taken[-1][1].fault.text == "camera late"


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.floats(-0.016, 0.016), st.floats(0, 0.12), st.floats(0, 0.5), st.integers(0, 99))
def test_whatever_is_dropped_no_wrong_pair_is_given(skew_s, delay_s, drop_share, seed):
    rng = np.random.default_rng(seed)
    given = frames(run(lambda _: skew_s, (0, delay_s), lambda *_: rng.random() >= drop_share), -1)
    assert (np.diff([(each.time_s, each.number) for each in given] or [[0, 0]], axis=0) > 0).all()
    for each in given:
        _, left, right = each.frame
        assert abs(left[0] - right[0]) <= 0.002 + 1e-9 if left and right else each.fault


def delivered(rng, exposures_s):
    """As nvarguscamerasrc stamps frames: after the ISP, and after a wait for each of its three threads."""
    waits_s = rng.exponential(0.002, len(exposures_s)) + 0.01 * (rng.random(len(exposures_s)) < 0.03)
    return exposures_s + 0.03 + waits_s


@pytest.mark.parametrize("true_hz", [60, 59.94, 60.5, 30])
def test_delivery_jitter_is_removed_though_frames_are_lost_and_the_rate_is_not_as_stated(true_hz):
    rng, grid = np.random.default_rng(0), FrameGrid(60)
    exposures_s = np.flatnonzero(rng.random(2000) > 0.05) / true_hz
    stamps_s = delivered(rng, exposures_s)
    times_s = np.array(list(map(grid.snapped_s, stamps_s)))
    assert np.quantile(stamps_s - exposures_s - 0.03, 0.95) > 0.006
    assert np.quantile(abs(times_s - exposures_s - 0.03), 0.95) < 0.002 and (times_s <= stamps_s).all()


@pytest.mark.parametrize("gaps_s", [[1 / 60], [0.0], [1 / 21.3], [-1, 2]])
def test_exact_timestamps_and_those_off_any_grid_are_left_alone(gaps_s):
    stamps_s = np.cumsum(np.random.default_rng(0).choice(gaps_s, 500))
    assert list(map(FrameGrid(60).snapped_s, stamps_s))[50:] == pytest.approx(stamps_s[50:], abs=1e-6)


@pytest.mark.parametrize(("skew_ms", "shares"), [(0, (0.95, 1)), (4, (0, 0))])
def test_cameras_that_stamp_on_delivery_are_paired_by_their_true_skew(skew_ms, shares):
    rng, cameras, grids = (
        np.random.default_rng(1),
        [FrameQueue(), FrameQueue()],
        [FrameGrid(60), FrameGrid(60)],
    )
    pairing, paired = LivePairing(cameras, ["a", "b"], 2, 0.002), []
    for number in range(2000):
        stamps_s = delivered(rng, number / 60 + np.array([0, skew_ms / 1000]))
        for camera, grid, stamp_s in zip(cameras, grids, stamps_s):
            camera.recent.append(RawFrame(number, grid.snapped_s(stamp_s), stamp_s, [[number]], [None]))
        frame = pairing.take(max(stamps_s)).frame
        paired.append(bool(frame and frame.right))
    assert shares[0] <= np.mean(paired[60:]) <= shares[1]


def test_a_growing_lag_shows_as_age_and_a_drifting_crystal_does_not():
    lagging, drifting = StampClock(), StampClock()
    for stamp_s in np.arange(0, 80, 0.1):
        lag_s = 500 + 1.1 * stamp_s - lagging.taken_s(stamp_s, 500 + 1.1 * stamp_s)
        drift_s = 500 + 1.0001 * stamp_s - drifting.taken_s(stamp_s, 500 + 1.0001 * stamp_s)
    assert lag_s == pytest.approx(8, abs=0.1) and drift_s == pytest.approx(0, abs=1e-6)
    assert lagging.taken_s(0, 600) == 600  # the camera's clock started again


PHASED_PERIOD_S, LIMIT_S = 1 / 60, 0.002


def fly(duration_s, drift, phases_s):
    """What is told in each 0.1 s, and the times of the restarts."""
    restarts_s, told = [], []
    phasing = PhaseAligner(lambda: restarts_s.append(now_s) or True)
    in_step = False
    for now_s in np.arange(0, duration_s, 0.1):
        running_s = now_s - (restarts_s[-1] + 2.5 if restarts_s else 0)
        skew_s = (
            phases_s[len(restarts_s)] + drift * running_s + PHASED_PERIOD_S / 2
        ) % PHASED_PERIOD_S - PHASED_PERIOD_S / 2
        in_step = running_s >= 0 and abs(skew_s) <= LIMIT_S * (1 if in_step else 0.8)
        fault = RESTARTING.of("right", "b") if running_s < 0 else out_of_step(skew_s, LIMIT_S)
        told.append(phasing.steer(now_s, None if in_step else fault, running_s > 0.35))
    return told, restarts_s


@pytest.mark.parametrize(("drift", "share"), [(5e-6, 0.9), (20e-6, 0.8), (100e-6, 0.5)])
def test_free_running_cameras_are_mostly_in_step(drift, share):
    told, _ = fly(3600, drift, np.random.default_rng(0).uniform(0, PHASED_PERIOD_S, 2000))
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
