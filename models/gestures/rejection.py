"""Open-set rejection: the metric in which a window must resemble its gesture to give a command.

A classifier only picks the nearest of its gestures. Impostors, which are the same gestures under a rotated
bracelet, stand in for all that it was never shown.
"""

from typing import List

import numpy as np

from ...kernels.emg.classification import PLACEMENTS
from .features import Features
from .model import GestureModel
from .takes import CHANNELS, REST
from .training import subsample

ROTATED_S = 3  # of each gesture, to find where it lies under each placement
SHRINKAGE = 0.3  # of the mean variance, added to each: a calibration shows too few of the ways to vary
HALF_WEIGHT_RATIO = 0.5  # of between-class to within-class variance, at which a direction counts half
FOLDS = 4


def rejection_weights(model: GestureModel, extract: Features, rest: np.ndarray) -> np.ndarray:
    """Returns the matrix by which `score_windows` projects a window's offset from `rest`.

    The first columns whiten that offset. Then `PLACEMENTS` columns for each gesture give its length along
    that gesture's direction, starting with the bracelet as it was worn.
    """
    active = {index: model.examples[name] for index, name in enumerate(model.gestures) if name != REST}
    offsets = np.zeros((len(model.gestures), PLACEMENTS, extract.size))
    orders = [
        np.roll(np.arange(CHANNELS)[::direction], shift) for direction in (1, -1) for shift in range(CHANNELS)
    ]
    for index, held in active.items():
        sample = subsample(held, ROTATED_S)
        rotated = [extract.of([counts[:, order] for counts in sample]).mean(0) for order in orders[1:]]
        offsets[index] = np.array([model.centres[index], *rotated]) - rest
    features = [extract.of(held).astype(float) for held in active.values()]
    metric = _mahalanobis_metric(features, offsets[list(active)].reshape(-1, extract.size))
    directions = offsets.reshape(-1, extract.size) @ metric
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-9
    return np.ascontiguousarray(np.hstack([metric, metric @ directions.T]), np.float32)


def _mahalanobis_metric(features: List[np.ndarray], centres: np.ndarray) -> np.ndarray:
    """Whitens the within-class covariance, and weights each direction as in linear discriminant analysis.

    A direction along which the `centres` do not differ holds only noise. The scale is cross-validated, so
    that a typical held-out window lies at 1 from its gesture's centre.
    """

    def fit(parts: List[np.ndarray]) -> np.ndarray:
        residuals = np.concatenate(parts)
        within = residuals.T @ residuals / max(len(residuals), 1)
        floor = SHRINKAGE * within.diagonal().mean() + 1e-6
        whitening = np.linalg.inv(np.linalg.cholesky(within + floor * np.eye(len(within)))).T
        between, directions = np.linalg.eigh(np.cov(centres @ whitening, rowvar=False))
        return whitening @ directions * np.sqrt(np.abs(between) / (np.abs(between) + HALF_WEIGHT_RATIO))

    folds = list(map(np.concatenate, zip(*(np.array_split(own - own.mean(0), FOLDS) for own in features))))
    distances = [np.square(fold @ fit(folds[:k] + folds[k + 1 :])).sum(1) for k, fold in enumerate(folds)]
    return fit(folds) / np.sqrt(np.median(np.concatenate(distances)) + 1e-6)
