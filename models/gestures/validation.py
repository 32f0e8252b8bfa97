"""Cross-validation of a gesture model, by repetition."""

from typing import List, NamedTuple, Optional, Tuple

import numpy as np

from .decoder import Decoder
from .model import Method
from .takes import RATE_HZ, Repetitions, Take
from .training import MIN_GESTURE_S, check_repetitions, subsample, train

MAX_FOLDS = 4
FOLD_S = 30  # of each gesture is trained on in each, and as much tested: more would only take longer
MAX_CONFUSION = 0.1  # the share of one gesture's windows that are taken for another


class Validation(NamedTuple):
    gestures: Tuple[str, ...]
    confusion: np.ndarray  # the share of each row's windows that was taken for each column
    held_once: Tuple[str, ...]  # tested on halves of one repetition, which flatters them

    @property
    def accuracy(self) -> float:
        return float(self.confusion.diagonal().mean())

    @property
    def too_alike(self) -> List[Tuple[str, str]]:
        """The pairs of gestures that are confused too often, the worst first."""
        symmetric = np.triu(np.maximum(self.confusion, self.confusion.T), 1)
        pairs = sorted(
            np.argwhere(symmetric >= MAX_CONFUSION).tolist(), key=lambda pair: -symmetric[tuple(pair)]
        )
        return [(self.gestures[first], self.gestures[second]) for first, second in pairs]


def validate(repetitions: Repetitions, method: Method) -> Optional[Validation]:
    """Holds out each repetition in turn, as single windows overlap. Returns None if there is too little."""
    repetitions = check_repetitions(repetitions)
    names = tuple(repetitions)
    parts = {name: _split(held) for name, held in repetitions.items()}
    if not all(parts.values()):
        return None
    folds = min(MAX_FOLDS, max(map(len, parts.values())))
    counts_by_label = np.zeros((len(names), len(names)))
    for fold in range(folds):
        training = {
            name: subsample([counts for index, counts in enumerate(held) if index % folds != fold], FOLD_S)
            for name, held in parts.items()
        }
        decoder = Decoder(train(training, method))
        for row, held in enumerate(parts.values()):
            labels = decoder.decode(map(Take.unlabelled, subsample(held[fold::folds], FOLD_S))).labels
            counts_by_label[row] += [np.count_nonzero(labels == name) for name in names]
    held_once = tuple(name for name, held in repetitions.items() if len(_long_enough(held)) < 2)
    return Validation(names, counts_by_label / counts_by_label.sum(1, keepdims=True), held_once)


def _long_enough(held: List[np.ndarray]) -> List[np.ndarray]:
    return [counts for counts in held if len(counts) >= MIN_GESTURE_S * RATE_HZ]


def _split(held: List[np.ndarray]) -> List[np.ndarray]:
    """Returns at least two parts that could each be trained on, or none."""
    long = _long_enough(held)
    parts = long if len(long) > 1 else _long_enough(np.array_split(np.concatenate(held), 2))
    return parts if len(parts) > 1 else []
