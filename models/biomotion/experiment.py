"""The two-alternative forced-choice (2AFC) experiment, and the psychometric function that sums it up.

A session has 120 trials for each side at each of four angles: the method of constant stimuli.
"""

import math
from functools import lru_cache
from typing import NamedTuple, Tuple

import numpy as np

from ...kernels.biomotion import neurons
from .observer import FITTED, ActionClassifier, Constants, Observer, decide, detect, pattern_activity
from .takes import FRAME_S, FRAMES, Action

ANGLES_DEG = np.array((2.0, 4.0, 8.0, 15.0))
_LOGIT_75 = math.log(3)


STIMULUS_ANGLES_DEG = np.concatenate([-ANGLES_DEG, ANGLES_DEG])
REPEATS = 120
TRIALS = REPEATS * len(STIMULUS_ANGLES_DEG)
MIN_ACTIVITY = 1e-6  # an observer whose decision neurons stay below this guesses, when adaptation starts
ADAPTATION_S = 0.05  # of adaptation, which a trial runs on for
_MAX_DEVIATIONS = 5


class PsychometricCurve(NamedTuple):
    """The proportion correct, as a logistic function of the angle."""

    threshold_deg: float  # where 75% are correct; infinite if accuracy does not rise with the angle
    slope: float  # log odds a degree

    def at(self, angles_deg: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-_LOGIT_75 - self.slope * (angles_deg - self.threshold_deg)))


def fit_curve(correct_counts: np.ndarray, trials: int) -> PsychometricCurve:
    """Fits the psychometric function to how many of `trials` were correct at each angle."""
    # Half a trial each way keeps a perfect observer's slope finite.
    proportions = (correct_counts + 0.5) / (trials + 1)
    intercept, slope = _logistic_irls(np.stack([np.ones_like(ANGLES_DEG), ANGLES_DEG], axis=1), proportions)
    if intercept >= _LOGIT_75:  # too good for these angles, so the curve is pinned to chance at 0 degrees
        intercept, (slope,) = 0.0, _logistic_irls(ANGLES_DEG[:, None], proportions)
    return PsychometricCurve(
        float((_LOGIT_75 - intercept) / slope) if slope > 1e-9 else math.inf, float(slope)
    )


def _logistic_irls(inputs: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """Logistic regression on proportions, by Newton's method (iteratively reweighted least squares).

    Fitting people calls it thousands of times on four points, and scikit-learn's takes longer than the
    trials.
    """
    weights = np.zeros(inputs.shape[1])
    for _ in range(30):
        fitted = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        step = np.linalg.solve(inputs.T * (fitted * (1 - fitted)) @ inputs, inputs.T @ (proportions - fitted))
        weights += step
        if np.abs(step).max() < 1e-6:
            break
    return weights


class ExperimentResult(NamedTuple):
    threshold_deg: float
    slope: float
    reaction_s: float
    accuracy: np.ndarray  # at each of ANGLES_DEG
    trials: int

    @property
    def curve(self) -> PsychometricCurve:
        return PsychometricCurve(self.threshold_deg, self.slope)


class Experiment:
    """Runs trials on one action. Levels 1 to 3 are noiseless, so each stimulus passes them only once."""

    def __init__(self, action: Action, classifier: ActionClassifier, constants: Constants = FITTED) -> None:
        self._posterior = classifier.infer(detect(action.clip(STIMULUS_ANGLES_DEG), classifier.rotation))
        self.set_constants(constants)

    def set_constants(self, constants: Constants) -> None:
        self.constants, self.patterns = constants, pattern_activity(self._posterior, constants)
        self._highest = np.maximum.accumulate(self.patterns.max(axis=(0, 2, 3)))

    def run(self, observer: Observer, seed: int = 0, sessions: int = 1) -> ExperimentResult:
        """Runs sessions of 960 trials, and fits the psychometric function to them."""
        correct_counts, reaction_s = np.zeros(len(ANGLES_DEG)), 0.0
        shape = (
            math.ceil((observer.onset_s + ADAPTATION_S) / FRAME_S),
            2,
            neurons.PHASES,
            len(STIMULUS_ANGLES_DEG),
        )
        for session in range(sessions):  # each has its own stream, so that the onset changes no frame's noise
            bits = np.random.SFC64((seed, session)).random_raw(math.prod(shape) // 4)
            chose_right, times_s = self.answer(observer, bits.view(np.uint16).reshape(shape))
            correct = (
                chose_right.reshape(len(STIMULUS_ANGLES_DEG), REPEATS) == (STIMULUS_ANGLES_DEG > 0)[:, None]
            )
            correct_counts += correct.sum(axis=1).reshape(2, -1).sum(axis=0)
            reaction_s += float(times_s.mean()) / sessions
        each = 2 * REPEATS * sessions
        return ExperimentResult(
            *fit_curve(correct_counts, each), reaction_s, correct_counts / each, TRIALS * sessions
        )

    def answer(self, observer: Observer, starts: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
        """Returns for each trial whether the answer is "right", and its reaction time.

        `starts` chooses the noise, as `neurons.add_noise` describes.
        """
        sigma = np.float32(self.constants.gain * observer.noise * math.sqrt(FRAME_S))
        # Until some input can be above zero the decision neurons rest, which is half of a trial.
        first = min(int(self._highest.searchsorted(-sigma * _MAX_DEVIATIONS)), len(starts) - 1)
        patterns = self.patterns.take(np.minimum(np.arange(first, len(starts)), FRAMES - 1), axis=1)
        inputs = np.empty((len(starts) - first, 2, TRIALS), np.float32)
        neurons.add_noise(patterns, normals(), starts[first:], sigma, inputs)
        activity = decide(inputs, observer._replace(onset_s=observer.onset_s - first * FRAME_S))
        peaks, plateaus = np.zeros((2, TRIALS), np.float32), np.zeros((2, 2, TRIALS), np.float32)
        neurons.read_decision(activity, self.constants.plateau, peaks, plateaus)
        chose_right, frames = peaks[1] > peaks[0], first + plateaus[1] / plateaus[0]
        times_s = np.where(chose_right, frames[1], frames[0]) * FRAME_S
        return chose_right, np.where(peaks.max(axis=0) > MIN_ACTIVITY, times_s, observer.onset_s)


@lru_cache(maxsize=None)
def normals() -> np.ndarray:
    """A pool of standard normal noise. Reading a run from a random place costs a tenth of drawing it."""
    drawn = np.random.default_rng(0).standard_normal((1 << 16) + REPEATS, np.float32)
    return np.minimum((drawn - drawn.mean()) / drawn.std(), np.float32(_MAX_DEVIATIONS))
