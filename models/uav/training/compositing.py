"""Cut-and-paste augmentation: three frames of a background with drones pasted in, camera motion and haze."""

from typing import Callable, Iterable, Iterator, List, NamedTuple, Sequence, Tuple

import cv2
import numpy as np
from numpy.random import Generator

from ....runtime.apps.uav.clips import Box
from ....runtime.sim.scenes.sensor import jpeg_round_trip
from ....runtime.sim.scenes.textures import fractal_noise
from .sprites import paste, resized

TIMES_S = (0.0, 1.2, 1.5)
AIRLIGHT = 0.85
_MIN_CONTRAST = 14  # grey levels before haze: a drone that shows less teaches nothing

SpriteSource = Callable[[Generator], Tuple[np.ndarray, float]]  # gives a sprite, and a width in pixels for it


class TrainingSample(NamedTuple):
    """A few frames, with the boxes of the last."""

    frames: List[Tuple[float, np.ndarray]]
    drones: List[Box]
    ignored: List[Box]  # neither positives nor negatives


def add_haze(picture: np.ndarray, transmission: float, airlight: float = AIRLIGHT) -> np.ndarray:
    """Applies the atmospheric scattering model, with one transmission for the whole image."""
    return cv2.convertScaleAbs(picture, alpha=transmission, beta=255 * airlight * (1 - transmission))


def _overlap(a: Box, b: Box, margin_px: float) -> bool:
    return all(a[i] - margin_px < b[i] + b[i + 2] and b[i] - margin_px < a[i] + a[i + 2] for i in (0, 1))


def _warp_to_earlier(rng: Generator, backdrop: np.ndarray, pan_px: np.ndarray, sway_px: float) -> np.ndarray:
    """Warps the backdrop to an earlier time: by a pan (x, y, roll, zoom), and by swaying clouds and trees."""
    height, width = backdrop.shape[:2]
    coarse = width // 16, height // 16
    y, x = np.indices(coarse[::-1], np.float32)
    x, y = x / coarse[0] - 0.5, y / coarse[1] - 0.5
    drift_x = pan_px[0] + pan_px[2] * y + pan_px[3] * x + sway_px * fractal_noise(rng, coarse, 12, 0.7)
    drift_y = pan_px[1] - pan_px[2] * x + pan_px[3] * y + sway_px / 2 * fractal_noise(rng, coarse, 12, 0.7)
    source_px: np.ndarray = cv2.resize(np.dstack([drift_x, drift_y]).astype(np.float32), (width, height))
    source_px[..., 0] += np.arange(width, dtype=np.float32)
    source_px[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(
        backdrop, source_px[..., 0], source_px[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
    )


def apply_camera_effects(rng: Generator, pictures: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Applies one random camera's blur, sharpening, noise and JPEG compression to each picture."""
    blur_px, sharpening, grain = rng.uniform((0.4, 0, 0), (1.1, 0.8, 1.6))
    kernel = cv2.getGaussianKernel(7, blur_px) * (1 + sharpening) - sharpening * cv2.getGaussianKernel(7, 1.8)
    quality = int(rng.uniform(55, 96))
    sensor_noise = None
    for number, picture in enumerate(pictures):
        if sensor_noise is None:
            sensor_noise = np.dstack([(rng.normal(0, grain**2, picture.shape[:2])).astype(np.int8)] * 3)
        sharp = cv2.sepFilter2D(picture, -1, kernel, kernel)
        noisy = cv2.add(sharp, np.roll(sensor_noise, 7 * number, axis=0), dtype=cv2.CV_8U)
        yield jpeg_round_trip(noisy, quality)


def _random_haze(rng: Generator, pictures: Iterable[np.ndarray]) -> List[np.ndarray]:
    transmission, airlight = rng.uniform((0.2, 0.7), (0.7, 0.95)) if rng.random() < 0.4 else (1.0, 0.0)
    if rng.random() < 0.12:  # dusk is haze with no light of its own
        transmission, airlight = rng.uniform(0.35, 0.9), 0.0
    return [add_haze(picture, transmission * rng.normal(1, 0.01), airlight) for picture in pictures]


def composite(
    rng: Generator,
    backdrops: Sequence[np.ndarray],
    existing: List[Box],
    sprites: SpriteSource,
    synthetic: bool,
) -> TrainingSample:
    """Pastes moving drones into `backdrops`, which has a picture for each of TIMES_S.

    `existing` are the boxes of drones already in the last. `synthetic` backdrops also get camera effects.
    """
    height, width = backdrops[-1].shape[:2]
    turning = rng.random() < (0.4 if synthetic else 0.15)
    pan_px = rng.normal(0, (12, 5, 0.8, 0.8)) * np.exp(rng.normal(-0.5, 1)) * turning
    sway_px = rng.exponential(0.25)
    pictures = [
        _warp_to_earlier(rng, backdrop, age * pan_px * rng.uniform(0.5, 1.3, 4), age * sway_px)
        if synthetic or turning or backdrop is backdrops[-1]
        else backdrop.copy()
        for backdrop, age in zip(backdrops, (3, 1))
    ]
    if synthetic and rng.random() < 0.06:  # a cut, or a folder of unrelated pictures
        pictures = [cv2.flip(picture, int(rng.integers(-1, 2))) for picture in pictures]
    pictures.append(backdrops[-1].copy())
    drones: List[Box] = []
    ignored = list(existing)
    for _ in range(rng.integers(4, 14)):
        sprite = resized(*sprites(rng))
        size, centre = np.array(sprite.shape[1::-1]), rng.uniform(0.01, 0.99, 2) * (width, height)
        x, y = np.trunc(centre - size / 2)
        box = (x, y, *size)
        if any(_overlap(box, other, 1.5 * max(*size, *other[2:])) for other in drones + ignored):
            continue
        step_px = rng.normal(0, 1, 2) * size.max() * np.exp(rng.normal(-0.6, 1.3))
        paste(pictures[0], sprite[:, ::-1], centre - step_px * rng.normal(3, 1.5, 2))
        paste(pictures[1], sprite, centre - step_px)
        (drones if paste(pictures[2], sprite, centre) > _MIN_CONTRAST else ignored).append(box)
    first = rng.choice(3, p=(0.68, 0.1, 0.22))  # a clip's first frames have less of a past
    filmed = apply_camera_effects(rng, pictures[first:]) if synthetic else pictures[first:]
    return TrainingSample(list(zip(TIMES_S[first:], _random_haze(rng, filmed))), drones, ignored)
