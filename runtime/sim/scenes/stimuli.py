"""The synthetic stimuli of the binocular LGMD paper: flat shapes on flat grey, 600x600 at 30 Hz.

The paper gives no rig, sizes or speeds; those here are ours.
"""

from typing import Any, Dict, List, Tuple

import numpy as np

from ...camera.frame import Frame
from ...errors import InputError
from .geometry import centred_rig
from .options import STIMULI, require_range
from .sequence import GroundTruth, StereoSequence

_SIZE = 600
_HALF_M = 0.25
_FAR_M, _NEAR_M, _SIDEWAYS_DEPTH_M = 7.0, 1.0, 3.0
_PERIOD_M = 0.6


class LgmdStimulus(StereoSequence):
    """A square, a bar or a grating, centred between the eyes. Greys run from 0 to 1."""

    def __init__(
        self,
        kind: str,
        seed: int = 0,
        object_grey: float = 0.0,
        background_grey: float = 0.5,
        noise_variance: float = 0.0,
        leftward: bool = False,
        focal_px: float = 600.0,
        baseline_m: float = 0.1,
    ) -> None:
        if kind not in STIMULI:
            raise InputError(f"there is no stimulus {kind!r}: choose from {', '.join(STIMULI)}")
        require_range("the object's grey", object_grey, 0, 1)
        require_range("the background's grey", background_grey, 0, 1)
        require_range("the noise variance", noise_variance, 0, 1)
        require_range("the focal length in pixels", focal_px, 100, 1200)
        require_range("the baseline in metres", baseline_m, 0.01, 1)
        self.kind, self.seed, self.fps, self.duration_s = kind, seed, 30.0, 2.0
        self.rig = centred_rig(_SIZE, _SIZE, focal_px, baseline_m)
        self._object_grey = object_grey
        self._background_grey = background_grey
        self._noise_variance = noise_variance
        self._leftward, self._approaches = leftward, "approach" in kind
        self._images = np.empty((2, _SIZE, _SIZE, 3), np.uint8)

    def depth_m(self, time_s: float) -> float:
        progress = time_s / self.duration_s
        if self.kind == "paper-approach":  # a constant speed
            return _FAR_M + (_NEAR_M - _FAR_M) * progress
        if self.kind == "paper-recede":
            return _NEAR_M + (_FAR_M - _NEAR_M) * progress
        if self._approaches:  # the image grows steadily in pattern 2, and ever more slowly in pattern 3
            grown = progress if self.kind == "paper-approach-2" else progress * (1.8 - 0.8 * progress)
            return 1 / (1 / _FAR_M + (1 / _NEAR_M - 1 / _FAR_M) * grown)
        return _SIDEWAYS_DEPTH_M

    def _spans_m(self, time_s: float) -> List[Tuple[float, float]]:
        """The left and right end of each bar."""
        front_m = 2 * time_s / self.duration_s - 1
        bars = [(front_m + bar * _PERIOD_M, front_m + (bar + 0.5) * _PERIOD_M) for bar in range(-20, 20)]
        spans = {
            "paper-translate": [(front_m - _HALF_M, front_m + _HALF_M)],
            "paper-elongate": [(-100.0, front_m)],
            "paper-shorten": [(-100.0, -front_m)],
            "paper-grating": bars,
        }.get(self.kind, [(-_HALF_M, _HALF_M)])
        return [(-right, -left) for left, right in spans] if self._leftward else spans

    def _edges_px(self, time_s: float, eye: int) -> Tuple[np.ndarray, np.ndarray]:
        scale = self.rig.focal_px / self.depth_m(time_s)
        across = (np.array(self._spans_m(time_s)) + (0.5 - eye) * self.rig.baseline_m) * scale
        down = np.array([[-1, 1]]) * (_SIZE if self.kind == "paper-grating" else _HALF_M * scale)
        return across + self.rig.centre_x_px, down + self.rig.centre_y_px

    def render(self, time_s: float) -> Frame:
        for eye, image in enumerate(self._images):
            across, down = map(_coverage, self._edges_px(time_s, eye))
            grey = self._background_grey + np.outer(
                down * (self._object_grey - self._background_grey), across
            )
            if self._noise_variance:
                rng = np.random.default_rng([self.seed, eye, round(time_s * 1e6)])
                grey += rng.standard_normal(grey.shape, np.float32) * self._noise_variance**0.5
            image[..., 0] = image[..., 1] = image[..., 2] = np.clip(grey * 255 + 0.5, 0, 255).astype(np.uint8)
        return Frame(time_s, self._images[0], self._images[1])

    def truth(self, time_s: float) -> List[GroundTruth]:
        """Returns the shape's ground truth. Time to contact assumes the present speed."""
        across, down = self._edges_px(time_s, 0)
        box = self._clipped_box(across.min(), down.min(), across.max(), down.max())
        depth_m = self.depth_m(time_s)
        closing_mps = (self.depth_m(time_s - 1e-5) - self.depth_m(time_s + 1e-5)) / 2e-5
        return [
            GroundTruth(box, depth_m, depth_m / closing_mps if self._approaches else None, box is not None)
        ]

    def metadata(self) -> Dict[str, Any]:
        return {
            "harmless": not self._approaches,
            "object_grey": self._object_grey,
            "background_grey": self._background_grey,
            "noise_variance": self._noise_variance,
        }


def _coverage(spans_px: np.ndarray) -> np.ndarray:
    """How much of each pixel along an axis lies within the spans."""
    reached = np.clip(spans_px[..., None] - np.arange(_SIZE) + 0.5, 0, 1)
    return (reached[:, 1] - reached[:, 0]).sum(axis=0).astype(np.float32)
