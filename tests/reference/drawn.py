"""Small stereo pairs whose every shift is known: a textured wall, and discs in front of it."""

from typing import NamedTuple

import cv2
import numpy as np

_MARGIN = 128


class Disc(NamedTuple):
    x: float
    y: float
    radius: float
    disparity: float
    colour: tuple = (30, 60, 220)


def wall(height, width, grain_px, seed=0):
    """A texture with a margin to shift it by, and detail at every level of a pyramid."""
    rng = np.random.default_rng(seed)
    texture = np.zeros((height + 2 * _MARGIN, width + 2 * _MARGIN, 3), np.float32)
    for sigma_px in (grain_px, 4 * grain_px):
        noise = rng.standard_normal(texture.shape, np.float32) + rng.standard_normal((*texture.shape[:2], 1))
        layer = cv2.GaussianBlur(noise, None, sigma_px)
        texture += 18 * layer / layer.std()
    return texture + 120


def pair(texture, disparity, discs=(), shift=(0, 0), light=1.0):
    """[eye, y, x, channel]. The wall is moved right and down by `shift`."""
    height, width = (side - 2 * _MARGIN for side in texture.shape[:2])
    y, x = np.mgrid[:height, :width].astype(np.float32)
    eyes = []
    for eye in range(2):
        across, down = x + (_MARGIN - shift[0] + eye * disparity), y + (_MARGIN - shift[1])
        image = cv2.remap(texture, np.float32(across), np.float32(down), cv2.INTER_CUBIC)
        for disc in discs:
            cover = np.clip(disc.radius + 0.5 - np.hypot(x - disc.x + eye * disc.disparity, y - disc.y), 0, 1)
            image += cover[..., None] * (disc.colour - image)
        eyes.append(np.clip(light * image + 0.5, 0, 255).astype(np.uint8))
    return np.array(eyes)
