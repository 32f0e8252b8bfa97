"""960 trials, from the lights to the psychometric curve, beside the NumPy reference."""

import time
from statistics import median
from typing import Dict, Iterator, List, NamedTuple

from threadpoolctl import threadpool_limits

from ...models.biomotion.experiment import Experiment
from ...models.biomotion.kick import built_in_kick
from ...models.biomotion.observer import Observer
from ...runtime.apps.biomotion.model_file import load_model
from ...runtime.apps.biomotion.sources import KICK_MODEL
from .reference import run_trials

OBSERVERS = Observer(k=4), Observer(k=32)  # stronger inhibition needs shorter steps


class Race(NamedTuple):
    k: float
    jink_ms: float
    numpy_ms: float


def race(rounds: int) -> Iterator[Race]:
    """Medians of CPU time on one thread, taken in turns. A first round loads the kernels."""
    action = built_in_kick()
    classifier = load_model(KICK_MODEL)
    contenders = {
        "jink": lambda observer, seed: Experiment(action, classifier).run(observer, seed),
        "numpy": lambda observer, seed: run_trials(action, classifier, observer, seed),
    }
    with threadpool_limits(1):
        for observer in OBSERVERS:
            costs_ms: Dict[str, List[float]] = {name: [] for name in contenders}
            for seed in range(rounds + 1):
                for name, run in contenders.items():
                    started_s = time.thread_time()
                    run(observer, seed)
                    costs_ms[name].append(1000 * (time.thread_time() - started_s))
            yield Race(observer.k, *(median(each[1:]) for each in costs_ms.values()))
