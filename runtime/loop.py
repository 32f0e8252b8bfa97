"""The one loop, which files, cameras and the simulator all go through. `pipeline` sets it up.

Where a frame goes:

1. `camera.feed` yields a `FrameEvent`: the newest frame, and any camera fault as an inhibit reason.
2. `Reflex.step` (`perception.reflex`) rectifies it, dehazes it if asked, detects objects and updates the
   tracker. It returns the most urgent `Threat`.
3. `FlightInterface.react` (`flight.interface`) steps the supervisor. Each command that the supervisor wants
   must pass the gate, and is then sent over MAVLink. With an inhibit reason, no manoeuvre starts.
4. The `Outcome` goes to the recorder and the live view (`record`), which never block, and then to the caller.
"""

import logging
import math
import time
from typing import Iterable, Iterator, NamedTuple, Optional

import numpy as np

from .camera.frame import Frame, FrameEvent
from .flight.interface import FlightInterface
from .flight.vehicle import Reaction
from .perception.reflex import Reflex
from .perception.threat import Threat
from .perception.tracking.tracker import LONGEST_GAP_S

log = logging.getLogger(__name__)

TOO_SLOW = "frames are too far apart"


class Outcome(NamedTuple):
    """The result of one iteration: the event, what was seen in it, and what was done about it."""

    event: FrameEvent
    threat: Optional[Threat]
    reaction: Reaction
    latency_ms: float = 0.0  # from decoded frames to the decision
    attitude: Optional[np.ndarray] = None  # as the reflex was given it

    @property
    def number(self) -> int:
        return self.event.number

    @property
    def frame(self) -> Optional[Frame]:
        """The frame, or None while the cameras give none."""
        return self.event.frame


def run_loop(events: Iterable[FrameEvent], reflex: Reflex, interface: FlightInterface) -> Iterator[Outcome]:
    """Takes each event through perception and flight, and yields its outcome.

    Any command that a frame calls for has been sent by the time its outcome is yielded.
    """
    for event in _inhibit_on_slow_frames(events):
        if event.frame is not None:
            began_s = time.perf_counter()
            attitude = interface.attitude(event.time_s)
            threat = reflex.step(event.frame, attitude)
            latency_ms = 1000 * (time.perf_counter() - began_s)
            inhibit_reason = event.inhibit_reason or reflex.inhibit_reason
            reaction = interface.react(event.time_s, threat, reflex.free_space, inhibit_reason)
            yield Outcome(event, threat, reaction, latency_ms, attitude)
        elif event.inhibit_reason:  # a camera fault; without one, the next frame is merely not here yet
            reaction = interface.react(event.time_s, None, reflex.free_space, event.inhibit_reason)
            yield Outcome(event, None, reaction)


def _inhibit_on_slow_frames(events: Iterable[FrameEvent]) -> Iterator[FrameEvent]:
    """Adds an inhibit reason after two long gaps in a row.

    The tracker starts afresh after each long gap, so at such a rate it sees nothing.
    """
    last_s, long_gaps = math.inf, 0
    for event in events:
        if event.frame is not None:
            long_gaps = long_gaps + 1 if event.frame.time_s - last_s > LONGEST_GAP_S else 0
            last_s = event.frame.time_s
            if long_gaps == 2:
                log.error("%s to see anything come; give at least 3 a second, or correct --fps", TOO_SLOW)
        yield event._replace(inhibit_reason=event.inhibit_reason or TOO_SLOW) if long_gaps >= 2 else event
