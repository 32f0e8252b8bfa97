"""Painted clips with exact boxes, for where there are no real ones."""

from typing import Iterator, List, Tuple

import cv2
import numpy as np

from ...models.uav.training.compositing import apply_camera_effects
from ...models.uav.training.landscape import paint_landscape
from ...models.uav.training.sprites import paint_drone, paste, resized
from ...runtime.apps.uav.clips import AnnotatedFrame

FIRST_SEED = 200_000  # far from those that the general model was trained on


def painted_clip(
    seed: int, frames: int, fps: float, size: Tuple[int, int] = (640, 512), drones: int = 1
) -> Iterator[AnnotatedFrame]:
    """Drones of 10 to 50 pixels wander before a still camera, each in a strip of its own."""
    rng = np.random.default_rng(seed)
    backdrop = cv2.resize(paint_landscape(rng), size, interpolation=cv2.INTER_AREA)
    sprites = [resized(paint_drone(rng), np.exp(rng.uniform(2.3, 3.9))) for _ in range(drones)]
    rates_rps, phases = rng.uniform(0.3, 0.9, (drones, 2)), rng.uniform(0, 7, (drones, 2))
    times_s = np.arange(frames) / fps

    def centres(time_s: float) -> List[np.ndarray]:
        swings = 0.5 + 0.35 * np.sin(rates_rps * time_s + phases)
        return [np.array([(strip + x) / drones, 0.9 * y]) * size for strip, (x, y) in enumerate(swings)]

    def picture(time_s: float) -> np.ndarray:
        canvas = backdrop.copy()
        for sprite, centre in zip(sprites, centres(time_s)):
            paste(canvas, sprite, centre)
        return canvas

    for time_s, filmed in zip(times_s.tolist(), apply_camera_effects(rng, map(picture, times_s))):
        sizes = [np.array(sprite.shape[1::-1]) + 6 for sprite in sprites]
        corners = [centre - each / 2 for centre, each in zip(centres(time_s), sizes)]
        yield AnnotatedFrame(time_s, filmed, [(x, y, *each.tolist()) for (x, y), each in zip(corners, sizes)])
