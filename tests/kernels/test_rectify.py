import cv2
import numpy as np
from jink.kernels.program import Program
from jink.kernels.rectify import rectifying


def test_matches_opencv_inside_and_repeats_the_border_outside(backend):
    rng = np.random.default_rng(1)
    image = rng.integers(0, 256, (23, 37, 3), np.uint8)
    source_px = np.float32(np.rint(rng.uniform(-3, (40, 26), (23, 37, 2)) * 32) / 32)
    captured, ideal = np.zeros((2, 23, 37 * 3), np.uint8)
    backend(Program(rectifying(captured, source_px, ideal), [captured], [ideal]))(image.reshape(23, -1))
    wanted = cv2.remap(image, source_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(ideal.reshape(image.shape).astype(int) - wanted).max() <= 1
