"""The psychometric curve, and a point-light display as a video."""

import math
from typing import Iterator

import cv2
import numpy as np

from ....models.biomotion.experiment import ANGLES_DEG, ExperimentResult

WIDTH, HEIGHT = 640, 480
_GREEN, _GREY = "#0b8a5c", "#8a94a0"
_FRACTION_BITS = 4


def plot_curve(result: ExperimentResult, title: str) -> np.ndarray:
    """Plots the psychometric function with its data, as a BGR image."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure((6.4, 4.0), dpi=110))
    axes = canvas.figure.add_axes((0.11, 0.13, 0.86, 0.77))
    errors = 1.96 * np.sqrt(result.accuracy * (1 - result.accuracy) * len(ANGLES_DEG) / result.trials)
    label = f"{result.trials} trials, with 95% intervals"
    axes.errorbar(ANGLES_DEG, 100 * result.accuracy, 100 * errors, fmt="o", color=_GREEN, label=label)
    if math.isfinite(result.threshold_deg):
        angles_deg = np.linspace(0, 20, 100)
        axes.plot(
            angles_deg, 100 * result.curve.at(angles_deg), color=_GREEN, label=f"slope {result.slope:.3f}"
        )
        corner = (0, result.threshold_deg, result.threshold_deg), (75, 75, 0)
        axes.plot(*corner, "--", color=_GREY, label=f"threshold {result.threshold_deg:.1f}°")
    axes.set(xlim=(0, 20), ylim=(35, 102), xticks=(0, *ANGLES_DEG, 20), title=title)
    axes.set(xlabel="angle of the ball, degrees", ylabel="correct answers, %")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., 2::-1].copy()


def in_pixels(points: np.ndarray) -> np.ndarray:
    """Fits all of a display's frames into one picture, with y running down."""
    low, high = points.min(axis=(0, 1)), points.max(axis=(0, 1))
    scale = 0.85 * min(np.array((WIDTH, HEIGHT)) / (high - low))
    return (points - (low + high) / 2) * (scale, -scale) + (WIDTH / 2, HEIGHT / 2)


def film(points: np.ndarray) -> Iterator[np.ndarray]:
    """Yields each frame as white dots on black, in one reused BGR image."""
    image = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    for frame in np.rint(in_pixels(points) * (1 << _FRACTION_BITS)).astype(int).tolist():
        image[:] = 0
        for centre in frame:
            cv2.circle(image, centre, 4 << _FRACTION_BITS, (255, 255, 255), -1, cv2.LINE_AA, _FRACTION_BITS)
        yield image
