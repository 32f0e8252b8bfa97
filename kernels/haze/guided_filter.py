"""The published methods' last stage: a guided filter refines the transmission, and the scene is recovered."""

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


def recovery_steps(
    hazy: np.ndarray,
    guide: np.ndarray,
    coarse: np.ndarray,
    airlight: np.ndarray,
    reflect: bool,
    clear: np.ndarray,
) -> List[KernelLaunch]:
    """Launches that filter the transmission and invert the atmospheric scattering model.

    `guide` holds the grey image and its square; `coarse` the transmission, and that times the grey image.
    A result below black becomes its absolute value if `reflect`, and otherwise black.
    """
    guide_means, means = maps_like(hazy, 2), maps_like(hazy, 2)
    return [
        box_filter(guide, RADIUS_PX, guide_means),
        box_filter(coarse, RADIUS_PX, means),
        KernelLaunch(fit_coefficients, (guide_means, means, coarse), len(hazy), 256),
        box_filter(coarse, RADIUS_PX, means),
        KernelLaunch(recover, (hazy, guide, means, airlight, f32(reflect), clear), len(hazy), 256),
    ]


@helper
def colours_at(row: np.ndarray, x: int) -> Any:
    """Blue, green and red from 0 to 1."""
    unit = f32(1 / 255)
    return f32(at(row, 3 * x)) * unit, f32(at(row, 3 * x + 1)) * unit, f32(at(row, 3 * x + 2)) * unit


@helper
def max_and_min(row: np.ndarray, x: int) -> Any:
    """The maximum and minimum of a pixel's colours, in levels."""
    blue, green, red = at(row, 3 * x), at(row, 3 * x + 1), at(row, 3 * x + 2)
    return int32(max(blue, max(green, red))), int32(min(blue, min(green, red)))


@kernel
def make_guide(image: np.ndarray, guide: np.ndarray) -> None:
    for y in grid_stride(len(image)):
        row, grey, square = image[y], guide[0, y], guide[1, y]
        for x in block_stride(grey.size):
            blue, green, red = colours_at(row, x)
            level = f32(0.114) * blue + f32(0.587) * green + f32(0.299) * red
            grey[x], square[x] = level, level * level


@kernel
def fit_coefficients(guide_means: np.ndarray, means: np.ndarray, coefficients: np.ndarray) -> None:
    """Fits the guided filter's linear model, transmission = slope * grey + intercept, in each window."""
    for y in grid_stride(coefficients.shape[1]):
        for x in block_stride(coefficients.shape[2]):
            grey, mean = guide_means[0, y, x], means[0, y, x]
            slope = (means[1, y, x] - grey * mean) / (guide_means[1, y, x] - grey * grey + f32(EPSILON))
            coefficients[0, y, x], coefficients[1, y, x] = slope, mean - slope * grey


@helper
def _level(light: Any, reflect: Any) -> Any:
    return to_byte(f32(255) * (light if light > f32(0) else -reflect * light))


@kernel
def recover(
    image: np.ndarray,
    guide: np.ndarray,
    coefficients: np.ndarray,
    airlight: np.ndarray,
    reflect: float,
    clear: np.ndarray,
) -> None:
    airlight_level = airlight[0]
    for y in grid_stride(len(image)):
        row = image[y]
        out = clear[y]
        grey = guide[0, y]
        slope = coefficients[0, y]
        intercept = coefficients[1, y]
        for x in block_stride(grey.size):
            transmission = slope[x] * grey[x] + intercept[x]
            transmission = transmission if transmission > f32(MIN_TRANSMISSION) else f32(MIN_TRANSMISSION)
            gain = f32(1) / (transmission if transmission < f32(1) else f32(1))
            blue, green, red = colours_at(row, x)
            put(out, 3 * x, _level((blue - airlight_level) * gain + airlight_level, reflect))
            put(out, 3 * x + 1, _level((green - airlight_level) * gain + airlight_level, reflect))
            put(out, 3 * x + 2, _level((red - airlight_level) * gain + airlight_level, reflect))
