import cv2
import numpy as np
import pytest
from jink.kernels.program import KernelLaunch, Program
from jink.kernels.rectify import rectify_run, rectifying, taps_of
from jink.kernels.simt import block_stride, grid_stride, kernel

RNG = np.random.default_rng(1)
IMAGE = RNG.integers(0, 256, (23, 37, 3), np.uint8)
SCATTERED_PX = np.float32(np.rint(RNG.uniform(-3, (40, 26), (23, 37, 2)) * 32) / 32)


def rectified(backend, image, source_px, scale=1):
    height, width = image.shape[:2]
    captured, ideal = (
        np.zeros((height, 3 * width), np.uint8),
        np.zeros((height // scale, width // scale * 3), np.uint8),
    )
    backend(Program(rectifying(captured, source_px, ideal, scale), [captured], [ideal]))(
        image.reshape(height, -1)
    )
    return ideal.reshape(len(ideal), -1, 3).astype(int)


def remapped(image, source_px):
    return cv2.remap(image, source_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def test_matches_opencv_inside_and_repeats_the_border_outside(backend):
    assert np.abs(rectified(backend, IMAGE, SCATTERED_PX) - remapped(IMAGE, SCATTERED_PX)).max() <= 1


def test_a_wild_map_stays_inside_the_frame():
    taps = taps_of(np.float32([[(np.nan, np.nan), (np.inf, -np.inf), (-1e30, 1e30)]]), 37, 23)
    assert taps[0].tolist() == [[0, 35, 0], [0, 0, 21], [0, 32, 32 << 8]]


@pytest.mark.parametrize("scale", [2, 3, 4, 5, 6])
def test_shrinking_first_is_much_like_shrinking_last(backend, scale):
    height, width = 9 * scale + 1, 11 * scale + 1
    y, x = np.mgrid[:height, :width]
    # Ramps show where a sample was taken, and fine stripes that it is a whole box's mean.
    image = np.uint8(np.dstack([3 * x, 4 * y, 30 * (x % scale) + 10 * (y % scale)]))
    source_px = np.float32(np.dstack([x, y]) @ [[0.9, 0.02], [-0.02, 0.9]] + 0.3 * scale)
    wanted = cv2.resize(remapped(image, source_px)[:-1, :-1], (11, 9), interpolation=cv2.INTER_AREA)
    wanted[..., 2] = 20 * (scale - 1)
    assert np.abs(rectified(backend, image, source_px, scale) - wanted).max() <= 1


@kernel
def rectify_runs(captured, taps, ideal):
    for _ in grid_stride(1):
        for y in block_stride(len(ideal)):
            rectify_run(captured, taps, y, 2 * y - 9, 2 * y, ideal)


def test_a_run_has_the_whole_pictures_pixels_and_no_others(backend):
    ideal = np.zeros((23, 37 * 3), np.uint8)
    step = KernelLaunch(rectify_runs, (IMAGE.reshape(23, -1), taps_of(SCATTERED_PX, 37, 23), ideal), 1)
    backend(Program([step], [], [ideal]))()
    y, x = np.mgrid[:23, :37]
    wanted = rectified(backend, IMAGE, SCATTERED_PX) * ((x >= 2 * y - 9) & (x <= 2 * y))[..., None]
    np.testing.assert_array_equal(ideal.reshape(IMAGE.shape), wanted)
