"""`jink score biomotion` and `jink bench biomotion`: the observer against its paper, and beside NumPy."""

import itertools
import time
from pathlib import Path
from statistics import median
from typing import Callable, Dict, Iterable, Iterator, List, Sequence, Tuple

import click
import numpy as np
from threadpoolctl import threadpool_limits

from ..models.biomotion.experiment import ANGLES_DEG, Experiment
from ..models.biomotion.fitting import MEASURES, VALIDATION_SEED, Fitter, rank_correlations
from ..models.biomotion.kick import built_in_kick
from ..models.biomotion.observer import ActionClassifier, Constants, Observer
from ..models.biomotion.takes import Action
from ..models.biomotion.training import train
from ..models.biomotion.watching import PointLights, seen_from_front, watch
from ..runtime.apps.biomotion.cli import FILE, Number
from ..runtime.apps.biomotion.drawing import HEIGHT, WIDTH, film
from ..runtime.apps.biomotion.model_file import load_model
from ..runtime.apps.biomotion.observers import ATHLETES, read_observers
from ..runtime.apps.biomotion.sources import DEFAULT_MODEL, KICK_MODEL, experiment_on, read_actions
from ..runtime.apps.biomotion.video import DotTracker
from ..runtime.camera.frame import Frame
from ..runtime.cli.options import json_option
from ..runtime.common.process import parallel_map
from ..runtime.errors import InputError
from . import harness
from .biomotion_peers import run_trials
from .cli import count_option
from .harness import Column, Contender, Record, Round

# Table 1 of Misaghian, Lugo and Faubert's paper, and the fit of the unpublished constants to six of its cells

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


def refit_constants(experiment: Experiment, progress: Callable[[range], Iterable[int]] = iter) -> Constants:
    """Fits the constants' logarithms by the cross-entropy method, and leaves `experiment` using them."""
    rng, low, high = np.random.default_rng(0), np.log(_LOWEST), np.log(_HIGHEST)
    mean, covariance = (low + high) / 2, np.diag(((high - low) / 4) ** 2)
    for generation in progress(range(GENERATIONS)):
        steps = rng.standard_normal((_POPULATION, len(mean))) @ np.linalg.cholesky(covariance).T
        tried = np.clip(mean + steps, low, high)
        errors = [_loss(experiment, Constants(*np.exp(each).tolist()), generation) for each in tried]
        elite = tried[np.argsort(errors)[:_ELITE]]
        covariance = 0.7 * covariance + 0.3 * (elite - mean).T @ (elite - mean) / _ELITE
        mean = elite.mean(axis=0)
    experiment.set_constants(Constants(*(float(f"{value:.3g}") for value in np.exp(mean))))
    return _with_unbiased_thresholds(experiment)


def _with_unbiased_thresholds(experiment: Experiment) -> Constants:
    """Sets the side's loss anew by the thresholds alone, which the slopes have pulled down."""
    for _ in range(3):
        ratios = [experiment.run(cell, 0, 20).threshold_deg / TABLE[cell][0] for cell in FITTED_CELLS]
        side_loss = experiment.constants.side_loss * np.exp(np.log(ratios).mean())
        experiment.set_constants(experiment.constants._replace(side_loss=float(f"{side_loss:.3g}")))
    return experiment.constants


def _loss(experiment: Experiment, constants: Constants, seed: int) -> float:
    experiment.set_constants(constants)
    ratios = [np.array(experiment.run(cell, seed, 2)[:3]) / TABLE[cell] for cell in FITTED_CELLS]
    errors = np.log(np.clip(ratios, 0.01, 100))
    # The trends count too: the thresholds' variance, and the small rise between the first two cells.
    trends = 2 * errors[:, 0].var() + 10 * (errors[1, 0] - errors[0, 0]) ** 2
    return float(((_WEIGHTS * errors) ** 2).mean(axis=0).sum() + trends)


# jink score biomotion

