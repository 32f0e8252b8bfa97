"""The observer without noise, watching a recording of any length and rate."""

import math
from typing import NamedTuple, Tuple

import numpy as np

from ...kernels.biomotion.neurons import PATTERN_TAU_S
from .experiment import decide
from .observer import FITTED, ActionClassifier, Observer, balance, detect, pattern_activity
from .takes import FRAME_S, FRAMES, LAG, STRIKE, Take

# So little inhibition that later evidence can overturn earlier, and no adaptation.
WATCHER = Observer(k=0.25, tau_s=0.01, noise=0.0, onset_s=math.inf)
# Fitted to people, the neurons are silent through the run-up and all but deaf to small angles.
_KEEN = FITTED._replace(haste=0.0, side_loss=0.3, step=0.6)
_WIND_UP = slice(STRIKE - 15, STRIKE - 3)
_DOUBTFUL = 0.5
_MEMORY = np.exp(-np.arange(60) * FRAME_S / PATTERN_TAU_S)  # so that the confidence keeps step with the call


class PointLights(NamedTuple):
    """A point-light display, in any units."""

    times_s: np.ndarray  # rising, from 0
    points: np.ndarray  # [frame, light, (x, y)], with Y up; NaN where hidden

    def at(self, times_s: np.ndarray) -> np.ndarray:
        place = np.interp(times_s, self.times_s, np.arange(len(self.times_s))).round(2)
        before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
        return self.points[before] + (place - before)[:, None, None] * (
            self.points[after] - self.points[before]
        )


class Judgements(NamedTuple):
    """For each frame of the display."""

    right: np.ndarray  # whether the ball will go to the viewer's right
    confidence: np.ndarray  # from 0.5 to 1
    struck: np.ndarray  # the observer has seen the strike, and holds the call that it had made by then


def seen_from_front(take: Take) -> PointLights:
    return PointLights(np.arange(len(take.lights)) * take.frame_s, take.lights[..., :2])


def watch(lights: PointLights, classifier: ActionClassifier) -> Judgements:
    """No frame's call rests on a later frame."""
    ticks = (lights.times_s / FRAME_S + 1e-3).astype(int)
    points = lights.at(np.arange(-LAG, ticks[-1] + 1) * FRAME_S)
    belief = classifier.infer(detect(points[None], classifier.rotation))
    inputs = pattern_activity(belief, _KEEN)[0].max(axis=2, keepdims=True)
    left, right = decide(inputs, WATCHER)[..., 0].T
    said_right = right > left

    probabilities = belief.probabilities[0]
    moments = probabilities.sum(axis=1)
    leaning = (probabilities * balance(belief.angles_deg[0] / belief.errors_deg)).sum(axis=(1, 2))
    leaning = np.convolve(leaning, _MEMORY / _MEMORY.sum())[: len(leaning)]
    confidence = 0.5 + 0.5 * np.maximum(np.where(said_right, leaning, -leaning), 0)
    held, struck = _holds(moments[:, _WIND_UP].sum(axis=1), moments[:, STRIKE:FRAMES].sum(axis=1))
    return Judgements(said_right[held[ticks]], confidence[held[ticks]], struck[ticks])


def _holds(winding_up: np.ndarray, following_through: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
    """For each frame, the frame whose call stands, and whether that is because the strike is past."""
    held, struck, wound = np.arange(len(winding_up)), np.zeros(len(winding_up), bool), False
    for frame in range(1, len(held)):
        if winding_up[frame] > _DOUBTFUL:
            wound = True
        elif struck[frame - 1] or (wound and following_through[frame] > _DOUBTFUL):
            held[frame], struck[frame] = held[frame - 1], True
    return held, struck
