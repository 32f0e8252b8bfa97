"""The first steps of every detector's program: rectification and dehazing, on the device."""

from typing import List, Optional, Tuple

import numpy as np

from ...kernels.haze.plan import IN_FLIGHT, TemporalFilter, veil_steps
from ...kernels.program import KernelLaunch
from ...kernels.rectify import RawEye, rectifying, taps_of
from ..camera.frame import Frame, Rig


class Preprocessor:
    """Rectifies and dehazes frames into `left` and, if `count` is 2, `right`: uint8 [y, 3x + channel].

    Put `steps` and `inputs` first in a Program, and pass `of(frame)` first to each run. A detector that will
    downscale by `scale` may get the images downscaled already, which is far cheaper to rectify. It then reads
    full-size pixels through `raw_eyes`.
    """

    def __init__(self, rig: Rig, dehaze: bool = False, count: int = 2, scale: int = 1) -> None:
        self._rig, self._shape = rig, (rig.height, 3 * rig.width)
        self._scale = scale = 1 if dehaze or rig.source_px is None else scale
        self.left = np.zeros((rig.height // scale, 3 * (rig.width // scale)), np.uint8)
        self.right = np.zeros_like(self.left)
        self._count = count
        self._haze_filter: Optional[TemporalFilter] = None
        # Built from the end backwards: each stage fills `images` from new ones.
        images = [self.left, self.right][:count]
        self.steps: List[KernelLaunch] = []
        if dehaze:
            self._haze_filter = TemporalFilter(IN_FLIGHT)
            clear, images = images, [np.zeros_like(image) for image in images]
            self.steps = veil_steps(images, clear, self._haze_filter.limits, by_rows=True)
        if rig.source_px is not None:
            ideal, images = images, [np.zeros(self._shape, np.uint8) for _ in images]
            eyes = zip(images, rig.source_px, ideal)
            self.steps[:0] = [step for eye in eyes for step in rectifying(*eye, scale)]
        self.inputs: List[np.ndarray] = images + ([self._haze_filter.limits] if self._haze_filter else [])

    def raw_eyes(self) -> List[RawEye]:
        """The captured images with their remap tables. Empty if `left` and `right` are of full size."""
        rig = self._rig
        if rig.source_px is None or self._scale == 1:
            return []
        eyes = zip(self.inputs, rig.source_px)
        return [RawEye(image, taps_of(source_px, rig.width, rig.height)) for image, source_px in eyes]

    def of(self, frame: Frame) -> Tuple[np.ndarray, ...]:
        """The arrays to pass for `inputs`. Call it once a frame: it advances the dehazing's filter."""
        eyes = (frame.left, frame.right)[: self._count]
        images = [np.ascontiguousarray(eye).reshape(self._shape) for eye in eyes]
        return (*images, self._haze_filter.at(frame.time_s)) if self._haze_filter else tuple(images)
