"""Dehazing by the dark channel prior, and the airlight estimate that the retina method shares."""

from typing import List

import numpy as np
from numpy import float32 as f32
from numpy import int32, int64

from ..program import KernelLaunch
from ..simt import atomic_add, block_stride, block_sum, grid_stride, is_first_thread, kernel, syncthreads
from .filters import MIN, min_max_filter
from .guided_filter import colours_at, make_guide, maps_like, max_and_min, recovery_steps

OMEGA = 0.7  # the usual 0.95 darkens skies
PATCH_RADIUS_PX, BRIGHTEST_PIXELS = 7, 300
_TOP_BIN = 4 * 255  # every 8-bit level has a bin of its own
_UNIT = 1 << 16
_GROUND, _SKY = range(2)
_COUNT, _VALUE = range(2)
_MIN_SKY = 100  # a sky under one part in this many is no sky


def dark_channel_steps(hazy: np.ndarray, clear: np.ndarray) -> List[KernelLaunch]:
    """The method's launches. The images are uint8 [y, 3x + channel]."""
    minimum, mean, dark, no_sky = (maps_like(hazy) for _ in range(4))
    guide, coarse, airlight = maps_like(hazy, 2), maps_like(hazy, 2), np.ones(1, f32)
    return [
        KernelLaunch(make_guide, (hazy, guide), len(hazy), 256),
        KernelLaunch(min_and_mean, (hazy, minimum, mean), len(hazy), 256),
        min_max_filter(minimum, MIN, PATCH_RADIUS_PX, dark),
        *airlight_steps(dark, mean, no_sky, BRIGHTEST_PIXELS, 0, airlight),
        KernelLaunch(transmission_from_dark, (dark, guide, airlight, coarse), len(hazy), 256),
        *recovery_steps(hazy, guide, coarse, airlight, True, clear),
    ]


@kernel
def min_and_mean(image: np.ndarray, minimum: np.ndarray, mean: np.ndarray) -> None:
    for y in grid_stride(len(image)):
        row = image[y]
        for x in block_stride(minimum.shape[2]):
            blue, green, red = colours_at(row, x)
            minimum[0, y, x] = f32(max_and_min(row, x)[1]) * f32(1 / 255)
            mean[0, y, x] = (blue + green + red) * f32(1 / 3)


@kernel
def transmission_from_dark(
    dark: np.ndarray, guide: np.ndarray, airlight: np.ndarray, coarse: np.ndarray
) -> None:
    per_dark = f32(OMEGA) / airlight[0]
    for y in grid_stride(dark.shape[1]):
        for x in block_stride(dark.shape[2]):
            transmission = f32(1) - per_dark * dark[0, y, x]
            coarse[0, y, x], coarse[1, y, x] = transmission, transmission * guide[0, y, x]


def airlight_steps(
    rank: np.ndarray, value: np.ndarray, sky: np.ndarray, pixels: int, share: float, airlight: np.ndarray
) -> List[KernelLaunch]:
    """Launches that average `value` over the pixels of highest `rank`, in the sky or else in the image.

    It takes `pixels` of them, or the fraction `share` if that is more. The maps are [1, y, x], from 0 to 1.
    Pixels that tie for the last place share it.
    """
    bins = np.zeros((2, 2, _TOP_BIN + 1), int64)
    return [
        KernelLaunch(histogram, (rank, value, sky, bins), rank.shape[1], 256),
        KernelLaunch(mean_of_top_bins, (bins, int32(pixels), f32(share), airlight), 1, 256),
    ]


@kernel
def histogram(rank: np.ndarray, value: np.ndarray, sky: np.ndarray, bins: np.ndarray) -> None:
    for y in grid_stride(rank.shape[1]):
        for x in block_stride(rank.shape[2]):
            slot, region = int32(rank[0, y, x] * f32(_TOP_BIN) + f32(0.5)), int32(sky[0, y, x])
            atomic_add(bins[region, _COUNT], slot, int64(1))
            atomic_add(bins[region, _VALUE], slot, int64(value[0, y, x] * f32(_UNIT) + f32(0.5)))


@kernel
def mean_of_top_bins(bins: np.ndarray, pixels: int, share: float, airlight: np.ndarray) -> None:
    """Sets the airlight from the histogram's highest bins, and clears the histogram."""
    for _ in grid_stride(1):
        in_sky = in_all = 0
        for slot in block_stride(_TOP_BIN + 1):
            in_sky += bins[_SKY, _COUNT, slot]
            in_all += bins[_SKY, _COUNT, slot] + bins[_GROUND, _COUNT, slot]
        in_sky, in_all = block_sum(in_sky), block_sum(in_all)
        ground = 1 if in_sky * _MIN_SKY < in_all else 0
        if is_first_thread():
            population = f32(in_all if ground else in_sky)
            wanted = remaining = min(max(f32(pixels), share * population), population)
            value = f32(0)
            for slot in range(_TOP_BIN, -1, -1):
                count = f32(bins[_SKY, _COUNT, slot] + ground * bins[_GROUND, _COUNT, slot])
                taken = min(count, remaining)
                if taken > f32(0):
                    value += (
                        taken / count * f32(bins[_SKY, _VALUE, slot] + ground * bins[_GROUND, _VALUE, slot])
                    )
                    remaining -= taken
            airlight[0] = max(value / (wanted * f32(_UNIT)), f32(1 / 255))
        syncthreads()
        for slot in block_stride(_TOP_BIN + 1):
            for region in range(2):
                bins[region, _COUNT, slot] = bins[region, _VALUE, slot] = 0
