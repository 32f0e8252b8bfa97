"""Takes a user through cues, and labels the signal."""

import time
from typing import Iterator, List, NamedTuple, Optional, Sequence

import numpy as np

from .....models.gestures.takes import RATE_HZ
from ..myo.bracelet import Bracelet
from ..signals import StopRequest
from .cues import Cue

_TICK_S = 0.05


class Progress(NamedTuple):
    cue: int
    holding: bool
    share: float  # of this cue
    times_s: np.ndarray  # of the samples that have just come
    counts: np.ndarray
    labels: List[Optional[str]]


def guide(bracelet: Bracelet, cues: Sequence[Cue], stop: StopRequest) -> Iterator[Progress]:
    """Cues go by samples received, so a lost link pauses them; the cue then starts again."""
    cue = done = 0
    while cue < len(cues) and not stop:
        time.sleep(_TICK_S)
        burst = bracelet.read()
        if burst.fresh:
            done = 0
        labels: List[Optional[str]] = []
        while len(labels) < len(burst.counts) and cue < len(cues):
            labels.append(cues[cue].gesture if done >= cues[cue].change_s * RATE_HZ else None)
            done += 1
            if done == cues[cue].samples:
                cue, done = cue + 1, 0
        shown = cues[min(cue, len(cues) - 1)]
        holding, kept = done >= shown.change_s * RATE_HZ, len(labels)
        yield Progress(cue, holding, done / shown.samples, burst.times_s[:kept], burst.counts[:kept], labels)
