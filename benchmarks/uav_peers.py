"""The spotter's peers: the paper in OpenCV and scikit-learn, and two classic saliency maps."""

from functools import lru_cache
from typing import Any, List

import cv2
import numpy as np

from ..kernels.uav.paper import CELL_PX, FEATURES, LEVELS, contrast_sensitivity
from ..runtime.apps.uav.spotter import salient_regions
from ..runtime.apps.uav.tracks import Drone

_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [0, -1, 1], [1, -0.5, -0.5]], np.float32)  # from BGR
_RESIDUAL_WIDTH_PX = 160
_BINS = 12


@lru_cache(maxsize=4)
def _packed_sensitivity(height: int, width: int) -> np.ndarray:
    """The contrast sensitivity in OpenCV's packed spectrum, whose transforms are twice as quick."""
    gains = contrast_sensitivity(np.hypot(np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width)))
    return cv2.dft(np.fft.ifft2(gains).real.astype(np.float32))


def opencv_features(image: np.ndarray) -> np.ndarray:
    """The paper's 16 features of each cell, with an exact filter for the contrast channel."""
    down, across = image.shape[0] // CELL_PX, image.shape[1] // CELL_PX
    whole_cells = image[: CELL_PX * down, : CELL_PX * across].astype(np.float32)
    channels = cv2.split(cv2.transform(whole_cells, _OPPONENTS))
    spectrum = cv2.mulSpectrums(cv2.dft(channels[0]), _packed_sensitivity(*channels[0].shape), 0)
    contrast = np.abs(cv2.idft(spectrum, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT))
    maps = []
    for channel in (*channels, contrast):
        levels = [channel]
        while len(levels) < LEVELS:
            levels.append(cv2.pyrDown(levels[-1]))
        for centre, surround in zip(levels, levels[4:]):
            mean = cv2.resize(centre, (across, down), interpolation=cv2.INTER_AREA)
            maps.append(cv2.absdiff(mean, cv2.resize(surround, (across, down))))
        maps.append(levels[3])
    return cv2.merge(maps).reshape(-1, FEATURES)


class LibrarySpotter:
    """The paper's method: `opencv_features`, and a fitted scikit-learn forest."""

    def __init__(self, classifier: Any) -> None:
        self._classifier = classifier

    def find(self, image: np.ndarray, time_s: float) -> List[Drone]:
        saliency = self._classifier.predict_proba(opencv_features(image))[:, 1]
        return salient_regions(saliency.reshape(len(image) // CELL_PX, -1), CELL_PX, 0)


class SpectralResidual:
    """Hou and Zhang's saliency, at 160 pixels wide: at their 64, most drones are a pixel or two."""

    def find(self, image: np.ndarray, time_s: float) -> List[Drone]:
        zoom = _RESIDUAL_WIDTH_PX / image.shape[1]
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        spectrum = np.fft.fft2(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
        amplitude = np.log(np.abs(spectrum) + 1e-6)
        residual = np.exp(amplitude - cv2.blur(amplitude, (3, 3)) + 1j * np.angle(spectrum))
        saliency = cv2.GaussianBlur(np.abs(np.fft.ifft2(residual)) ** 2, (0, 0), 2)
        # The transform sees a seam at the border.
        saliency[:3] = saliency[-3:] = saliency[:, :3] = saliency[:, -3:] = 0
        return salient_regions(saliency / max(saliency.max(), 1e-30), 1 / zoom, 0)


class HistogramContrast:
    """Cheng and others' saliency: a colour's mean distance in Lab from every other pixel's, then smoothed."""

    def find(self, image: np.ndarray, time_s: float) -> List[Drone]:
        bins = (image.astype(np.int32) * _BINS >> 8) @ np.array([_BINS**2, _BINS, 1], np.int32)
        counts = np.bincount(bins.ravel(), minlength=_BINS**3)
        used = np.flatnonzero(counts)
        centres = (np.stack(np.unravel_index(used, (_BINS,) * 3), axis=1) + 0.5) / _BINS
        lab = cv2.cvtColor(centres[None].astype(np.float32), cv2.COLOR_BGR2Lab)[0]
        pairwise = np.linalg.norm(lab[:, None] - lab, axis=2)
        nearest = np.argsort(pairwise, axis=1)[:, : max(len(used) // 4, 1)]
        distances = np.take_along_axis(pairwise, nearest, axis=1)
        weights = distances.sum(axis=1, keepdims=True) - distances + 1e-9
        table = np.zeros(len(counts))
        table[used] = ((pairwise @ counts[used])[nearest] * weights).sum(axis=1) / weights.sum(axis=1)
        saliency = table[bins] - table[used].min()
        return salient_regions(saliency / max(saliency.max(), 1e-30), 1, 0)
