"""Cued recording: the gestures that a user is asked to hold, and the labelling of the signal by them."""

import random
import time
from typing import TYPE_CHECKING, Iterator, List, NamedTuple, Optional, Sequence

import numpy as np

from ....models.gestures.takes import RATE_HZ, REST
from ...common.process import StopRequest

if TYPE_CHECKING:
    from .myo.bracelet import Bracelet

RECALIBRATION_S = 10.0
# The names that jink gives to the usual gestures, and how each is made.
INSTRUCTIONS = {
    REST: "relax your hand",
    "fist": "close your hand",
    "palm": "spread your fingers",
    "flexion": "bend your wrist towards the palm",
    "extension": "bend your wrist back",
    "radial": "tilt your hand towards the thumb",
    "ulnar": "tilt your hand towards the little finger",
    "pronation": "turn your palm down",
    "supination": "turn your palm up",
}


_TICK_S = 0.05


class GestureCue(NamedTuple):
    gesture: str
    change_s: float  # to get into it, which is not labelled
    hold_s: float
    instruction: str = ""

    @property
    def samples(self) -> int:
        return round((self.change_s + self.hold_s) * RATE_HZ)


def calibration_cues(gestures: Sequence[str], series: int) -> List[GestureCue]:
    """Cues `series` rounds of every gesture, each in a new order, as in the paper."""
    shuffler = random.Random(0)
    order = [name for _ in range(series) for name in shuffler.sample(list(gestures), len(gestures))]
    cues = [GestureCue(name, 1.2, 2.0, INSTRUCTIONS.get(name, "")) for name in order]
    # Fidgeting must be learnt as rest, or it would be taken for the nearest gesture.
    return cues + [GestureCue(REST, 1.2, 4.0, "keep your hand limp, and move your arm about")] * (
        REST in gestures
    )


def recalibration_cues(gestures: Sequence[str]) -> List[GestureCue]:
    """Cues ten seconds of signal, shared among the gestures."""
    return [
        GestureCue(name, 1.0, max(RECALIBRATION_S / len(gestures), 0.5), INSTRUCTIONS.get(name, ""))
        for name in gestures
    ]


class CueProgress(NamedTuple):
    cue: int
    holding: bool
    share: float  # of this cue
    times_s: np.ndarray  # of the samples that have just come
    counts: np.ndarray
    labels: List[Optional[str]]


def run_cues(bracelet: "Bracelet", cues: Sequence[GestureCue], stop: StopRequest) -> Iterator[CueProgress]:
    """Steps through the cues, and yields the new samples with their labels.

    Cues advance by samples received, so a lost link pauses them; that cue then starts again.
    """
    cue = done = 0
    while cue < len(cues) and not stop:
        time.sleep(_TICK_S)
        burst = bracelet.read()
        if burst.after_connect:
            done = 0
        labels: List[Optional[str]] = []
        while len(labels) < len(burst.counts) and cue < len(cues):
            labels.append(cues[cue].gesture if done >= cues[cue].change_s * RATE_HZ else None)
            done += 1
            if done == cues[cue].samples:
                cue, done = cue + 1, 0
        shown = cues[min(cue, len(cues) - 1)]
        holding, kept = done >= shown.change_s * RATE_HZ, len(labels)
        yield CueProgress(
            cue, holding, done / shown.samples, burst.times_s[:kept], burst.counts[:kept], labels
        )