SESSIONS = 50  # for a cell, so that chance moves its threshold by about 1%
_ADDED_ATHLETE = "B10"  # whom the paper adds to the 35 of its earlier study
_EARLY_S = 0.2
_VIDEO_S = np.arange(-120, 0) / 60 + 1 / 120


def score_table(experiment: Experiment) -> Iterator[Record]:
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


def score_athletes(experiment: Experiment) -> Iterator[Record]:
    """Fits an observer to each athlete, and compares the two by rank and by error."""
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


def score_takes(learnt: Sequence[Action], tested: Sequence[Action]) -> Iterator[Record]:
    """Leave-one-out accuracy on takes, turned both ways by each angle. The two lists differ only in aim."""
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
    """Whether the observer is right about the take, turned left and right by each angle."""

    def right(angle_deg: float) -> bool:
        lights = seen_from_front(action.aimed(angle_deg))
        before = lights.times_s < action.strike_s - (_EARLY_S if call == "early" else 1e-6)
        lights = PointLights(lights.times_s[before], lights.points[before])
        if call == "video":
            lights = _through_video(lights.at(action.strike_s + _VIDEO_S))
        return bool(watch(lights, classifier).right[-1]) == (angle_deg > 0)

    return [[right(-angle_deg), right(angle_deg)] for angle_deg in ANGLES_DEG]


def _through_video(points: np.ndarray) -> PointLights:
    tracker, times_s = DotTracker(WIDTH, HEIGHT), _VIDEO_S - _VIDEO_S[0]
    found = [tracker.update(Frame(time_s, image, None)) for time_s, image in zip(times_s, film(points))]
    return PointLights(times_s, np.array(found) * (1, -1))


_PARTS = ("table", "athletes", "takes")
_CALLS = {
    "strike": "just before the strike",
    "early": "0.2 s before it",
    "video": "just before it, from video",
}
_TITLES = dict(zip(MEASURES, ("threshold", "slope", "reaction s")))


@click.command("biomotion")
@click.argument("takes", nargs=-1, type=FILE, metavar="[BVH]...")
@click.option("--only", type=click.Choice(_PARTS), help="Measure one part.")
@click.option(
    "--heading",
    "headings_deg",
    multiple=True,
    type=Number(-180, 180),
    metavar="DEG",
    help="Aim each take by this heading when it is tested; one for each.",
)
@click.option("--refit", is_flag=True, help="Fit the unpublished constants anew, and print them.")
@json_option
def score(
    takes: Tuple[Path, ...], only: str, headings_deg: Tuple[float, ...], refit: bool, as_json: bool
) -> None:
    """Measure the observer against the paper's Table 1 and its athletes.

    With two or more BVH takes of one action, each is also watched after training on the others.
    """
    if len(takes) == 1 or (only == "takes" and not takes):
        raise InputError("BVH: leaving one take out needs two or more; give them all")
    if headings_deg and len(headings_deg) != len(takes):
        raise InputError(f"--heading: {len(headings_deg)} for {len(takes)} takes; give one for each")
    learnt = read_actions(takes)
    aimed = [action._replace(heading_deg=each) for action, each in zip(learnt, headings_deg)]
    experiment, parts = experiment_on(), (only,) if only else _PARTS
    if refit:
        fitted = refit_constants(
            experiment, lambda steps: harness.progress_bar(as_json, "step", None, steps)
        )._asdict()
        text = ", ".join(f"{name} = {value:g}" for name, value in fitted.items())
        harness.report([{"part": "constants", **fitted}], as_json, lambda _: [text])
    if "table" in parts:
        harness.report(score_table(experiment), as_json, _layout_table)
    if "athletes" in parts:
        harness.report(score_athletes(experiment), as_json, _layout_athletes)
    if "takes" in parts and takes:
        harness.report(score_takes(learnt, aimed or learnt), as_json, _layout_takes)


