"""The psychometric function: a logistic regression of being right on the angle."""

import math
from functools import lru_cache
from typing import NamedTuple, Tuple

import numpy as np

from ...kernels.biomotion import neurons
from .observer import FITTED, ActionClassifier, Constants, Observer, detect, pattern_activity
from .takes import FRAME_S, FRAMES, Action

ANGLES_DEG = np.array((2.0, 4.0, 8.0, 15.0))
_LOGIT_75 = math.log(3)


class PsychometricCurve(NamedTuple):
    threshold_deg: float  # where 75% are right; infinite if accuracy does not rise with the angle
    slope: float  # log odds a degree

    def at(self, angles_deg: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-_LOGIT_75 - self.slope * (angles_deg - self.threshold_deg)))


def fit_curve(right: np.ndarray, trials: int) -> PsychometricCurve:
    """From how many of `trials` were right at each angle."""
    # Half a trial each way keeps a faultless observer's slope finite.
    shares = (right + 0.5) / (trials + 1)
    intercept, slope = _regress(np.stack([np.ones_like(ANGLES_DEG), ANGLES_DEG], axis=1), shares)
    if intercept >= _LOGIT_75:  # too good for these angles, so the curve is pinned to chance at 0 degrees
        intercept, (slope,) = 0.0, _regress(ANGLES_DEG[:, None], shares)
    return PsychometricCurve(
        float((_LOGIT_75 - intercept) / slope) if slope > 1e-9 else math.inf, float(slope)
    )


def _regress(inputs: np.ndarray, shares: np.ndarray) -> np.ndarray:
    weights = np.zeros(inputs.shape[1])
    for _ in range(30):
        fitted = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        step = np.linalg.solve(inputs.T * (fitted * (1 - fitted)) @ inputs, inputs.T @ (shares - fitted))
        weights += step
        if np.abs(step).max() < 1e-6:
            break
    return weights


STIMULUS_ANGLES_DEG = np.concatenate([-ANGLES_DEG, ANGLES_DEG])
REPEATS = 120
TRIALS = REPEATS * len(STIMULUS_ANGLES_DEG)
MIN_ACTIVITY = 1e-6  # an observer whose decision neurons stay below this guesses, when adaptation starts
ADAPTATION_S = 0.05  # of adaptation, which a trial runs on for
_MAX_DEVIATIONS = 5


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
    """The first three levels hold no noise, so each stimulus passes them once for all trials."""

    def __init__(self, action: Action, classifier: ActionClassifier, constants: Constants = FITTED) -> None:
        self._belief = classifier.infer(detect(action.clip(STIMULUS_ANGLES_DEG), classifier.rotation))
        self.set_constants(constants)

    def set_constants(self, constants: Constants) -> None:
        self.constants, self.patterns = constants, pattern_activity(self._belief, constants)
        self._highest = np.maximum.accumulate(self.patterns.max(axis=(0, 2, 3)))

    def run(self, observer: Observer, seed: int = 0, sessions: int = 1) -> ExperimentResult:
        """A session is 960 trials."""
        right, reaction_s = np.zeros(len(ANGLES_DEG)), 0.0
        shape = (
            math.ceil((observer.onset_s + ADAPTATION_S) / FRAME_S),
            2,
            neurons.PHASES,
            len(STIMULUS_ANGLES_DEG),
        )
        for session in range(sessions):  # each has its own stream, so that the onset changes no frame's noise
            bits = np.random.SFC64((seed, session)).random_raw(math.prod(shape) // 4)
            said_right, times_s = self.answer(observer, bits.view(np.uint16).reshape(shape))
            correct = (
                said_right.reshape(len(STIMULUS_ANGLES_DEG), REPEATS) == (STIMULUS_ANGLES_DEG > 0)[:, None]
            )
            right += correct.sum(axis=1).reshape(2, -1).sum(axis=0)
            reaction_s += float(times_s.mean()) / sessions
        each = 2 * REPEATS * sessions
        return ExperimentResult(*fit_curve(right, each), reaction_s, right / each, TRIALS * sessions)

    def answer(self, observer: Observer, starts: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
        """For each trial, whether the answer is "right", and its reaction time. See `neurons.add_noise`."""
        sigma = np.float32(self.constants.gain * observer.noise * math.sqrt(FRAME_S))
        # Until some input can be above zero the decision neurons rest, which is half of a trial.
        first = min(int(self._highest.searchsorted(-sigma * _MAX_DEVIATIONS)), len(starts) - 1)
        patterns = self.patterns.take(np.minimum(np.arange(first, len(starts)), FRAMES - 1), axis=1)
        inputs = np.empty((len(starts) - first, 2, TRIALS), np.float32)
        neurons.add_noise(patterns, normals(), starts[first:], sigma, inputs)
        activity = decide(inputs, observer._replace(onset_s=observer.onset_s - first * FRAME_S))
        peaks, crests = np.zeros((2, TRIALS), np.float32), np.zeros((2, 2, TRIALS), np.float32)
        neurons.read_decision(activity, self.constants.plateau, peaks, crests)
        said_right, frames = peaks[1] > peaks[0], first + crests[1] / crests[0]
        times_s = np.where(said_right, frames[1], frames[0]) * FRAME_S
        return said_right, np.where(peaks.max(axis=0) > MIN_ACTIVITY, times_s, observer.onset_s)


def decide(inputs: np.ndarray, observer: Observer) -> np.ndarray:
    """The decision neurons' activity. Both it and their `inputs` are [frame, (left, right), trial]."""
    activity = np.empty_like(inputs)
    neurons.run_decision(
        inputs, FRAME_S, float(observer.k), float(observer.tau_s), float(observer.onset_s), activity
    )
    return activity


@lru_cache(maxsize=None)
def normals() -> np.ndarray:
    """Standard normal noise. Reading a run of it from a random place costs a tenth of drawing it anew."""
    drawn = np.random.default_rng(0).standard_normal((1 << 16) + REPEATS, np.float32)
    return np.minimum((drawn - drawn.mean()) / drawn.std(), np.float32(_MAX_DEVIATIONS))
