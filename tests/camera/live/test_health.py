import cv2
import numpy as np
import pytest
from jink.runtime.camera import health as faults
from jink.runtime.camera.health import ImageMonitor, identical
from jink.runtime.camera.stereo_checks import StereoCheck
from jink.runtime.sim.scenes.geometry import centred_rig
from reference import drawn

RIG = centred_rig(320, 240, 210, 0.12)
WALL = drawn.wall(240, 320, 1)
PAIR, BLANK = drawn.pair(WALL, 6), np.full((2, 240, 320, 3), 128, np.uint8)


def noisy(picture, seed=0):
    return np.clip(np.random.default_rng(seed).normal(picture, 2), 0, 255).astype(np.uint8)


def verdicts(pictures, rate_hz=30, noiseless=False):
    monitor = ImageMonitor(pictures[0].shape, noiseless)
    return [monitor.check(index / rate_hz, picture) for index, picture in enumerate(pictures)]


@pytest.mark.parametrize("rate_hz", [10, 30, 120])
@pytest.mark.parametrize("noiseless", [False, True])
def test_a_frozen_picture_is_noticed_within_a_quarter_second(rate_hz, noiseless):
    seen = verdicts([noisy(PAIR[0])] + [PAIR[0]] * rate_hz + [noisy(PAIR[0])], rate_hz, noiseless)
    assert 1 < seen.index(faults.FROZEN) <= 1 + 0.25 * rate_hz and seen[-1] is None


def test_a_still_view_doubled_frames_and_a_drawn_file_are_not_frozen():
    assert not any(verdicts([noisy(BLANK[0], index // 2) for index in range(12)]))
    assert not any(verdicts([PAIR[0]] * 12, noiseless=True))


def test_black_and_washed_out_but_not_dim():
    pictures = [noisy(8 + 0 * PAIR[0]), noisy(254 + 0 * PAIR[0]), noisy(PAIR[0] // 4)]
    assert verdicts(pictures) == [faults.BLACK, faults.WHITE, None]


def test_one_pixel_tells_two_eyes_apart():
    other = PAIR[0].copy()
    assert identical(PAIR[0], other)
    other[7, 7] += 1
    assert not identical(PAIR[0], other)


def test_every_fault_fits_the_ground_station():
    named = [each for each in vars(faults).values() if isinstance(each, faults.Fault)]
    of_pair = [
        faults.CHECKING,
        faults.SEEKING_STEP,
        faults.IDENTICAL,
        faults.SWAPPED,
        faults.out_of_step(1, 1),
    ]
    of_pair += [faults.misaligned(1), faults.misaligned(np.inf)]
    texts = [each.text if each in of_pair else each.of("right", "").text for each in named + of_pair]
    assert max(map(len, texts)) <= 30


def knocked(turn_deg):
    matrix = np.array([[210, 0, 159.5], [0, 210, 119.5], [0, 0, 1]])
    warp = matrix @ cv2.Rodrigues(np.radians(turn_deg))[0] @ np.linalg.inv(matrix)
    return PAIR[0], cv2.warpPerspective(PAIR[1], warp, (320, 240), borderMode=cv2.BORDER_REFLECT)


def looks(*pairs, rig=RIG):
    geometry = StereoCheck(rig, None)
    return [fault and fault.text for fault in (geometry.check(*pair) for pair in pairs)]


@pytest.mark.parametrize("turn_deg", [(0.4, 0, 0), (-3.0, 0, 0), (0, 0, 1.5)], ids=["pitch", "far", "roll"])
def test_a_knock_stands_until_the_eyes_are_seen_to_agree(turn_deg):
    bad, told = knocked(turn_deg), "cameras out of calibration"
    assert looks(PAIR, bad, bad, bad, BLANK, PAIR) == [None, None, None, told, told, None]


def test_a_slight_error_or_one_bad_check_is_no_knock():
    assert not any(looks(*[knocked((0.1, 0, 0))] * 3, *[knocked((1.0, 0, 0)), PAIR] * 3))


def test_eyes_that_face_different_ways():
    assert looks(*[(PAIR[0], PAIR[1, ::-1].copy())] * 3)[-1] == "the eyes see different things"


def test_brick_is_no_knock():
    y, x = np.mgrid[:240, :320]
    for period_px, disparity in np.random.default_rng(0).uniform((8, 1), (60, 50), (6, 2)):
        along = x + np.reshape([0, disparity], (2, 1, 1)) + y // 8 % 2 * period_px / 2
        mortar = np.maximum(np.clip(4 * np.cos(2 * np.pi * along / period_px) - 3, 0, 1), y % 8 < 2)
        assert not any(looks(*[noisy(np.repeat(70 + 110 * mortar[..., None], 3, axis=3))] * 3))


def test_a_swap_seen_once_is_forgotten_and_one_seen_often_is_not():
    swapped, told = PAIR[::-1], "cameras look swapped"
    assert looks(swapped, BLANK) == [told, None]
    assert looks(swapped, swapped, swapped, BLANK, PAIR) == [told] * 4 + [None]


def test_the_order_is_looked_at_again_after_a_reconnection():
    geometry = StereoCheck(RIG, None)
    assert geometry.check(*PAIR) is None
    assert geometry.check(*PAIR[::-1], reconnected=True) is faults.SWAPPED


@pytest.mark.parametrize(("width", "height"), [(64, 48), (161, 119), (2000, 48)])
def test_any_size_will_do(width, height):
    pair = drawn.pair(drawn.wall(height, width, 1), 4)
    assert not any(looks(pair, pair, pair, rig=centred_rig(width, height, width, 0.12)))
