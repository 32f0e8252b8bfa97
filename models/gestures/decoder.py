"""Decodes a stream of EMG samples into gestures. Live and from a file it gives the same decisions."""

from typing import Iterable, Iterator, List, NamedTuple

import numpy as np

from ...kernels.emg.classification import HISTORY, MEASURES, NOVEL_SHARE, confirm_gestures, score_windows
from ...kernels.emg.tangent import OVERLAP, STEP, WINDOW
from .features import FILLING_STEPS, MAX_STEPS, Features, SpikingFeatures, TangentFeatures
from .model import GestureModel
from .rejection import rejection_weights
from .takes import CHANNELS, REST, Take

MOVED_SHARE = 0.5  # of novel windows among the latest active ones, at which the bracelet seems to have moved
_FAR_AWAY = 1e3  # features with which no real window is pooled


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
        self._state = np.zeros(NOVEL_SHARE + 1, np.float32)
        self._decided = np.empty((MAX_STEPS, 2), np.uint8)
        rejection = rejection_weights(model, self._extract, rest)
        work = np.empty(max(gestures, len(model.hidden)) + self._extract.size, np.float32)
        self._scoring_arguments = (
            *(model.hidden, model.scoring, rejection, np.vstack([model.centres, rest]), model.spread),
            *(self._features, self._scores, work, np.empty(rejection.shape[1], np.float32), self._measures),
        )
        self._confirming_arguments = resting, self._state, self._decided
        self.reset()
        self.push(np.zeros((WINDOW, CHANNELS)))  # loads the kernels
        self._state[NOVEL_SHARE] = 0
        self.reset()

    def reset(self) -> None:
        """Clears the history. Call it after a break in the signal."""
        self._extract.reset()
        self._signal[:, :OVERLAP] = self._state[:NOVEL_SHARE] = 0
        self._features[:HISTORY], self._scores[:HISTORY] = _FAR_AWAY, 0
        self._filled = self._steps = 0

    @property
    def samples_wanted(self) -> int:
        """How many more samples the next decision needs."""
        return STEP - self._filled

    @property
    def seems_moved(self) -> bool:
        """Whether most of the latest gestures were unlike any trained one, as after an electrode shift."""
        return self._state.item(NOVEL_SHARE) > MOVED_SHARE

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
        """Runs the kernels, and yields rows of (gesture, confident). The next batch overwrites each."""
        if np.shape(counts)[1:] != (CHANNELS,):
            raise ValueError(
                f"give a row of {CHANNELS} counts for each sample, not the shape {np.shape(counts)}"
            )
        while len(counts):
            space = MAX_STEPS * STEP - self._filled
            chunk, counts = counts[:space], counts[space:]
            filled = self._filled + len(chunk)
            self._samples[self._filled : filled] = chunk
            steps, self._filled = divmod(filled, STEP)
            if steps:
                self._extract.step(self._signal, steps, self._new_features)
                score_windows(self._signal, steps, *self._scoring_arguments)
                unfilled, self._steps = max(FILLING_STEPS - self._steps, 0), self._steps + steps
                if steps > unfilled:
                    confirm_gestures(self._measures, unfilled, steps, *self._confirming_arguments)
                    yield self._decided[unfilled:steps]
