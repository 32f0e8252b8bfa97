"""Adapts a model to an electrode shift, from a few seconds of some of its gestures."""

from typing import List, NamedTuple

import numpy as np

from ...kernels.emg.tangent import NOISE, WINDOW
from .features import matrix_function
from .model import GestureModel
from .takes import CHANNELS, REST, Repetitions
from .training import train

MIN_GESTURES = 3  # besides rest: fewer cannot tell a rotated bracelet from a mirrored one
STEPS_PER_POD = 8
NEW_SHARE = 0.5  # the new signal's weight beside the old
OWN_SHARE = 0.7  # how far a gesture follows its one new repetition, rather than the change common to all


class Placement(NamedTuple):
    """How the bracelet sits, relative to the training."""

    pods: float  # by how many electrodes the pattern has moved round the bracelet
    mirrored: bool  # the bracelet is the other way up

    @property
    def degrees(self) -> float:
        return (self.pods * 360 / CHANNELS + 180) % 360 - 180

    def apply(self, counts: np.ndarray) -> np.ndarray:
        """Returns the signal as the bracelet would now see it. Between two pods their powers mix."""
        whole, part = divmod(self.pods, 1)
        near = np.roll(counts[:, ::-1] if self.mirrored else counts, int(whole), 1).astype(np.float32)
        signs = np.random.default_rng(len(counts)).choice([-1, 1], (len(counts), 1))
        return (np.sqrt(1 - part) * near + np.sqrt(part) * signs * np.roll(near, 1, 1)).astype(np.float32)


class Recalibrated(NamedTuple):
    model: GestureModel
    placement: Placement


def recalibrate(model: GestureModel, recorded: Repetitions) -> Recalibrated:
    """Rotates the model's examples with the bracelet, adapts their covariances, and trains again."""
    known = {name.casefold(): name for name in model.gestures}
    for name in recorded:
        if name.casefold() not in known:
            raise ValueError(f"the model has no gesture {name!r}; it knows {', '.join(model.gestures)}")
    whole = {
        known[name.casefold()]: [one for one in held if len(one) >= WINDOW] for name, held in recorded.items()
    }
    recorded = {name: held for name, held in whole.items() if held}
    gestures = [name for name in recorded if name != REST]
    needed = min(MIN_GESTURES, len(set(model.gestures) - {REST}))
    if len(gestures) < needed:
        raise ValueError(f"{len(gestures)} gestures besides rest are shown; record at least {needed}")

    before, after = (
        np.array([np.square(np.concatenate(source[name]), dtype=float).mean(0) + NOISE for name in gestures])
        for source in (model.examples, recorded)
    )
    placement = _estimate_placement(before, after)
    rotated = {name: [placement.apply(counts) for counts in held] for name, held in model.examples.items()}
    changes = {name: _covariance_shift(rotated[name], recorded[name]) for name in gestures}
    common = np.mean(list(changes.values()), axis=0)
    repetitions = {}
    for name, old in rotated.items():
        own = changes.get(name, common)
        mixing = matrix_function(np.exp, (common + OWN_SHARE * (own - common)) / 2)
        old, new = [(counts @ mixing).astype(np.float32) for counts in old], recorded.get(name, [])
        repeats = max(round(NEW_SHARE * sum(map(len, old)) / sum(map(len, new))), 1) if new else 0
        repetitions[name] = old + new * repeats
    return Recalibrated(train(repetitions, model.method), placement)


def _estimate_placement(before: np.ndarray, after: np.ndarray) -> Placement:
    """Finds by grid search the placement that best explains each gesture's new channel powers.

    The cost is the variance of the log ratios, so a change of effort does not count.
    """

    def cost(placement: Placement) -> float:
        whole, part = divmod(placement.pods, 1)
        near = np.roll(before[:, ::-1] if placement.mirrored else before, int(whole), 1)
        return float(np.log(after / ((1 - part) * near + part * np.roll(near, 1, 1))).var(1).sum())

    steps = range(CHANNELS * STEPS_PER_POD)
    return min((Placement(step / STEPS_PER_POD, flip) for flip in (False, True) for step in steps), key=cost)


def _covariance_shift(old: List[np.ndarray], new: List[np.ndarray]) -> np.ndarray:
    """The change in the covariance's logarithm, less the part that is only effort."""
    change = _log_covariance(new) - _log_covariance(old)
    return change - np.trace(change) / CHANNELS * np.eye(CHANNELS)


def _log_covariance(held: List[np.ndarray]) -> np.ndarray:
    counts = np.concatenate(held).astype(float)
    return matrix_function(np.log, counts.T @ counts / len(counts) + NOISE * np.eye(CHANNELS))
