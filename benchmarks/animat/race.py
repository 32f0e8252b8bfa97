"""One experiment, run in turn by each simulator: rest, a lesson at 10 Hz, and rest again."""

from typing import Dict, List, Mapping, NamedTuple

import numpy as np

from ...runtime.apps.animat.brain import MAX_STIMULUS_HZ, TRAINING_S, PulseGenerator
from ...runtime.apps.animat.circuit import Role
from .simulators import Run, Simulator
from .statistics import bursting, locking, within

REST_S, SAMPLE_S = 30.0, 5.0
DURATION_S = 2 * REST_S + TRAINING_S


class Result(NamedTuple):
    times_real_time: float  # the median
    means: Dict[str, float]  # over the rounds
    deviations: Dict[str, float]


def stimulus() -> np.ndarray:
    generator = PulseGenerator()
    parts = ((REST_S, 0.0), (TRAINING_S, MAX_STIMULUS_HZ), (REST_S, 0.0))
    return np.concatenate([generator.pulses(1000 * seconds, hz) for seconds, hz in parts])


def race(simulators: Mapping[str, Simulator], rounds: int) -> Dict[str, Result]:
    costs_s: Dict[str, List[float]] = {name: [] for name in simulators}
    figures: Dict[str, List[Dict[str, float]]] = {name: [] for name in simulators}
    for _ in range(rounds):
        for name, simulator in simulators.items():
            run = simulator()
            costs_s[name].append(run.cpu_s)
            figures[name].append(_figures(run))
    results = {}
    for name, rows in figures.items():
        table = np.array([list(row.values()) for row in rows])
        means, deviations = (
            dict(zip(rows[0], each.tolist())) for each in (table.mean(0), table.std(0, ddof=1))
        )
        results[name] = Result(DURATION_S / float(np.median(costs_s[name])), means, deviations)
    return results


def _figures(run: Run) -> Dict[str, float]:
    figures = {}
    for stage, rest_s, sample_s in (
        ("naive", 0.0, REST_S),
        ("taught", REST_S + TRAINING_S, REST_S + TRAINING_S - SAMPLE_S),
    ):
        sample = within(run.spikes, sample_s, SAMPLE_S)
        found = {
            **bursting(within(run.spikes, rest_s, REST_S), REST_S)._asdict(),
            **locking(sample, SAMPLE_S, MAX_STIMULUS_HZ)._asdict(),
        }
        figures.update({f"{stage} {name}": value for name, value in found.items()})
    del figures["naive lag_ms"]  # without locking there is none
    for role in (Role.PHASE_FILTER, Role.FREQUENCY_FILTER, Role.SHUT_JAWS):
        figures[f"{role.name.lower()} spikes"] = len(run.spikes.of(role))
    return {**figures, "mean weight": run.weights.mean(), "weight deviation": run.weights.std()}
