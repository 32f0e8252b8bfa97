"""The single-camera LGMD's layers: the binocular model's first five, and then the sum of G."""

from typing import Optional

import numpy as np
from numpy import int32, int64

from ..lgmd import Layers, correlate, to_grey
from ..program import KernelLaunch
from ..simt import atomic_add, block_stride, block_sum, grid_stride, is_first_thread, kernel


@kernel
def sum_layer(g: np.ndarray, match: np.ndarray) -> None:
    for y in grid_stride(g.shape[1]):
        row, whole = g[0, y], int32(0)
        for x in block_stride(len(row)):
            whole = int32(whole + row[x])
        whole = block_sum(whole)
        if is_first_thread():
            atomic_add(match, 0, int64(whole))


class OneEyedLayers(Layers):
    """The right eye stays dark, and `match` holds the one sum."""

    def __init__(self, image: np.ndarray, mask: Optional[np.ndarray]) -> None:
        super().__init__(image, image, None if mask is None else np.concatenate([mask[:1]] * 2), 1)
        right_eye = [step for step in self.steps if step.kernel is to_grey][1]
        self.steps = [step for step in self.steps if step is not right_eye and step.kernel is not correlate]
        self.steps.append(KernelLaunch(sum_layer, (self.g, self.match), len(image)))
