"""Drones to paste into pictures: painted ones, and those cut out of a user's boxes.

A sprite is float32 [y, x, (blue, green, red, opacity)], with its colours multiplied by its opacity.
"""

from typing import Any, Optional, Tuple

import cv2
import numpy as np
from numpy.random import Generator

from ....runtime.apps.uav.clips import Box
from ....runtime.sim.scenes.geometry import rotation_matrix

_SIDE_PX, _RADIUS_PX = 128, 40
_CIRCLE = np.c_[np.cos(_angles := np.linspace(0, 2 * np.pi, 16)), np.sin(_angles), np.zeros(16)]


def _random_colour(rng: Generator) -> np.ndarray:
    tone = rng.random()
    if tone < 0.75:
        return (rng.uniform(10, 90) if tone < 0.4 else rng.uniform(190, 255)) * rng.uniform(0.9, 1, 3)
    return rng.uniform(20, 220, 3)


def paint_drone(rng: Generator) -> np.ndarray:
    """Paints a multirotor of random build, colour and attitude."""
    sprite = np.zeros((_SIDE_PX, _SIDE_PX, 4), np.float32)
    tilt = rng.normal(0, 0.2 if rng.random() < 0.75 else 0.6, 2)
    view = (
        rotation_matrix((0, 0, tilt[0]))
        @ rotation_matrix((np.pi / 2 + 1.5 * tilt[1], 0, 0))
        @ rotation_matrix((0, 0, 7 * rng.random()))
    )[:2]
    body, trim = _random_colour(rng), _random_colour(rng)
    trim = body if rng.random() < 0.5 else trim
    shading = rng.uniform(0.1, 0.7)

    def draw(points: Any, colour: np.ndarray, width: float, opacity: float = 1.0) -> None:
        pixels = (np.asarray(points) @ view.T * _RADIUS_PX + _SIDE_PX / 2).astype(np.int32)
        premultiplied = (opacity * np.r_[colour * (1 - shading * rng.random() ** 2), 1]).tolist()
        if width:
            cv2.polylines(sprite, [pixels], False, premultiplied, max(int(width * _RADIUS_PX), 1))
        else:
            cv2.fillPoly(sprite, [pixels], premultiplied)

    rotors = 4 if rng.random() < 0.85 else 6
    angles = 2 * np.pi * np.arange(rotors) / rotors
    tips, up = np.c_[np.cos(angles), np.sin(angles), 0 * angles], np.array([0, 0, 1])
    arm, blade, blur, legs = rng.uniform((0.07, 0.3, 0.05, -0.3), (0.2, 0.55, 0.45, 0.8))
    for tip in tips:
        draw(tip + 0.2 * up + blade * _CIRCLE, body * 0.7, 0, blur)
    for number, tip in enumerate(tips):
        draw([0 * tip, tip], trim if number % 2 else body, arm)
        draw([tip + 0.15 * up, tip - rng.uniform(0, 0.25) * up], trim, arm * 1.2)
        if legs > 0.2:
            draw([0.25 * tip, 0.45 * tip - legs * up, 0.45 * tips[number ^ 1] - legs * up], body, 0.06)
    length = rng.uniform(0.1, 0.4) * np.array([0.7, 0.7, 0])
    draw([-length - 0.15 * up, length / 2 - rng.uniform(0.1, 0.35) * up], trim * 0.6, rng.uniform(0.1, 0.35))
    draw([-length, length], body, rng.uniform(0.2, 0.55))
    if rng.random() < 0.4:  # a glint
        draw([0.1 * up, 0.1 * up + length * rng.normal()], np.full(3, 255.0), rng.uniform(0.05, 0.2))
    return _trimmed(sprite, 0.02)


def cut_out(picture: np.ndarray, box: Box) -> Optional[Tuple[np.ndarray, Box]]:
    """Mattes a loose box against a plain background, into (sprite, tight box). None against clutter."""
    x, y = max(int(box[0]) - 2, 0), max(int(box[1]) - 2, 0)
    patch = picture[y : int(box[1] + box[3]) + 3, x : int(box[0] + box[2]) + 3].astype(np.float32)
    down, across = np.indices(patch.shape[:2])
    plane, border = np.dstack([across, down, np.ones_like(down)]), np.ones(patch.shape[:2], bool)
    border[2:-2, 2:-2] = False
    background = (plane @ np.linalg.lstsq(plane[border], patch[border], rcond=None)[0]).astype(np.float32)
    difference = np.abs(patch - background).max(axis=2)
    noise_level, peak = np.percentile(difference[border], 95) + 1, difference.max()
    if peak < 4 * noise_level:
        return None
    threshold = max(1.3 * noise_level, 0.1 * peak)
    opacity = np.clip((difference - threshold) / (0.7 * peak - threshold), 0, 1)[..., None]
    colours = np.clip(patch - (1 - opacity) * background, 0, 255 * opacity)
    left, top, width, height = cv2.boundingRect((opacity > 0.15).astype(np.uint8))
    return _trimmed(np.dstack([colours, opacity]).astype(np.float32), 0.15), (
        x + left,
        y + top,
        width,
        height,
    )


def _trimmed(sprite: np.ndarray, threshold: float) -> np.ndarray:
    x, y, width, height = cv2.boundingRect((sprite[..., 3] > threshold).astype(np.uint8))
    return sprite[y : y + height, x : x + width]


def resized(sprite: np.ndarray, width_px: float) -> np.ndarray:
    zoom = width_px / max(sprite.shape[:2])
    size = [max(round(side * zoom), 2) for side in sprite.shape[1::-1]]
    return cv2.resize(sprite, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)


def paste(picture: np.ndarray, sprite: np.ndarray, centre: np.ndarray) -> float:
    """Alpha-blends the sprite in place. Returns the contrast, in grey levels, of its clearest pixels."""
    height, width = sprite.shape[:2]
    x, y = int(centre[0] - width / 2), int(centre[1] - height / 2)
    under = picture[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
    over = sprite[max(-y, 0) :, max(-x, 0) :][: under.shape[0], : under.shape[1]]
    if not under.size:
        return 0.0
    change = over[..., :3] - over[..., 3:] * under
    under[:] = np.clip(under + change, 0, 255)
    difference = np.maximum(np.abs(change.mean(axis=2)), np.ptp(change, axis=2) / 2)
    return float(np.sort(difference, axis=None)[-1 - width * height // 12 :][0])
