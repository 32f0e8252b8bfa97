"""Trains a gesture model on a user's repetitions. The same repetitions always give the same model.

scikit-learn takes a second to import, so only the functions that fit import it: `jink emg drive` never does.
"""

import warnings
from typing import Any, List, NamedTuple

import numpy as np

from ...kernels.emg.tangent import WINDOW
from .features import SpikingFeatures, TangentFeatures, whitening_of
from .model import MAX_GESTURES, GestureModel, Method
from .takes import CHANNELS, RATE_HZ, REST, Repetitions

MIN_GESTURE_S = 0.5
MAX_TRAINED_S, MAX_STORED_S = 120, 20  # of each gesture: more is subsampled evenly
# Augmentation: skin contact and effort are never the same twice, so copies of a window get log-normal gains.
CHANNEL_SIGMA, EFFORT_SIGMA = 0.3, 0.15
AUGMENTED_PAIRS = 2000  # antithetic pairs of such copies, for the draw not to matter
C = 1.0  # the inverse of the logistic regression's L2 penalty
# Current for each count of the usual signal. A neuron's range is narrow, so each channel feeds several.
GAINS = (12.0, 40.0, 130.0)
HIDDEN_UNITS = 32


class _Parameters(NamedTuple):
    tuning: np.ndarray
    hidden: np.ndarray
    scoring: np.ndarray
    features: List[np.ndarray]  # of each gesture


def check_repetitions(repetitions: Repetitions) -> Repetitions:
    """Returns those that fill a window, rest first. Raises ValueError unless they can be trained on."""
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
    """Fits the features and the classifier of `method`, and keeps some of the signal for recalibration."""
    repetitions = check_repetitions(repetitions)
    signals = [subsample(held, MAX_TRAINED_S) for held in repetitions.values()]
    fit = _fit_tangent if method == "tangent" else _fit_spiking
    tuning, hidden, scoring, features = fit(signals)
    centres = np.array([own.mean(0) for own in features])
    distances = np.concatenate([np.square(own - centre).sum(1) for own, centre in zip(features, centres)])
    spread = max(float(np.median(distances)), 1e-3)
    examples = {
        name: [one.astype(np.float16) for one in subsample(held, MAX_STORED_S)]
        for name, held in repetitions.items()
    }
    return GestureModel(method, tuple(repetitions), tuning, hidden, scoring, centres, spread, examples)


def subsample(held: List[np.ndarray], max_s: float) -> List[np.ndarray]:
    """At most about `max_s` of signal, in pieces from all over it."""
    if sum(map(len, held)) > max_s * RATE_HZ:
        pieces = [
            (counts, k, n) for counts in held for n in [max(len(counts) // RATE_HZ, 1)] for k in range(n)
        ]
        wanted = round(max_s * RATE_HZ * len(pieces) / sum(map(len, held)))
        chosen = (pieces[index] for index in np.linspace(0, len(pieces) - 1, wanted).astype(int))
        held = [counts[len(counts) * k // n : len(counts) * (k + 1) // n] for counts, k, n in chosen]
    return [np.ascontiguousarray(counts, np.float32) for counts in held]


def _fit_tangent(signals: List[List[np.ndarray]]) -> _Parameters:
    """Tangent-space features and logistic regression."""
    whitening = whitening_of([counts for held in signals for counts in held])
    tangent, rng = TangentFeatures(whitening), np.random.default_rng(0)
    plain = [tangent.of(held) for held in signals]
    pairs = int(np.clip(AUGMENTED_PAIRS // sum(map(len, plain)), 1, 4))
    augmented = []
    for held, own in zip(signals, plain):
        gains = rng.lognormal(0, CHANNEL_SIGMA, (pairs, len(own), CHANNELS))
        gains *= rng.lognormal(0, EFFORT_SIGMA, (pairs, len(own), 1))
        augmented.append(np.concatenate([own, *(tangent.of(held, each) for each in (*gains, *1 / gains))]))
    scoring = fit_logistic(augmented, C / (1 + 2 * pairs))
    return _Parameters(whitening, np.empty((0, tangent.size + 1), np.float32), scoring, plain)


def fit_logistic(features: List[np.ndarray], c: float) -> np.ndarray:
    """Multinomial logistic regression on each class's rows of features, the classes weighing the same.

    Returns a row of weights and a bias for each class.
    """
    from sklearn.linear_model import LogisticRegression

    labels = np.repeat(np.arange(len(features)), [len(own) for own in features])
    # Of two classes scikit-learn fits only the difference, which would bear twice the penalty.
    c *= 2 if len(features) == 2 else 1
    # The default solver and tolerance stop short of the optimum, which changes one decision in 650.
    regression = LogisticRegression(C=c, class_weight="balanced", solver="newton-cg", tol=1e-6)
    _fit_quietly(regression, np.concatenate(features, dtype=float), labels)
    return _output_layer(regression.coef_, regression.intercept_)


def _fit_spiking(signals: List[List[np.ndarray]]) -> _Parameters:
    """The published method: spiking sensory neurons and a multilayer perceptron."""
    from sklearn.neural_network import MLPClassifier

    mean_amplitude = np.mean([np.abs(np.concatenate(held)).mean() for held in signals])
    gains = (np.array(GAINS) / mean_amplitude).astype(np.float32)
    neurons = SpikingFeatures(gains)
    features = [neurons.of(held) for held in signals]

    # Not every version of this classifier takes weights, so the gestures are evened out by count.
    each = int(np.median([len(own) for own in features]))
    balanced = np.concatenate([own[np.linspace(0, len(own) - 1, each).astype(int)] for own in features])
    mean, scale = balanced.mean(0), balanced.std() + 1e-6
    mlp = MLPClassifier((HIDDEN_UNITS,), solver="lbfgs", alpha=1.0, max_iter=150, random_state=0)
    _fit_quietly(mlp, (balanced - mean) / scale, np.repeat(np.arange(len(features)), each))
    weights = mlp.coefs_[0].T / scale
    hidden = _layer(weights, mlp.intercepts_[0] - weights @ mean)
    return _Parameters(gains, hidden, _output_layer(mlp.coefs_[1].T, mlp.intercepts_[1]), features)


def _fit_quietly(estimator: Any, features: np.ndarray, labels: np.ndarray) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a fit that is a little short of converging serves as well
        estimator.fit(features, labels)


def _output_layer(weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """A row for each gesture. For two, scikit-learn gives only the second's lead over the first."""
    layer = _layer(weights, biases)
    return np.concatenate([-layer, layer]) / 2 if len(layer) == 1 else layer


def _layer(weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.column_stack([weights, biases]), np.float32)
