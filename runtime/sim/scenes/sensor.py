"""Camera models: exposure, noise, gain, vignetting, JPEG, changes of light, a rig's flaws, and propellers."""

from functools import lru_cache
from typing import Any, Mapping

import cv2
import numpy as np
from numpy.random import Generator

from ....kernels.render.sensor import expose
from ...camera.frame import Rig
from .geometry import Pose, rotation_matrix, unit
from .options import SimOptions

_NOISE_SAMPLES = 1 << 18
_EYE_TURN_DEG = 0.15
_REPEATED_SHARE = 0.05
_BLADE_RAD = 0.3  # a blade's angular width


@lru_cache(maxsize=1)
def _noise_bank() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(_NOISE_SAMPLES + 3 * 4096, np.float32)


def jpeg_round_trip(image: np.ndarray, quality: int) -> np.ndarray:
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


class Sensor:
    """A stereo camera whose imperfections are drawn from `rng`, or absent with `options.clean`.

    `conditions` has a random stream for each condition that holds.
    """

    def __init__(
        self,
        rng: Generator,
        options: SimOptions,
        duration_s: float,
        flicker: bool,
        conditions: Mapping[str, Generator],
    ) -> None:
        realistic = not options.clean
        self.exposure_s = min(rng.uniform(0.0005, 0.008), 1 / options.fps) * realistic
        self.noise = rng.uniform(1, 4.5) * realistic  # grey levels, at mid-grey
        self.jpeg_quality = int(rng.integers(70, 96)) if rng.random() < 0.3 and realistic else None
        self._vignette = rng.uniform(0, 0.25) * realistic
        self.gains = np.ones((2, 3))
        self.gains[rng.integers(2)] += (rng.uniform(-0.12, 0.12) + rng.uniform(-0.02, 0.02, 3)) * realistic
        self._noise_seed = int(rng.integers(1 << 62))
        self._light_step = 1 + rng.choice((-1, 1)) / 3
        changes = int(rng.random() < 0.2) + int(duration_s // 10)
        self.light_changes_s = np.sort(rng.uniform(0.15, duration_s, changes * realistic))
        if flicker:
            self.light_changes_s = 0.1 + np.cumsum(rng.uniform(0.3, 1, 100) * rng.uniform(0.07, 0.5))
        self._fps, self._grey = options.fps, "grey" in conditions
        self._blurs_px, self._gammas, self._turn = np.zeros(2), np.ones(2), np.eye(3)
        self._repeat_seed = int(conditions["repeats"].integers(1 << 62)) if "repeats" in conditions else None
        if dusk := conditions.get("dusk"):
            self.exposure_s = min(dusk.uniform(0.008, 0.016), 1 / options.fps)
            self.gains *= dusk.uniform(0.25, 0.45)
            self.noise = dusk.uniform(4, 7)
        if soft := conditions.get("soft-lens"):
            self._blurs_px[soft.integers(2)] = soft.uniform(1, 2) * options.width / 640
        if tone := conditions.get("tone-curves"):
            self._gammas[tone.integers(2)] = tone.uniform(1.1, 1.3) ** tone.choice((-1, 1))
        if turned := conditions.get("turned-eye"):
            self._turn = rotation_matrix(np.radians(_EYE_TURN_DEG) * unit(turned.normal(size=3)))

    def right_eye(self, pose: Any) -> Pose:
        """The pose from which the right eye sees, as it may have turned since the calibration."""
        return Pose(pose[0], pose[1] @ self._turn)

    def exposed_s(self, time_s: float) -> float:
        """When the frame stamped `time_s` was exposed: earlier, if the driver gives the last one again."""
        number = round(time_s * self._fps)
        while self._repeat_seed is not None and number > 0:
            if np.random.default_rng([self._repeat_seed, number]).random() > _REPEATED_SHARE:
                break
            number -= 1
            time_s = number / self._fps
        return time_s

    def light(self, time_s: float) -> float:
        """The scene's brightness, which steps between two levels."""
        return self._light_step if np.searchsorted(self.light_changes_s, time_s) % 2 else 1.0

    def read(self, image: np.ndarray, canvas: np.ndarray, time_s: float, eye: int) -> None:
        """Converts irradiance to bytes. The time seeds the noise, so frames can be rendered in any order."""
        rng = np.random.default_rng([self._noise_seed, eye, round(time_s * 1e6) % (1 << 62)])
        starts = rng.integers(_NOISE_SAMPLES, size=(len(image), 2))
        gains = self.gains[eye] * self.light(time_s)
        if self._blurs_px[eye]:
            width = image.shape[1]
            for channel in range(3):
                canvas[:, channel, :width] = cv2.GaussianBlur(
                    canvas[:, channel, :width], (0, 0), self._blurs_px[eye]
                )
        expose(
            image.reshape(len(image), -1), canvas, gains, self._vignette, self.noise, _noise_bank(), starts
        )
        if self._grey:
            cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR, dst=image)
        if self._gammas[eye] != 1:
            curve = 255 * np.linspace(0, 1, 256) ** self._gammas[eye] + 0.5
            cv2.LUT(image, curve.astype(np.uint8), dst=image)
        if self.jpeg_quality is not None:
            image[:] = jpeg_round_trip(image, self.jpeg_quality)


