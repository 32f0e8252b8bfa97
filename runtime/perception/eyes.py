"""The start of every stereo detector's program: captured frames in, rectified ones on the device."""

from typing import List, Tuple

import numpy as np

from ...kernels.program import Step
from ...kernels.rectify import rectifying
from ..camera.frame import Frame
from ..camera.rig import Rig


class Eyes:
    """Put `steps` and `inputs` first in a Program, and pass `of(frame)` first to each run.

    Later steps read `left` and `right`, which are uint8 [y, 3x + channel].
    """

    def __init__(self, rig: Rig) -> None:
        self.left = np.zeros((rig.height, 3 * rig.width), np.uint8)
        self.right = np.zeros_like(self.left)
        self.inputs: List[np.ndarray] = [self.left, self.right]
        self.steps: List[Step] = []
        if rig.source_px is not None:
            self.inputs = [np.zeros_like(self.left) for _ in range(2)]
            for eye in zip(self.inputs, rig.source_px, (self.left, self.right)):
                self.steps += rectifying(*eye)

    def of(self, frame: Frame) -> Tuple[np.ndarray, np.ndarray]:
        left, right = np.ascontiguousarray(frame.left), np.ascontiguousarray(frame.right)
        return left.reshape(self.left.shape), right.reshape(self.left.shape)
