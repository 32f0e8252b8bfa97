"""Light that moves: the shadows of clouds and boughs on the scenery, and the sun's glare in the lens."""

import cv2
import numpy as np
from numpy.random import Generator

from ...camera.frame import Rig
from .geometry import DOWN, horizontal, unit
from .motion import GROUND_M, CameraPath
from .textures import tiling_noise

_SHADOWS_FADE_M = 100.0


class Shadows:
    """Patches of shade, 0.3 to 3 m across, that drift with the wind over the ground and what stands on it."""

    def __init__(self, rng: Generator, sun: np.ndarray, wind_mps: np.ndarray) -> None:
        shade = np.clip(4 * (tiling_noise(rng, 0.7, 256, 8) - 0.3), 0, 1)
        self._shade = shade * np.float32(rng.uniform(0.3, 0.6))
        self._texels_per_m = rng.uniform(30, 100)
        self._slant = sun[:2] / sun[2]
        self._drift_mps = wind_mps[:2] + rng.uniform(-1, 1, 2)

    def draw(
        self,
        canvas: np.ndarray,
        inverse_depth: np.ndarray,
        time_s: float,
        camera_m: np.ndarray,
        to_pixel: np.ndarray,
    ) -> None:
        """Darkens each pixel by the shade where a ray from the sun through it meets the ground."""
        height, width = inverse_depth.shape
        to_ground = np.c_[np.eye(2), -self._slant]
        to_texel = (self._texels_per_m * to_ground @ np.linalg.inv(to_pixel)).astype(np.float32)
        origin_m = to_ground @ (camera_m - GROUND_M * DOWN) - self._drift_mps * time_s
        origin = (self._texels_per_m * origin_m % len(self._shade)).astype(np.float32)
        x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
        depth_m = 1 / np.maximum(inverse_depth, np.float32(1 / _SHADOWS_FADE_M))
        u, v = (
            (row[0] * x + (row[1] * y + row[2])) * depth_m + start for row, start in zip(to_texel, origin)
        )
        shade = cv2.remap(self._shade, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        canvas[..., :width] *= (1 - shade * (1 - depth_m / np.float32(_SHADOWS_FADE_M)))[:, None]


class Glare:
    """A low sun in or near the view: a veil round it, and ghosts on the line through the image's centre."""

    def __init__(self, rng: Generator, rig: Rig, path: CameraPath, duration_s: float) -> None:
        bearing_rad = path.yaw_rad(duration_s / 2) + rng.uniform(-0.6, 0.6)
        self._sun, self._rig = unit(horizontal(bearing_rad) - DOWN * rng.uniform(0.15, 0.6)), rig
        # Each spot's place, as a multiple of the sun's offset from the centre; its sigma in radians; its BGR.
        self._spots = [
            (1.0, 0.035, np.full(3, 900.0)),
            (1.0, rng.uniform(0.2, 0.4), np.full(3, rng.uniform(60, 130))),
        ]
        self._spots += [
            (rng.uniform(-1, 0.7), rng.uniform(0.015, 0.06), rng.uniform(10, 70, 3)) for _ in range(4)
        ]

    def draw(self, canvas: np.ndarray, to_pixel: np.ndarray) -> None:
        rig, (x, y, ahead) = self._rig, to_pixel @ self._sun
        if ahead < 0.5:
            return
        places, sigmas_rad, colours = map(np.array, zip(*self._spots))

        def profiles(count: int, centre_px: float, sun_px: float) -> np.ndarray:
            offsets_px = np.arange(count)[:, None] - centre_px - places * (sun_px - centre_px)
            return np.exp(-np.minimum(0.5 * (offsets_px / (sigmas_rad * rig.focal_px)) ** 2, 30)).astype(
                np.float32
            )

        lit = (colours.T * min(4 * (ahead - 0.5), 1)).astype(np.float32)
        rows = profiles(rig.height, rig.centre_y_px, y / ahead)[:, None] * lit
        canvas[..., : rig.width] += rows @ profiles(rig.width, rig.centre_x_px, x / ahead).T
