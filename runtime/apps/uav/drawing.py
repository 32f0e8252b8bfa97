"""Draws the spotter's boxes."""

from typing import Sequence

import cv2
import numpy as np

from .tracks import Drone

INK = (40, 40, 255)


def draw_boxes(picture: np.ndarray, drones: Sequence[Drone]) -> np.ndarray:
    """Onto the picture itself, and clear of the drones."""
    stroke = 1 + picture.shape[1] // 1200
    gap = 3 * stroke
    for x, y, width, height, score in drones:
        left, top, bottom = int(x) - gap, int(y) - gap, int(y + height) + gap
        cv2.rectangle(picture, (left, top), (int(x + width) + gap, bottom), INK, stroke)
        baseline = top - gap if top > 14 * stroke else bottom + 12 * stroke
        cv2.putText(
            picture, f"{score:.2f}", (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.4 * stroke, INK, stroke
        )
    return picture
