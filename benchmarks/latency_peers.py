"""The stereo reflex's peers: the published model and dense stereo, as OpenCV does them best."""

from typing import Tuple

import cv2
import numpy as np

from ..kernels.lgmd import GROUPING, GROUPING_FLOOR, INHIBITION, PERSISTENCE, THRESHOLD
from ..runtime.camera.frame import Frame, Rig
from ..runtime.perception.detectors.lgmd import LgmdLayer, disparity_count
from ..runtime.perception.threat import Threat

_NEIGHBOURS = np.array([[1, 2, 1], [2, 0, 2], [1, 2, 1]], np.float32) * np.float32(INHIBITION / 8)
_ZEROS = cv2.BORDER_CONSTANT


class _EyeLayers:
    """One eye's layers. P is float32, which OpenCV filters fastest; S and Ce fit in bytes."""

    def __init__(self, height: int, width: int, padded_width: int) -> None:
        self._grey, self._last, self._s, self._bytes = np.zeros((4, height, width), np.uint8)
        self._p, self._floats = np.zeros((2, height, width), np.float32)
        self._g, self._spectra = np.zeros((2, height, padded_width), np.float32)
        self._has_past = False

    def update(self, image: np.ndarray) -> Tuple[int, ...]:
        """Computes G, and returns the box round its live cells."""
        self._grey, self._last = self._last, self._grey
        grey, p, s, floats, scratch = self._grey, self._p, self._s, self._floats, self._bytes
        cv2.cvtColor(image, cv2.COLOR_BGR2GRAY, grey)
        last = self._last if self._has_past else grey
        self._has_past = True

        inhibition = cv2.convertScaleAbs(cv2.filter2D(p, -1, _NEIGHBOURS, floats, borderType=_ZEROS), scratch)
        cv2.scaleAdd(p, PERSISTENCE, cv2.subtract(grey, last, floats, dtype=cv2.CV_32F), p)
        cv2.subtract(cv2.convertScaleAbs(p, s), inhibition, s)  # saturates at zero
        ce = cv2.blur(s, (3, 3), scratch, borderType=_ZEROS)
        cv2.multiply(s, ce, floats, 1 / (cv2.minMaxLoc(ce)[1] / GROUPING + GROUPING_FLOOR), cv2.CV_32F)
        return tuple(cv2.boundingRect(cv2.compare(floats, (THRESHOLD,), cv2.CMP_GE, scratch)))  # type: ignore[call-overload]

    def spectra(self, rows: slice) -> np.ndarray:
        g = self._g[rows]
        cv2.threshold(self._floats[rows], THRESHOLD - 1e-4, 0, cv2.THRESH_TOZERO, g[:, : self._p.shape[1]])
        return cv2.dft(g, self._spectra[rows], cv2.DFT_ROWS)


class OpenCvBiLgmd:
    """The published model. Equation 12 is one DFT of each row that is live in both eyes, and one back."""

    def __init__(self, rig: Rig) -> None:
        self._count = disparity_count(rig)
        # Padded so that no disparity wraps round, to a length that transforms quickly.
        padded_width = 32 * cv2.getOptimalDFTSize(-(-(rig.width + self._count) // 32))
        self._left, self._right = (_EyeLayers(rig.height, rig.width, padded_width) for _ in range(2))
        self._spectrum, self._match = np.zeros((2, 1, padded_width), np.float32)
        self._lgmd = LgmdLayer(rig)

    def step(self, frame: Frame) -> Threat:
        assert frame.right is not None
        x, y, width, height = self._left.update(frame.left)
        _, right_y, _, right_height = self._right.update(frame.right)
        rows = slice(max(y, right_y), min(y + height, right_y + right_height))
        disparity_px = self._best_match(rows) if rows.start < rows.stop else 0
        return self._lgmd.decide(frame.time_s, disparity_px, (x, y, width, height) if width else None)

    def _best_match(self, rows: slice) -> int:
        left, right = self._left.spectra(rows), self._right.spectra(rows)
        cv2.reduce(cv2.mulSpectrums(left, right, cv2.DFT_ROWS, left, True), 0, cv2.REDUCE_SUM, self._spectrum)
        cv2.idft(self._spectrum, self._match, cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)
        _, best, _, (disparity_px, _) = cv2.minMaxLoc(self._match[:, : self._count])
        return disparity_px if best > THRESHOLD**2 / 2 else 0  # less is the transform's rounding


class OpenCvSgbm:
    """Semi-global matching, 3-way, 64 disparities. It stops at the disparity map and decides nothing."""

    DISPARITIES = 64
    BLOCK = 5

    def __init__(self, rig: Rig) -> None:
        self._left, self._right = np.zeros((2, rig.height, rig.width), np.uint8)
        self._sixteenths_px = np.zeros((rig.height, rig.width), np.int16)
        self._matcher = cv2.StereoSGBM.create(
            numDisparities=self.DISPARITIES,
            blockSize=self.BLOCK,
            P1=8 * self.BLOCK**2,  # the penalties that OpenCV's manual advises
            P2=32 * self.BLOCK**2,
            mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
        )

    def step(self, frame: Frame) -> np.ndarray:
        assert frame.right is not None
        cv2.cvtColor(frame.left, cv2.COLOR_BGR2GRAY, self._left)
        cv2.cvtColor(frame.right, cv2.COLOR_BGR2GRAY, self._right)
        return self._matcher.compute(self._left, self._right, self._sixteenths_px)
