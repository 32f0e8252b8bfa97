"""The sensor model's kernel: gain, vignetting, shot noise and quantisation."""

from typing import Any

import numpy as np

from ..simt import helper, kernel
from .intrinsics import clamp, float32, int32


@helper
def _quantise(light: float, noise: float, sigma: float) -> Any:
    # Shot noise grows with the light; `sigma` holds at mid-grey.
    spread = sigma * (float32(0.6) + light * float32(0.4 / 128))
    return np.uint8(int32(clamp(light + noise * spread + float32(0.5), 0, 255)))


@kernel
def expose(
    image: np.ndarray,
    canvas: np.ndarray,
    gains: np.ndarray,
    vignette: float,
    sigma: float,
    noise: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Fills image[y, 3 * x]. Row y takes its noise, shared and then for each colour, from `starts[y]`."""
    height, width = image.shape[0], image.shape[1] // 3
    falloff = float32(4 * vignette / (width * width + height * height))
    blue_gain = float32(gains[0])
    green_gain = float32(gains[1])
    red_gain = float32(gains[2])
    spread = float32(sigma)
    shared, per_channel, middle = float32(0.8), float32(0.6), float32((width - 1) / 2)
    for y in range(height):
        row, blue, green, red = image[y], canvas[y, 0], canvas[y, 1], canvas[y, 2]
        grey, first = noise[starts[y, 0] :], noise[starts[y, 1] :]
        second, third = first[width:], first[2 * width :]
        down = float32((y - (height - 1) / 2) ** 2)
        for x in range(width):
            across = float32(int32(x)) - middle
            vignetting, common = float32(1) - falloff * (across * across + down), shared * grey[x]
            row[3 * x] = _quantise(blue[x] * blue_gain * vignetting, common + per_channel * first[x], spread)
            row[3 * x + 1] = _quantise(
                green[x] * green_gain * vignetting, common + per_channel * second[x], spread
            )
            row[3 * x + 2] = _quantise(
                red[x] * red_gain * vignetting, common + per_channel * third[x], spread
            )
