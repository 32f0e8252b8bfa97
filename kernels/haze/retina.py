"""The published method: dehazing by the eagle retina's ON and OFF channels, with its paper's constants.

docs/researcher/haze.md says what had to be guessed.
"""

from typing import List

import numpy as np
from numpy import float32 as f32

from ..program import KernelLaunch
from ..simt import block_stride, grid_stride, kernel
from .dark_channel import airlight_steps
from .filters import MAX, MIN, box_filter, gaussian, min_max_filter, separable_filter
from .guided_filter import make_guide, maps_like, max_and_min, recovery_steps

ALPHA, BETA = 7, -0.5
SKY_BRIGHTNESS, SKY_SATURATION_PERCENT, SKY_CONTRAST = 0.65, 10, 0.08
OMEGA, SKY_TRANSMISSION, BRIGHTEST_SHARE = 0.98, 0.65, 0.05
PATCH_RADIUS_PX = 7
BIPOLAR, CENTRE, SURROUND, SKY_EDGE = gaussian(1.4, 3), gaussian(0.8, 3), gaussian(0.7, 3), gaussian(5, 15)


def retina_steps(hazy: np.ndarray, clear: np.ndarray) -> List[KernelLaunch]:
    """The method's launches. The images are uint8 [y, 3x + channel]."""
    on, off, centre, surround, sky, soft_sky = (maps_like(hazy) for _ in range(6))
    guide, coarse, airlight = maps_like(hazy, 2), maps_like(hazy, 2), np.ones(1, f32)
    response = (1 / (1 + np.exp(-ALPHA * (np.arange(256) / 255 + BETA)))).astype(f32)
    bipolar, patches = centre, coarse  # each is done with before the other is written
    return [
        KernelLaunch(make_guide, (hazy, guide), len(hazy), 256),
        box_filter(guide, PATCH_RADIUS_PX, patches),
        KernelLaunch(photoreceptors, (hazy, response, patches, on, off, sky), len(hazy), 256),
        separable_filter(on, BIPOLAR, BIPOLAR, bipolar),
        min_max_filter(bipolar, MAX, PATCH_RADIUS_PX, on),
        separable_filter(off, BIPOLAR, BIPOLAR, bipolar),
        min_max_filter(bipolar, MIN, PATCH_RADIUS_PX, off),
        separable_filter(off, CENTRE, CENTRE, centre),
        separable_filter(off, SURROUND, SURROUND, surround),
        separable_filter(sky, SKY_EDGE, SKY_EDGE, soft_sky),
        *airlight_steps(on, on, sky, 1, BRIGHTEST_SHARE, airlight),
        KernelLaunch(
            ganglion_cells, (off, centre, surround, soft_sky, guide, airlight, coarse), len(hazy), 256
        ),
        *recovery_steps(hazy, guide, coarse, airlight, False, clear),
    ]


@kernel
def photoreceptors(
    image: np.ndarray,
    response: np.ndarray,
    patches: np.ndarray,
    on: np.ndarray,
    off: np.ndarray,
    sky: np.ndarray,
) -> None:
    """Computes the photoreceptors' and horizontal cells' ON and OFF responses, and the sky mask."""
    for y in grid_stride(len(image)):
        row = image[y]
        for x in block_stride(on.shape[2]):
            maximum, minimum = max_and_min(row, x)
            on[0, y, x], off[0, y, x] = response[np.uintp(maximum)], response[np.uintp(minimum)]
            bright = f32(maximum) > f32(255 * SKY_BRIGHTNESS)
            pale = 100 * (maximum - minimum) < SKY_SATURATION_PERCENT * maximum
            flat = patches[1, y, x] - patches[0, y, x] * patches[0, y, x] < f32(SKY_CONTRAST**2)
            sky[0, y, x] = f32(1) if bright & pale & flat else f32(0)


@kernel
def ganglion_cells(
    off: np.ndarray,
    centre: np.ndarray,
    surround: np.ndarray,
    sky: np.ndarray,
    guide: np.ndarray,
    airlight: np.ndarray,
    coarse: np.ndarray,
) -> None:
    """Computes the ganglion cells' centre-surround response, and from it the transmission."""
    per_off = f32(OMEGA) / airlight[0]
    for y in grid_stride(off.shape[1]):
        for x in block_stride(off.shape[2]):
            transmission = f32(1) - per_off * (off[0, y, x] + centre[0, y, x] - surround[0, y, x])
            transmission += sky[0, y, x] * (f32(SKY_TRANSMISSION) - transmission)
            coarse[0, y, x], coarse[1, y, x] = transmission, transmission * guide[0, y, x]
