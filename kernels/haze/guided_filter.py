"""How both published methods end: a guided filter of the transmission, and the scattering model undone."""

from typing import Any, List

import numpy as np
from numpy import float32 as f32
from numpy import int32

from ..program import KernelLaunch
from ..simt import at, block_stride, grid_stride, helper, kernel, put
from .filters import box_filter
from .restore import to_byte

RADIUS_PX, EPSILON, MIN_TRANSMISSION = 30, 0.001, 0.1


def maps_like(image: np.ndarray, count: int = 1) -> np.ndarray:
    return np.zeros((count, image.shape[0], image.shape[1] // 3), f32)


def recovering(
    hazy: np.ndarray,
    greys: np.ndarray,
    rough: np.ndarray,
    airlight: np.ndarray,
    folds: bool,
    clear: np.ndarray,
) -> List[KernelLaunch]:
    """`greys` holds the guide and its square, and `rough` the transmission and that times the guide.

    A result below black is mirrored if `folds`, and otherwise black.
    """
    grey_means, means = maps_like(hazy, 2), maps_like(hazy, 2)
    return [
        box_filter(greys, RADIUS_PX, grey_means),
        box_filter(rough, RADIUS_PX, means),
        KernelLaunch(fit_lines, (grey_means, means, rough), len(hazy), 256),
        box_filter(rough, RADIUS_PX, means),
        KernelLaunch(recover, (hazy, greys, means, airlight, f32(folds), clear), len(hazy), 256),
    ]


@helper
def colours_at(row: np.ndarray, x: int) -> Any:
    """Blue, green and red from 0 to 1."""
    unit = f32(1 / 255)
    return f32(at(row, 3 * x)) * unit, f32(at(row, 3 * x + 1)) * unit, f32(at(row, 3 * x + 2)) * unit


@helper
def on_and_off(row: np.ndarray, x: int) -> Any:
    """The greatest and the least of a pixel's colours, in levels."""
    blue, green, red = at(row, 3 * x), at(row, 3 * x + 1), at(row, 3 * x + 2)
    return int32(max(blue, max(green, red))), int32(min(blue, min(green, red)))


@kernel
def make_guide(image: np.ndarray, greys: np.ndarray) -> None:
    for y in grid_stride(len(image)):
        row, grey, square = image[y], greys[0, y], greys[1, y]
        for x in block_stride(grey.size):
            blue, green, red = colours_at(row, x)
            level = f32(0.114) * blue + f32(0.587) * green + f32(0.299) * red
            grey[x], square[x] = level, level * level


@kernel
def fit_lines(grey_means: np.ndarray, means: np.ndarray, lines: np.ndarray) -> None:
    """The slope and the intercept of transmission against grey, in each window."""
    for y in grid_stride(lines.shape[1]):
        for x in block_stride(lines.shape[2]):
            grey, mean = grey_means[0, y, x], means[0, y, x]
            slope = (means[1, y, x] - grey * mean) / (grey_means[1, y, x] - grey * grey + f32(EPSILON))
            lines[0, y, x], lines[1, y, x] = slope, mean - slope * grey


@helper
def _level(light: Any, folds: Any) -> Any:
    return to_byte(f32(255) * (light if light > f32(0) else -folds * light))


@kernel
def recover(
    image: np.ndarray,
    greys: np.ndarray,
    lines: np.ndarray,
    airlight: np.ndarray,
    folds: float,
    clear: np.ndarray,
) -> None:
    air = airlight[0]
    for y in grid_stride(len(image)):
        row, out, grey, slope, intercept = image[y], clear[y], greys[0, y], lines[0, y], lines[1, y]
        for x in block_stride(grey.size):
            through = slope[x] * grey[x] + intercept[x]
            through = through if through > f32(MIN_TRANSMISSION) else f32(MIN_TRANSMISSION)
            gain = f32(1) / (through if through < f32(1) else f32(1))
            blue, green, red = colours_at(row, x)
            put(out, 3 * x, _level((blue - air) * gain + air, folds))
            put(out, 3 * x + 1, _level((green - air) * gain + air, folds))
            put(out, 3 * x + 2, _level((red - air) * gain + air, folds))
