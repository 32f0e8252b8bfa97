"""Fits a model to a user's repetitions. The same repetitions always give the same model."""

import warnings
from typing import List, NamedTuple

import numpy as np

from ...kernels.emg.tangent import WINDOW
from .features import SpikingFeatures, TangentFeatures, whitening_of
from .logistic import fit_logistic
from .model import MAX_GESTURES, GestureModel, Method
from .takes import CHANNELS, RATE_HZ, REST, Repetitions

MIN_GESTURE_S = 0.5
TRAINED_S, KEPT_S = 120, 20  # of each gesture: more is thinned evenly
# Skin contact and effort are never the same twice, so copies of each window get log-normal gains.
CHANNEL_SPREAD, EFFORT_SPREAD = 0.3, 0.15
ENOUGH_PAIRS = 2000  # of such copies, for the draw not to matter
FREEDOM = 1.0  # the inverse of the penalty on large weights
# Current for each count of the usual signal. A neuron's range is narrow, so each channel feeds several.
GAINS = (12.0, 40.0, 130.0)
HIDDEN = 32


class _Fit(NamedTuple):
    tuning: np.ndarray
    hidden: np.ndarray
    scoring: np.ndarray
    features: List[np.ndarray]  # of each gesture


def usable(repetitions: Repetitions) -> Repetitions:
    """Those that fill a window, rest first. Raises ValueError unless they can be trained on."""
    if not 2 <= len(repetitions) <= MAX_GESTURES:
        found = (
            f"only {next(iter(repetitions))} is"
            if len(repetitions) == 1
            else f"{len(repetitions)} gestures are"
        )
        raise ValueError(
            f"{found} labelled; give recordings with 2 to {MAX_GESTURES} names in the label column"
        )
    whole = {}
    for name in sorted(repetitions, key=lambda name: name != REST):
        whole[name] = [counts for counts in repetitions[name] if len(counts) >= WINDOW]
        held_s = sum(map(len, whole[name])) / RATE_HZ
        if held_s < MIN_GESTURE_S:
            raise ValueError(
                f"{name!r} is held for {held_s:.2f} s, and {MIN_GESTURE_S} s is the least; "
                "record more of it, or correct the label"
            )
    if max(counts.std(0).max() for held in whole.values() for counts in held) < 1:
        raise ValueError("the signal is flat; the channels must be the bracelet's counts, from -128 to 127")
    return whole


def train(repetitions: Repetitions, method: Method = "tangent") -> GestureModel:
    repetitions = usable(repetitions)
    signals = [thinned(held, TRAINED_S) for held in repetitions.values()]
    fit = _fit_tangent if method == "tangent" else _fit_spiking
    tuning, hidden, scoring, features = fit(signals)
    centres = np.array([own.mean(0) for own in features])
    distances = np.concatenate([np.square(own - centre).sum(1) for own, centre in zip(features, centres)])
    spread = max(float(np.median(distances)), 1e-3)
    examples = {
        name: [one.astype(np.float16) for one in thinned(held, KEPT_S)] for name, held in repetitions.items()
    }
    return GestureModel(method, tuple(repetitions), tuning, hidden, scoring, centres, spread, examples)


def thinned(held: List[np.ndarray], most_s: float) -> List[np.ndarray]:
    """At most about `most_s` of signal, in pieces from all over it."""
    if sum(map(len, held)) > most_s * RATE_HZ:
        pieces = [
            (counts, k, n) for counts in held for n in [max(len(counts) // RATE_HZ, 1)] for k in range(n)
        ]
        wanted = round(most_s * RATE_HZ * len(pieces) / sum(map(len, held)))
        chosen = (pieces[index] for index in np.linspace(0, len(pieces) - 1, wanted).astype(int))
        held = [counts[len(counts) * k // n : len(counts) * (k + 1) // n] for counts, k, n in chosen]
    return [np.ascontiguousarray(counts, np.float32) for counts in held]


def _fit_tangent(signals: List[List[np.ndarray]]) -> _Fit:
    whitening = whitening_of([counts for held in signals for counts in held])
    tangent, random = TangentFeatures(whitening), np.random.default_rng(0)
    plain = [tangent.of(held) for held in signals]
    pairs = int(np.clip(ENOUGH_PAIRS // sum(map(len, plain)), 1, 4))
    varied = []
    for held, own in zip(signals, plain):
        gains = random.lognormal(0, CHANNEL_SPREAD, (pairs, len(own), CHANNELS))
        gains *= random.lognormal(0, EFFORT_SPREAD, (pairs, len(own), 1))
        varied.append(np.concatenate([own, *(tangent.of(held, each) for each in (*gains, *1 / gains))]))
    scoring = fit_logistic(varied, FREEDOM / (1 + 2 * pairs))
    return _Fit(whitening, np.empty((0, tangent.size + 1), np.float32), scoring, plain)


def _fit_spiking(signals: List[List[np.ndarray]]) -> _Fit:
    from sklearn.neural_network import MLPClassifier

    usual = np.mean([np.abs(np.concatenate(held)).mean() for held in signals])
    gains = (np.array(GAINS) / usual).astype(np.float32)
    neurons = SpikingFeatures(gains)
    features = [neurons.of(held) for held in signals]

    # Not every version of this classifier takes weights, so the gestures are evened out by count.
    each = int(np.median([len(own) for own in features]))
    even = np.concatenate([own[np.linspace(0, len(own) - 1, each).astype(int)] for own in features])
    mean, scale = even.mean(0), even.std() + 1e-6
    fitted = MLPClassifier((HIDDEN,), solver="lbfgs", alpha=1.0, max_iter=150, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a fit that is a little short of converging serves as well
        fitted.fit((even - mean) / scale, np.repeat(np.arange(len(features)), each))
    weights = fitted.coefs_[0].T / scale
    hidden = _layer(weights, fitted.intercepts_[0] - weights @ mean)
    scoring = _layer(fitted.coefs_[1].T, fitted.intercepts_[1])
    if len(scoring) == 1:  # of two gestures, scikit-learn gives only the second's lead
        scoring = np.concatenate([-scoring, scoring]) / 2
    return _Fit(gains, hidden, scoring, features)


def _layer(weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.column_stack([weights, biases]), np.float32)
