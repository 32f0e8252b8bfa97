"""What a gesture must resemble to give its command, and what it must not: another one under a turned band.

A classifier only picks the nearest of its gestures. The turned ones stand in for all that it was never shown.
"""

from typing import List

import numpy as np

from ...kernels.emg.classification import PLACEMENTS
from .features import Features
from .model import GestureModel
from .takes import CHANNELS, REST
from .training import thinned

TURNED_S = 3  # of each gesture, to find where it lies under each placement
SHRINKAGE = 0.3  # of the mean variance, added to each: a calibration shows too few of the ways to vary
TELLING = 0.5  # a direction counts half where gestures differ by this much of their own variance
FOLDS = 4


def likeness_of(model: GestureModel, extract: Features, rest: np.ndarray) -> np.ndarray:
    """Columns of weights on a window's offset from `rest`, for `weigh_evidence`.

    The first give that offset in the metric of `_metric`. Then `PLACEMENTS` for each
    gesture give its length along that gesture's direction, starting with the band as it was worn.
    """
    working = {index: model.examples[name] for index, name in enumerate(model.gestures) if name != REST}
    offsets = np.zeros((len(model.gestures), PLACEMENTS, extract.size))
    orders = [np.roll(np.arange(CHANNELS)[::way], pods) for way in (1, -1) for pods in range(CHANNELS)]
    for index, held in working.items():
        some = thinned(held, TURNED_S)
        turned = [extract.of([counts[:, order] for counts in some]).mean(0) for order in orders[1:]]
        offsets[index] = np.array([model.centres[index], *turned]) - rest
    features = [extract.of(held).astype(float) for held in working.values()]
    metric = _metric(features, offsets[list(working)].reshape(-1, extract.size))
    directions = offsets.reshape(-1, extract.size) @ metric
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-9
    return np.ascontiguousarray(np.hstack([metric, metric @ directions.T]), np.float32)


def _metric(features: List[np.ndarray], possible: np.ndarray) -> np.ndarray:
    """Counts a direction as far as `possible` gestures differ along it, in units of how one gesture varies.

    The other directions hold only noise. A typical held-out window lies at 1 from its gesture's centre.
    """

    def fitted(parts: List[np.ndarray]) -> np.ndarray:
        residuals = np.concatenate(parts)
        within = residuals.T @ residuals / max(len(residuals), 1)
        floor = SHRINKAGE * within.diagonal().mean() + 1e-6
        whitening = np.linalg.inv(np.linalg.cholesky(within + floor * np.eye(len(within)))).T
        between, directions = np.linalg.eigh(np.cov(possible @ whitening, rowvar=False))
        return whitening @ directions * np.sqrt(np.abs(between) / (np.abs(between) + TELLING))

    folds = list(map(np.concatenate, zip(*(np.array_split(own - own.mean(0), FOLDS) for own in features))))
    distances = [np.square(fold @ fitted(folds[:k] + folds[k + 1 :])).sum(1) for k, fold in enumerate(folds)]
    return fitted(folds) / np.sqrt(np.median(np.concatenate(distances)) + 1e-6)
