import tracemalloc

import cv2
import numpy as np
import pytest
from jink.runtime.apps.haze import METHODS
from jink.runtime.apps.haze.dehazer import Dehazer, dehaze
from jink.runtime.errors import InputError
from reference.haze import landscape, under_haze

CLEAR = landscape(0, 320, 240)
HAZY = under_haze(CLEAR)


def test_haze_is_lifted_and_a_clear_picture_left_alone():
    assert cv2.PSNR(HAZY, CLEAR) < 14 and cv2.PSNR(dehaze(HAZY), CLEAR) > 25
    assert cv2.PSNR(dehaze(CLEAR), CLEAR) > 40
    grey = CLEAR[..., [1, 1, 1]]
    assert cv2.PSNR(dehaze(grey), grey) > 40


def test_the_size_of_a_picture_hardly_matters():
    large = dehaze(cv2.resize(HAZY, None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST))
    assert cv2.PSNR(np.ascontiguousarray(large[2::4, 2::4]), dehaze(HAZY)) > 35


def test_a_tower_has_no_halo_and_the_sky_no_cast():
    clear = CLEAR.copy()
    clear[20:80, 150:170] = 15
    hazy = under_haze(clear, 0.4, 0.7)
    change = dehaze(hazy).astype(int) - hazy
    assert change[50, 160].max() < -40
    sky = np.delete(change[:80], np.s_[150:170], axis=1)
    assert np.ptp(sky, axis=1).max() <= 4 and np.ptp(sky, axis=2).max() <= 3


def test_a_blue_sky_with_a_speck_in_it_is_no_haze():
    sky = np.clip(np.random.default_rng(0).normal((220, 150, 90), 3, CLEAR.shape), 0, 255).astype(np.uint8)
    sky[100:104, 100:110] = 110
    assert cv2.PSNR(dehaze(sky), sky) > 40


def test_black_bars_do_not_hide_the_haze():
    barred = cv2.copyMakeBorder(HAZY, 29, 29, 3, 3, cv2.BORDER_CONSTANT)
    result = dehaze(barred)
    assert not result[:29].any() and cv2.PSNR(result[29:-29, 3:-3].copy(), CLEAR) > 24


def test_near_dark_things_keep_their_detail():
    hazy = HAZY.copy()
    hazy[200:204, 100:104], hazy[200:204, 104:108] = 30, 60
    result = dehaze(hazy)
    assert 0 < result[201, 101, 1] < result[201, 105, 1]


@pytest.mark.parametrize("level", [0, 1, 128, 255, (0, 0, 255)], ids=str)
def test_a_blank_picture_stays_as_it_is(level):
    blank = np.full((40, 50, 3), level, np.uint8)
    assert np.array_equal(dehaze(blank), blank)


def test_frames_are_corrected_smoothly_but_a_cut_at_once():
    dehazer, thicker = Dehazer(320, 240), under_haze(CLEAR, 0.48, 0.48)
    alone = dehaze(thicker).astype(int)
    dehazer(HAZY, 0.0)
    errors = [np.abs(dehazer(thicker, frame / 30) - alone).mean() for frame in range(1, 60)]
    assert errors[0] > 5 and errors[-1] < 0.5 and errors == sorted(errors, reverse=True)
    assert np.array_equal(dehazer(CLEAR, 2.0), dehaze(CLEAR))
    assert np.array_equal(dehazer(thicker), alone)


@pytest.mark.parametrize("method", METHODS)
def test_no_array_is_allocated(method):
    dehazer = Dehazer(320, 240, method)
    dehazer(HAZY)
    tracemalloc.start()
    dehazer(HAZY, 1.0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4000


def test_what_the_kernels_cannot_take_is_refused():
    for arguments in ((7, 100), (20_000, 20_000), (9000, 9000, "published"), (64, 64, "magic")):
        with pytest.raises(InputError):
            Dehazer(*arguments)
    with pytest.raises(InputError, match=r"\(239, 320, 3\); give .* \(240, 320, 3\)"):
        Dehazer(320, 240)(HAZY[1:])
    for image in (None, "a.jpg", HAZY[..., 0], HAZY[..., :2], HAZY[None], HAZY / 255):
        with pytest.raises(InputError, match="uint8 BGR"):
            dehaze(image)


def test_a_view_or_a_read_only_picture_does_as_well():
    frozen = np.frombuffer(HAZY.tobytes(), np.uint8).reshape(HAZY.shape)
    for image in (frozen, HAZY[..., ::-1].copy()[..., ::-1], np.asfortranarray(HAZY)):
        assert np.array_equal(dehaze(image), dehaze(HAZY))
