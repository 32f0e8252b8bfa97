"""The usual classifiers of EMG windows, in NumPy and scikit-learn."""

from typing import List, Tuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from ..kernels.emg.tangent import STEP, WINDOW
from ..models.gestures.features import matrix_function
from ..models.gestures.takes import CHANNELS, Repetitions


def windows_of(counts: np.ndarray) -> np.ndarray:
    """Sliding windows, as [window, channel, sample]."""
    return sliding_window_view(counts.astype(float), WINDOW, axis=0)[::STEP]


class LinearPeer:
    """A linear classifier. Its matrix product is many times quicker than scikit-learn's `predict`."""

    def __init__(self, repetitions: Repetitions) -> None:
        parts = [
            (windows_of(one), name)
            for name, held in repetitions.items()
            for one in held
            if len(one) >= WINDOW
        ]
        windows = np.concatenate([own for own, _ in parts])
        fitted = self._fit(windows, [name for own, name in parts for _ in own])
        self._names, self._weights, self._biases = fitted.classes_, fitted.coef_.T, fitted.intercept_

    def labels(self, windows: np.ndarray) -> np.ndarray:
        scores = self._features(windows) @ self._weights + self._biases
        return self._names[scores.argmax(1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)]

    def _fit(self, windows: np.ndarray, names: List[str]) -> LogisticRegression:
        raise NotImplementedError

    def _features(self, windows: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class TimeDomain(LinearPeer):
    """Hudgins' four features, and LDA with shrinkage."""

    def _fit(self, windows: np.ndarray, names: List[str]) -> LinearDiscriminantAnalysis:
        return LinearDiscriminantAnalysis("lsqr", "auto").fit(self._features(windows), names)

    def _features(self, windows: np.ndarray) -> np.ndarray:
        steps = np.diff(windows)
        sizes = [np.log1p(np.abs(signal).mean(2)) for signal in (windows, steps)]
        crossings = [(signal[..., 1:] * signal[..., :-1] < 0).mean(2) for signal in (windows, steps)]
        return np.hstack(sizes + crossings)


class Tangent(LinearPeer):
    """Covariances in the tangent space at their log-Euclidean mean, and logistic regression."""

    _upper: Tuple[np.ndarray, ...] = np.triu_indices(CHANNELS)
    _scale = np.where(_upper[0] == _upper[1], 1, np.sqrt(2))
    _ridge = 0.1 * np.eye(CHANNELS)

    def _fit(self, windows: np.ndarray, names: List[str]) -> LogisticRegression:
        self._whitening = matrix_function(
            np.exp, -matrix_function(np.log, self._covariances(windows)).mean(0) / 2
        )
        return LogisticRegression(class_weight="balanced", max_iter=1000).fit(self._features(windows), names)

    def _features(self, windows: np.ndarray) -> np.ndarray:
        logs = matrix_function(np.log, self._whitening @ self._covariances(windows) @ self._whitening)
        return logs[:, self._upper[0], self._upper[1]] * self._scale

    def _covariances(self, windows: np.ndarray) -> np.ndarray:
        return windows @ windows.swapaxes(1, 2) / WINDOW + self._ridge


PEERS = {"tangent + LR": Tangent, "TD + LDA": TimeDomain}
