"""What the loop hands to the recorder's process: a `Brief`, `Cameras` once they start, and handovers."""

from operator import itemgetter
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Tuple

import numpy as np

from ...camera.rig import Rig
from ...flight.vehicle import Command, Reaction, Vehicle
from ...perception.threat import Threat, Vector
from ..journal import Journal
from ..sidecar import Worker
from ..topics import stored_names
from .messages import AIRFRAME_FIELDS, STATE_FIELDS, Checkpoint, Decision, Setup
from .tracks import Layouts, Table

state_of, airframe_of = (
    itemgetter(*map(stored_names(Vehicle).fields.index, names)) for names in (STATE_FIELDS, AIRFRAME_FIELDS)
)
# A Step, the vehicle's state and its airframe, each None while unchanged, and the commands.
Stepped = Tuple[tuple, Optional[tuple], Optional[tuple], List[Command]]


class Brief(NamedTuple):
    open_journal: Optional[Callable[..., Journal]]
    view_socket: Optional[int]
    slots_file: int
    setup: Setup
    start: Checkpoint

    def scribe(self, restarts: int = 0) -> Worker:
        from .scribe import Scribe  # only the other process needs what that imports

        return Scribe(self, restarts)


class Cameras(NamedTuple):
    rig: Rig
    mask: Optional[np.ndarray]
    camera_to_body: np.ndarray
    slot_count: int
    layouts: Layouts


class Decided(NamedTuple):
    """A decision as the loop has it."""

    event: int
    frame: int
    time_s: float
    threat: Optional[Threat]
    reaction: tuple
    camera_inhibit_reason: Optional[str]
    captured_s: Optional[float] = None
    eyes: Tuple[bool, bool] = (False, False)
    attitude: Optional[Tuple[Vector, ...]] = None
    latency_ms: float = 0.0
    age_s: Optional[float] = None
    skew_s: Optional[float] = None
    stage_ms: Optional[Dict[str, float]] = None

    def message(self) -> Decision:
        return Decision(
            *(self.event, self.frame, self.time_s, self.captured_s, self.eyes, self.threat),
            *(Reaction(*self.reaction), self.camera_inhibit_reason, self.attitude, round(self.latency_ms, 4)),
            age_ms=self.age_s and round(1000 * self.age_s, 2),
            skew_ms=self.skew_s and round(1000 * self.skew_s, 2),
            stage_ms=self.stage_ms and {stage: round(ms, 4) for stage, ms in self.stage_ms.items()},
        )


class Handover(NamedTuple):
    """In the order in which they happened.

    It and its parts travel as bare tuples: to make or to pickle a NamedTuple is a call of Python code.
    """

    lines: List[Tuple[str, bool]]  # of the log, and whether each is urgent
    steps: List[Stepped]
    checkpoint: Optional[Checkpoint]  # from after the decision
    decided: Optional[tuple]
    evidence: Optional[Tuple[Any, ...]] = None
    tables: Optional[Tuple[bytes, List[Table]]] = None  # the tracker's own motion, and those with a track
    loans: Tuple[tuple, ...] = ()
