"""Finds the four parameters with which the simulated observer behaves as a person did."""

from typing import List, NamedTuple, Sequence

import numpy as np

from .experiment import Experiment, ExperimentResult
from .observer import Observer

LOWEST, HIGHEST = Observer(0.2, 0.012, 0.006, 0.65), Observer(96, 0.12, 0.15, 2.4)
MEASURES = ExperimentResult._fields[:3]
SURVEY = 1500  # sessions, spread over the parameters
VALIDATION_SEED, CHECK_SESSIONS = 200_000, 50
_STARTS, _FEW_SESSIONS = 24, 4
# How many places are kept, the sessions that judge each, and its longest step.
_ROUNDS = ((5, 4, 0.25), (3, 8, 0.2), (2, 12, 0.15), (1, 20, 0.1), (1, 32, 0.06), (1, 48, 0.04))
_PROBE = 0.07
_SCALES = np.array((0.028, 0.032, 0.03))  # the errors in log threshold, slope and time that count alike


class ObserverFit(NamedTuple):
    observer: Observer
    result: ExperimentResult  # of trials that played no part in the search


class Fitter:
    """Starts from the nearest observers in one survey, and takes Gauss-Newton steps on simulated trials.

    A place is the logarithms of the parameters, scaled to run from -1 to 1.
    """

    def __init__(self, experiment: Experiment, seed: int = 0, survey: int = SURVEY) -> None:
        self._experiment, self._seed = experiment, seed
        self._places = np.random.default_rng(seed).uniform(-1, 1, (survey, 4))
        self._seen = np.array([self._measure(place, 1, number) for number, place in enumerate(self._places)])

    def fit(self, threshold_deg: float, slope: float, reaction_s: float) -> ObserverFit:
        wanted = np.log((threshold_deg, slope, reaction_s))
        # Four parameters for three measures leave a choice, which goes to the least extreme.
        costs = _misses(self._seen, wanted) + 3 * (self._places**2).sum(axis=1)
        places = list(self._places[np.argsort(costs)[:_STARTS]])
        for turn, (kept, sessions, reach) in enumerate(_ROUNDS):
            if len(places) > kept:
                places.sort(key=lambda each: _misses(self._measure(each, sessions, turn), wanted))
            places = [self._improved(place, wanted, sessions, reach, turn) for place in places[:kept]]
        observer = _observer(places[0])
        return ObserverFit(
            observer, self._experiment.run(observer, VALIDATION_SEED + self._seed, CHECK_SESSIONS)
        )

    def _improved(
        self, place: np.ndarray, wanted: np.ndarray, sessions: int, reach: float, turn: int
    ) -> np.ndarray:
        seen = self._measure(place, sessions, turn)
        step = self._step(place, wanted - seen, turn)
        step *= reach / max(np.abs(step).max(), reach)
        for tried in np.clip([place + step, place + step / 3], -1, 1):
            if _misses(self._measure(tried, sessions, turn), wanted) < _misses(seen, wanted):
                return tried
        return place

    def _step(self, place: np.ndarray, wanting: np.ndarray, turn: int) -> np.ndarray:
        """The probes share their noise, so that little of it is left in their differences."""
        here, *near = (self._measure(place + each, _FEW_SESSIONS, turn) for each in _PROBE * np.eye(5, 4, -1))
        slopes = (np.array(near) - here) / (_PROBE * _SCALES)
        slopes[np.sign(slopes @ (wanting / _SCALES)) * place >= 1] = 0  # those that press on a bound
        return np.linalg.solve(slopes @ slopes.T + 30 * np.eye(4), slopes @ (wanting / _SCALES))

    def _measure(self, place: np.ndarray, sessions: int, turn: int) -> np.ndarray:
        result = self._experiment.run(_observer(place), self._seed + turn, sessions)
        return np.log(np.clip(result[:3], (0.1, 0.005, 0.05), (90, 10, 10)))


def _observer(place: np.ndarray) -> Observer:
    values = np.array(LOWEST) * (np.array(HIGHEST) / LOWEST) ** ((place + 1) / 2)
    return Observer(*(float(f"{value:.3g}") for value in values))


def _misses(expected: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return (((expected - wanted) / _SCALES) ** 2).sum(axis=-1)


def rank_correlations(observed: Sequence[Sequence[float]], fits: Sequence[ObserverFit]) -> List[float]:
    """Spearman's correlation between the people and their fits, for each of MEASURES."""
    return list(map(spearman, zip(*observed), zip(*(fit.result for fit in fits))))


def spearman(first: Sequence[float], second: Sequence[float]) -> float:
    """NaN if either never varies."""
    ranks = []
    for values in (first, second):
        ordered = np.sort(values)
        ranks.append(np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right"))
    return float(np.corrcoef(np.array(ranks, float))[0, 1]) if min(map(np.ptp, ranks)) else np.nan
