"""What the loop sends to the recorder's process: a `WorkerConfig`, a `CameraConfig`, and `LoopUpdate`s.

The loop only copies. Whatever can wait, such as rounding or reading the tracks, is done on the other side.
"""

import math
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Callable, Dict, List, NamedTuple, Optional, Tuple

import numpy as np

from ...camera.frame import Rig
from ...flight.vehicle import Command, Reaction, Vehicle
from ...perception.threat import Threat, Vector
from ..process import Worker
from ..topics import stored_names
from ..writer import LogWriter
from .messages import AIRFRAME_FIELDS, STATE_FIELDS, Checkpoint, FlightSetup, FrameDecision, Track

if TYPE_CHECKING:
    from ...perception.tracking.tracker import Tracker

TableBytes = Tuple[str, bytes, bytes]  # its name, its tracks and their dangers
_WITH_DEPTH = "sighted"  # the other tables take a distance from a nominal size


class TrackLayouts(NamedTuple):
    """The dtypes of the tracker's tables, by which the recorder's process reads their bytes."""

    own: np.dtype
    track: np.dtype
    danger: np.dtype

    def tracks_in(self, own_bytes: bytes, tables: List[TableBytes]) -> Tuple[Track, ...]:
        """Returns the tracks, rounded, as they are only for display: a replay works them out again."""
        if not tables:
            return ()
        own, found = np.frombuffer(own_bytes, self.own)[0], []
        to_body = own["to_steady"] @ own["to_body"].T
        for name, track_bytes, danger_bytes in tables:
            tracks, dangers = np.frombuffer(track_bytes, self.track), np.frombuffer(danger_bytes, self.danger)
            columns = (
                *(tracks["count"], tracks["radius_m"].round(3)),
                *(dangers[field] for field in ("known", "alarm", "ttc_s")),
            )
            for slot, (measurements, radius_m, known, alarm, ttc_s) in enumerate(
                zip(*map(np.ndarray.tolist, columns))
            ):
                if not measurements:
                    continue
                track = Track(name, slot, measurements, name == _WITH_DEPTH, radius_m)
                if known:
                    vectors = (dangers["position_m"][slot], dangers["velocity_mps"][slot]) @ to_body
                    ttc_s = ttc_s if ttc_s < math.inf else None
                    track = Track(*track[:5], alarm, ttc_s, *vectors.round(3).tolist())
                found.append(track)
        return tuple(found)


class TrackCopier:
    """In the loop: copies the bytes of the tracker's ego-motion, and of each table that has a track."""

    def __init__(self, tracker: "Tracker") -> None:
        self._own = tracker.own
        self._tables = [
            (name, each.tracks["count"], each.tracks, each.dangers) for name, each in tracker.tables.items()
        ]
        self.layouts = TrackLayouts(tracker.own.dtype, *(each.dtype for each in self._tables[0][2:]))

    def copy(self) -> Tuple[bytes, List[TableBytes]]:
        copies = []
        for name, measurements, tracks, dangers in self._tables:
            if any(measurements.tolist()):
                copies.append((name, tracks.tobytes(), dangers.tobytes()))
        return self._own.tobytes(), copies


state_of, airframe_of = (
    itemgetter(*map(stored_names(Vehicle).fields.index, names)) for names in (STATE_FIELDS, AIRFRAME_FIELDS)
)
# A Step, the vehicle's state and its airframe, each None while unchanged, and the commands.
StepUpdate = Tuple[tuple, Optional[tuple], Optional[tuple], List[Command]]


class WorkerConfig(NamedTuple):
    """What the recorder's process starts with."""

    open_writer: Optional[Callable[..., LogWriter]]
    view_socket: Optional[int]
    pool_file: int
    setup: FlightSetup
    start: Checkpoint

    def make_worker(self, restarts: int = 0) -> Worker:
        from .worker import FlightWorker  # only the other process needs what that imports

        return FlightWorker(self, restarts)


class CameraConfig(NamedTuple):
    """Sent once the cameras have started."""

    rig: Rig
    mask: Optional[np.ndarray]
    camera_to_body: np.ndarray
    pool_size: int
    layouts: TrackLayouts


class RawDecision(NamedTuple):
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

    def message(self) -> FrameDecision:
        return FrameDecision(
            *(self.event, self.frame, self.time_s, self.captured_s, self.eyes, self.threat),
            *(Reaction(*self.reaction), self.camera_inhibit_reason, self.attitude, round(self.latency_ms, 4)),
            age_ms=self.age_s and round(1000 * self.age_s, 2),
            skew_ms=self.skew_s and round(1000 * self.skew_s, 2),
            stage_ms=self.stage_ms and {stage: round(ms, 4) for stage, ms in self.stage_ms.items()},
        )


class LoopUpdate(NamedTuple):
    """What has happened since the last update, in that order.

    It and its parts travel as bare tuples: to make or to pickle a NamedTuple is a call of Python code.
    """

    lines: List[Tuple[str, bool]]  # of the log, and whether each is urgent
    steps: List[StepUpdate]
    checkpoint: Optional[Checkpoint]  # from after the decision
    decided: Optional[tuple]
    evidence: Optional[Tuple[Any, ...]] = None
    tables: Optional[Tuple[bytes, List[TableBytes]]] = None  # the ego-motion, and those with a track
    leases: Tuple[tuple, ...] = ()
