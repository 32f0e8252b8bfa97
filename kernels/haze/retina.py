"""The eagle's ON and OFF retina, with its paper's constants. docs/researcher/haze.md lists the guesses."""

from typing import List

import numpy as np
from numpy import float32 as f32

from ..program import KernelLaunch
from ..simt import block_stride, grid_stride, kernel
from .dark_channel import finding_airlight
from .filters import GREATEST, LEAST, box_filter, gaussian, min_max_filter, separable_filter
from .guided_filter import make_guide, maps_like, on_and_off, recovering

ALPHA, BETA = 7, -0.5
SKY_BRIGHTNESS, SKY_SATURATION_PERCENT, SKY_CONTRAST = 0.65, 10, 0.08
OMEGA, SKY_TRANSMISSION, BRIGHTEST_SHARE = 0.98, 0.65, 0.05
PATCH_REACH_PX = 7
BIPOLAR, CENTRE, SURROUND, SKY_EDGE = gaussian(1.4, 3), gaussian(0.8, 3), gaussian(0.7, 3), gaussian(5, 15)


def retina_steps(hazy: np.ndarray, clear: np.ndarray) -> List[KernelLaunch]:
    """The images are uint8 [y, 3x + channel]."""
    on, off, centre, surround, sky, soft_sky = (maps_like(hazy) for _ in range(6))
    greys, rough, airlight = maps_like(hazy, 2), maps_like(hazy, 2), np.ones(1, f32)
    response = (1 / (1 + np.exp(-ALPHA * (np.arange(256) / 255 + BETA)))).astype(f32)
    bipolar, patches = centre, rough  # each is done with before the other is written
    return [
        KernelLaunch(make_guide, (hazy, greys), len(hazy), 256),
        box_filter(greys, PATCH_REACH_PX, patches),
        KernelLaunch(receive, (hazy, response, patches, on, off, sky), len(hazy), 256),
        separable_filter(on, BIPOLAR, BIPOLAR, bipolar),
        min_max_filter(bipolar, GREATEST, PATCH_REACH_PX, on),
        separable_filter(off, BIPOLAR, BIPOLAR, bipolar),
        min_max_filter(bipolar, LEAST, PATCH_REACH_PX, off),
        separable_filter(off, CENTRE, CENTRE, centre),
        separable_filter(off, SURROUND, SURROUND, surround),
        separable_filter(sky, SKY_EDGE, SKY_EDGE, soft_sky),
        *finding_airlight(on, on, sky, 1, BRIGHTEST_SHARE, airlight),
        KernelLaunch(transmit, (off, centre, surround, soft_sky, greys, airlight, rough), len(hazy), 256),
        *recovering(hazy, greys, rough, airlight, False, clear),
    ]


@kernel
def receive(
    image: np.ndarray,
    response: np.ndarray,
    patches: np.ndarray,
    on: np.ndarray,
    off: np.ndarray,
    sky: np.ndarray,
) -> None:
    """Photoreceptors and horizontal cells, and which pixels are sky."""
    for y in grid_stride(len(image)):
        row = image[y]
        for x in block_stride(on.shape[2]):
            most, least = on_and_off(row, x)
            on[0, y, x], off[0, y, x] = response[np.uintp(most)], response[np.uintp(least)]
            bright = f32(most) > f32(255 * SKY_BRIGHTNESS)
            pale = 100 * (most - least) < SKY_SATURATION_PERCENT * most
            flat = patches[1, y, x] - patches[0, y, x] * patches[0, y, x] < f32(SKY_CONTRAST**2)
            sky[0, y, x] = f32(1) if bright & pale & flat else f32(0)


@kernel
def transmit(
    off: np.ndarray,
    centre: np.ndarray,
    surround: np.ndarray,
    sky: np.ndarray,
    greys: np.ndarray,
    airlight: np.ndarray,
    rough: np.ndarray,
) -> None:
    """Ganglion cells, and from them the transmission."""
    per_off = f32(OMEGA) / airlight[0]
    for y in grid_stride(off.shape[1]):
        for x in block_stride(off.shape[2]):
            through = f32(1) - per_off * (off[0, y, x] + centre[0, y, x] - surround[0, y, x])
            through += sky[0, y, x] * (f32(SKY_TRANSMISSION) - through)
            rough[0, y, x], rough[1, y, x] = through, through * greys[0, y, x]
