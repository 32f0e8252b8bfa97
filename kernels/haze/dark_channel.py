"""The dark channel prior, with a guided filter."""

from typing import List

import numpy as np
from numpy import float32 as f32
from numpy import int32, int64

from ..program import KernelLaunch
from ..simt import atomic_add, block_stride, block_sum, grid_stride, is_first_thread, kernel, syncthreads
from .filters import LEAST, min_max_filter
from .guided_filter import colours_at, make_guide, maps_like, on_and_off, recovering

OMEGA = 0.7  # the usual 0.95 darkens skies
PATCH_RADIUS_PX, BRIGHTEST_PIXELS = 7, 300


def dark_channel_steps(hazy: np.ndarray, clear: np.ndarray) -> List[KernelLaunch]:
    """The images are uint8 [y, 3x + channel]."""
    least, mean, dark, no_sky = (maps_like(hazy) for _ in range(4))
    greys, rough, airlight = maps_like(hazy, 2), maps_like(hazy, 2), np.ones(1, f32)
    return [
        KernelLaunch(make_guide, (hazy, greys), len(hazy), 256),
        KernelLaunch(split, (hazy, least, mean), len(hazy), 256),
        min_max_filter(least, LEAST, PATCH_RADIUS_PX, dark),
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


_TOP_BIN = 4 * 255  # every 8-bit level has a bin of its own
_UNIT = 1 << 16
_GROUND, _SKY = range(2)
_COUNT, _WORTH = range(2)
_MIN_SKY = 100  # a sky under one part in this many is no sky


def finding_airlight(
    rank: np.ndarray, worth: np.ndarray, sky: np.ndarray, pixels: int, share: float, airlight: np.ndarray
) -> List[KernelLaunch]:
    """The mean `worth` of the top `pixels`, or `share` if that is more, in the sky or else in all.

    The maps are [1, y, x], from 0 to 1. Pixels that tie for the last place share it.
    """
    bins = np.zeros((2, 2, _TOP_BIN + 1), int64)
    return [
        KernelLaunch(tally, (rank, worth, sky, bins), rank.shape[1], 256),
        KernelLaunch(pick, (bins, int32(pixels), f32(share), airlight), 1, 256),
    ]


@kernel
def tally(rank: np.ndarray, worth: np.ndarray, sky: np.ndarray, bins: np.ndarray) -> None:
    for y in grid_stride(rank.shape[1]):
        for x in block_stride(rank.shape[2]):
            place, region = int32(rank[0, y, x] * f32(_TOP_BIN) + f32(0.5)), int32(sky[0, y, x])
            atomic_add(bins[region, _COUNT], place, int64(1))
            atomic_add(bins[region, _WORTH], place, int64(worth[0, y, x] * f32(_UNIT) + f32(0.5)))


@kernel
def pick(bins: np.ndarray, pixels: int, share: float, airlight: np.ndarray) -> None:
    """Empties the bins too."""
    for _ in grid_stride(1):
        in_sky = in_all = 0
        for place in block_stride(_TOP_BIN + 1):
            in_sky += bins[_SKY, _COUNT, place]
            in_all += bins[_SKY, _COUNT, place] + bins[_GROUND, _COUNT, place]
        in_sky, in_all = block_sum(in_sky), block_sum(in_all)
        ground = 1 if in_sky * _MIN_SKY < in_all else 0
        if is_first_thread():
            among = f32(in_all if ground else in_sky)
            wanted = left = min(max(f32(pixels), share * among), among)
            worth = f32(0)
            for place in range(_TOP_BIN, -1, -1):
                count = f32(bins[_SKY, _COUNT, place] + ground * bins[_GROUND, _COUNT, place])
                taken = min(count, left)
                if taken > f32(0):
                    worth += (
                        taken / count * f32(bins[_SKY, _WORTH, place] + ground * bins[_GROUND, _WORTH, place])
                    )
                    left -= taken
            airlight[0] = max(worth / (wanted * f32(_UNIT)), f32(1 / 255))
        syncthreads()
        for place in block_stride(_TOP_BIN + 1):
            for region in range(2):
                bins[region, _COUNT, place] = bins[region, _WORTH, place] = 0
