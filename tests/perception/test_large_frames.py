"""In 4K and above an edge is several pixels wide, and its disparity must be measured all the same."""

import cv2
import numpy as np
import pytest
from jink.kernels.stereo.disparity import FIRST, LAST, ROW, SPANS_SHAPE, refine_disparity


@pytest.mark.parametrize("scale", [12, 16])
def test_the_disparity_of_soft_and_noisy_edges(scale):
    rng, eyes = np.random.default_rng(scale), []
    for x in (300, 300 - 83):
        disc = cv2.circle(np.full((200, 500, 3), 100, np.float32), (x, 100), 70, (140, 140, 140), -1)
        soft = cv2.GaussianBlur(disc, (0, 0), scale / 3) + rng.normal(0, 2, disc.shape)
        eyes.append(soft.astype(np.uint8).reshape(200, -1))
    spans = np.zeros(SPANS_SHAPE, np.int32)
    spans[:, ROW] = np.repeat(np.arange(52, 148, 3), 2)
    spans[:, FIRST], spans[:, LAST] = np.tile([210, 300], 32), np.tile([299, 390], 32)
    measured, sigma = refine_disparity(*eyes, spans, 64, np.float32(80), scale // 2)
    assert abs(measured - 83) < min(3 * sigma, 1)