def _measure_column(title: str, field: str, measure: str, spec: str) -> Column:
    return Column(title, lambda row: row[field][measure], spec)


def _layout_table(records: List[Record]) -> Iterator[str]:
    parts = harness.group_by(records, "part")
    columns = [Column("k", "k", "g"), Column("tau", "tau_s", ".3f"), Column("noise", "noise", ".3f")]
    columns.append(Column("", lambda row: "*" * row["fitted"]))
    for name, title in _TITLES.items():
        columns += [
            _measure_column(title, "paper", name, ".3f"),
            _measure_column("jink", "ours", name, ".3f"),
        ]
    yield f"Table 1 (* fitted): the paper's figure, and then jink's\n{harness.table(parts['cell'], columns)}"

    (held_out,) = parts["held_out"]
    errors = [{"name": f"{kind} error", **held_out[f"{kind}_error"]} for kind in ("worst", "mean")]
    columns = [Column("", "name"), *(Column(title, name, ".1%") for name, title in _TITLES.items())]
    yield f"{held_out['cells']} held-out cells with tau of 0.025 and more\n{harness.table(errors, columns)}"
    yield "\n".join(
        "The threshold {threshold} in {holds} of {steps} steps.".format(**row) for row in parts["trend"]
    )


def _layout_athletes(records: List[Record]) -> Iterator[str]:
    columns = [Column("athletes", "count", "d")]
    for name, title in _TITLES.items():
        columns.append(_measure_column(title, "spearman", name, ".3f"))
        columns.append(_measure_column("error", "mean_error", name, ".1%"))
    columns.append(Column("CPU s", "cpu_s", ".0f"))
    yield f"\nSpearman's rank correlation, and the mean error\n{harness.table(records, columns)}"


def _layout_takes(records: List[Record]) -> Iterator[str]:
    rows = [{**row, **dict(zip(map(str, ANGLES_DEG), row["accuracy"]))} for row in records]
    columns = [Column("right calls", lambda row: f"trained on {row['trained_on']}, {_CALLS[row['call']]}")]
    columns += [Column(f"{angle_deg:g}°", str(angle_deg), ".0%") for angle_deg in ANGLES_DEG]
    yield f"\n{harness.table(rows, columns)}"


# jink bench biomotion

_TIMED_OBSERVERS = Observer(k=4), Observer(k=32)  # stronger inhibition needs shorter steps
_SPEED_COLUMNS = (
    Column("k", "k", "g"),
    Column("jink ms", "jink_ms", ".2f"),
    Column("NumPy ms", "numpy_ms", ".2f"),
    Column("x jink", "ratio", ".1f"),
)


def time_trials(rounds: int) -> Iterator[Record]:
    """The median CPU time of 960 trials, from the lights to the psychometric curve, for each observer."""
    action, classifier = built_in_kick(), load_model(KICK_MODEL)
    contenders = {  # each takes an observer and a seed
        "jink": Contender(lambda case: Experiment(action, classifier).run(*case), cpu_time=True),
        "numpy": Contender(lambda case: run_trials(action, classifier, *case), cpu_time=True),
    }
    for observer in _TIMED_OBSERVERS:
        with threadpool_limits(1):  # the first round only loads the kernels
            times_ms = harness.race(
                Round(contenders, [(observer, seed)], int(seed == 0)) for seed in range(rounds + 1)
            )
        ours_ms, peer_ms = map(median, times_ms.values())
        yield {"k": observer.k, "jink_ms": ours_ms, "numpy_ms": peer_ms, "ratio": peer_ms / ours_ms}


@click.command("biomotion")
@count_option("--rounds", 15, 1, 1000, "For each median.")
@json_option
def bench(rounds: int, as_json: bool) -> None:
    """Time 960 trials of the observer beside the same in vectorised NumPy."""
    title = "CPU time for 960 trials through all four levels, on one thread"
    harness.report_speed(time_trials(rounds), _SPEED_COLUMNS, as_json, title)
