"""From a stream of samples to decisions. Live and from a file it is the same code, with the same result."""

from typing import Iterable, Iterator, List, NamedTuple

import numpy as np

from ...kernels.emg.classification import HISTORY, MEASURES, STRANGE_SHARE, decide, weigh_evidence
from ...kernels.emg.tangent import OVERLAP, STEP, WINDOW
from .features import FILLING_STEPS, MAX_STEPS, Features, SpikingFeatures, TangentFeatures
from .model import GestureModel
from .rejection import likeness_of
from .takes import CHANNELS, REST, Take

MOVED_SHARE = 0.5  # of the latest windows of effort were strange: the bracelet seems to have moved
_UNLIKE_ANYTHING = 1e3


class Decision(NamedTuple):
    sample: int  # the last of its window, counted from the reset
    label: str  # the best guess
    confident: bool  # sure enough to move a robot


class Timeline(NamedTuple):
    """Many decisions, an array for each field."""

    times_s: np.ndarray  # at which each window ends
    labels: np.ndarray
    confident: np.ndarray


class Decoder:
    """Decides every 50 ms, on the last 200 ms of the bracelet's signed counts at 200 Hz."""

    def __init__(self, model: GestureModel) -> None:
        self.gestures = model.gestures
        self._extract: Features = (TangentFeatures if model.method == "tangent" else SpikingFeatures)(
            model.tuning
        )
        rows, gestures = HISTORY + MAX_STEPS, len(model.gestures)
        resting = model.gestures.index(REST) if REST in model.gestures else -1
        rest = model.centres[resting] if resting >= 0 else model.centres.mean(0)
        self._signal = np.zeros((CHANNELS, MAX_STEPS * STEP + WINDOW), np.float32)
        self._samples = self._signal.T[OVERLAP:]
        self._features = np.empty((rows, self._extract.size), np.float32)
        self._new_features = self._features[HISTORY:]
        self._scores = np.empty((rows, gestures), np.float32)
        self._measures = np.empty((MAX_STEPS, MEASURES), np.float32)
        self._state = np.zeros(STRANGE_SHARE + 1, np.float32)
        self._decided = np.empty((MAX_STEPS, 2), np.uint8)
        likeness = likeness_of(model, self._extract, rest)
        work = np.empty(max(gestures, len(model.hidden)) + self._extract.size, np.float32)
        self._weighing = (
            *(model.hidden, model.scoring, likeness, np.vstack([model.centres, rest]), model.spread),
            *(self._features, self._scores, work, np.empty(likeness.shape[1], np.float32), self._measures),
        )
        self._deciding = resting, self._state, self._decided
        self.reset()
        self.push(np.zeros((WINDOW, CHANNELS)))  # loads the kernels
        self._state[STRANGE_SHARE] = 0
        self.reset()

    def reset(self) -> None:
        """Forgets the past, after a break in the signal."""
        self._extract.reset()
        self._signal[:, :OVERLAP] = self._state[:STRANGE_SHARE] = 0
        self._features[:HISTORY], self._scores[:HISTORY] = _UNLIKE_ANYTHING, 0
        self._filled = self._steps = 0

    @property
    def samples_wanted(self) -> int:
        """Until the next decision."""
        return STEP - self._filled

    @property
    def seems_moved(self) -> bool:
        """Most of the latest gestures were unlike any that was trained, as when the band has turned."""
        return self._state.item(STRANGE_SHARE) > MOVED_SHARE

    def push(self, counts: np.ndarray) -> List[Decision]:
        """Takes any number of samples, a row of eight each, and returns the decisions that they complete."""
        decisions = []
        for decided in self._batches(counts):
            sample = (self._steps - len(decided)) * STEP - 1
            for best, confident in decided.tolist():
                sample += STEP
                decisions.append(Decision(sample, self.gestures[best], confident == 1))
        return decisions

    def decode(self, takes: Iterable[Take]) -> Timeline:
        """Decides on whole takes, each from a reset."""
        times_s, decided = [np.empty(0)], [self._decided[:0]]
        for take in takes:
            self.reset()
            times_s.append(take.times_s[WINDOW - 1 :: STEP])
            decided += map(np.copy, self._batches(take.counts))
        best, confident = np.concatenate(decided).T
        return Timeline(np.concatenate(times_s), np.array(self.gestures, object)[best], confident == 1)

    def _batches(self, counts: np.ndarray) -> Iterator[np.ndarray]:
        """Rows from `decide`, each batch good until the next."""
        if np.shape(counts)[1:] != (CHANNELS,):
            raise ValueError(
                f"give a row of {CHANNELS} counts for each sample, not the shape {np.shape(counts)}"
            )
        while len(counts):
            room = MAX_STEPS * STEP - self._filled
            some, counts = counts[:room], counts[room:]
            filled = self._filled + len(some)
            self._samples[self._filled : filled] = some
            steps, self._filled = divmod(filled, STEP)
            if steps:
                self._extract.step(self._signal, steps, self._new_features)
                weigh_evidence(self._signal, steps, *self._weighing)
                unfilled, self._steps = max(FILLING_STEPS - self._steps, 0), self._steps + steps
                if steps > unfilled:
                    decide(self._measures, unfilled, steps, *self._deciding)
                    yield self._decided[unfilled:steps]
