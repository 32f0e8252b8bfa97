"""Dehazes arrays: `dehaze` for one picture, and `Dehazer` for the frames of a video."""

from typing import List, Optional

import numpy as np

from ....kernels.haze.dark_channel import dark_channel_steps
from ....kernels.haze.plan import MIN_SIDE_PX, ON_SCREEN, TemporalFilter, veil_steps
from ....kernels.haze.retina import retina_steps
from ....kernels.program import Backend, CpuRunner, Program
from ...camera.frame import checked_bgr
from ...errors import InputError
from . import DEFAULT, MAX_MEGAPIXELS, METHODS


def dehaze(image: np.ndarray, method: str = DEFAULT) -> np.ndarray:
    """Returns a dehazed copy of a uint8 BGR picture."""
    height, width = checked_bgr(image).shape[:2]
    return Dehazer(width, height, method)(image)


def check_size(width: int, height: int, method: str) -> None:
    if method not in METHODS:
        raise InputError(f"there is no dehazing method {method!r}; choose from {', '.join(METHODS)}")
    if min(width, height) < MIN_SIDE_PX or width * height > MAX_MEGAPIXELS[method] * 10**6:
        raise InputError(
            f"{method} dehazes from {MIN_SIDE_PX} pixels a side to {MAX_MEGAPIXELS[method]} "
            f"megapixels, not {width}x{height}; resize the picture"
        )


class Dehazer:
    """Dehazes frames of one size. It allocates nothing after it is constructed."""

    def __init__(self, width: int, height: int, method: str = DEFAULT, backend: Backend = CpuRunner) -> None:
        check_size(width, height, method)
        self.size = (width, height)
        hazy, clear = (np.zeros((height, 3 * width), np.uint8) for _ in range(2))
        self._filter = TemporalFilter(ON_SCREEN)
        inputs: List[np.ndarray] = [hazy]
        if method == DEFAULT:
            steps = veil_steps([hazy], [clear], self._filter.limits)
            inputs.append(self._filter.limits)
        else:
            steps = (retina_steps if method == "published" else dark_channel_steps)(hazy, clear)
        self._run = backend(Program(steps, inputs, [clear]))
        self._clear, self._other_inputs = clear.reshape(height, width, 3), inputs[1:]

    def __call__(self, image: np.ndarray, time_s: Optional[float] = None) -> np.ndarray:
        """Dehazes a frame into a buffer that the next call reuses. With times, the correction is smoothed."""
        image = checked_bgr(image, self.size)
        if np.may_share_memory(image, self._clear):
            image = image.copy()
        self._filter.at(time_s)
        self._run(image.reshape(len(image), -1), *self._other_inputs)
        return self._clear
