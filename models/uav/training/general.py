"""Trains the general model, on nothing but pictures that jink paints and renders."""

from typing import Iterable, Iterator, Tuple

import numpy as np
from numpy.random import Generator

from ....runtime.sim.scenes import SimOptions, make_scene
from ..forest import Forest, as_arrays, fit
from .examples import examples
from .landscape import landscape
from .sprites import painted
from .takes import TIMES_S, Take, film

SCENES = 600
TREES = 32
_TAKES_PER_LANDSCAPE = 3
_FLIGHT_EVERY = 4
_FLIGHTS = ("flyer", "flyby", "fly", "flyer", "turn")


def any_drone(rng: Generator) -> Tuple[np.ndarray, float]:
    return painted(rng), float(np.clip(np.exp(rng.normal(3.05, 0.75)), 5, 220))


def _flight(rng: Generator, seed: int) -> Iterator[Take]:
    """The simulator's camera flies and turns among near things, which pasting cannot imitate."""
    scene = make_scene(_FLIGHTS[seed % len(_FLIGHTS)], seed, SimOptions(baseline_m=0.01))
    frames = []
    for time_s in np.arange(rng.uniform(0, 0.2), scene.duration_s - 0.15, 0.25):
        frames.append((time_s, scene.render(time_s).left.copy()))
        yield Take(frames[:], [truth.box for truth in scene.truth(time_s) if truth.box], [])


def takes_of(seed: int) -> Iterator[Take]:
    rng = np.random.default_rng(seed)
    backdrop = landscape(rng)
    for _ in range(_TAKES_PER_LANDSCAPE):
        backdrop = np.ascontiguousarray(backdrop[:, ::-1])
        yield film(rng, [backdrop] * len(TIMES_S), [], any_drone, raw=True)
    if seed % _FLIGHT_EVERY == 0:
        yield from _flight(rng, seed)


def fit_general(features: np.ndarray, labels: np.ndarray) -> Forest:
    options = {"max_leaf_nodes": 500, "min_samples_leaf": 3, "criterion": "entropy"}
    return as_arrays(fit(features, labels, TREES, drone_weight=2, share=0.4, **options))


def train_general(seeds: Iterable[int]) -> Forest:
    return fit_general(*examples(take for seed in seeds for take in takes_of(seed)))
