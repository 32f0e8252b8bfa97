"""The one loop. Files, cameras and the simulator all go through it."""

import logging
import math
import time
from typing import Iterable, Iterator, NamedTuple, Optional

import numpy as np

from .camera.frame import Beat, Frame
from .flight.copilot import Copilot
from .flight.vehicle import Reaction
from .perception.reflex import Reflex
from .perception.threat import Threat
from .perception.tracking.tracker import LONGEST_GAP_S

log = logging.getLogger(__name__)

TOO_SLOW = "frames are too far apart"


class Outcome(NamedTuple):
    beat: Beat
    threat: Optional[Threat]
    reaction: Reaction
    latency_ms: float = 0.0  # from decoded frames to the decision
    attitude: Optional[np.ndarray] = None  # as the reflex was given it

    @property
    def number(self) -> int:
        return self.beat.number

    @property
    def frame(self) -> Optional[Frame]:
        """None while the cameras give none."""
        return self.beat.frame


def watch(beats: Iterable[Beat], reflex: Reflex, copilot: Copilot) -> Iterator[Outcome]:
    """Any command that a frame calls for has been sent by the time its outcome is yielded."""
    for beat in _doubting_slow_frames(beats):
        if beat.frame is not None:
            began_s = time.perf_counter()
            attitude = copilot.attitude(beat.time_s)
            threat = reflex.step(beat.frame, attitude)
            latency_ms = 1000 * (time.perf_counter() - began_s)
            reaction = copilot.react(beat.time_s, threat, reflex.free_space, beat.doubt or reflex.doubt)
            yield Outcome(beat, threat, reaction, latency_ms, attitude)
        elif beat.doubt:
            yield Outcome(beat, None, copilot.react(beat.time_s, None, reflex.free_space, beat.doubt))


def _doubting_slow_frames(beats: Iterable[Beat]) -> Iterator[Beat]:
    """The tracker starts afresh after each long gap, so with nothing else it is blind."""
    last_s, long_gaps = math.inf, 0
    for beat in beats:
        if beat.frame is not None:
            long_gaps = long_gaps + 1 if beat.frame.time_s - last_s > LONGEST_GAP_S else 0
            last_s = beat.frame.time_s
            if long_gaps == 2:
                log.error("%s to see anything come; give at least 3 a second, or correct --fps", TOO_SLOW)
        yield beat._replace(doubt=beat.doubt or TOO_SLOW) if long_gaps >= 2 else beat
