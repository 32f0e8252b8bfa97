"""The two feature extractors. A signal has a row for each channel, and starts with the windows' overlap."""

from typing import Sequence, Union

import numpy as np

from ...kernels.emg.tangent import BLOCK, FEATURES, OVERLAP, PAIRS, STEP, tangent_features
from ...kernels.spiking.neurons import RESTING_STATE, encode_spikes
from .takes import CHANNELS

MAX_STEPS = 256  # in one call
FILLING_STEPS = OVERLAP // STEP  # before the first whole window


class TangentFeatures:
    """The covariance between channels, in the tangent space that `whitening` centres."""

    size = FEATURES

    def __init__(self, whitening: np.ndarray) -> None:
        self._whitening = whitening
        self._gains = np.ones((MAX_STEPS, CHANNELS), np.float32)
        self._scratch = _aligned_zeros(BLOCK), _aligned_zeros(BLOCK)

    def reset(self) -> None:
        """Does nothing: no state passes from one window to the next."""

    def step(self, signal: np.ndarray, steps: int, features: np.ndarray) -> None:
        """Writes a row of `features` for each of the next `steps` windows of a stream."""
        tangent_features(signal, steps, self._gains, self._whitening, *self._scratch, features)

    def of(self, held: Sequence[np.ndarray], gains: Union[np.ndarray, float] = 1.0) -> np.ndarray:
        """Returns a row for each whole window of each repetition, scaled by its row of `gains`."""
        features = np.empty((sum(map(window_count, held)), FEATURES), np.float32)
        gains, first = np.full((len(features), CHANNELS), gains, np.float32), 0
        for counts in held:
            signal, windows = _by_channel(counts), window_count(counts)
            tangent_features(
                signal, windows, gains[first:], self._whitening, *self._scratch, features[first:]
            )
            first += windows
        return features


class SpikingFeatures:
    """The transmitter that Izhikevich neurons release through Tsodyks-Markram synapses."""

    def __init__(self, gains: np.ndarray) -> None:
        self.size = CHANNELS * len(gains)
        self._gains = gains
        self._state = np.empty((len(RESTING_STATE), self.size), np.float32)
        self.reset()

    def reset(self) -> None:
        self._state.T[:] = RESTING_STATE

    def step(self, signal: np.ndarray, steps: int, features: np.ndarray) -> None:
        encode_spikes(signal, OVERLAP, steps, STEP, self._gains, self._state, features)

    def of(self, held: Sequence[np.ndarray]) -> np.ndarray:
        """Returns a row for each whole window of each repetition. The neurons start each at rest."""
        return np.concatenate([self._of_one(counts) for counts in held])

    def _of_one(self, counts: np.ndarray) -> np.ndarray:
        features = np.empty((len(counts) // STEP, self.size), np.float32)
        self.reset()
        encode_spikes(_by_channel(counts), 0, len(features), STEP, self._gains, self._state, features)
        return features[FILLING_STEPS:]


Features = Union[TangentFeatures, SpikingFeatures]


def window_count(counts: np.ndarray) -> int:
    return max((len(counts) - OVERLAP) // STEP, 0)


def whitening_of(held: Sequence[np.ndarray]) -> np.ndarray:
    """The inverse square root of the log-Euclidean mean of their windows' covariances."""
    identity, half = np.eye(CHANNELS, dtype=np.float32), np.zeros((CHANNELS, CHANNELS))
    half[np.tril_indices(CHANNELS)] = TangentFeatures(identity).of(held)[:, :PAIRS].mean(0, dtype=float)
    mean_log = (half + half.T) / np.where(identity, 2, 2**0.5)
    return matrix_function(np.exp, -mean_log / 2).astype(np.float32)


def matrix_function(function: np.ufunc, matrices: np.ndarray) -> np.ndarray:
    """Applies `function` to the eigenvalues of symmetric matrices, as for the matrix logarithm."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.swapaxes(-1, -2)


def _by_channel(counts: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(counts.T, np.float32)


def _aligned_zeros(size: int) -> np.ndarray:
    """Zeros that start on a cache line, as a vector that straddles two is slow to load."""
    zeros = np.zeros(size + 16, np.float32)
    return zeros[-zeros.ctypes.data % 64 // zeros.itemsize :][:size]
