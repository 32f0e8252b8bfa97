"""Haze laid over a picture whose depth is unknown."""

from typing import Optional

import cv2
import numpy as np
from numpy.random import Generator

KINDS = ("even", "patchy", "deep")


def hazed(rng: Generator, clear: np.ndarray, kind: Optional[str] = None) -> np.ndarray:
    """The BGR picture under haze of one of `KINDS`, by default any, with a little noise."""
    kind = kind or str(rng.choice(KINDS))
    height, width = clear.shape[:2]

    def drifting(knots: int) -> np.ndarray:
        coarse = rng.standard_normal((knots, knots), np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    upwards = np.linspace(-1, 1, height, dtype=np.float32)[::-1, None]
    if kind == "even":  # bright and grey, and a little thicker towards the top
        light, blueness = rng.uniform(200, 255), 0.0
        thickness = rng.uniform(0.2, 0.7) * np.exp(rng.uniform(0, 0.25) * upwards + 0.1 * drifting(5))
    elif kind == "patchy":  # dull and blue, like smoke
        light, blueness = rng.uniform(145, 210), rng.uniform(0, 0.13)
        thickness = rng.uniform(0.6, 1.3) * np.exp(rng.uniform(0, 0.3) * upwards + 0.17 * drifting(4))
    else:  # ground that runs away into fog, behind near things that are all but clear
        light, blueness = rng.uniform(155, 235), rng.uniform(-0.03, 0.06)
        thickness = rng.uniform(0.5, 1.1) * np.exp(rng.uniform(0.3, 1) * upwards + 0.15 * drifting(5))
        thickness[upwards + 0.25 * drifting(7) < rng.uniform(-1, -0.4)] = rng.uniform(0.02, 0.2)
    through = np.exp(-thickness)[..., None]
    colour = np.minimum(light * (1 + blueness * np.array([1, 0, -0.6])), 255).astype(np.float32)
    noise = rng.uniform(0.3, 1.5) * rng.standard_normal((height, width, 1), np.float32)
    return np.clip(clear * through + colour * (1 - through) + noise + 0.5, 0, 255).astype(np.uint8)
