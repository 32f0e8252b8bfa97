"""Table 1 of Misaghian, Lugo and Faubert's paper, and the fit of the unpublished constants to six cells."""

import itertools
from typing import Callable, Dict, Iterable

import numpy as np

from ...models.biomotion.experiment import Experiment
from ...models.biomotion.observer import Constants, Observer

NOISES, KS, TAUS_S = (0.030, 0.034), (2, 4, 8, 16, 32), (0.024, 0.025, 0.030, 0.033, 0.037)
# A row for each k. Along it, each tau at the first noise and then at the second.
_THRESHOLDS_DEG = (
    (9.82, 5.57, 5.28, 5.20, 5.02, 12.26, 6.40, 5.89, 5.81, 5.67),
    (10.96, 5.96, 5.60, 5.59, 5.43, 13.97, 6.87, 6.41, 6.17, 5.98),
    (13.97, 6.83, 6.34, 6.15, 5.93, 16.32, 7.73, 7.23, 7.05, 6.80),
    (14.72, 8.30, 7.69, 7.40, 6.96, 16.71, 9.28, 8.59, 8.47, 7.95),
    (14.88, 10.18, 9.31, 9.04, 8.91, 15.45, 11.13, 10.59, 10.26, 9.90),
)
_SLOPES = (
    (0.10, 0.23, 0.26, 0.28, 0.29, 0.08, 0.19, 0.22, 0.24, 0.24),
    (0.10, 0.22, 0.26, 0.25, 0.28, 0.08, 0.18, 0.21, 0.22, 0.24),
    (0.08, 0.20, 0.22, 0.24, 0.27, 0.07, 0.16, 0.19, 0.20, 0.22),
    (0.09, 0.18, 0.20, 0.21, 0.24, 0.07, 0.15, 0.17, 0.17, 0.20),
    (0.10, 0.16, 0.18, 0.19, 0.19, 0.09, 0.14, 0.15, 0.16, 0.16),
)
_REACTIONS_S = (
    (1.375, 1.028, 1.019, 1.030, 1.039, 1.434, 1.025, 1.014, 1.022, 1.034),
    (1.530, 1.021, 1.006, 1.014, 1.025, 1.622, 1.019, 0.996, 1.007, 1.019),
    (1.915, 1.016, 0.985, 0.994, 1.006, 2.070, 1.017, 0.976, 0.986, 0.996),
    (2.433, 1.027, 0.957, 0.968, 0.981, 2.581, 1.033, 0.948, 0.960, 0.974),
    (2.793, 1.096, 0.938, 0.948, 0.960, 2.876, 1.121, 0.928, 0.937, 0.951),
)
TABLE: Dict[Observer, np.ndarray] = {
    Observer(k, tau_s, noise): cell
    for (k, noise, tau_s), cell in zip(
        itertools.product(KS, NOISES, TAUS_S),
        np.stack([_THRESHOLDS_DEG, _SLOPES, _REACTIONS_S], axis=2).reshape(-1, 3),
    )
}
FITTED_CELLS = tuple(
    Observer(*cell)
    for cell in (
        *((2, 0.030, 0.030), (4, 0.030, 0.030), (2, 0.037, 0.034)),
        *((8, 0.033, 0.034), (32, 0.025, 0.030), (32, 0.037, 0.034)),
    )
)
GENERATIONS = 30
_POPULATION, _ELITE = 48, 10
_LOWEST = Constants(0.002, 0.1, 0.7, 0.6, 0.03, 0.01, 0.01, 100, 0.1)
_HIGHEST = Constants(0.04, 3, 3, 1.0, 0.6, 0.1, 0.1, 400, 0.9)
_WEIGHTS = np.array((1.0, 1.0, 5.0))


def refit(experiment: Experiment, progress: Callable[[range], Iterable[int]] = iter) -> Constants:
    """By the cross-entropy method, on the logarithms. It leaves `experiment` using the result."""
    rng, low, high = np.random.default_rng(0), np.log(_LOWEST), np.log(_HIGHEST)
    mean, covariance = (low + high) / 2, np.diag(((high - low) / 4) ** 2)
    for generation in progress(range(GENERATIONS)):
        steps = rng.standard_normal((_POPULATION, len(mean))) @ np.linalg.cholesky(covariance).T
        tried = np.clip(mean + steps, low, high)
        errors = [_misfit(experiment, Constants(*np.exp(each).tolist()), generation) for each in tried]
        elite = tried[np.argsort(errors)[:_ELITE]]
        covariance = 0.7 * covariance + 0.3 * (elite - mean).T @ (elite - mean) / _ELITE
        mean = elite.mean(axis=0)
    experiment.set_constants(Constants(*(float(f"{value:.3g}") for value in np.exp(mean))))
    return centred(experiment)


def centred(experiment: Experiment) -> Constants:
    """Sets the side's loss anew by the thresholds alone, which the slopes have pulled down."""
    for _ in range(3):
        ratios = [experiment.run(cell, 0, 20).threshold_deg / TABLE[cell][0] for cell in FITTED_CELLS]
        side_loss = experiment.constants.side_loss * np.exp(np.log(ratios).mean())
        experiment.set_constants(experiment.constants._replace(side_loss=float(f"{side_loss:.3g}")))
    return experiment.constants


def _misfit(experiment: Experiment, constants: Constants, seed: int) -> float:
    experiment.set_constants(constants)
    ratios = [np.array(experiment.run(cell, seed, 2)[:3]) / TABLE[cell] for cell in FITTED_CELLS]
    errors = np.log(np.clip(ratios, 0.01, 100))
    # The trends count too: the thresholds' scatter, and the small rise between the first two cells.
    trends = 2 * errors[:, 0].var() + 10 * (errors[1, 0] - errors[0, 0]) ** 2
    return float(((_WEIGHTS * errors) ** 2).mean(axis=0).sum() + trends)
