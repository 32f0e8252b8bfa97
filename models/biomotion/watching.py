"""Runs the observer without noise on a recording of any length and rate, for `jink biomotion watch`."""

import math
from typing import NamedTuple, Tuple

import numpy as np

from ...kernels.biomotion.neurons import PATTERN_TAU_S
from .observer import FITTED, ActionClassifier, Observer, decide, detect, pattern_activity, signed_probability
from .takes import FRAME_S, FRAMES, LAG, STRIKE, Take

# So little inhibition that later evidence can overturn earlier, and no adaptation.
_ONLINE_OBSERVER = Observer(k=0.25, tau_s=0.01, noise=0.0, onset_s=math.inf)
# Fitted to people, the neurons are silent through the run-up and all but deaf to small angles.
_ONLINE_CONSTANTS = FITTED._replace(haste=0.0, side_loss=0.3, step=0.6)
_WIND_UP = slice(STRIKE - 15, STRIKE - 3)
_MIN_PROBABILITY = 0.5
_SMOOTHING = np.exp(
    -np.arange(60) * FRAME_S / PATTERN_TAU_S
)  # so that the confidence keeps step with the call


class PointLights(NamedTuple):
    """A point-light display, in any units."""

    times_s: np.ndarray  # rising, from 0
    points: np.ndarray  # [frame, light, (x, y)], with Y up; NaN where hidden

    def at(self, times_s: np.ndarray) -> np.ndarray:
        """Interpolates the points at any times."""
        index = np.interp(times_s, self.times_s, np.arange(len(self.times_s))).round(2)
        before, after = np.floor(index).astype(int), np.ceil(index).astype(int)
        return self.points[before] + (index - before)[:, None, None] * (
            self.points[after] - self.points[before]
        )


class Judgements(NamedTuple):
    """What the observer says at each frame of the display."""

    right: np.ndarray  # whether the ball will go to the viewer's right
    confidence: np.ndarray  # from 0.5 to 1
    struck: np.ndarray  # the observer has seen the strike, and holds the call that it had made by then


def seen_from_front(take: Take) -> PointLights:
    return PointLights(np.arange(len(take.lights)) * take.frame_s, take.lights[..., :2])


def watch(lights: PointLights, classifier: ActionClassifier) -> Judgements:
    """Judges each frame causally: from that frame and those before it."""
    ticks = (lights.times_s / FRAME_S + 1e-3).astype(int)
    points = lights.at(np.arange(-LAG, ticks[-1] + 1) * FRAME_S)
    posterior = classifier.infer(detect(points[None], classifier.rotation))
    inputs = pattern_activity(posterior, _ONLINE_CONSTANTS)[0].max(axis=2, keepdims=True)
    left, right = decide(inputs, _ONLINE_OBSERVER)[..., 0].T
    chose_right = right > left

    probabilities = posterior.probabilities[0]
    states = probabilities.sum(axis=1)
    evidence = (probabilities * signed_probability(posterior.angles_deg[0] / posterior.errors_deg)).sum(
        axis=(1, 2)
    )
    evidence = np.convolve(evidence, _SMOOTHING / _SMOOTHING.sum())[: len(evidence)]
    confidence = 0.5 + 0.5 * np.maximum(np.where(chose_right, evidence, -evidence), 0)
    held, struck = _hold_after_strike(states[:, _WIND_UP].sum(axis=1), states[:, STRIKE:FRAMES].sum(axis=1))
    return Judgements(chose_right[held[ticks]], confidence[held[ticks]], struck[ticks])


def _hold_after_strike(
    winding_up: np.ndarray, following_through: np.ndarray
) -> Tuple[np.ndarray, np.ndarray]:
    """Returns for each frame the frame whose judgement stands, and whether the strike is past."""
    held, struck, wound = np.arange(len(winding_up)), np.zeros(len(winding_up), bool), False
    for frame in range(1, len(held)):
        if winding_up[frame] > _MIN_PROBABILITY:
            wound = True
        elif struck[frame - 1] or (wound and following_through[frame] > _MIN_PROBABILITY):
            held[frame], struck[frame] = held[frame - 1], True
    return held, struck
