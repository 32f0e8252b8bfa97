"""Fits the observer's four parameters to a person's threshold, slope and reaction time."""

import warnings
from typing import List, NamedTuple, Sequence

import numpy as np

from .experiment import Experiment, ExperimentResult
from .observer import Observer

LOWEST, HIGHEST = Observer(0.2, 0.012, 0.006, 0.65), Observer(96, 0.12, 0.15, 2.4)
MEASURES = ExperimentResult._fields[:3]
SURVEY = 1500  # sessions, spread over the parameters
VALIDATION_SEED, CHECK_SESSIONS = 200_000, 50
_STARTS, _FEW_SESSIONS = 24, 4
# How many points are kept, the sessions that judge each, and its longest step.
_ROUNDS = ((5, 4, 0.25), (3, 8, 0.2), (2, 12, 0.15), (1, 20, 0.1), (1, 32, 0.06), (1, 48, 0.04))
_DIFFERENCE_STEP = 0.07
_SCALES = np.array((0.028, 0.032, 0.03))  # the errors in log threshold, slope and time that count alike


class ObserverFit(NamedTuple):
    observer: Observer
    result: ExperimentResult  # of trials that played no part in the search


class Fitter:
    """Starts from the best points of one random survey, and takes damped Gauss-Newton steps from each.

    The cost is stochastic, so each round keeps fewer points and simulates more trials (successive halving). A
    point is the logarithms of the parameters, scaled to run from -1 to 1.
    """

    def __init__(self, experiment: Experiment, seed: int = 0, survey: int = SURVEY) -> None:
        self._experiment, self._seed = experiment, seed
        self._points = np.random.default_rng(seed).uniform(-1, 1, (survey, 4))
        self._surveyed = np.array(
            [self._simulate(point, 1, number) for number, point in enumerate(self._points)]
        )

    def fit(self, threshold_deg: float, slope: float, reaction_s: float) -> ObserverFit:
        target = np.log((threshold_deg, slope, reaction_s))
        # Four parameters for three measures leave a choice, which goes to the least extreme.
        costs = _cost(self._surveyed, target) + 3 * (self._points**2).sum(axis=1)
        points = list(self._points[np.argsort(costs)[:_STARTS]])
        for round_index, (kept, sessions, max_step) in enumerate(_ROUNDS):
            if len(points) > kept:
                points.sort(key=lambda each: _cost(self._simulate(each, sessions, round_index), target))
            points = [
                self._improve(point, target, sessions, max_step, round_index) for point in points[:kept]
            ]
        observer = _observer(points[0])
        return ObserverFit(
            observer, self._experiment.run(observer, VALIDATION_SEED + self._seed, CHECK_SESSIONS)
        )

    def _improve(
        self, point: np.ndarray, target: np.ndarray, sessions: int, max_step: float, round_index: int
    ) -> np.ndarray:
        simulated = self._simulate(point, sessions, round_index)
        step = self._gauss_newton_step(point, target - simulated, round_index)
        step *= max_step / max(np.abs(step).max(), max_step)
        for tried in np.clip([point + step, point + step / 3], -1, 1):
            if _cost(self._simulate(tried, sessions, round_index), target) < _cost(simulated, target):
                return tried
        return point

    def _gauss_newton_step(self, point: np.ndarray, residual: np.ndarray, round_index: int) -> np.ndarray:
        """The Jacobian is by finite differences with common random numbers, so that little noise is left."""
        here, *near = (
            self._simulate(point + each, _FEW_SESSIONS, round_index)
            for each in _DIFFERENCE_STEP * np.eye(5, 4, -1)
        )
        jacobian = (np.array(near) - here) / (_DIFFERENCE_STEP * _SCALES)
        jacobian[np.sign(jacobian @ (residual / _SCALES)) * point >= 1] = 0  # those that press on a bound
        return np.linalg.solve(jacobian @ jacobian.T + 30 * np.eye(4), jacobian @ (residual / _SCALES))

    def _simulate(self, point: np.ndarray, sessions: int, round_index: int) -> np.ndarray:
        result = self._experiment.run(_observer(point), self._seed + round_index, sessions)
        return np.log(np.clip(result[:3], (0.1, 0.005, 0.05), (90, 10, 10)))


def _observer(point: np.ndarray) -> Observer:
    values = np.array(LOWEST) * (np.array(HIGHEST) / LOWEST) ** ((point + 1) / 2)
    return Observer(*(float(f"{value:.3g}") for value in values))


def _cost(expected: np.ndarray, target: np.ndarray) -> np.ndarray:
    return (((expected - target) / _SCALES) ** 2).sum(axis=-1)


def rank_correlations(observed: Sequence[Sequence[float]], fits: Sequence[ObserverFit]) -> List[float]:
    """Spearman's correlation of the people with their fits, for each of MEASURES. NaN if one is constant."""
    from scipy.stats import ConstantInputWarning, spearmanr  # slow to import, and `--json` does without

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConstantInputWarning)
        pairs = zip(zip(*observed), zip(*(fit.result for fit in fits)))
        return [float(spearmanr(theirs, ours).statistic) for theirs, ours in pairs]
