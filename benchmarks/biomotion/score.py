"""The observer against Table 1, against the athletes, and on real takes that it has not learnt."""

import time
from typing import Any, Dict, Iterator, List, Sequence

import numpy as np

from ...models.biomotion.experiment import ANGLES_DEG, Experiment
from ...models.biomotion.fitting import MEASURES, VALIDATION_SEED, Fitter, rank_correlations
from ...models.biomotion.observer import ActionClassifier
from ...models.biomotion.takes import Action
from ...models.biomotion.training import train
from ...models.biomotion.watching import PointLights, seen_from_front, watch
from ...runtime.apps.biomotion.drawing import HEIGHT, WIDTH, film
from ...runtime.apps.biomotion.model_file import load_model
from ...runtime.apps.biomotion.observers import ATHLETES, read_observers
from ...runtime.apps.biomotion.sources import DEFAULT_MODEL
from ...runtime.apps.biomotion.video import DotTracker
from ...runtime.camera.frame import Frame
from ...runtime.common.process import parallel_map
from .table import FITTED_CELLS, KS, NOISES, TABLE, TAUS_S

Row = Dict[str, Any]
SESSIONS = 50  # for a cell, so that chance moves its threshold by about 1%
_ADDED_ATHLETE = "B10"  # whom the paper adds to the 35 of its earlier study
_EARLY_S = 0.2
_VIDEO_S = np.arange(-120, 0) / 60 + 1 / 120


def score_table(experiment: Experiment) -> Iterator[Row]:
    """Every cell, then the worst errors of the held-out cells, then the trends."""
    ours = {cell: np.array(experiment.run(cell, VALIDATION_SEED, SESSIONS)[:3]) for cell in TABLE}
    for cell, values in ours.items():
        measures = {"ours": dict(zip(MEASURES, values)), "paper": dict(zip(MEASURES, TABLE[cell]))}
        yield {"part": "cell", **cell._asdict(), "fitted": cell in FITTED_CELLS, **measures}
    held = [cell for cell in TABLE if cell not in FITTED_CELLS and cell.tau_s > TAUS_S[0]]
    errors = np.abs([ours[cell] / TABLE[cell] - 1 for cell in held])
    worst, mean = (dict(zip(MEASURES, each)) for each in (errors.max(axis=0), errors.mean(axis=0)))
    yield {"part": "held_out", "cells": len(held), "worst_error": worst, "mean_error": mean}
    thresholds = np.array([each[0] for each in ours.values()]).reshape(len(KS), len(NOISES), -1)[..., 1:]
    for axis, (name, sign) in enumerate(
        (("rises with k", 1), ("rises with noise", 1), ("falls with tau", -1))
    ):
        steps = sign * np.diff(thresholds, axis=axis) > 0
        yield {"part": "trend", "threshold": name, "holds": steps.sum(), "steps": steps.size}


def score_athletes(experiment: Experiment) -> Iterator[Row]:
    people, started_s = read_observers(ATHLETES), time.process_time()
    fitter = Fitter(experiment)
    everyone = list(parallel_map(lambda person: (person, fitter.fit(*person[1:])), people))
    cpu_s = time.process_time() - started_s
    for group in ([each for each in everyone if each[0].name != _ADDED_ATHLETE], everyone):
        observed, fits = [person[1:] for person, _ in group], [fit for _, fit in group]
        errors = np.abs(np.array([fit.result[:3] for fit in fits]) / observed - 1)
        yield {
            "part": "athletes",
            "count": len(group),
            "spearman": dict(zip(MEASURES, rank_correlations(observed, fits))),
            "mean_error": dict(zip(MEASURES, errors.mean(axis=0))),
            "cpu_s": cpu_s,
        }


def score_takes(learnt: Sequence[Action], tested: Sequence[Action]) -> Iterator[Row]:
    """Each take is watched from its start, turned both ways by each angle. The lists differ only in aim."""
    others = [train([*learnt[:i], *learnt[i + 1 :]]) for i in range(len(learnt))]
    ways = [
        ("the others", others, "strike"),
        ("the others", others, "early"),
        ("the others", others, "video"),
    ]
    if learnt[0].limb == "foot":
        ways.append(("the built-in kick", [load_model(DEFAULT_MODEL)] * len(learnt), "strike"))
    for name, classifiers, call in ways:
        right = [_calls(action, classifier, call) for action, classifier in zip(tested, classifiers)]
        shares = np.mean(right, axis=(0, 2))
        yield {"part": "takes", "trained_on": name, "call": call, "cases": 2 * len(right), "accuracy": shares}


def _calls(action: Action, classifier: ActionClassifier, call: str) -> List[List[bool]]:
    def right(angle_deg: float) -> bool:
        lights = seen_from_front(action.aimed(angle_deg))
        before = lights.times_s < action.strike_s - (_EARLY_S if call == "early" else 1e-6)
        lights = PointLights(lights.times_s[before], lights.points[before])
        if call == "video":
            lights = _filmed(lights.at(action.strike_s + _VIDEO_S))
        return bool(watch(lights, classifier).right[-1]) == (angle_deg > 0)

    return [[right(-angle_deg), right(angle_deg)] for angle_deg in ANGLES_DEG]


def _filmed(points: np.ndarray) -> PointLights:
    follower, times_s = DotTracker(WIDTH, HEIGHT), _VIDEO_S - _VIDEO_S[0]
    found = [follower.update(Frame(time_s, image, None)) for time_s, image in zip(times_s, film(points))]
    return PointLights(times_s, np.array(found) * (1, -1))
