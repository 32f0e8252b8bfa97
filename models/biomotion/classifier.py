"""The Bayesian classifier: how far the action has come, and where it is aimed."""

from typing import NamedTuple

import numpy as np

from ...kernels.biomotion.belief import follow_action
from .display import DETECTORS, mirror_order
from .takes import FRAMES

TRUST = 0.15  # the power of a frame's likelihood: its errors last for many frames
MIN_LIKELY = -6.0  # a log likelihood below the best; no one frame rules a moment out


def balance(deviations: np.ndarray) -> np.ndarray:
    """The chance that a normal variable with this mean is positive, less the chance that it is not."""
    return np.tanh(0.851 * deviations)  # to within 0.02


class Belief(NamedTuple):
    """The first two are [clip, frame, (as trained, mirrored), moment]."""

    chances: np.ndarray  # what they lack of 1 is the chance that no action is under way
    angles_deg: np.ndarray
    errors_deg: np.ndarray  # their standard deviation, for each moment


class Classifier(NamedTuple):
    """A moment is one of the FRAMES frames of the action. Weights are [detector, moment]."""

    limb: str
    moment_weights: np.ndarray
    moment_biases: np.ndarray
    angle_weights: np.ndarray
    angle_biases: np.ndarray
    carries: np.ndarray  # how much of the moment before's estimate is kept
    errors_deg: np.ndarray

    @property
    def rotation(self) -> bool:
        return len(self.moment_weights) == DETECTORS[True]

    def believe(self, responses: np.ndarray) -> Belief:
        """From [clip, frame, detector]. A frame's belief rests on that frame and those before it."""
        flat, order = responses.reshape(-1, responses.shape[2]), mirror_order(responses.shape[2])
        shape = (*responses.shape[:2], 2, FRAMES)
        chances = (flat @ np.hstack([self.moment_weights, self.moment_weights[order]])).reshape(shape)
        chances += self.moment_biases
        chances -= chances.max(axis=(2, 3), keepdims=True)
        chances *= TRUST
        np.exp(np.maximum(chances, MIN_LIKELY, out=chances), out=chances)
        angles_deg = (flat @ np.hstack([self.angle_weights, -self.angle_weights[order]])).reshape(shape)
        angles_deg += np.stack([self.angle_biases, -self.angle_biases])
        follow_action(self.carries, np.zeros((2, 2, FRAMES + 2), np.float32), chances, angles_deg)
        return Belief(chances, angles_deg, self.errors_deg)
