"""The dark channel prior, with a guided filter."""

from typing import List

import numpy as np
from numpy import float32 as f32

from ..program import KernelLaunch
from ..simt import block_stride, grid_stride, kernel
from .airlight import finding_airlight
from .filters import LEAST, spreading
from .guided import colours_at, make_guide, maps_like, on_and_off, recovering

OMEGA = 0.7  # the usual 0.95 darkens skies
PATCH_REACH_PX, BRIGHTEST_PIXELS = 7, 300


def by_dark_channel(hazy: np.ndarray, clear: np.ndarray) -> List[KernelLaunch]:
    """The images are uint8 [y, 3x + channel]."""
    least, mean, dark, no_sky = (maps_like(hazy) for _ in range(4))
    greys, rough, airlight = maps_like(hazy, 2), maps_like(hazy, 2), np.ones(1, f32)
    return [
        KernelLaunch(make_guide, (hazy, greys), len(hazy), 256),
        KernelLaunch(split, (hazy, least, mean), len(hazy), 256),
        spreading(least, LEAST, PATCH_REACH_PX, dark),
        *finding_airlight(dark, mean, no_sky, BRIGHTEST_PIXELS, 0, airlight),
        KernelLaunch(transmit, (dark, greys, airlight, rough), len(hazy), 256),
        *recovering(hazy, greys, rough, airlight, True, clear),
    ]


@kernel
def split(image: np.ndarray, least: np.ndarray, mean: np.ndarray) -> None:
    for y in grid_stride(len(image)):
        row = image[y]
        for x in block_stride(least.shape[2]):
            blue, green, red = colours_at(row, x)
            least[0, y, x] = f32(on_and_off(row, x)[1]) * f32(1 / 255)
            mean[0, y, x] = (blue + green + red) * f32(1 / 3)


@kernel
def transmit(dark: np.ndarray, greys: np.ndarray, airlight: np.ndarray, rough: np.ndarray) -> None:
    per_dark = f32(OMEGA) / airlight[0]
    for y in grid_stride(dark.shape[1]):
        for x in block_stride(dark.shape[2]):
            through = f32(1) - per_dark * dark[0, y, x]
            rough[0, y, x], rough[1, y, x] = through, through * greys[0, y, x]
