import calibrations as made
import cv2
import numpy as np
import pytest
from jink.runtime.camera.frame import Rig
from jink.runtime.camera.mask import load_mask
from jink.runtime.camera.rectify import load_rig
from jink.runtime.camera.settings import CameraSettings
from jink.runtime.errors import InputError

PLAIN = Rig(320, 240, 300, 160, 120, 0.12)
DRAWN = np.zeros((240, 320), np.uint8)
DRAWN[20:60, 100:140] = 255


def mask_of(folder, picture, rig=PLAIN):
    cv2.imwrite(str(folder / "mask.png"), picture)
    return load_mask(CameraSettings(mask=str(folder / "mask.png")), rig)


def test_no_mask_when_all_is_seen():
    assert load_mask(CameraSettings(), PLAIN) is None


@pytest.mark.parametrize(
    "picture",
    [
        DRAWN,
        DRAWN[::2, ::2],
        DRAWN.astype(np.uint16) * 257,
        np.dstack([DRAWN] * 3),
        np.dstack([np.full_like(DRAWN, 255)] * 3 + [DRAWN]),
    ],
    ids=["grey", "half size", "16 bits", "colour", "transparent"],
)
def test_one_picture_serves_both_eyes(tmp_path, picture):
    np.testing.assert_array_equal(mask_of(tmp_path, picture), [DRAWN, DRAWN])


def test_side_by_side(tmp_path):
    np.testing.assert_array_equal(mask_of(tmp_path, np.hstack([DRAWN, DRAWN[::-1]])), [DRAWN, DRAWN[::-1]])


def test_the_mask_is_rectified_and_covers_pixels_without_a_source(tmp_path):
    rig = load_rig(made.save(tmp_path, made.middlebury()), *made.SIZE, True, CameraSettings())
    right = np.zeros_like(DRAWN)
    right[:, 307:] = 255
    np.testing.assert_array_equal(load_mask(CameraSettings(), rig), [np.zeros_like(DRAWN), right])
    right[20:60, 87:128] = 255
    np.testing.assert_array_equal(mask_of(tmp_path, DRAWN, rig), [DRAWN, right])


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (DRAWN[:100], "320x100"),
        (DRAWN // 255, "nothing in this mask"),
        (np.dstack([0 * DRAWN] * 3 + [DRAWN]), "nothing in this mask"),
        (DRAWN | np.arange(320).astype(np.uint8), "as in a photograph"),
        (DRAWN | 255, "hides a whole eye"),
    ],
)
def test_refusals(tmp_path, picture, cause):
    with pytest.raises(InputError, match=rf"mask\.png.*{cause}"):
        mask_of(tmp_path, picture)


@pytest.mark.parametrize("picture", [DRAWN, np.hstack([DRAWN, 0 * DRAWN])], ids=["one eye", "both"])
def test_one_camera_has_one_mask(tmp_path, picture):
    np.testing.assert_array_equal(mask_of(tmp_path, picture, PLAIN._replace(baseline_m=0.0)), [DRAWN])