class Propellers:
    """Two propellers that reach into the top corners of the view. `mask` covers them, with a margin."""

    def __init__(self, rng: Generator, rig: Rig) -> None:
        radius_m, ahead_m = rng.uniform(0.1, 0.13), rng.uniform(0.1, 0.13)
        above_m = (ahead_m + radius_m) * rig.height / 2 / rig.focal_px * rng.uniform(0.5, 0.65)
        self._grey = rng.uniform(15, 90)
        self._rates_rps = 2 * np.pi * rng.uniform(70, 130, 2) * (1, -1)
        y, x = np.mgrid[: int(rig.centre_y_px), : rig.width]
        forward_m = above_m * rig.focal_px / (rig.centre_y_px - y)
        right_m = (x - rig.centre_x_px) / rig.focal_px * forward_m
        self._discs = []
        self.mask = np.zeros((2, rig.height, rig.width), np.uint8)
        for eye in range(2):
            discs = []
            for side in (-1, 1):
                aside_m = right_m + (eye - 0.5) * rig.baseline_m - side * (radius_m + 0.04)
                radial = np.hypot(forward_m - ahead_m, aside_m) / radius_m
                inside = np.nonzero(radial < 1)
                angle_rad = np.arctan2(aside_m, forward_m - ahead_m)[inside]
                discs.append((*inside, angle_rad, np.minimum((1 - radial[inside]) * 25, 1)))
                self.mask[eye][inside] = 255
            self._discs.append(discs)
            self.mask[eye] = cv2.dilate(self.mask[eye], np.ones((9, 9), np.uint8))

    def draw(self, canvas: np.ndarray, eye: int, time_s: float, exposure_s: float, row_s: float) -> None:
        """Darkens each pixel by the share of the exposure that a blade spends over it."""
        for (y, x, angle_rad, edge_fade), rate_rps in zip(self._discs[eye], self._rates_rps):
            phase_rad = angle_rad + rate_rps * (time_s + y * row_s)
            sweep_rad = abs(rate_rps) * exposure_s + 0.05
            coverage = (
                (_blade_rad(phase_rad + sweep_rad / 2) - _blade_rad(phase_rad - sweep_rad / 2))
                / sweep_rad
                * edge_fade
            )
            canvas[y, :, x] += coverage[:, None] * (self._grey - canvas[y, :, x])


def _blade_rad(angle_rad: np.ndarray) -> np.ndarray:
    """The total angle that blades cover between zero and `angle_rad`."""
    half_turns = np.floor(angle_rad / np.pi)
    return half_turns * _BLADE_RAD + np.minimum(angle_rad - half_turns * np.pi, _BLADE_RAD)
