"""The dehazer's peer: the dark channel prior with a guided filter, as OpenCV does it best."""

import cv2
import numpy as np

from ..kernels.haze.dark_channel import BRIGHTEST_PIXELS, OMEGA, PATCH_RADIUS_PX
from ..kernels.haze.guided_filter import EPSILON, MIN_TRANSMISSION, RADIUS_PX

_PATCH, _BOX = np.ones((2 * PATCH_RADIUS_PX + 1,) * 2, np.uint8), (2 * RADIUS_PX + 1,) * 2


class OpenCvDarkChannel:
    """Works in bytes wherever it can, and in buffers that it allocates once."""

    def __init__(self, width: int, height: int) -> None:
        self._colours = list(np.zeros((3, height, width), np.uint8))
        self._bytes = np.zeros((3, height, width), np.uint8)
        self._floats = np.zeros((5, height, width), np.float32)
        self._clear = np.zeros((height, width, 3), np.uint8)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        minimum, dark, grey = self._bytes
        blue, green, red = cv2.split(image, self._colours)
        cv2.erode(cv2.min(cv2.min(blue, green, minimum), red, minimum), _PATCH, dark)
        from_top = np.cumsum(cv2.calcHist([dark], [0], None, [256], [0, 256]).ravel()[::-1])
        lowest = 255 - min(int(np.searchsorted(from_top, BRIGHTEST_PIXELS)), 255)
        cv2.threshold(dark, lowest - 1, 255, cv2.THRESH_BINARY, minimum)
        airlight = max(sum(cv2.mean(image, minimum)) / 3, 1)

        # The filter is linear, so the dark channel can be filtered in place of the transmission.
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY, grey)
        transmission = self._guided(grey, dark, -OMEGA / airlight)
        np.maximum(transmission, np.float32(MIN_TRANSMISSION), out=transmission)
        gain, offset, light = self._floats[:3]
        cv2.divide(1.0, transmission, gain)
        cv2.addWeighted(gain, -airlight, gain, 0, airlight, offset)
        for colour in self._colours:
            cv2.add(cv2.multiply(colour, gain, light, dtype=cv2.CV_32F), offset, light)
            cv2.convertScaleAbs(light, colour)
        return cv2.merge(self._colours, self._clear)

    def _guided(self, grey: np.ndarray, dark: np.ndarray, scale: float) -> np.ndarray:
        """1 + `scale` times the filtered dark channel."""
        grey_mean, mean, slope, variance, scratch = self._floats
        cv2.boxFilter(grey, cv2.CV_32F, _BOX, grey_mean)
        cv2.boxFilter(dark, cv2.CV_32F, _BOX, mean)
        cv2.blur(cv2.multiply(grey, dark, scratch, dtype=cv2.CV_32F), _BOX, slope)
        cv2.sqrBoxFilter(grey, cv2.CV_32F, _BOX, variance)
        cv2.subtract(slope, cv2.multiply(grey_mean, mean, scratch), slope)
        cv2.addWeighted(
            variance, 1, cv2.multiply(grey_mean, grey_mean, scratch), -1, EPSILON * 255**2, variance
        )
        cv2.divide(slope, variance, slope)
        cv2.subtract(mean, cv2.multiply(slope, grey_mean, scratch), mean)
        cv2.multiply(cv2.blur(slope, _BOX, variance), grey, scratch, dtype=cv2.CV_32F)
        return cv2.addWeighted(scratch, scale, cv2.blur(mean, _BOX, variance), scale, 1, scratch)
